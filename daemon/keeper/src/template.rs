//! The process that keepers are forked from. It keeps one on standby, so a start waits for no `fork` and no `exec` of a keeper,
//! and keepers share all pages that they only read.
//!
//! Its standard input is a connection to the daemon, and it ends with that. A request is the name of a terminal's folder,
//! padded with NULs, with the keeper's listening socket. The reply is the keeper's pid, or minus the error's number.

use std::ffi::{CStr, OsStr};
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::stdio;

use crate::{fork, passing, signals};

pub const FLAG: &str = "--template";
pub const REQUEST: usize = 64;
/// Unless it is asked for sooner, the next standby is forked this much later, when the start no longer needs the core.
const AFTER_START: Timespec = Timespec { tv_sec: 0, tv_nsec: 3_000_000 };

/// Returns in each new keeper, with its folder. In the template and its standby it returns with none, once the daemon has
/// gone or the standby has been killed.
pub(crate) fn serve() -> io::Result<Option<PathBuf>> {
    set_name(c"termd-template");
    signals::reap_children_unseen();
    // The first mapping notes the page size in a static. In each keeper, that would cost a page of its own.
    drop(memmap2::MmapMut::map_anon(1));
    loop {
        let (mut news_of_standby, tell_template) = io::pipe()?;
        match fork::copy() {
            Ok(None) => {
                drop(news_of_standby);
                return wait_as_standby(tell_template);
            }
            Ok(Some(_)) => {
                drop(tell_template);
                let was_taken = news_of_standby.read_exact(&mut [0]).is_ok();
                if !was_taken {
                    return Ok(None);
                }
                let _ = rustix::event::poll(&mut [PollFd::new(&stdio::stdin(), PollFlags::IN)], Some(&AFTER_START));
            }
            Err(error) => {
                if receive_request()?.is_none() {
                    return Ok(None);
                }
                reply(-error.raw_os_error().unwrap_or(libc::EAGAIN))?;
            }
        }
    }
}

/// Takes the next request, and tells the template to make another standby.
fn wait_as_standby(mut tell_template: PipeWriter) -> io::Result<Option<PathBuf>> {
    let Some((folder, listener)) = receive_request()? else { return Ok(None) };
    set_name(c"termd-keeper");
    reply(rustix::process::getpid().as_raw_pid())?;
    stdio::dup2_stdin(listener)?;
    // If the template has been killed, the daemon starts another at its next request.
    let _ = tell_template.write_all(&[1]);
    Ok(Some(folder))
}

fn receive_request() -> io::Result<Option<(PathBuf, OwnedFd)>> {
    let (mut request, mut listener) = ([0; REQUEST], None);
    let length = rustix::io::retry_on_intr(|| passing::receive(stdio::stdin(), &mut request, &mut listener))?;
    let folder = request.split(|&byte| byte == 0).next().filter(|_| length == REQUEST);
    Ok(folder.map(|folder| OsStr::from_bytes(folder).into()).zip(listener))
}

fn reply(number: i32) -> io::Result<()> {
    rustix::io::write(stdio::stdin(), &number.to_le_bytes())?;
    Ok(())
}

#[cfg(target_os = "linux")]
fn set_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

#[cfg(not(target_os = "linux"))]
fn set_name(_: &CStr) {}
