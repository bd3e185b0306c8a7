//! Starting the daemon: through the user service where that is installed, else through the user manager, else by itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use termd_proto::{Error, Paths};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::{Failure, NO_DAEMON, Result, own_thread, service, transient};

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

/// Why this process may start no daemon at all.
pub fn obstacle() -> Option<&'static str> {
    if std::env::var_os("TERMD_AUTOSTART").is_some_and(|value| value == "0") {
        Some("TERMD_AUTOSTART is 0")
    } else if own_thread::is_in_sandbox() {
        Some("this command runs in an agent's sandbox")
    } else {
        None
    }
}

/// A socket that is forwarded from another machine must not be replaced by a local daemon, so one that is new to the
/// state folder is taken only on request.
pub async fn start(paths: &Paths, takes_new_socket: bool) -> Result<()> {
    let absent = |hint: String| {
        Failure::with_code(
            Error::failed(format!("no daemon answers on {}", paths.socket.display())).hint(hint),
            NO_DAEMON,
        )
    };
    if let Some(obstacle) = obstacle() {
        return Err(absent(format!("{obstacle}, so none is started")));
    }
    if !takes_new_socket && !paths.has_served_socket() && service::installed(paths).is_none() {
        return Err(absent(
            "if it is forwarded, connect again; `termctl daemon start` serves it from this machine".into(),
        ));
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
    if !paths.is_locked() && transient::start(&sibling("termd")?, &environment(paths)).await {
        return Ok(());
    }
    termd(paths, "--detach").await
}

/// Fails if the configuration would keep a daemon from starting.
pub async fn check(paths: &Paths) -> Result<()> {
    termd(paths, "--check").await
}

/// The program that [`start`] would run, and its version.
pub async fn successor(paths: &Paths) -> Result<(PathBuf, String)> {
    let program = service::program(paths).map_or_else(|| sibling("termd"), Ok)?;
    let printed = String::from_utf8_lossy(&run(&program, paths, &["--version"]).await?.stdout).into_owned();
    Ok((program, printed.split_whitespace().last().unwrap_or_default().into()))
}

async fn termd(paths: &Paths, flag: &str) -> Result<()> {
    let output = run(&sibling("termd")?, paths, &[flag, "--json"]).await?;
    if output.stderr.trim_ascii().is_empty() {
        return Ok(());
    }
    // Anything else is from the loader, or from a termd of another release.
    let error = serde_json::from_slice(&output.stderr).unwrap_or_else(|_| {
        Error::failed(String::from_utf8_lossy(&output.stderr).trim_end()).hint("install termd again")
    });
    Err(Failure::with_code(error, output.status.code().map_or(1, |code| code.max(1) as u8)))
}

fn environment(paths: &Paths) -> Vec<(&'static str, OsString)> {
    INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).chain(paths.variables()).collect()
}

async fn run(program: &Path, paths: &Paths, arguments: &[&str]) -> Result<Output> {
    // While SIGCHLD is ignored, as it may be by inheritance, no child can be waited for.
    let _handler = signal(SignalKind::child())?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(environment(paths)).current_dir("/");
    command.stdin(Stdio::null()).output().await.map_err(|cause| {
        let error = Error::failed(format!("cannot start {}: {cause}", program.display()));
        Failure::with_code(error.hint("termd, termd-keeper and termctl belong in one folder"), NO_DAEMON)
    })
}

/// The path of a program that was installed with this one.
pub fn sibling(name: &str) -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    Ok(own.canonicalize().unwrap_or(own).with_file_name(name))
}

/// As `sibling`, but by the link that `PATH` or the user reaches it through, since an upgrade repoints that and removes
/// what it led to. `None` if only termctl has such a link.
pub fn lasting_path(name: &str) -> Result<Option<PathBuf>> {
    let (termctl, wanted) = (sibling("termctl")?, sibling(name)?);
    let leads_to = |link: &Path, file: &Path| link.canonicalize().is_ok_and(|target| target == file);
    let typed = std::env::args_os().next().and_then(|word| which::which(word).ok());
    let known = typed.into_iter().chain(which::which_all("termctl").into_iter().flatten());
    let mut links = known.filter_map(|path| std::path::absolute(path).ok()).filter(|path| *path != termctl);
    Ok(match links.find(|link| leads_to(link, &termctl)) {
        Some(link) if name == "termctl" => Some(link),
        Some(link) => Some(link.with_file_name(name)).filter(|link| leads_to(link, &wanted)),
        None => Some(wanted),
    })
}

/// The path of termctl for a file that is to outlast upgrades.
pub fn lasting_termctl() -> Result<PathBuf> {
    lasting_path("termctl")?.map_or_else(|| sibling("termctl"), Ok)
}
