//! `termd-keeper`: one small process per terminal. It leads the POSIX session, adopts orphans, copies the pty
//! into a log, and outlives the daemon. It has no policy: the daemon drives it through [`protocol`].
#![allow(unsafe_code)]

mod clients;
pub mod echo;
mod executable;
mod fork;
mod frames;
mod keeper;
pub mod log;
pub mod passing;
mod pipes;
pub mod protocol;
mod signals;
mod sleep;
mod spawn;
mod stdio;
mod tab;
pub mod template;
pub mod times;
mod tty;

use std::process::ExitCode;

/// The listening socket in a terminal's folder.
pub const SOCKET_FILE: &str = "keeper.sock";
/// The latest [`protocol::Report`] in a terminal's folder, as one frame.
pub const STATUS_FILE: &str = "status";

/// Runs the [`template`], with the state folder as its second argument.
pub fn main() -> ExitCode {
    let has_socket = rustix::net::getsockname(rustix::stdio::stdin()).is_ok();
    let arguments: Vec<_> = std::env::args_os().skip(1).filter(|_| has_socket).collect();
    let folder = match &arguments[..] {
        [flag, home] if flag == template::FLAG => std::env::set_current_dir(home).and_then(|()| template::serve()),
        _ => {
            eprintln!("error: termd-keeper is started by termd\nhint: start a terminal with `termctl run`");
            return ExitCode::from(2);
        }
    };
    let keep = |folder| std::env::set_current_dir(folder).and_then(|()| keeper::run());
    match folder.and_then(|folder| folder.map_or(Ok(()), keep)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}
