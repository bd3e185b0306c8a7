//! Signals by name, and why one was refused.

use std::io;

use nix::sys::signal::Signal;
use termd_proto::text::fit;
use termd_proto::{Error, Result};

const IGNORED: [i32; 3] = [libc::SIGCHLD, libc::SIGXFSZ, libc::SIGHUP];

/// Reads `TERM`, `sigterm` or `15`.
pub fn parse(text: &str) -> Result<i32> {
    let upper = text.trim().to_ascii_uppercase();
    let signal = match upper.parse::<i32>() {
        Ok(number) => Signal::try_from(number).ok(),
        Err(_) => format!("SIG{}", upper.strip_prefix("SIG").unwrap_or(&upper)).parse().ok(),
    };
    signal.map(|signal| signal as i32).ok_or_else(|| {
        Error::invalid(format!("\"{}\" is not a signal", fit(text, 40)))
            .hint("give a name such as TERM, INT, HUP or KILL")
    })
}

/// As `parse`, for the first signal of every stop of a terminal.
pub fn parse_for_stop(text: &str) -> Result<i32> {
    match parse(text)? {
        signal @ (libc::SIGSTOP | libc::SIGCONT) => {
            Err(Error::invalid(format!("{} cannot end a process", name(signal))).hint("give TERM, INT, QUIT or HUP"))
        }
        signal => Ok(signal),
    }
}

pub fn name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("SIG{number}"), |signal| signal.as_str().into())
}

pub fn refusal(error: &io::Error) -> String {
    match error.raw_os_error() {
        Some(libc::EPERM) => "permission denied: it runs as another user".into(),
        _ => format!("it could not be signalled: {error}"),
    }
}

/// A child of the daemon calls this, or it would inherit what [`prepare_daemon`] ignores.
pub fn undo_prepare_daemon() {
    for signal in IGNORED {
        // SAFETY: SIG_DFL installs no code.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Has the kernel reap keepers, whose fate the daemon learns from their sockets, and makes a file size limit an
/// error rather than the daemon's death.
pub fn prepare_daemon() {
    for signal in IGNORED {
        // SAFETY: SIG_IGN installs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let _ = nix::sys::signal::SigSet::empty().thread_set_mask();
}
