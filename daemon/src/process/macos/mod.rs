//! Processes through sysctl, libproc and kqueue. [`darwin`](super::darwin) reads the answers.

mod context;
mod login;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::LazyLock;

use termd_core::Identity;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::darwin::{RECORD, Record};
use super::ports::Listener;
use super::{Process, Run, current, digest};

pub use context::*;
pub use login::leave_login_session;

pub fn boot() -> u64 {
    static BOOT: LazyLock<u64> = LazyLock::new(|| {
        let mut uuid = [0u8; 64];
        let mut length = uuid.len();
        let name = c"kern.bootsessionuuid".as_ptr();
        // SAFETY: the buffer has the length that is passed with it.
        unsafe { libc::sysctlbyname(name, uuid.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0) };
        digest(&uuid)
    });
    *BOOT
}

/// What tells this machine from another that shares the state folder. Its name changes with the network.
pub fn host() -> Option<u64> {
    let mut uuid = [0u8; 16];
    // SAFETY: the call writes 16 bytes, and reads the timeout.
    let result = unsafe { libc::gethostuuid(uuid.as_mut_ptr(), &libc::timespec { tv_sec: 1, tv_nsec: 0 }) };
    (result == 0).then(|| digest(&uuid))
}

/// The answer can grow between the question about its size and the one for itself.
fn sysctl(name: &mut [i32]) -> Option<Vec<u8>> {
    let mut ask = |buffer: *mut u8, length: &mut usize| {
        // SAFETY: the buffer is null, or has the length that is passed with it.
        unsafe {
            libc::sysctl(name.as_mut_ptr(), name.len() as u32, buffer.cast(), length, std::ptr::null_mut(), 0) == 0
        }
    };
    for _ in 0..4 {
        let mut length = 0;
        ask(std::ptr::null_mut(), &mut length).then_some(())?;
        length += length / 4 + RECORD;
        let mut bytes = vec![0; length];
        if ask(bytes.as_mut_ptr(), &mut length) {
            bytes.truncate(length);
            return Some(bytes);
        }
    }
    None
}

/// Unlike `proc_pidinfo`, this answers for root's and setuid processes too.
fn record(pid: i32) -> Option<[u8; RECORD]> {
    sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid])?.first_chunk().copied()
}

pub fn inspect(pid: i32) -> Option<Process> {
    // SAFETY: it takes no pointer.
    let session = unsafe { libc::getsid(pid) };
    Some(Record(&record(pid)?).process(boot(), session))
}

/// Each pid, with a number that changes if it comes to mean another process: its start.
pub fn process_keys() -> Vec<(i32, u64)> {
    let table = sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_ALL]).unwrap_or_default();
    table.as_chunks().0.iter().map(Record).map(|record| (record.pid(), record.start())).collect()
}

pub fn all_pids() -> Vec<i32> {
    process_keys().into_iter().map(|(pid, _)| pid).collect()
}

/// SIGSTOP suspends the whole task at once.
pub fn is_still(process: &Process) -> bool {
    matches!(process.run, Run::Stopped | Run::Dead)
}

/// Finds children, for the length of one listing.
#[derive(Default)]
pub struct Family {
    buffer: Vec<i32>,
}

impl Family {
    pub fn children(&mut self, pid: i32, _threads: usize) -> Vec<i32> {
        self.buffer.resize(8192, 0);
        let size = size_of_val(&self.buffer[..]) as i32;
        // SAFETY: the buffer has the size that is passed with it.
        let count = unsafe { libc::proc_listchildpids(pid, self.buffer.as_mut_ptr().cast(), size) };
        self.buffer.iter().copied().take(count.max(0) as usize).collect()
    }
}

/// Signals this process, or fails with ESRCH. With no pidfd, the pid is checked just before.
pub fn signal(id: Identity, number: i32) -> io::Result<()> {
    if id.pid <= 1 || current(id).is_none() {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    Ok(nix::sys::signal::kill(nix::unistd::Pid::from_raw(id.pid), nix::sys::signal::Signal::try_from(number)?)?)
}

/// A kqueue that becomes readable when one of these things has one of these events.
fn queue(filter: i16, fflags: u32, things: impl Iterator<Item = usize>) -> Option<AsyncFd<OwnedFd>> {
    let flags = libc::EV_ADD | libc::EV_CLEAR;
    let changes: Vec<_> = things
        .map(|ident| libc::kevent { ident, filter, flags, fflags, data: 0, udata: std::ptr::null_mut() })
        .collect();
    // SAFETY: the descriptor is new, and kevent reads just the changes that there are and returns no events.
    let queue = unsafe {
        let queue = OwnedFd::from_raw_fd(Some(libc::kqueue()).filter(|&fd| fd >= 0)?);
        let added = libc::kevent(
            queue.as_raw_fd(),
            changes.as_ptr(),
            changes.len() as i32,
            std::ptr::null_mut(),
            0,
            std::ptr::null(),
        );
        (added == 0).then_some(queue)?
    };
    super::pollable(queue, Interest::READABLE).ok()
}

/// Tells when something may have been removed from some folders.
pub struct FolderWatch {
    folders: Vec<std::fs::File>,
    queue: Option<AsyncFd<OwnedFd>>,
}

impl FolderWatch {
    pub fn new(folders: &[&std::path::Path]) -> Self {
        let mut watch = Self { folders: folders.iter().flat_map(std::fs::File::open).collect(), queue: None };
        watch.arm();
        watch
    }

    fn arm(&mut self) {
        let folders = self.folders.iter().map(|folder| folder.as_raw_fd() as usize);
        self.queue = queue(libc::EVFILT_VNODE, libc::NOTE_WRITE | libc::NOTE_DELETE | libc::NOTE_RENAME, folders);
    }

    pub async fn removal(&mut self) {
        match &self.queue {
            Some(queue) => {
                let _ = queue.readable().await;
            }
            None => tokio::time::sleep(super::FOLDER_POLL).await,
        }
        self.arm();
    }
}

/// Returns once the process is gone.
pub async fn exited(id: Identity) {
    loop {
        match (queue(libc::EVFILT_PROC, libc::NOTE_EXIT, [id.pid as usize].into_iter()), current(id)) {
            (_, None) => return,
            (Some(queue), Some(_)) if queue.readable().await.is_ok() => return,
            _ => tokio::time::sleep(super::EXIT_POLL).await,
        }
    }
}

/// Here a socket is known by its process and port.
pub fn listening() -> Vec<Listener> {
    let all = listeners::get_all().unwrap_or_default().into_iter();
    let listener = |it: listeners::Listener| {
        let (port, is_udp) = (it.socket.port(), it.protocol == listeners::Protocol::UDP);
        let socket = u64::from(it.process.pid) << 17 | u64::from(is_udp) << 16 | u64::from(port);
        (port != 0 && (is_udp || it.state == listeners::SocketState::Listen)).then_some(Listener {
            socket,
            port,
            is_udp,
        })
    };
    all.filter_map(listener).collect()
}

/// Which of the listening sockets a process has open.
pub fn sockets_of(pid: i32, wanted: &[Listener]) -> io::Result<Vec<u64>> {
    Ok(wanted.iter().map(|listener| listener.socket).filter(|socket| socket >> 17 == pid as u64).collect())
}
