//! The repository of each workspace.

use rusqlite::params;
use termd_core::OsText;
use termd_proto::Result;

use super::{Store, first};

impl Store {
    pub fn put_repo(&mut self, workspace: &OsText, repo: Option<&OsText>) -> Result<()> {
        match repo {
            Some(repo) => self.write("INSERT OR REPLACE INTO workspaces VALUES (?, ?)", params![workspace, repo]),
            None => self.write("DELETE FROM workspaces WHERE path = ?", params![workspace]),
        }
        .map(drop)
    }

    /// Each workspace with its repository.
    pub fn repos(&self) -> Result<Vec<(OsText, OsText)>> {
        self.all("SELECT path, repo FROM workspaces", [], |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The workspaces that some thread or terminal has.
    pub fn workspaces_in_use(&self) -> Result<Vec<OsText>> {
        self.all("SELECT workspace FROM threads UNION SELECT workspace FROM terminals", [], first)
    }
}
