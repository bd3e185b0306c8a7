//! Finding termd's programs, and changing a user's file in one step.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use termd_proto::Error;

use crate::failure::Result;

/// The path of a program that was installed with this one.
pub fn sibling(name: &str) -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    Ok(own.canonicalize().unwrap_or(own).with_file_name(name))
}

/// A file's new content, written beside it and not yet in its place.
pub struct Draft(tempfile::NamedTempFile, PathBuf);

fn failed(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::failed(format!("cannot write {}: {cause}", path.display()))
            .hint("check its permissions and the free space")
    }
}

impl Draft {
    /// A link into a dotfiles folder stays a link, and the file keeps its permissions.
    pub fn new(path: &Path, content: &str) -> Result<Self> {
        let target = path.canonicalize().unwrap_or(path.into());
        let write = || {
            let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
            std::fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content.as_bytes())?;
            if let Ok(old) = target.metadata() {
                draft.as_file().set_permissions(old.permissions())?;
            }
            draft.as_file().sync_all().map(|()| draft)
        };
        Ok(Self(write().map_err(failed(path))?, target))
    }

    pub fn commit(self) -> Result<()> {
        Ok(self.0.persist(&self.1).map(drop).map_err(|error| failed(&self.1)(error.error))?)
    }
}

pub fn replace(path: &Path, content: &str) -> Result<()> {
    Draft::new(path, content)?.commit()
}
