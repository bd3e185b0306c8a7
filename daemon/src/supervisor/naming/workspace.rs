//! Which workspace a folder belongs to. These calls wait for the disk, so they run in [`Naming::on_disk`](super::Naming::on_disk).

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use termd_proto::{Error, Result};

use crate::model::OsText;

static HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());

/// The path with its links resolved, as far as it still exists.
pub fn canonical(path: &OsText) -> OsText {
    let path = path.path();
    let resolve = |existing: &Path| Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?));
    path.ancestors().find_map(resolve).unwrap_or(path.into()).components().collect::<PathBuf>().into()
}

/// The nearest folder at or above this one that holds `.git`. A home folder under version control does not count.
pub fn repository(folder: &OsText) -> Option<OsText> {
    let mut folders = folder.path().ancestors().take_while(|folder| Some(*folder) != HOME.as_deref());
    folders.find(|folder| folder.join(".git").exists()).map(|root| root.to_owned().into())
}

/// Whether this is the home folder, or one above it.
pub fn holds_home(folder: &OsText) -> bool {
    HOME.as_ref().is_some_and(|home| home.starts_with(folder.path()))
}

/// The workspace of a canonical working folder. An inherited one wins while the folder is inside it.
pub fn of(cwd: &OsText, inherited: Option<&OsText>) -> OsText {
    let inherited =
        inherited.filter(|it| it.path().is_absolute()).map(canonical).filter(|it| cwd.path().starts_with(it.path()));
    inherited.or_else(|| repository(cwd)).unwrap_or_else(|| cwd.clone())
}

/// A folder that the caller names as the workspace for something new.
pub fn named(folder: &OsText) -> Result<OsText> {
    if !folder.path().is_dir() {
        return Err(Error::invalid(format!("the workspace {folder} is not a folder")).hint("check the path"));
    }
    Ok(canonical(folder))
}
