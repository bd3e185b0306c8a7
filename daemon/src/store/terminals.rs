//! Terminals' records, live and ended.

use rusqlite::params;
use termd_proto::Result;

use super::{Json, Store, first, record};
use crate::model::OsText;
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::terminal::Terminal;
use crate::model::time::Moment;

impl Store {
    pub fn insert_terminal(&self, t: &Terminal) -> Result<()> {
        let sql = "INSERT INTO terminals (sequence, id, name, workspace, thread_id, request_id, log_end, record)
                   VALUES (?, ?, ?, ?, ?, ?, 0, ?)";
        self.run(sql, params![t.sequence, t.id, t.name, t.workspace, t.thread, t.request_id, Json(t)]).map(drop)
    }

    pub fn update_terminal(&self, t: &Terminal) -> Result<()> {
        match t.life.ended_at() {
            None => self.run("UPDATE terminals SET record = ? WHERE sequence = ?", params![Json(t), t.sequence]),
            Some(at) => self.run(
                "UPDATE terminals SET record = ?, ended_at = ?, log_end = ? WHERE sequence = ?",
                params![Json(t), at, t.log_end.0 as i64, t.sequence],
            ),
        }
        .map(drop)
    }

    pub fn delete_terminal(&self, id: &TerminalId) -> Result<()> {
        self.run("DELETE FROM terminals WHERE id = ?", [id]).map(drop)
    }

    pub fn last_terminal_sequence(&self) -> Result<i64> {
        Ok(self.one("SELECT coalesce(max(sequence), 0) FROM terminals", [], first)?.unwrap_or(0))
    }

    pub fn terminal(&self, id: &TerminalId) -> Result<Option<Terminal>> {
        self.one("SELECT record FROM terminals WHERE id = ?", [id], record)
    }

    pub fn terminal_of_request(&self, request_id: &str) -> Result<Option<TerminalId>> {
        self.one("SELECT id FROM terminals WHERE request_id = ?", [request_id], first)
    }

    pub fn has_terminals_in(&self, workspace: &OsText) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM terminals WHERE workspace = ?", [workspace], first::<i64>)?.is_some())
    }

    pub fn live_terminals(&self) -> Result<Vec<Terminal>> {
        self.all("SELECT record FROM terminals WHERE ended_at IS NULL ORDER BY sequence", [], record)
    }

    /// The terminals whose id starts so, and when they ended.
    pub fn terminals_by_prefix(&self, prefix: &str) -> Result<Vec<(TerminalId, Option<Moment>)>> {
        let sql = "SELECT id, ended_at FROM terminals WHERE id >= ?1 AND id < ?1 || '{' ORDER BY sequence";
        self.all(sql, [prefix], |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The newest terminal of that name, in the workspace if one is given.
    pub fn newest_named(&self, name: &str, workspace: Option<&OsText>) -> Result<Option<TerminalId>> {
        let sql = "SELECT id FROM terminals WHERE name = ?1 AND (?2 IS NULL OR workspace = ?2) ORDER BY sequence DESC";
        self.one(sql, params![name, workspace], first)
    }

    /// Terminals, live or ended, in order of creation.
    pub fn terminals_after(&self, sequence: i64, most: usize) -> Result<Vec<Terminal>> {
        let sql = "SELECT record FROM terminals WHERE sequence > ? ORDER BY sequence LIMIT ?";
        self.all(sql, params![sequence, most as i64], record)
    }

    pub fn latest_ended_of_thread(&self, thread: &ThreadId, most: usize) -> Result<Vec<Terminal>> {
        let sql =
            "SELECT record FROM terminals WHERE thread_id = ? AND ended_at NOT NULL ORDER BY sequence DESC LIMIT ?";
        self.all(sql, params![thread, most as i64], record)
    }

    pub fn latest_ended(&self, since: Moment, most: usize) -> Result<Vec<Terminal>> {
        let sql = "SELECT record FROM terminals WHERE ended_at > ? ORDER BY ended_at DESC LIMIT ?";
        self.all(sql, params![since, most as i64], record)
    }

    /// Every ended terminal, the latest first, with when it ended and how much it printed.
    pub fn ended_terminals(&self) -> Result<Vec<(TerminalId, Moment, i64)>> {
        let sql = "SELECT id, ended_at, log_end FROM terminals WHERE ended_at NOT NULL ORDER BY ended_at DESC";
        self.all(sql, [], |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }
}
