//! What a daemon inherits from whoever starts it, and cannot help passing on to every terminal.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};

/// These end or fail a process, and are usually unlimited.
const FATAL_LIMITS: [Resource; 4] =
    [Resource::RLIMIT_CPU, Resource::RLIMIT_DATA, Resource::RLIMIT_AS, Resource::RLIMIT_FSIZE];

/// Gives up all of its starter's confinement that it may.
pub fn shed() {
    for resource in FATAL_LIMITS {
        if setrlimit(resource, RLIM_INFINITY, RLIM_INFINITY).is_err() {
            let _ = getrlimit(resource).and_then(|(_, hard)| setrlimit(resource, hard, hard));
        }
    }
    if rustix::process::getpriority_process(None).is_ok_and(|nice| nice > 0) {
        let _ = rustix::process::setpriority_process(None, 0);
    }
    #[cfg(target_os = "linux")]
    {
        let mut all = rustix::thread::CpuSet::new();
        (0..rustix::thread::CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
        let _ = rustix::thread::sched_setaffinity(None, &all);
    }
}

/// How the daemon's terminals would be more confined than a caller.
pub struct Excess {
    pub description: String,
    /// Whether a daemon that the caller starts would be no more confined than this one in any way.
    pub is_curable: bool,
}

/// No other system tells one process the limits of another.
#[cfg(not(target_os = "linux"))]
pub fn beyond(_: i32) -> Option<Excess> {
    None
}

#[cfg(target_os = "linux")]
pub use linux::beyond;

#[cfg(target_os = "linux")]
mod linux {
    use std::sync::{LazyLock, OnceLock};

    use procfs::FromRead;
    use procfs::process::Status;
    use rustix::process::Pid;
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
            let has_alone = |mark: fn(&Status) -> bool| {
                self.status().is_some_and(mark) && other.status().is_some_and(|its| !mark(its))
            };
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
        let ways = Some(own.beyond(&callers)).filter(|ways| !ways.is_empty())?;
        // A service manager would only start the same again.
        let is_managed = std::env::var_os("NOTIFY_SOCKET").is_some();
        Some(Excess {
            description: format!("the daemon is more confined than you: it has {}", ways.join(", ")),
            is_curable: !is_managed && callers.beyond(own).is_empty(),
        })
    }
}
