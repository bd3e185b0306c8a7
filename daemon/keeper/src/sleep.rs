//! The keeper's one place to sleep.

use std::os::fd::RawFd;
use std::{mem, ptr};

use crate::signals::mask;

/// The descriptors that can be read.
pub struct Ready(libc::fd_set);

impl Ready {
    pub fn has(&self, fd: RawFd) -> bool {
        // SAFETY: the keeper has about 100 descriptors at most, far below FD_SETSIZE.
        unsafe { libc::FD_ISSET(fd, &self.0) }
    }
}

/// Sleeps until a child changes state or a descriptor is ready. macOS can select on a pty, but not poll it.
pub fn sleep(readable: impl Iterator<Item = RawFd>, writable: impl Iterator<Item = RawFd>) -> Ready {
    // SAFETY: zeroed sets are empty, and the keeper has about 100 descriptors at most, far below FD_SETSIZE.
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
