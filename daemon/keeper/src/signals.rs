//! The keeper's signal dispositions.

use std::{mem, ptr};

/// Above the highest signal number on any supported system.
const SIGNALS: libc::c_int = 65;

extern "C" fn wake(_: libc::c_int) {}

pub fn mask(blocked: &[libc::c_int]) -> libc::sigset_t {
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

/// Ignores every signal that a terminal, a logout or a plain `kill` sends, and lets SIGCHLD wake [`sleep`](crate::sleep::sleep).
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

/// The template calls this, as it has no use for its children's statuses.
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
