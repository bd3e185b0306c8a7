//! Changing a user's file in one step.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use termd_client::Result;
use termd_proto::Error;

/// What a file is to become.
pub struct Change {
    pub path: PathBuf,
    /// A file with no content is removed.
    pub content: Option<String>,
    pub is_program: bool,
    /// It is a record of termd's, which the user need not hear of.
    pub is_own: bool,
}

impl Change {
    pub fn new(path: PathBuf, content: Option<String>) -> Self {
        Self { path, content, is_program: false, is_own: false }
    }
}

/// Fails if a file is read-only, or the folder in which it would be replaced, made or removed.
pub fn check(changes: &[Change]) -> Result<()> {
    for Change { path, content, .. } in changes {
        let target = if content.is_some() { resolved(path.clone()) } else { path.clone() };
        let folder = target.ancestors().skip(1).find(|folder| folder.exists());
        let locked_folder = folder.filter(|folder| access(*folder, Access::WRITE_OK).is_err());
        let locked_file = path.metadata().is_ok_and(|file| file.permissions().readonly()).then_some(path.as_path());
        if let Some(locked) = locked_file.or(locked_folder) {
            let message = format!("{} is read-only; nothing was changed", locked.display());
            Err(Error::failed(message).hint("make it writable, or change it where it comes from"))?;
        }
    }
    Ok(())
}

/// Makes the changes in order. If one of them cannot be written, none is made.
pub fn apply(changes: &[Change]) -> Result<()> {
    check(changes)?;
    let draft = |change: &Change| change.content.as_ref().map(|text| Draft::new(&change.path, text, change.is_program));
    let drafts = changes.iter().map(|change| draft(change).transpose()).collect::<Result<Vec<_>>>()?;
    for (change, draft) in changes.iter().zip(drafts) {
        match draft {
            Some(draft) => draft.commit()?,
            None => std::fs::remove_file(&change.path).map_err(failed(&change.path))?,
        }
    }
    Ok(())
}

/// A user's file, if it exists.
pub fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.map_err(|error| unusable(path, &error.to_string()))?)),
    }
}

/// The byte order mark, which may be empty, and the rest.
pub fn split_mark(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 })
}

/// The path without links, though the file may not exist yet.
pub fn resolved(path: PathBuf) -> PathBuf {
    let in_parent = || Some(resolved(path.parent()?.into()).join(path.file_name()?));
    let behind_link = || Some(path.parent()?.join(path.read_link().ok()?));
    path.canonicalize().ok().or_else(behind_link).or_else(in_parent).unwrap_or(path.clone())
}

pub fn unusable(path: &Path, problem: &str) -> Error {
    Error::failed(format!("cannot use {}: {}; nothing was changed", path.display(), problem.trim()))
        .hint("correct the file, and run this again")
}

/// A file's new content, written beside it and not yet in its place.
struct Draft(tempfile::NamedTempFile, PathBuf);

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::failed(format!("cannot write {}: {cause}", path.display()))
            .hint("check its permissions and the free space")
    }
}

impl Draft {
    /// A link into a dotfiles folder stays a link, and the file keeps its permissions.
    fn new(path: &Path, content: &str, is_program: bool) -> Result<Self> {
        let target = resolved(path.into());
        let write = || {
            let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content.as_bytes())?;
            if is_program {
                draft.as_file().set_permissions(PermissionsExt::from_mode(0o700))?;
            } else if let Ok(old) = target.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.as_file().sync_all().map(|()| draft)
        };
        Ok(Self(write().map_err(failed(path))?, target))
    }

    fn commit(self) -> Result<()> {
        Ok(self.0.persist(&self.1).map(drop).map_err(|error| failed(&self.1)(error.error))?)
    }
}

pub fn replace(path: &Path, content: &str) -> Result<()> {
    Draft::new(path, content, false)?.commit()
}
