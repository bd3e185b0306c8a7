//! Which workspace a folder belongs to. These calls wait for the disk, so they run in [`Checkouts::on_disk`](super::Checkouts::on_disk).

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use termd_core::OsText;
use termd_proto::{Error, Result};

use super::git;

/// The mode bit of a folder that all users share.
const STICKY: u32 = 0o1000;
static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());

/// The path with its links resolved, as far as it still exists.
pub fn canonical(path: &OsText) -> OsText {
    let path = path.path();
    let resolve = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(resolve).unwrap_or(path.into()).components().collect::<PathBuf>().into()
}

/// The nearest checkout at or above this folder. A home folder under version control does not count, and a submodule
/// is a part of the checkout around it.
pub fn repository(folder: &OsText) -> Option<OsText> {
    let folders = folder.path().ancestors().take_while(|folder| Some(*folder) != HOME.as_deref());
    let mut outermost_submodule = None;
    for folder in folders {
        match git_folder(folder) {
            Some(GitFolder::Main | GitFolder::Worktree) => return Some(folder.to_owned().into()),
            Some(GitFolder::Submodule) => outermost_submodule = Some(folder.to_owned().into()),
            None => {}
        }
    }
    outermost_submodule
}

#[derive(PartialEq)]
enum GitFolder {
    Main,
    Worktree,
    Submodule,
}

/// Git keeps the data of the latter two in `worktrees/NAME` and `modules/PATH`, and `.git` is a file that says where.
fn git_folder(folder: &Path) -> Option<GitFolder> {
    folder.join(".git").metadata().ok()?;
    // Anybody may make a `.git` in /tmp, and an agent's sandbox does so for as long as each command runs.
    folder.metadata().ok().filter(|folder| folder.mode() & STICKY == 0)?;
    let Some(data) = git::linked_data(folder) else { return Some(GitFolder::Main) };
    let is_in_worktrees = data.path().parent().is_some_and(|parent| parent.ends_with("worktrees"));
    // A submodule's own path may end in `worktrees/NAME`. Unlike a worktree, it has a configuration of its own.
    Some(if is_in_worktrees && !folder.join(data.path()).join("config").exists() {
        GitFolder::Worktree
    } else if data.path().iter().any(|part| part == "modules") {
        GitFolder::Submodule
    } else {
        GitFolder::Main
    })
}

/// Whether this is the home folder, or one above it.
pub fn holds_home(folder: &OsText) -> bool {
    HOME.as_ref().is_some_and(|home| home.starts_with(folder.path()))
}

/// The workspace of a canonical working folder. An inherited one wins while the folder is inside it, and not in another
/// checkout within it.
pub fn of(cwd: &OsText, inherited: Option<&OsText>) -> OsText {
    let inherited =
        inherited.filter(|it| it.path().is_absolute()).map(canonical).filter(|it| cwd.path().starts_with(it.path()));
    let Some(inherited) = inherited else { return repository(cwd).unwrap_or_else(|| cwd.clone()) };
    let mut within = cwd.path().ancestors().take_while(|folder| *folder != inherited.path());
    let is_checkout = |folder: &&Path| {
        Some(*folder) != HOME.as_deref() && git_folder(folder).is_some_and(|it| it != GitFolder::Submodule)
    };
    within.find(is_checkout).map_or(inherited, |inner| inner.to_owned().into())
}

/// The workspace of a command that an agent of the workspace `home` runs in this folder. `None` if the folder is in no
/// other checkout and outside `home`, as that of a daemon is.
pub fn of_command(cwd: &OsText, home: &OsText) -> Option<OsText> {
    if cwd.path().starts_with(home.path()) {
        return Some(of(cwd, Some(home)));
    }
    repository(cwd).map(|checkout| {
        if home.path().starts_with(checkout.path()) && repository(home).as_ref() == Some(&checkout) {
            home.clone()
        } else {
            checkout
        }
    })
}

/// A folder that the caller names as the workspace for something new.
pub fn named(folder: &OsText) -> Result<OsText> {
    if !folder.path().is_dir() {
        return Err(Error::invalid(format!("the workspace {folder} is not a folder")).hint("check the path"));
    }
    Ok(canonical(folder))
}
