//! What a daemon inherits from whoever starts it, and cannot help passing on to every terminal.

#[cfg(target_os = "linux")]
mod linux;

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
    linux::shed();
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
