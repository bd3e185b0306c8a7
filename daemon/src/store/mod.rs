//! SQLite: whatever was acknowledged is in here, and survives `kill -9`. Methods that write take `&mut self`.

mod agents;
mod audit;
mod backup;
mod format_1;
mod pauses;
mod questions;
mod terminals;
#[cfg(test)]
mod tests;
mod threads;
mod transaction;
mod transcripts;
mod turns;
mod workspaces;

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, ToSql};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;
use termd_core::ids::TerminalId;
use termd_proto::{Error, Result};

use crate::clock::Clock;

pub use audit::{AuditId, Subject};
pub use backup::forget_old_backups;
pub use transaction::Storing;

/// Append only: a released migration never changes.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("migrations/001_initial.sql")),
    M::up(include_str!("migrations/002_sizes.sql")),
    M::up(include_str!("migrations/003_agents.sql")),
    M::up(include_str!("migrations/004_owners.sql")),
];

pub struct Store {
    db: Connection,
    journal: transaction::Journal,
    clock: &'static dyn Clock,
}

impl Store {
    pub fn open(path: &Path, clock: &'static dyn Clock) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            let hint = "restore it from a backup, or move it aside to start with no records; termd has not changed it";
            Error::failed(format!("cannot use the database {}: {cause}", path.display())).hint(hint)
        };
        let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => failure(error),
            _ => unusable(&error),
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(path, flags).map_err(explain)?;
        // Closing a database that turns out to be unusable must not write to it.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(explain)?;
        // With the lock exclusive there is no shared-memory file, which a full disk would refuse.
        db.pragma_update(None, "locking_mode", "EXCLUSIVE").map_err(explain)?;

        let number = |sql| db.query_row(sql, [], |row| row.get::<_, i64>(0)).map_err(explain);
        let (version, tables) = (number("PRAGMA user_version")?, number("SELECT count(*) FROM sqlite_schema")?);
        if version > MIGRATIONS.len() as i64 {
            let known = MIGRATIONS.len();
            let message =
                format!("{} is from a newer termd (format {version}; this one reads {known})", path.display());
            return Err(Error::failed(message).hint("install that release or a later one; nothing was changed"));
        }
        if version <= 0 && tables > 0 {
            return Err(unusable(&"it is not termd's"));
        }
        // NORMAL syncs at checkpoints only: a commit survives the daemon's death, and a power cut ends every terminal anyway.
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")
            .map_err(explain)?;
        if version < MIGRATIONS.len() as i64 {
            if version > 0 {
                backup::make(&db, path, version)?;
            }
            Migrations::from_slice(MIGRATIONS).to_latest(&mut db).map_err(|error| unusable(&error))?;
            if version > 0 {
                // Earlier releases left what they deleted in free pages.
                let _ = db.execute_batch("VACUUM");
            }
        }
        db.set_prepared_statement_cache_capacity(128);
        // Without this, SQLite plans some statements anew for each set of values.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true).map_err(explain)?;
        // Nothing touches the disk before a commit, so that changes can wait in an open transaction while it is full.
        db.execute_batch("PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY;").map_err(explain)?;
        Ok(Self { db, journal: transaction::Journal::default(), clock })
    }

    /// SQLite overwrites what is deleted, but its journal still has the pages as they were.
    pub fn scrub(&mut self, database: &Path, terminals: &[TerminalId]) {
        if self.backlog() == 0 {
            let _ = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        }
        backup::forget_terminals(database, terminals);
    }

    fn one<T>(&self, sql: &str, values: impl Params, read: impl Reader<T>) -> Result<Option<T>> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut statement| statement.query_row(values, read).optional())
            .map_err(failure)
    }

    fn all<T>(&self, sql: &str, values: impl Params, read: impl Reader<T>) -> Result<Vec<T>> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut statement| statement.query_map(values, read)?.collect())
            .map_err(failure)
    }
}

trait Reader<T>: FnMut(&Row<'_>) -> rusqlite::Result<T> {}
impl<T, F: FnMut(&Row<'_>) -> rusqlite::Result<T>> Reader<T> for F {}

fn first<T: FromSql>(row: &Row<'_>) -> rusqlite::Result<T> {
    row.get(0)
}

fn record<T: DeserializeOwned>(row: &Row<'_>) -> rusqlite::Result<T> {
    first(row).map(|Json(value)| value)
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Error::failed("the disk is full; nothing was changed")
            .hint("free some space; ls, stop and resume still work"),
        _ => Error::failed(format!("the database failed: {error}"))
            .hint("`termctl doctor` checks the disk; a damaged termd.db can be restored or moved aside"),
    }
}

/// A column that holds JSON.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        let text =
            serde_json::to_string(&self.0).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        Ok(text.into())
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

impl ToSql for AuditId {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.0.to_sql()
    }
}

impl FromSql for AuditId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}
