//! The keeper's signal dispositions, and its one place to sleep.

use std::os::fd::RawFd;
use std::{mem, ptr};

/// Above the highest signal number on any supported system.
const SIGNALS: libc::c_int = 65;

extern "C" fn wake(_: libc::c_int) {}

fn mask(blocked: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: a zeroed set is valid storage, and sigemptyset initialises it before any other use.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in blocked {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Ignores every signal that a terminal, a logout or a plain `kill` sends, and lets SIGCHLD wake [`sleep`].
pub fn set_dispositions() {
    use libc::*;
    // SAFETY: the handler does nothing, and the process has one thread.
    unsafe {
        for ignored in [SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTSTP, SIGTTIN, SIGTTOU, SIGUSR1, SIGUSR2, SIGXFSZ]
        {
            signal(ignored, SIG_IGN);
        }
        signal(SIGCHLD, wake as *const () as sighandler_t);
        sigprocmask(SIG_SETMASK, &mask(&[SIGCHLD]), ptr::null_mut());
    }
}

/// For the template, which has no use for its children's statuses.
pub fn reap_children_unseen() {
    // SAFETY: SIG_IGN installs no code.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
}

/// Gives a process that is about to exec default dispositions and an empty mask.
pub fn restore_defaults() {
    for signal in 1..SIGNALS {
        // SAFETY: SIG_DFL installs no code; numbers that are no signal just fail.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    // glibc's posix_spawn leaves its two private signals ignored, and its sigaction refuses to touch them.
    #[cfg(target_os = "linux")]
    for signal in [32, 33] {
        let default = [0u64; 4];
        // SAFETY: an all-zero kernel sigaction means SIG_DFL, and the kernel's signal set has 8 bytes.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, default.as_ptr(), ptr::null::<u8>(), 8usize) };
    }
    // SAFETY: the set is initialised.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &mask(&[]), ptr::null_mut()) };
}

/// The descriptors that can be read.
pub struct Ready(libc::fd_set);

impl Ready {
    pub fn has(&self, fd: RawFd) -> bool {
        // SAFETY: the keeper has a dozen descriptors, far below FD_SETSIZE.
        unsafe { libc::FD_ISSET(fd, &self.0) }
    }
}

/// Sleeps until a child changes state or a descriptor is ready. macOS can select on a pty, but not poll it.
pub fn sleep(readable: impl Iterator<Item = RawFd>, writable: impl Iterator<Item = RawFd>) -> Ready {
    // SAFETY: zeroed sets are empty, and the keeper has a dozen descriptors, far below FD_SETSIZE.
    unsafe {
        let (mut reads, mut writes, mut highest) = (mem::zeroed(), mem::zeroed(), 0);
        let mut add = |fd: RawFd, set: &mut libc::fd_set| {
            libc::FD_SET(fd, set);
            highest = highest.max(fd);
        };
        readable.for_each(|fd| add(fd, &mut reads));
        writable.for_each(|fd| add(fd, &mut writes));
        let ready = libc::pselect(highest + 1, &mut reads, &mut writes, ptr::null_mut(), ptr::null(), &mask(&[]));
        Ready(if ready < 0 { mem::zeroed() } else { reads })
    }
}
