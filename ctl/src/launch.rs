//! Starting the daemon: through the user service where that is installed, else by itself.

use std::process::Stdio;

use termd_proto::{Error, Paths};
use tokio::process::Command;

use crate::failure::{Failure, NO_DAEMON, Result};
use crate::{files, service};

/// All that the daemon needs of its caller's environment. It outlives the caller, so it gets no more.
const INHERITED: [&str; 11] = [
    "HOME",
    "PATH",
    "XDG_CONFIG_HOME",
    "XDG_STATE_HOME",
    "RUST_LOG",
    "TERMD_CONTAINMENT",
    "TERMD_CGROUP",
    // For the `notify` program to reach the desktop.
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
];

pub async fn start(paths: &Paths) -> Result<()> {
    // A socket that is forwarded from another machine must not be replaced by a local daemon.
    if std::env::var_os("TERMD_AUTOSTART").is_some_and(|value| value == "0") {
        let error = Error::failed(format!("no daemon answers on {}", paths.socket.display()));
        return Err(Failure::with_code(error.hint("TERMD_AUTOSTART is 0, so none is started"), NO_DAEMON));
    }
    if service::installed(paths).is_some() && !paths.is_locked() {
        // launchd would say that it had started a daemon that cannot start.
        if service::is_launchd() {
            check(paths).await?;
        }
        if service::start().await {
            return Ok(());
        }
    }
    termd(paths, "--detach").await
}

/// Fails if the configuration would keep a daemon from starting.
pub async fn check(paths: &Paths) -> Result<()> {
    termd(paths, "--check").await
}

async fn termd(paths: &Paths, flag: &str) -> Result<()> {
    let program = files::sibling("termd")?;
    let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = Command::new(&program);
    command.arg(flag).env_clear().envs(inherited).envs(paths.variables()).current_dir("/");
    let output = command.stdin(Stdio::null()).output().await.map_err(|cause| {
        let error = Error::failed(format!("cannot start {}: {cause}", program.display()));
        Failure::with_code(error.hint("termd, termd-keeper and termctl belong in one folder"), NO_DAEMON)
    })?;
    match String::from_utf8_lossy(&output.stderr).trim_end() {
        "" => Ok(()),
        text => Err(Failure::with_code(parse_error(text), output.status.code().map_or(1, |code| code.max(1) as u8))),
    }
}

/// The error that termd printed.
fn parse_error(text: &str) -> Error {
    let (message, hint) = text.split_once("\nhint: ").unwrap_or((text, "install termd again"));
    Error::failed(message.trim_start_matches("error: ")).hint(hint)
}
