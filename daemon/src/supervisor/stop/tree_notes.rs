//! A tree has no record in the database. While it is being stopped it has a file, so that the next daemon can go on.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use termd_core::audit::AuditRecord;
use termd_core::stop::Stop;
use termd_core::{Identity, ids};

use crate::process::ProcessTable;
use crate::process::members::Tree;

const FOLDER: &str = "trees";

#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    #[serde(skip)]
    pub path: PathBuf,
    pub tree: Tree,
    /// The pid that was named. It is stopped even if it is a shared server.
    pub first: i32,
    pub stop: Option<Stop>,
    /// What the audit trail gets once the stop is over.
    pub entry: AuditRecord,
}

impl Note {
    /// A stop goes ahead even if the disk has no room for it.
    pub fn make(home: &Path, tree: Tree, first: i32, stop: Stop, entry: AuditRecord) -> Self {
        let _ = std::fs::create_dir(home.join(FOLDER));
        let note = Self { path: home.join(FOLDER).join(ids::random("", 12)), tree, first, stop: Some(stop), entry };
        note.write();
        note
    }

    /// These could no longer be found from the first once their parents have been killed.
    pub fn add(&mut self, members: impl Iterator<Item = Identity>) {
        let before = self.tree.seen.len();
        self.tree.seen.extend(members);
        if self.tree.seen.len() > before {
            self.write();
        }
    }

    pub fn set_stop(&mut self, stop: Option<Stop>) {
        if self.stop != stop {
            self.stop = stop;
            self.write();
        }
    }

    fn write(&self) {
        let draft = self.path.with_extension("new");
        let _ = std::fs::write(&draft, serde_json::json!(self).to_string())
            .and_then(|()| std::fs::rename(draft, &self.path));
    }
}

/// The stops that the last daemon left unfinished. This call blocks.
pub(super) fn read_all(home: &Path, table: &'static dyn ProcessTable) -> Vec<Note> {
    let mut notes = Vec::new();
    for path in std::fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten().map(|file| file.path()) {
        let text = std::fs::read(&path).ok().filter(|_| path.extension().is_none());
        let Some(mut note) = text.and_then(|text| serde_json::from_slice::<Note>(&text).ok()) else {
            let _ = std::fs::remove_file(path);
            continue;
        };
        // The group's number may be another's by now, unless the tree still has a member in it.
        let has_member =
            |group: &i32| note.tree.seen.iter().any(|&id| table.current(id).is_some_and(|it| it.group == *group));
        note.tree.process_group = note.tree.process_group.filter(has_member);
        notes.push(Note { path, ..note });
    }
    notes
}
