//! Setting the agent's [`Tag`]. This needs no daemon.

use std::fs::File;
use std::time::Duration;

use procfs::process::{Limit, LimitValue, Process, Stat};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde::Deserialize;
use termd_agents::{Program, SHELLS, SYSTEM, SharedPrograms, Tag};
use termd_proto::Paths;

/// Another hook of the same agent has the lock for microseconds, unless it has been frozen.
const LOCK_ATTEMPTS: u32 = 100;

/// The part of `config.toml` that concerns the hook.
#[derive(Default, Deserialize)]
struct Settings {
    adopt: Option<bool>,
    never_adopt: Option<Vec<String>>,
}

/// The process that this hook takes for its agent.
pub struct Agent {
    process: Process,
    stat: Stat,
}

impl Agent {
    /// The nearest ancestor that is no shell. A hook below an interactive shell was run by hand, and has no agent.
    pub fn find(parent: u32) -> Option<Self> {
        let mut pid = parent as i32;
        while pid > 1 {
            let process = Process::new(pid).ok()?;
            let stat = process.stat().ok()?;
            if !SHELLS.contains(&stat.comm.trim_start_matches('-')) {
                return Some(Self { process, stat });
            } else if (stat.sigignore | stat.sigcatch) & 1 << (rustix::process::Signal::TSTP.as_raw() - 1) != 0 {
                return None;
            }
            pid = stat.ppid;
        }
        None
    }

    /// Whether it has only taken in a hook that outlived the real agent. The hook then has a tag, and it has none.
    pub fn is_reaper(&self) -> bool {
        getrlimit(Resource::Locks).current.and_then(Tag::of_limit).is_some()
            && self.process.limits().is_ok_and(|limits| tag_in(&limits.max_file_locks).is_none())
    }

    /// Returns its new tag and the one that it had, or `None` if it gets none.
    pub fn tag(&self, paths: &Paths, begins_shell_call: bool) -> Option<(Tag, Option<Tag>)> {
        let Self { process, stat } = self;
        let text = std::fs::read_to_string(&paths.config).unwrap_or_default();
        let settings: Settings = toml::from_str(&text).unwrap_or_default();
        let program =
            Program::among(&[], &stat.comm, process.exe().ok().as_deref(), &process.cmdline().unwrap_or_default());
        let shared = SharedPrograms::new(&settings.never_adopt.unwrap_or_else(termd_agents::never_adopt_by_default));
        if settings.adopt == Some(false) || shared.has(&program) || SYSTEM.contains(&stat.comm.as_str()) {
            return None;
        }
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let agent = format!("{:?} {boot} {} {}", paths.home, stat.pid, stat.starttime);
        let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let centiseconds = (uptime.tv_sec * 100 + uptime.tv_nsec / 10_000_000) as u64;
        let age = centiseconds.saturating_sub(stat.starttime * 100 / procfs::ticks_per_second());

        let _lock = lock(stat.pid);
        let old = process.limits().ok()?.max_file_locks;
        let previous = tag_in(&old);
        let tag = Tag::next(agent.as_bytes(), previous, age as u32, begins_shell_call);
        let limit = Rlimit { current: Some(tag.limit()), maximum: value(old.hard_limit) };
        prlimit(Pid::from_raw(stat.pid), Resource::Locks, limit).ok()?;
        Some((tag, previous.filter(|previous| previous.key() == tag.key())))
    }
}

fn value(limit: LimitValue) -> Option<u64> {
    if let LimitValue::Value(value) = limit { Some(value) } else { None }
}

fn tag_in(limit: &Limit) -> Option<Tag> {
    value(limit.soft_limit).and_then(Tag::of_limit)
}

/// Hooks that run at once take turns, so that serial numbers are in the order in which they were set.
fn lock(agent: i32) -> Option<File> {
    let folder = File::open(format!("/proc/{agent}")).ok()?;
    for _ in 0..LOCK_ATTEMPTS {
        if folder.try_lock().is_ok() {
            return Some(folder);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}
