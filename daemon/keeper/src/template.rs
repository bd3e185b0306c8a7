//! The process that keepers are forked from. A start then pays no `exec`, and keepers share all pages that they only read.
//!
//! Its standard input is a connection to the daemon, and it ends with that. A request is the name of a terminal's folder,
//! padded with NULs, with the keeper's listening socket. The reply is the keeper's pid, or minus the error's number.

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::stdio;

use crate::{passing, signals, spawn};

pub const FLAG: &str = "--template";
pub const REQUEST: usize = 64;

/// Returns in each new keeper, with its folder, and with none in the template once the daemon has gone.
pub(crate) fn serve() -> io::Result<Option<PathBuf>> {
    set_name(c"termd-template");
    signals::reap_children_unseen();
    loop {
        let (mut request, mut listener) = ([0; REQUEST], None);
        let length = rustix::io::retry_on_intr(|| passing::receive(stdio::stdin(), &mut request, &mut listener))?;
        let Some(listener) = listener.filter(|_| length == REQUEST) else { return Ok(None) };
        // So that the keeper has its name from its first moment.
        set_name(c"termd-keeper");
        let reply = match spawn::fork() {
            Ok(Some(keeper)) => keeper.as_raw_pid(),
            Ok(None) => {
                stdio::dup2_stdin(listener)?;
                return Ok(request.split(|&byte| byte == 0).next().map(|folder| OsStr::from_bytes(folder).into()));
            }
            Err(error) => -error.raw_os_error().unwrap_or(libc::EAGAIN),
        };
        drop(listener);
        rustix::io::write(stdio::stdin(), &reply.to_le_bytes())?;
        set_name(c"termd-template");
    }
}

#[cfg(target_os = "linux")]
fn set_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

#[cfg(not(target_os = "linux"))]
fn set_name(_: &CStr) {}
