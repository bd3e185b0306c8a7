//! Transactions, and the backlog of those that the disk had no room for.
//!
//! A backlog stays in one open SQLite transaction, so every query sees it. SQLite drops that transaction when a commit
//! fails, so the backlog's statements are kept too, and are run again.

use rusqlite::types::{ToSqlOutput, Value};
use rusqlite::{ToSql, params_from_iter};
use termd_proto::Result;

use super::{Store, failure};

/// With a longer backlog, running it again after each failed commit would be quadratic, so `flush` alone tries.
const SHORT_BACKLOG: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storing {
    /// The transaction fails if it cannot be stored.
    Now,
    /// It takes effect in any case, and joins the backlog if it cannot be stored.
    WhenThereIsRoom,
}

struct Statement {
    sql: &'static str,
    values: Vec<Value>,
}

#[derive(Default)]
pub(super) struct Journal {
    backlog: Vec<Statement>,
    /// The transaction under way, which begins with its first write.
    current: Option<Vec<Statement>>,
}

impl Store {
    /// Returns how many rows changed. The write is part of a transaction that `commit` or `roll_back` must end.
    pub(super) fn write(&mut self, sql: &'static str, values: &[&dyn ToSql]) -> Result<usize> {
        let values = values.iter().map(|value| owned(*value)).collect::<rusqlite::Result<_>>().map_err(failure)?;
        if self.journal.current.is_none() {
            self.execute(if self.db.is_autocommit() { "BEGIN" } else { "SAVEPOINT change" }, &[])?;
        }
        let statement = Statement { sql, values };
        let changed = self.execute(sql, &statement.values);
        let current = self.journal.current.get_or_insert_default();
        if changed.is_ok() {
            current.push(statement);
        } else if self.db.is_autocommit() {
            // Some errors make SQLite end the whole transaction.
            self.roll_back();
        }
        changed
    }

    /// After an error nothing of the transaction is left.
    pub fn commit(&mut self, storing: Storing) -> Result<()> {
        let Some(statements) = self.journal.current.take() else { return Ok(()) };
        if storing == Storing::WhenThereIsRoom && self.journal.backlog.len() > SHORT_BACKLOG {
            self.journal.backlog.extend(statements);
            let _ = self.execute("RELEASE change", &[]);
            return Ok(());
        }
        let Err(error) = self.execute("COMMIT", &[]) else {
            self.journal.backlog = Vec::new();
            return Ok(());
        };
        if storing == Storing::WhenThereIsRoom {
            self.journal.backlog.extend(statements);
        }
        self.restore_backlog();
        if storing == Storing::Now { Err(error) } else { Ok(()) }
    }

    pub fn roll_back(&mut self) {
        if self.journal.current.take().is_some() {
            self.restore_backlog();
        }
    }

    /// How many statements wait for room.
    pub fn backlog(&self) -> usize {
        self.journal.backlog.len()
    }

    /// Tries to store the backlog.
    pub fn flush(&mut self) {
        if self.backlog() > 0 {
            self.journal.current = Some(Vec::new());
            let _ = self.commit(Storing::Now);
        }
    }

    /// Leaves the connection with what is stored and the backlog, and nothing else.
    fn restore_backlog(&self) {
        if !self.db.is_autocommit() {
            let _ = self.execute("ROLLBACK", &[]);
        }
        if self.backlog() > 0 && self.execute("BEGIN", &[]).is_ok() {
            for Statement { sql, values } in &self.journal.backlog {
                if let Err(error) = self.execute(sql, values) {
                    tracing::warn!("a change that waited for room is lost: {}", error.message);
                }
            }
        }
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        self.db
            .prepare_cached(sql)
            .and_then(|mut statement| statement.execute(params_from_iter(values)))
            .map_err(failure)
    }
}

fn owned(value: &dyn ToSql) -> rusqlite::Result<Value> {
    match value.to_sql()? {
        ToSqlOutput::Owned(value) => Ok(value),
        ToSqlOutput::Borrowed(value) => Ok(value.try_into()?),
        _ => Err(rusqlite::Error::InvalidQuery),
    }
}
