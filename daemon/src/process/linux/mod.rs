//! Processes through /proc and pidfds.

mod context;
mod sockets;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use procfs::FromRead;
use procfs::process::Stat;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal};
use termd_core::usage::Reading;
use termd_core::{Identity, OsText};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::{Process, Run, current, digest};

pub use context::*;
pub use sockets::{listening, listening_beside, sockets_of};

pub fn boot() -> u64 {
    static BOOT: LazyLock<u64> =
        LazyLock::new(|| digest(&fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()));
    *BOOT
}

/// What tells this machine from another that shares the state folder, if it has more than its name.
pub fn host() -> Option<u64> {
    fs::read("/etc/machine-id").ok().filter(|id| id.len() > 1).map(|id| digest(&id))
}

/// A stat file always arrives in one read; `fs::read` would make three more calls.
fn stat(path: &str) -> Option<Stat> {
    let mut buffer = [0; 1024];
    let length = File::open(path).and_then(|mut file| file.read(&mut buffer)).ok()?;
    Stat::from_read(&buffer[..length]).ok()
}

fn run_of(state: char) -> Run {
    match state {
        'T' | 't' => Run::Stopped,
        'Z' | 'X' | 'x' => Run::Dead,
        'D' => Run::Blocked,
        _ => Run::Running,
    }
}

fn numbered_entries(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn all_pids() -> Vec<i32> {
    numbered_entries("/proc")
}

fn thread_runs(pid: i32) -> impl Iterator<Item = (i32, Run)> {
    let threads = numbered_entries(&format!("/proc/{pid}/task")).into_iter();
    threads.filter_map(move |tid| Some((tid, run_of(stat(&format!("/proc/{pid}/task/{tid}/stat"))?.state))))
}

fn exists(pid: i32) -> bool {
    Pid::from_raw(pid.max(0)).is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(Errno::SRCH))
}

/// A process that /proc does not show, as under `hidepid`. Its pidfd still tells whether it has exited.
fn hidden(pid: i32) -> Process {
    let pidfd = Pid::from_raw(pid).and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok());
    let has_exited = pidfd.is_some_and(|pidfd| {
        rustix::event::poll(&mut [PollFd::new(&pidfd, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    });
    Process::hidden(pid, if has_exited { Run::Dead } else { Run::Running })
}

/// Without pidfds termd could start terminals, but not signal them safely.
pub fn check_pidfds() -> termd_proto::Result<()> {
    match rustix::process::pidfd_open(rustix::process::getpid(), PidfdFlags::empty()) {
        Err(error @ (Errno::NOSYS | Errno::PERM)) => {
            Err(termd_proto::Error::failed(format!("termd needs pidfd_open, which fails here: {error}"))
                .hint("use Linux 5.3 or later, and a container or sandbox that allows that call"))
        }
        _ => Ok(()),
    }
}

pub fn inspect(pid: i32) -> Option<Process> {
    let path = format!("/proc/{pid}/stat");
    let stat = match stat(&path) {
        Some(stat) => stat,
        None if !exists(pid) => return None,
        // It may have been born just now, or reaped.
        None => match stat(&path) {
            Some(stat) => stat,
            None => return exists(pid).then(|| hidden(pid)),
        },
    };
    let mut run = run_of(stat.state);
    if run == Run::Dead && stat.num_threads > 1 {
        // Only the first thread has exited.
        run = thread_runs(pid).map(|(_, run)| run).find(|&run| run != Run::Dead).unwrap_or(Run::Dead);
    }
    Some(Process {
        id: Identity { boot: boot(), pid, start: stat.starttime },
        parent: stat.ppid,
        group: stat.pgrp,
        session: stat.session,
        name: stat.comm,
        run,
        awaits_tracer: stat.state == 't' && !is_held_by_stopped_tracer(pid),
        threads: stat.num_threads as usize,
        handles_suspend: (stat.sigignore | stat.sigcatch) & (1 << (libc::SIGTSTP - 1)) != 0,
        caught: stat.sigcatch,
    })
}

/// As a program at a breakpoint is, once its debugger has been frozen.
fn is_held_by_stopped_tracer(pid: i32) -> bool {
    let status = procfs::process::Status::from_file(format!("/proc/{pid}/status"));
    let tracer = status.ok().and_then(|status| stat(&format!("/proc/{}/stat", status.tracerpid)));
    tracer.is_some_and(|tracer| tracer.state == 'T')
        && thread_runs(pid).all(|(_, run)| matches!(run, Run::Stopped | Run::Dead))
}

/// Whether no thread of the process can run user code before it is continued.
pub fn is_still(process: &Process) -> bool {
    let pid = process.pid();
    let still = |tid: i32, run: Run| match run {
        Run::Stopped | Run::Dead => true,
        // The parent of a vfork waits like this, and stops the moment that it wakes.
        Run::Blocked => stop_is_pending(pid, tid) || thread_runs(pid).any(|(_, run)| run == Run::Stopped),
        // In a frozen cgroup, as that of a paused terminal around it, a process sleeps on with the signal pending.
        Run::Running => sleeps_with_stop_pending(pid, tid),
    };
    if process.threads <= 1 { still(pid, process.run) } else { thread_runs(pid).all(|(tid, run)| still(tid, run)) }
}

/// The thread's state, if a SIGSTOP waits for it.
fn state_with_stop_pending(pid: i32, tid: i32) -> Option<String> {
    let status = procfs::process::Status::from_file(format!("/proc/{pid}/task/{tid}/status")).ok()?;
    ((status.sigpnd | status.shdpnd) & (1 << (libc::SIGSTOP - 1)) != 0).then_some(status.state)
}

fn stop_is_pending(pid: i32, tid: i32) -> bool {
    state_with_stop_pending(pid, tid).is_some()
}

fn sleeps_with_stop_pending(pid: i32, tid: i32) -> bool {
    super::members::Cgroup::of(pid).is_some_and(|cgroup| cgroup.is_told_to_freeze())
        && state_with_stop_pending(pid, tid).is_some_and(|state| state.starts_with('S'))
}

/// Finds children, for the length of one listing.
#[derive(Default)]
pub struct Family {
    /// On a kernel with no `children` files: every process's children, from one pass over /proc.
    table: Option<HashMap<i32, Vec<i32>>>,
}

impl Family {
    pub fn children(&mut self, pid: i32, threads: usize) -> Vec<i32> {
        static LISTED: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
        if !*LISTED {
            let table = self.table.get_or_insert_with(|| {
                let mut table = HashMap::<_, Vec<_>>::new();
                for process in all_pids().into_iter().filter_map(inspect) {
                    table.entry(process.parent).or_default().push(process.pid());
                }
                table
            });
            return table.get(&pid).cloned().unwrap_or_default();
        }
        let threads = if threads > 1 { numbered_entries(&format!("/proc/{pid}/task")) } else { vec![pid] };
        let lists =
            threads.iter().filter_map(|tid| fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).ok());
        lists.flat_map(|list| list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect::<Vec<_>>()).collect()
    }
}

pub fn arguments(pid: i32) -> Vec<OsText> {
    let mut line = [0; 4096];
    let length = File::open(format!("/proc/{pid}/cmdline")).and_then(|mut file| file.read(&mut line)).unwrap_or(0);
    split_words(&line[..length])
}

fn split_words(line: &[u8]) -> Vec<OsText> {
    line.split_inclusive(|&byte| byte == 0).map(|word| OsText(word.strip_suffix(&[0]).unwrap_or(word).into())).collect()
}

/// The CPU time of all its threads. This takes one system call and no file.
pub fn cpu_clock(pid: i32) -> Option<Duration> {
    let clock = nix::time::ClockId::pid_cpu_clock_id(nix::unistd::Pid::from_raw(pid)).ok()?;
    clock.now().ok().map(Duration::from)
}

pub fn reading(pid: i32) -> Option<Reading> {
    // The clock comes first, so that it has moved by the next look if anything else has.
    let (own, stat) = (cpu_clock(pid)?, stat(&format!("/proc/{pid}/stat"))?);
    let reaped = Duration::from_millis((stat.cutime + stat.cstime) as u64 * 1000 / procfs::ticks_per_second());
    Some(Reading { parent: stat.ppid, own, reaped, resident_bytes: stat.rss * procfs::page_size() })
}

/// An upper bound on [`memory_share`] that is cheap to read.
pub fn memory_bound(pid: i32) -> u64 {
    let status = procfs::process::Status::from_file(format!("/proc/{pid}/status"));
    status.map_or(0, |status| (status.vmrss.unwrap_or(0) + status.vmswap.unwrap_or(0)) << 10)
}

/// The bytes that a process uses, with each shared page divided among those that share it.
pub fn memory_share(pid: i32) -> u64 {
    let rollup = procfs::process::SmapsRollup::from_file(format!("/proc/{pid}/smaps_rollup"));
    let figures = rollup.ok().and_then(|rollup| rollup.memory_map_rollup.0.into_iter().next());
    let share =
        |map: procfs::process::MemoryMap| ["Pss", "SwapPss"].iter().filter_map(|key| map.extension.map.get(*key)).sum();
    figures.map_or_else(|| memory_bound(pid), share)
}

pub fn executable(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A pidfd that is known to mean this very process: it was still there after the descriptor was opened.
fn pin(id: Identity) -> Result<(OwnedFd, Process), Errno> {
    let pid = Pid::from_raw(id.pid.max(0)).filter(|_| id.pid > 1).ok_or(Errno::SRCH)?;
    let pidfd = rustix::process::pidfd_open(pid, PidfdFlags::empty())?;
    // With no descriptor to spare the check itself would fail, which must not pass for "gone".
    drop(pidfd.try_clone().map_err(|_| Errno::MFILE)?);
    current(id).map(|process| (pidfd, process)).ok_or(Errno::SRCH)
}

/// Signals exactly this process, or fails with ESRCH.
pub fn signal(id: Identity, number: i32) -> io::Result<()> {
    let signal = Signal::from_named_raw(number).ok_or(Errno::INVAL)?;
    match pin(id)? {
        // Nothing says that it is still the process that was meant.
        (_, process) if process.is_hidden() => Err(io::Error::other("/proc hides it from this user")),
        (pidfd, _) => Ok(rustix::process::pidfd_send_signal(pidfd, signal)?),
    }
}

/// Returns once the process is gone.
pub async fn exited(id: Identity) {
    loop {
        match pin(id).map(|(pidfd, _)| super::pollable(pidfd, Interest::READABLE)) {
            Err(Errno::SRCH) => return,
            Ok(Ok(pidfd)) if pidfd.readable().await.is_ok() => return,
            _ => tokio::time::sleep(super::EXIT_POLL).await,
        }
    }
}

/// Tells when something may have been removed from some folders.
pub struct FolderWatch(Option<AsyncFd<OwnedFd>>);

impl FolderWatch {
    pub fn new(folders: &[&Path]) -> Self {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        let watch = || {
            let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            for folder in folders {
                inotify::add_watch(&fd, *folder, WatchFlags::DELETE | WatchFlags::MOVED_FROM | WatchFlags::MOVE_SELF)
                    .ok()?;
            }
            super::pollable(fd, Interest::READABLE).ok()
        };
        Self(watch())
    }

    pub async fn removal(&mut self) {
        match &self.0 {
            Some(fd) => {
                let _ = fd.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut [0; 4096])?)).await;
            }
            // The user has no inotify instance left.
            None => tokio::time::sleep(super::FOLDER_POLL).await,
        }
    }
}
