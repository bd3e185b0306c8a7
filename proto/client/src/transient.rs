//! Having systemd's user manager start the daemon, which then inherits nothing from whoever needed it first.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::net::UnixStream;
use tokio::process::Command;

/// As in the service's unit, except that only a crash starts it again: any other failure is the caller's to report.
const PROPERTIES: [&str; 8] = [
    "Type=notify",
    "Delegate=yes",
    "KillMode=process",
    "OOMPolicy=continue",
    "TasksMax=infinity",
    "Restart=on-failure",
    "RestartSec=200ms",
    "RestartPreventExitStatus=1 2 6 7",
];

/// Whether systemd keeps this user's services after the last logout.
pub fn lingers() -> bool {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    user.is_some_and(|user| Path::new("/var/lib/systemd/linger").join(user.name).exists())
}

/// Returns whether the daemon runs now. Without linger, the manager would end every terminal at a logout.
pub(crate) async fn start(program: &Path, environment: &[(&str, OsString)]) -> bool {
    let Some(runtime) = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from) else { return false };
    if !lingers() || shares_our_world(&runtime).await != Some(true) {
        return false;
    }
    let mut command = Command::new("systemd-run");
    // An earlier daemon's unit keeps its name for as long as it has terminals.
    command.args(["--user", "--quiet", "--collect", &format!("--unit=termd-{:08x}", fastrand::u32(..))]);
    command.args(PROPERTIES.map(|property| format!("--property={property}")));
    for (name, value) in environment {
        let mut setting = OsString::from(format!("--setenv={name}="));
        setting.push(value);
        command.arg(setting);
    }
    command.arg(program).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.status().await.is_ok_and(|status| status.success())
}

/// A container may have its host's manager. That has no pid here, or other mounts, which have other numbers.
async fn shares_our_world(runtime: &Path) -> Option<bool> {
    let manager = UnixStream::connect(runtime.join("systemd/private")).await.ok()?.peer_cred().ok()?.pid()?;
    let first_mount = |process: &str| {
        let mounts = std::fs::read(format!("/proc/{process}/mountinfo")).ok()?;
        mounts.split(|&byte| byte == b' ').next().map(<[u8]>::to_vec)
    };
    Some(first_mount(&manager.to_string())? == first_mount("self")?)
}
