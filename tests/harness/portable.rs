//! The view of processes where there is no /proc. `TERMD_TEST_PORTABLE` has it used on Linux too, so that it is tried.

use std::process::Command;

use nix::unistd::{Pid, getsid};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::procs::Proc;

pub fn is_in_use() -> bool {
    !cfg!(target_os = "linux") || std::env::var_os("TERMD_TEST_PORTABLE").is_some()
}

fn ps(pid: i32, columns: &[&str]) -> String {
    let columns = columns.iter().flat_map(|column| ["-o".into(), format!("{column}=")]);
    let output = Command::new("ps").args(["-ww", "-p", &pid.to_string()]).args(columns).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim().into()
}

pub fn look(pid: i32) -> Option<Proc> {
    let line = ps(pid, &["stat", "ppid", "comm"]);
    let (state, rest) = line.split_once(' ')?;
    let (parent, path) = rest.trim_start().split_once(' ')?;
    Some(Proc {
        pid,
        name: path.trim_start().rsplit('/').next()?.into(),
        // On macOS, a process that has slept for long is idle.
        state: state.replace('I', "S").chars().next().filter(|state| !"ZX".contains(*state))?,
        parent: parent.parse().ok()?,
        session: getsid(Some(Pid::from_raw(pid))).ok()?.as_raw(),
        in_foreground: state.contains('+'),
        cpu_ticks: 0,
    })
}

pub fn command_line(pid: i32) -> String {
    ps(pid, &["args"])
}

/// macOS hides the environment of its own programs, so a process's folder counts too.
pub fn marked(marker: &str) -> Vec<i32> {
    let (mut system, always) = (System::new().unwrap(), UpdateKind::Always);
    let wanted = ProcessRefreshKind::nothing().with_cmd(always).with_environ(always).with_cwd(always).without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let is_marked = |process: &&sysinfo::Process| {
        let words = process.cmd().iter().chain(process.environ()).map(|word| word.as_os_str());
        words.chain(process.cwd().map(|cwd| cwd.as_os_str())).any(|word| word.to_string_lossy().contains(marker))
    };
    let mut pids: Vec<_> = system.processes().values().filter(is_marked).map(|it| it.pid().as_u32() as i32).collect();
    pids.sort_unstable();
    pids
}
