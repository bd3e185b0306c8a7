//! What the kernel says, through /proc where there is one.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::portable;

#[derive(Clone, Debug, PartialEq)]
pub struct Proc {
    pub pid: i32,
    pub name: String,
    pub state: char,
    pub parent: i32,
    pub session: i32,
    pub in_foreground: bool,
    pub cpu_ticks: u64,
}

/// `None` for a zombie or a process that is gone.
pub fn look(pid: i32) -> Option<Proc> {
    if portable::is_in_use() {
        return portable::look(pid);
    }
    let stat = String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned();
    let (head, rest) = stat.rsplit_once(") ")?;
    let fields: Vec<_> = rest.split(' ').collect();
    Some(Proc {
        pid,
        name: head.split_once('(')?.1.into(),
        state: fields[0].chars().next().filter(|state| !"ZX".contains(*state))?,
        parent: fields[1].parse().ok()?,
        session: fields[3].parse().ok()?,
        in_foreground: fields[2] == fields[5],
        cpu_ticks: fields[11].parse::<u64>().ok()? + fields[12].parse::<u64>().ok()?,
    })
}

pub fn command_line(pid: i32) -> String {
    if portable::is_in_use() {
        return portable::command_line(pid);
    }
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default().replace('\0', " ").trim_end().into()
}

/// Whether all its threads have exited, and so let go of its sockets and locks.
pub fn is_gone(pid: i32) -> bool {
    look(pid).is_none() && fs::read_dir(format!("/proc/{pid}/task")).map_or(true, |threads| threads.count() <= 1)
}

pub fn marked(marker: &str) -> Vec<Proc> {
    if portable::is_in_use() {
        return portable::marked(marker).into_iter().filter_map(look).collect();
    }
    let holds = |pid: i32, file| {
        fs::read(format!("/proc/{pid}/{file}")).is_ok_and(|it| String::from_utf8_lossy(&it).contains(marker))
    };
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| holds(pid, "cmdline") || holds(pid, "environ")).filter_map(look).collect()
}

/// Whether a signal has stopped the process, or its cgroup is frozen.
pub fn is_frozen(pid: i32) -> bool {
    let by_cgroup = || {
        let groups = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let own = groups.lines().find(|line| line.starts_with("0::"))?.rsplit('/').next()?;
        fs::read_to_string(format!("{}/{own}/cgroup.events", std::env::var("TERMD_CGROUP").ok()?)).ok()
    };
    look(pid).is_some_and(|process| process.state == 'T')
        || by_cgroup().is_some_and(|events| events.contains("frozen 1"))
}

/// A figure in KiB from one of the process's files, such as `Pss` in `smaps_rollup`.
pub fn kib(pid: i32, file: &str, key: &str) -> u64 {
    let lines = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let figure = lines.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
    figure.trim().trim_end_matches(" kB").parse().unwrap()
}

pub fn descriptors(pid: i32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

pub fn signal(pid: i32, signal: Signal) {
    assert!(pid > 1);
    let _ = kill(Pid::from_raw(pid), signal);
}
