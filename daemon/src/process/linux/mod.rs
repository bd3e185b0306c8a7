//! Processes through /proc and pidfds.

mod context;
mod sockets;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use procfs::FromRead;
use procfs::process::Stat;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub use context::*;
pub use sockets::{listening, listening_beside, sockets_of};

use super::{Process, Run, current, digest};
use crate::model::{Identity, OsText};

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

pub fn inspect(pid: i32) -> Option<Process> {
    let stat = stat(&format!("/proc/{pid}/stat"))?;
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
        threads: stat.num_threads as usize,
        handles_suspend: (stat.sigignore | stat.sigcatch) & (1 << (libc::SIGTSTP - 1)) != 0,
        caught: stat.sigcatch,
    })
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
    super::cgroup::Cgroup::of(pid).is_some_and(|cgroup| cgroup.is_told_to_freeze())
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
fn pin(id: Identity) -> Result<OwnedFd, Errno> {
    let pid = Pid::from_raw(id.pid.max(0)).filter(|_| id.pid > 1).ok_or(Errno::SRCH)?;
    let pidfd = rustix::process::pidfd_open(pid, PidfdFlags::empty())?;
    // With no descriptor to spare the check itself would fail, which must not pass for "gone".
    drop(pidfd.try_clone().map_err(|_| Errno::MFILE)?);
    current(id).map(|_| pidfd).ok_or(Errno::SRCH)
}

/// Signals exactly this process, or fails with ESRCH.
pub fn signal(id: Identity, number: i32) -> io::Result<()> {
    let signal = Signal::from_named_raw(number).ok_or(Errno::INVAL)?;
    Ok(rustix::process::pidfd_send_signal(pin(id)?, signal)?)
}

/// Returns once the process is gone.
pub async fn exited(id: Identity) {
    loop {
        match pin(id).map(|pidfd| super::pollable(pidfd, Interest::READABLE)) {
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
