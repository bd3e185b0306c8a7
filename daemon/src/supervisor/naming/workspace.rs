//! Which workspace a folder belongs to. These calls wait for the disk, so they run in [`Naming::on_disk`](super::Naming::on_disk).

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use termd_proto::{Error, Result};

use crate::model::OsText;

static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());
/// More than the longest path. A larger `.git` is not read.
const MAX_GIT_FILE: u64 = 8192;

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
        match checkout(folder) {
            Some(Checkout::Main | Checkout::Worktree) => return Some(folder.to_owned().into()),
            Some(Checkout::Submodule) => outermost_submodule = Some(folder.to_owned().into()),
            None => {}
        }
    }
    outermost_submodule
}

#[derive(PartialEq)]
enum Checkout {
    Main,
    Worktree,
    Submodule,
}

/// Git keeps the data of the latter two in `worktrees/NAME` and `modules/PATH`, and `.git` is a file that says where.
fn checkout(folder: &Path) -> Option<Checkout> {
    let marker = folder.join(".git");
    let metadata = marker.metadata().ok()?;
    let text = (metadata.is_file() && metadata.len() < MAX_GIT_FILE).then(|| std::fs::read(&marker).ok()).flatten();
    let data =
        text.as_ref().and_then(|text| text.strip_prefix(b"gitdir:")).map(|path| OsText(path.trim_ascii().into()));
    let Some(data) = data else { return Some(Checkout::Main) };
    let is_in_worktrees = data.path().parent().is_some_and(|parent| parent.ends_with("worktrees"));
    // A submodule's own path may end in `worktrees/NAME`. Unlike a worktree, it has a configuration of its own.
    Some(if is_in_worktrees && !folder.join(data.path()).join("config").exists() {
        Checkout::Worktree
    } else if data.path().iter().any(|part| part == "modules") {
        Checkout::Submodule
    } else {
        Checkout::Main
    })
}

/// Whether this is the home folder, or one above it.
pub fn holds_home(folder: &OsText) -> bool {
    HOME.as_ref().is_some_and(|home| home.starts_with(folder.path()))
}

/// The workspace of a canonical working folder. An inherited one wins while the folder is inside it, and not in a
/// linked worktree within it.
pub fn of(cwd: &OsText, inherited: Option<&OsText>) -> OsText {
    let inherited =
        inherited.filter(|it| it.path().is_absolute()).map(canonical).filter(|it| cwd.path().starts_with(it.path()));
    let Some(inherited) = inherited else { return repository(cwd).unwrap_or_else(|| cwd.clone()) };
    let mut within = cwd.path().ancestors().take_while(|folder| *folder != inherited.path());
    let worktree = within.find(|folder| checkout(folder) == Some(Checkout::Worktree));
    worktree.map_or(inherited, |worktree| worktree.to_owned().into())
}

/// A folder that the caller names as the workspace for something new.
pub fn named(folder: &OsText) -> Result<OsText> {
    if !folder.path().is_dir() {
        return Err(Error::invalid(format!("the workspace {folder} is not a folder")).hint("check the path"));
    }
    Ok(canonical(folder))
}
