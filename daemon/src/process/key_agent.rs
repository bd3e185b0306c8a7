//! A terminal's way to an SSH key agent: a link in its folder, which can be repointed when its own agent has gone.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tokio::net::UnixStream;

pub const VARIABLE: &str = "SSH_AUTH_SOCK";
/// The link that the terminal uses, and one to the agent that it was started with.
const IN_USE: &str = "agent";
const OWN: &str = "agent.own";
/// The shortest `sun_path` of any system.
const LONGEST_PATH: usize = 103;

/// The agent behind another terminal's link, which may be removed before this one. Any other path stays.
fn behind_link(socket: &Path) -> PathBuf {
    let is_ours =
        socket.ends_with(IN_USE) && socket.ancestors().nth(2).is_some_and(|folder| folder.ends_with("terminals"));
    socket.read_link().ok().filter(|_| is_ours).unwrap_or(socket.into())
}

/// Returns the path that a new terminal in this folder is to use in place of its caller's.
pub fn link(folder: &Path, socket: &Path) -> Option<PathBuf> {
    let (in_use, socket) = (folder.join(IN_USE), behind_link(socket));
    if in_use.as_os_str().len() > LONGEST_PATH || !socket.is_absolute() {
        return None;
    }
    symlink(&socket, folder.join(OWN)).and_then(|()| symlink(&socket, &in_use)).ok().map(|()| in_use)
}

/// Points the link at a window's agent, unless the terminal's own still answers.
pub async fn follow_window(folder: &Path, window: &Path) {
    let (in_use, window) = (folder.join(IN_USE), behind_link(window));
    if in_use.read_link().is_ok_and(|present| present != window)
        && UnixStream::connect(folder.join(OWN)).await.is_err()
        && UnixStream::connect(&window).await.is_ok()
    {
        let draft = in_use.with_extension("new");
        let _ = symlink(window, &draft).and_then(|()| std::fs::rename(draft, in_use));
    }
}
