//! Running a command in termctl's own place, for `pause -- CMD`.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpid, getsid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::Cause;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

/// Returns the command's status as a shell gives it. No signal that can be caught ends termctl before that.
pub async fn run(command: Vec<OsString>) -> Result<u8> {
    let program = command[0].clone();
    let status = tokio::task::spawn_blocking(move || run_to_end(&command)).await.map_err(io::Error::from).flatten();
    let status = status.map_err(|cause| {
        let reason =
            if cause.kind() == ErrorKind::NotFound { ErrorReason::ProgramNotFound } else { ErrorReason::CannotExecute };
        Error::new(reason, format!("cannot run {}: {cause}", program.display()))
    })?;
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn run_to_end(command: &[OsString]) -> io::Result<ExitStatus> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = Command::new(&command[0]).args(&command[1..]).spawn()?;
    for origin in &mut signals {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The tty sends Ctrl-C to the command too. Its hang-up goes only to the leader of the session.
        let is_for_termctl_alone =
            matches!(origin.cause, Cause::Sent(_)) || origin.signal == SIGHUP && getsid(None) == Ok(getpid());
        if is_for_termctl_alone && origin.signal != SIGCHLD {
            let _ = kill(Pid::from_raw(child.id() as i32), Signal::try_from(origin.signal)?);
        }
    }
    child.wait()
}
