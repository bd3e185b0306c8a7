//! Whether an agent is installed, and in which release.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use semver::Version;
use termd_agents::Profile;

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn program(profile: &Profile) -> Option<PathBuf> {
    which::which(profile.program.as_ref()?).ok()
}

/// Whether it is on `PATH`, or has made the folder of its settings, as one that came with an editor has.
pub fn is_found(profile: &Profile) -> bool {
    let files = [&profile.hooks.file].into_iter().chain(profile.mcp.iter().map(|mcp| &mcp.file));
    let mut folders = files.filter_map(|file| Some(super::path_of(file).ok()?.parent()?.to_owned()));
    program(profile).is_some() || folders.any(|folder| folder.is_dir() && std::env::home_dir() != Some(folder))
}

/// `None` if the agent does not say.
pub fn version(profile: &Profile) -> Option<Version> {
    let mut command = Command::new(program(profile)?);
    command.arg("--version").stdin(Stdio::null());
    let (sender, output) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(command.output()));
    let said = output.recv_timeout(TIMEOUT).ok()?.ok()?.stdout;
    String::from_utf8_lossy(&said).split_whitespace().find_map(|word| word.parse().ok())
}
