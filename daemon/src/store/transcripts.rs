//! How much room the turns take, and which to forget first.

use termd_core::ids::{ThreadId, TurnId};
use termd_proto::Result;

use super::{Store, first};

impl Store {
    pub fn turn_bytes(&self, turn: TurnId) -> Result<u64> {
        self.bytes("SELECT bytes FROM turn_sizes WHERE turn_id = ?", [turn])
    }

    /// This counts one thread, or all.
    pub fn transcript_bytes(&self, thread: Option<&ThreadId>) -> Result<u64> {
        match thread {
            Some(thread) => self.bytes("SELECT bytes FROM thread_sizes WHERE thread_id = ?", [thread]),
            None => self.bytes("SELECT bytes FROM total_size", []),
        }
    }

    /// This searches one thread, or all.
    pub fn oldest_ended_turn(&self, thread: Option<&ThreadId>) -> Result<Option<(TurnId, ThreadId)>> {
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?));
        match thread {
            Some(thread) => self.one(
                "SELECT id, thread_id FROM turns WHERE thread_id = ? AND state <> 1 ORDER BY id LIMIT 1",
                [thread],
                read,
            ),
            None => self.one("SELECT id, thread_id FROM turns WHERE state <> 1 ORDER BY id LIMIT 1", [], read),
        }
    }

    fn bytes(&self, sql: &str, values: impl rusqlite::Params) -> Result<u64> {
        Ok(self.one(sql, values, first::<i64>)?.unwrap_or(0) as u64)
    }
}
