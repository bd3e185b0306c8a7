//! CPU time and memory.

use std::collections::HashMap;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu_ms: u64,
    pub memory_bytes: u64,
}

pub fn look_at(pids: &[i32], wanted: ProcessRefreshKind) -> Option<System> {
    let pids: Vec<_> = pids.iter().map(|&pid| Pid::from_u32(pid as u32)).collect();
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted.without_tasks());
    Some(system)
}

pub fn sample(pids: &[i32]) -> HashMap<i32, Usage> {
    let system = look_at(pids, ProcessRefreshKind::nothing().with_cpu().with_memory());
    let usage =
        |process: &sysinfo::Process| Usage { cpu_ms: process.accumulated_cpu_time(), memory_bytes: process.memory() };
    system.iter().flat_map(System::processes).map(|(pid, process)| (pid.as_u32() as i32, usage(process))).collect()
}
