//! Resumes that the database had no room for. An empty file needs none, so each is one, named for its token.

use std::path::{Path, PathBuf};

use termd_core::ids::Token;
use termd_proto::Result;

use super::State;
use crate::store::{Store, Storing};

const PREFIX: &str = "released-";

fn path_of(home: &Path, token: &Token) -> PathBuf {
    home.join(format!("{PREFIX}{token}"))
}

impl State {
    /// Returns whether the next daemon will know of every resume.
    pub fn note_releases(&self) -> bool {
        self.unstored_releases
            .iter()
            .all(|token| std::fs::File::create(path_of(&self.settings.paths.home, token)).is_ok())
    }

    /// This is called after each commit and flush.
    pub(super) fn settle_releases(&mut self) {
        if !self.is_stored() {
            self.note_releases();
            return;
        }
        for token in self.unstored_releases.drain(..) {
            let _ = std::fs::remove_file(path_of(&self.settings.paths.home, &token));
        }
    }
}

/// Gives the store the resumes that the last daemon could not, and returns their tokens.
pub(super) fn recover(home: &Path, store: &mut Store) -> Result<Vec<Token>> {
    let files = std::fs::read_dir(home).into_iter().flatten().flatten();
    let tokens: Vec<_> =
        files.filter_map(|file| Some(Token(file.file_name().to_str()?.strip_prefix(PREFIX)?.into()))).collect();
    for token in &tokens {
        store.release_pause(token)?;
    }
    store.commit(Storing::WhenThereIsRoom).map(|()| tokens)
}
