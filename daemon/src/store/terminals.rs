//! Terminals' records, live and ended.

use rusqlite::params;
use termd_core::OsText;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::terminal::Terminal;
use termd_core::time::Moment;
use termd_proto::Result;

use super::{Json, Store, first, format_1};

fn terminal(row: &rusqlite::Row<'_>) -> rusqlite::Result<Terminal> {
    let text = row.get_ref(0)?.as_str()?;
    let record = serde_json::from_str(text).or_else(|_| format_1::terminal(text));
    record.map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, error.into()))
}

impl Store {
    pub fn insert_terminal(&mut self, t: &Terminal) -> Result<()> {
        let sql = "INSERT INTO terminals (sequence, id, name, workspace, thread_id, request_id, log_end, record)
                   VALUES (?, ?, ?, ?, ?, ?, 0, ?)";
        self.write(sql, params![t.sequence, t.id, t.name, t.workspace, t.thread, t.request_id, Json(t)]).map(drop)
    }

    pub fn update_terminal(&mut self, t: &Terminal) -> Result<()> {
        // SQLite rewrites the index of each column that is set, even to the value that it has.
        let sql = "UPDATE terminals SET name = ?1, thread_id = ?2, workspace = ?4
                   WHERE sequence = ?3 AND (name, thread_id, workspace) IS NOT (?1, ?2, ?4)";
        self.write(sql, params![t.name, t.thread, t.sequence, t.workspace])?;
        let (sequence, log_end) = (t.sequence, t.remains().log_end.0 as i64);
        match t.life().ended_at() {
            None => self.write("UPDATE terminals SET record = ? WHERE sequence = ?", params![Json(t), sequence]),
            Some(at) => {
                let sql = "UPDATE terminals SET record = ?, ended_at = ?, log_end = ? WHERE sequence = ?";
                self.write(sql, params![Json(t), at, log_end, sequence])
            }
        }
        .map(drop)
    }

    pub fn delete_terminal(&mut self, id: &TerminalId) -> Result<()> {
        self.write("DELETE FROM terminals WHERE id = ?", params![id]).map(drop)
    }

    pub fn last_terminal_sequence(&self) -> Result<i64> {
        Ok(self.one("SELECT coalesce(max(sequence), 0) FROM terminals", [], first)?.unwrap_or(0))
    }

    pub fn terminal(&self, id: &TerminalId) -> Result<Option<Terminal>> {
        self.one("SELECT record FROM terminals WHERE id = ?", [id], terminal)
    }

    pub fn terminal_ids(&self) -> Result<Vec<TerminalId>> {
        self.all("SELECT id FROM terminals", [], first)
    }

    pub fn terminal_of_request(&self, request_id: &str) -> Result<Option<TerminalId>> {
        self.one("SELECT id FROM terminals WHERE request_id = ?", [request_id], first)
    }

    pub fn has_terminals_in(&self, workspace: &OsText) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM terminals WHERE workspace = ?", [workspace], first::<i64>)?.is_some())
    }

    pub fn live_terminals(&self) -> Result<Vec<Terminal>> {
        self.all("SELECT record FROM terminals WHERE ended_at IS NULL ORDER BY sequence", [], terminal)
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

    pub fn namesake_before(&self, t: &Terminal) -> Result<Option<TerminalId>> {
        let sql = "SELECT id FROM terminals WHERE name = ? AND workspace = ? AND sequence < ? ORDER BY sequence DESC";
        self.one(sql, params![t.name, t.workspace, t.sequence], first)
    }

    /// The newest terminal of that name in each workspace that has one, the newest first.
    pub fn newest_named_by_workspace(&self, name: &str, most: usize) -> Result<Vec<Terminal>> {
        let sql = "SELECT record, max(sequence) AS newest FROM terminals WHERE name = ?
                   GROUP BY workspace ORDER BY newest DESC LIMIT ?";
        self.all(sql, params![name, most as i64], terminal)
    }

    /// The newest terminal of each name in each workspace, in order of creation.
    pub fn newest_of_each_name(&self) -> Result<Vec<Terminal>> {
        let sql = "SELECT record, max(sequence) AS newest FROM terminals WHERE name NOT NULL
                   GROUP BY workspace, name ORDER BY newest";
        self.all(sql, [], terminal)
    }

    /// Terminals, live or ended, in order of creation.
    pub fn terminals_after(&self, sequence: i64, most: usize) -> Result<Vec<Terminal>> {
        let sql = "SELECT record FROM terminals WHERE sequence > ? ORDER BY sequence LIMIT ?";
        self.all(sql, params![sequence, most as i64], terminal)
    }

    pub fn latest_ended_of_thread(&self, thread: &ThreadId, most: usize) -> Result<Vec<Terminal>> {
        let sql =
            "SELECT record FROM terminals WHERE thread_id = ? AND ended_at NOT NULL ORDER BY sequence DESC LIMIT ?";
        self.all(sql, params![thread, most as i64], terminal)
    }

    pub fn latest_ended(&self, since: Moment, most: usize) -> Result<Vec<Terminal>> {
        let sql = "SELECT record FROM terminals WHERE ended_at > ? ORDER BY ended_at DESC LIMIT ?";
        self.all(sql, params![since, most as i64], terminal)
    }

    /// Every ended terminal, the latest first, with when it ended and how much it printed.
    pub fn ended_terminals(&self) -> Result<Vec<(TerminalId, Moment, i64)>> {
        let sql = "SELECT id, ended_at, log_end FROM terminals WHERE ended_at NOT NULL ORDER BY ended_at DESC";
        self.all(sql, [], |row: &rusqlite::Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
    }
}
