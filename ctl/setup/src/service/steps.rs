//! The commands that have a service manager take the service on, or let go of it.

use std::time::{Duration, Instant};

use termd_client::Result;
use termd_client::service::{LABEL, Step, domain, file, is_launchd, run, step};
use termd_proto::Error;

/// launchd takes five seconds to let go of a job that has ended.
const UNLOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// A step that changes nothing, and fails if the manager cannot be reached.
pub fn probe() -> Step {
    if is_launchd() { step(&["print", &domain()]) } else { step(&["show", "--property=Version"]) }
}

pub fn install_steps() -> Vec<Step> {
    match is_launchd() {
        true => vec![step(&["bootstrap", &domain(), &file().to_string_lossy()])],
        false => vec![step(&["daemon-reload"]), step(&["enable", "--now", "termd.service"])],
    }
}

pub fn uninstall_step() -> Step {
    if is_launchd() {
        step(&["bootout", &format!("{}/{LABEL}", domain())])
    } else {
        step(&["disable", "--now", "termd.service"])
    }
}

/// Stops the service, and returns once its manager has forgotten it.
pub async fn unload() -> Result<()> {
    let result = run(&uninstall_step()).await;
    if !is_launchd() {
        return result;
    }
    // `bootout` fails if nothing is loaded, and otherwise returns before it has done its work.
    let (is_loaded, began) = (step(&["print", &format!("{}/{LABEL}", domain())]), Instant::now());
    while run(&is_loaded).await.is_ok() {
        if began.elapsed() > UNLOAD_TIMEOUT {
            return result.and(Err(Error::failed("launchd has not unloaded the service").hint("try again").into()));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// systemd remembers a deleted unit for as long as terminals are left in its cgroup.
pub fn reload_step() -> Option<Step> {
    (!is_launchd()).then(|| step(&["daemon-reload"]))
}
