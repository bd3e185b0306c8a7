//! CPU time and memory.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Group, Process, system};
use crate::model::views::Usage;

/// CPU use is the difference between two looks this far apart.
const PERIOD: Duration = Duration::from_millis(200);

struct Sample {
    cpu_ms: u64,
    memory_bytes: u64,
}

fn look_at(pids: &[i32], wanted: ProcessRefreshKind) -> Option<System> {
    let pids: Vec<_> = pids.iter().map(|&pid| Pid::from_u32(pid as u32)).collect();
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, wanted.without_tasks());
    Some(system)
}

fn sample(pids: &[i32]) -> HashMap<i32, Sample> {
    let system = look_at(pids, ProcessRefreshKind::nothing().with_cpu().with_memory());
    let sample =
        |process: &sysinfo::Process| Sample { cpu_ms: process.accumulated_cpu_time(), memory_bytes: process.memory() };
    system.iter().flat_map(System::processes).map(|(pid, process)| (pid.as_u32() as i32, sample(process))).collect()
}

/// What these processes use together, if that is above the limit. Shared pages count once.
pub fn memory_above(limit: u64, members: &[Process]) -> Option<u64> {
    let sum = |measure: fn(i32) -> u64| members.iter().map(|member| measure(member.pid())).sum::<u64>();
    // The exact figure makes the kernel walk every page table.
    (sum(system::memory_bound) > limit).then(|| sum(system::memory_share)).filter(|&used| used > limit)
}

/// What the members of each group use together. It takes one period, during which it holds no thread.
pub async fn measure(groups: Vec<Arc<Mutex<Group>>>) -> Vec<Usage> {
    let first = tokio::task::spawn_blocking(move || {
        let pids = |group: &Arc<Mutex<Group>>| group.lock().list().members.iter().map(Process::pid).collect();
        let members: Vec<Vec<_>> = groups.iter().map(pids).collect();
        (Instant::now(), sample(&members.concat()), members)
    });
    let Ok((began, before, members)) = first.await else { return Vec::new() };
    tokio::time::sleep(PERIOD).await;
    let all = members.concat();
    let second = tokio::task::spawn_blocking(move || (began.elapsed(), sample(&all)));
    let Ok((period, after)) = second.await else { return Vec::new() };
    let total = |pids: &Vec<i32>| {
        let (mut cpu_ms, mut memory_bytes) = (0, 0);
        for (old, new) in pids.iter().filter_map(|pid| before.get(pid).zip(after.get(pid))) {
            cpu_ms += new.cpu_ms.saturating_sub(old.cpu_ms);
            memory_bytes += new.memory_bytes;
        }
        Usage { cpu_percent: (cpu_ms as f64 / period.as_secs_f64()).round() / 10.0, memory_bytes }
    };
    members.iter().map(total).collect()
}
