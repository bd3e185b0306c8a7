//! The copy of the database that is made before it is migrated. An earlier release cannot read it afterwards.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};
use termd_core::ids::TerminalId;
use termd_proto::{Error, Result};

fn path_of(database: &Path, format: i64) -> PathBuf {
    database.with_added_extension(format!("format-{format}"))
}

pub(super) fn make(db: &Connection, database: &Path, format: i64) -> Result<()> {
    let copy = path_of(database, format);
    // One that exists is of a migration that was cut short, or of one that the user has undone since.
    let _ = fs::remove_file(&copy);
    db.execute("VACUUM INTO CAST(?1 AS TEXT)", [copy.as_os_str().as_encoded_bytes()]).map(drop).map_err(|cause| {
        let _ = fs::remove_file(&copy);
        Error::failed(format!("cannot copy the database to {} before it is migrated: {cause}", copy.display()))
            .hint("free some space; nothing was changed, and terminals go on")
    })
}

/// A copy holds prompts and commands, which must not outlast the records themselves by much.
pub fn forget_old_backups(database: &Path, kept_for: Duration) {
    for format in 1..super::MIGRATIONS.len() as i64 {
        let copy = path_of(database, format);
        let made = fs::metadata(&copy).and_then(|file| file.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > kept_for)) {
            let _ = fs::remove_file(copy);
        }
    }
}

/// A terminal's record has its last line. Every format has it in the same table.
pub(super) fn forget_terminals(database: &Path, terminals: &[TerminalId]) {
    for format in 1..super::MIGRATIONS.len() as i64 {
        let Ok(copy) = Connection::open_with_flags(path_of(database, format), OpenFlags::SQLITE_OPEN_READ_WRITE) else {
            continue;
        };
        // Its age decides when the copy goes.
        let made = fs::metadata(path_of(database, format)).and_then(|file| file.modified());
        let _ = copy.execute_batch("PRAGMA secure_delete = ON");
        let _ = copy
            .execute("DELETE FROM terminals WHERE id IN (SELECT value FROM json_each(?1))", [super::Json(terminals)]);
        drop(copy);
        let _ = made.and_then(|made| fs::File::open(path_of(database, format))?.set_modified(made));
    }
}
