//! Processes through libproc and kqueue.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, UpdateKind};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::ports::Listener;
use super::{Process, Run, current, digest, usage};
use crate::model::{Identity, OsText};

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

pub fn inspect(pid: i32) -> Option<Process> {
    let mut info = MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    let size = size_of::<libc::proc_bsdinfo>() as i32;
    // SAFETY: the buffer has the size that is passed with it, and all zeroes is a valid proc_bsdinfo.
    let (info, session) = unsafe {
        if libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size) != size {
            return None;
        }
        (info.assume_init(), libc::getsid(pid))
    };
    let name: Vec<u8> = info.pbi_comm.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0).collect();
    let name = String::from_utf8_lossy(&name).into_owned();
    // libproc does not tell signal dispositions. A shell with no script and no -c is the interactive one.
    let is_option = |word: &OsText| word.0.starts_with(b"--") || word.0.starts_with(b"-") && !word.0.contains(&b'c');
    let is_shell = super::SHELLS.contains(&name.trim_start_matches('-'));
    Some(Process {
        id: Identity { boot: boot(), pid, start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec },
        parent: info.pbi_ppid as i32,
        group: info.pbi_pgid as i32,
        session,
        run: match info.pbi_status {
            libc::SSTOP => Run::Stopped,
            libc::SZOMB => Run::Dead,
            _ => Run::Running,
        },
        threads: 1,
        handles_suspend: is_shell && arguments(pid).iter().skip(1).all(is_option),
        caught: u64::MAX,
        name,
    })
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

pub fn arguments(pid: i32) -> Vec<OsText> {
    let system = usage::look_at(&[pid], ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let words = system.iter().flat_map(|system| system.processes().values()).flat_map(|process| process.cmd());
    words.map(|word| OsText(word.as_encoded_bytes().into())).collect()
}

pub fn executable(pid: i32) -> Option<PathBuf> {
    let system = usage::look_at(&[pid], ProcessRefreshKind::nothing().with_exe(UpdateKind::Always))?;
    system.processes().values().next()?.exe().map(PathBuf::from)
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
    let tcp = all.filter(|it| it.protocol == listeners::Protocol::TCP && it.state == listeners::SocketState::Listen);
    tcp.map(|it| Listener {
        socket: u64::from(it.process.pid) << 16 | u64::from(it.socket.port()),
        port: it.socket.port(),
    })
    .collect()
}

/// Which of the listening sockets a process has open.
pub fn sockets_of(pid: i32, wanted: &[Listener]) -> io::Result<Vec<u64>> {
    Ok(wanted.iter().map(|listener| listener.socket).filter(|socket| socket >> 16 == pid as u64).collect())
}
