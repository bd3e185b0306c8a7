//! `termd-keeper`: one small process per terminal. It leads the POSIX session, adopts orphans, copies the pty
//! into a log, and outlives the daemon. It has no policy: the daemon drives it through [`protocol`].
#![allow(unsafe_code)]

mod clients;
pub mod echo;
mod frames;
mod keeper;
pub mod log;
pub mod passing;
mod pipes;
pub mod protocol;
mod signals;
mod spawn;
mod stdio;
pub mod times;
mod tty;

use std::process::ExitCode;

/// The listening socket in a terminal's folder.
pub const SOCKET_FILE: &str = "keeper.sock";
/// The latest [`protocol::Report`] in a terminal's folder, as one frame.
pub const STATUS_FILE: &str = "status";

/// Runs a keeper. Its argument is the terminal's folder, and its standard input the listening socket.
pub fn main() -> ExitCode {
    let folder = std::env::args_os().nth(1);
    let listening = rustix::net::getsockname(rustix::stdio::stdin()).is_ok();
    let Some(folder) = folder.filter(|_| listening) else {
        eprintln!("error: termd-keeper is started by termd\nhint: start a terminal with `termctl run`");
        return ExitCode::from(2);
    };
    match std::env::set_current_dir(folder).and_then(|()| keeper::run()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}
