//! Trees that are frozen for a stop, and have no record. If the daemon dies just then, the next one thaws them.

use std::path::{Path, PathBuf};

use termd_core::{Identity, ids};

use crate::process::members::{Members, Tree};
use crate::process::{ProcessTable, freeze};

const FOLDER: &str = "trees";

/// A file that says which tree may be frozen, for as long as this lives.
pub(super) struct Note {
    path: PathBuf,
    tree: Tree,
}

impl Note {
    /// A stop goes ahead even if the disk has no room for it.
    pub fn make(home: &Path, tree: Tree) -> Self {
        let _ = std::fs::create_dir(home.join(FOLDER));
        let note = Self { path: home.join(FOLDER).join(ids::random("", 12)), tree };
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

    fn write(&self) {
        let draft = self.path.with_extension("new");
        let _ = std::fs::write(&draft, serde_json::json!(self.tree).to_string())
            .and_then(|()| std::fs::rename(draft, &self.path));
    }
}

impl Drop for Note {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// This call blocks.
pub(super) fn thaw_all(home: &Path, table: &'static dyn ProcessTable) {
    for file in std::fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten() {
        if let Some(tree) = std::fs::read(file.path()).ok().and_then(|text| serde_json::from_slice::<Tree>(&text).ok())
        {
            // The group's number may be another's by now, unless the tree still has a member in it.
            let has_member =
                |group: &i32| tree.seen.iter().any(|&id| table.current(id).is_some_and(|it| it.group == *group));
            let process_group = tree.process_group.filter(has_member);
            let mut members = Members::new(table).with(Tree { process_group, ..tree });
            let listing = members.list();
            freeze::release(&members, listing.members.iter());
        }
        let _ = std::fs::remove_file(file.path());
    }
}
