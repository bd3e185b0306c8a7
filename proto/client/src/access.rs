//! Saying why this user cannot reach a daemon that is somebody else's.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::unistd::{Uid, User, geteuid};
use termd_proto::Error;

const HINT: &str =
    "each user has a termd of their own; run termctl as that user, or change TERMD_HOME and TERMD_SOCKET";

/// Fails if the file exists and belongs to another user.
pub fn check_owner(path: &Path) -> Result<(), Error> {
    match other_owner(path) {
        Some(owner) => Err(Error::failed(owner).hint(HINT)),
        None => Ok(()),
    }
}

/// The error for a socket that the system would not connect to.
pub fn cannot_connect(socket: &Path, cause: &io::Error) -> Error {
    let message = format!("cannot connect to {}: {cause}", socket.display());
    // A folder that may not be entered hides the socket, so the last visible part of the path is the obstacle.
    let obstacle = socket.ancestors().find(|path| path.exists());
    match obstacle.filter(|_| cause.kind() == io::ErrorKind::PermissionDenied).and_then(other_owner) {
        Some(owner) => Error::failed(format!("{message}; {owner}")).hint(HINT),
        None => Error::failed(message)
            .hint("check TERMD_HOME and TERMD_SOCKET, their permissions, and whether a sandbox forbids the socket"),
    }
}

/// A sentence that names the file's owner, if that is not this user.
fn other_owner(path: &Path) -> Option<String> {
    let owner = Some(Uid::from_raw(path.metadata().ok()?.uid())).filter(|&owner| owner != geteuid())?;
    Some(format!("{} belongs to another user, {}, and you are {}", path.display(), name(owner), name(geteuid())))
}

fn name(uid: Uid) -> String {
    User::from_uid(uid).ok().flatten().map_or(format!("uid {uid}"), |user| user.name)
}
