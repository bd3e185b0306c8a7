//! Comparing the daemon's confinement with a caller's, and shedding what only Linux has.

use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use procfs::FromRead;
use procfs::process::{LimitValue, Status};
use rustix::process::{Pid, Resource};
use termd_keeper::protocol::Limits;

use super::Excess;
use crate::process::{limits, own_pid};

const NAMES: [&str; 16] = [
    "CPU time",
    "file size",
    "data",
    "stack",
    "core files",
    "resident memory",
    "processes",
    "open files",
    "locked memory",
    "address space",
    "file locks",
    "pending signals",
    "message queues",
    "niceness",
    "real-time priority",
    "real-time CPU",
];

/// A limit on open files above this hinders no ordinary program, and service managers and Node each set their own.
const AMPLE_FILES: u64 = 10_240;

pub fn shed() {
    let mut all = rustix::thread::CpuSet::new();
    (0..rustix::thread::CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
    let _ = rustix::thread::sched_setaffinity(None, &all);
    let (one_process, itself, usual_priority) = (1, 0, 0);
    // SAFETY: the one pointer is to a whole value, which is only read.
    unsafe {
        libc::syscall(libc::SYS_ioprio_set, one_process, itself, usual_priority);
        libc::sched_setscheduler(itself, libc::SCHED_OTHER, &std::mem::zeroed());
    }
    let score = "/proc/self/oom_score_adj";
    if std::fs::read_to_string(score).is_ok_and(|score| !score.starts_with('-')) {
        let _ = std::fs::write(score, "0");
    }
}

/// How many user ids a process's user namespace has. The machine's own has all.
fn user_ids(pid: i32) -> Option<u64> {
    let map = std::fs::read_to_string(format!("/proc/{pid}/uid_map")).ok()?;
    map.lines().map(|range| range.split_whitespace().last()?.parse::<u64>().ok()).sum()
}

fn network(pid: i32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/ns/net")).ok()
}

/// The daemon's namespaces that cut it off from a caller. Only root can see which network is the machine's, and
/// anybody else needs a user namespace to leave that.
fn isolation_from(caller: i32) -> Option<&'static str> {
    static FEW_IDS: LazyLock<Option<u64>> = LazyLock::new(|| user_ids(own_pid()).filter(|&ids| ids < u32::MAX.into()));
    static LEFT: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| network(1).filter(|first| Some(first) != network(own_pid()).as_ref()));
    if FEW_IDS.is_some_and(|own| user_ids(caller).is_some_and(|its| own < its)) {
        Some("a user namespace of its own, perhaps with other mounts or another network")
    } else {
        (LEFT.is_some() && network(caller) == *LEFT).then_some("a network of its own")
    }
}

/// This is said and not cured, as a low limit may be meant for the daemon itself.
fn has_fewer_files_than(caller: i32) -> bool {
    let wanted = || {
        let limits = procfs::process::Process::new(caller).and_then(|process| process.limits()).ok()?;
        let LimitValue::Value(soft) = limits.max_open_files.soft_limit else { return Some(u64::MAX) };
        Some(soft)
    };
    let own = rustix::process::getrlimit(Resource::Nofile).maximum;
    own.is_some_and(|own| own < AMPLE_FILES && wanted().is_some_and(|wanted| own < wanted))
}

struct Confinement {
    pid: i32,
    limits: Limits,
    cpus: u32,
    /// It takes longer to read than all the rest, and a caller's matters only to a daemon in a sandbox.
    status: OnceLock<Option<Status>>,
}

impl Confinement {
    fn of(pid: i32) -> Option<Self> {
        let limits = limits::of(pid)?;
        let cpus = rustix::thread::sched_getaffinity(Pid::from_raw(pid)).ok()?.count();
        Some(Self { pid, limits, cpus, status: OnceLock::new() })
    }

    fn status(&self) -> Option<&Status> {
        self.status.get_or_init(|| Status::from_file(format!("/proc/{}/status", self.pid)).ok()).as_ref()
    }

    /// What a child of this process cannot have, though the other has it. Root can give itself any niceness.
    fn beyond(&self, other: &Self) -> Vec<String> {
        let limits = self.limits.resources.iter().zip(&other.limits.resources);
        let lower =
            limits.filter(|(own, its)| own.hard < its.soft).filter_map(|(own, _)| NAMES.get(own.resource as usize));
        let has_alone =
            |mark: fn(&Status) -> bool| self.status().is_some_and(mark) && other.status().is_some_and(|its| !mark(its));
        let others = [
            (self.limits.nice > other.limits.nice && !rustix::process::geteuid().is_root(), "a lower priority"),
            (self.cpus < other.cpus, "fewer CPUs"),
            (has_alone(|it| it.nonewprivs == Some(1)), "no new privileges, and so no sudo"),
            (has_alone(|it| it.seccomp.is_some_and(|mode| mode > 0)), "a filter on system calls"),
        ];
        let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words.into());
        lower.map(|name| format!("a lower limit on {name}")).chain(others).collect()
    }
}

pub fn beyond(caller: i32) -> Option<Excess> {
    static OWN: LazyLock<Option<Confinement>> = LazyLock::new(|| Confinement::of(own_pid()));
    let (own, callers) = (OWN.as_ref()?, Confinement::of(caller)?);
    let mut ways = own.beyond(&callers);
    ways.extend(isolation_from(caller).map(String::from));
    // A service manager would only start the same again.
    let is_managed = || std::env::var_os("NOTIFY_SOCKET").is_some();
    let is_isolated = || user_ids(caller) < user_ids(own.pid);
    let is_curable = !ways.is_empty() && !is_managed() && callers.beyond(own).is_empty() && !is_isolated();
    ways.extend(has_fewer_files_than(caller).then(|| "a lower limit on open files".into()));
    let description = || format!("the daemon is more confined than you: it has {}", ways.join(", "));
    (!ways.is_empty()).then(|| Excess { description: description(), is_curable })
}
