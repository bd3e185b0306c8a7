//! Pause tokens, and the leases that they and terminals may be tied to.

use rusqlite::{Row, params};
use termd_core::ids::{LeaseId, TerminalId, Token};
use termd_core::pause::Pause;
use termd_core::time::Moment;
use termd_proto::Result;

use super::{Json, Store, record};

impl Store {
    pub fn put_pause(&mut self, pause: &Pause) -> Result<()> {
        let sql = "INSERT INTO pauses VALUES (?1, NULL, ?2) ON CONFLICT (token) DO UPDATE SET record = ?2";
        self.write(sql, params![pause.token, Json(pause)]).map(drop)
    }

    pub fn release_pause(&mut self, token: &Token) -> Result<()> {
        self.write("UPDATE pauses SET released_at = ? WHERE token = ?", params![self.clock.now(), token]).map(drop)
    }

    /// A pause, whether or not it is still in force.
    pub fn pause(&self, token: &Token) -> Result<Option<Pause>> {
        self.one("SELECT record FROM pauses WHERE token = ?", [token], record)
    }

    pub fn pauses_in_force(&self) -> Result<Vec<Pause>> {
        self.all("SELECT record FROM pauses WHERE released_at IS NULL ORDER BY rowid", [], record)
    }

    pub fn forget_pauses(&mut self, released_before: Moment) -> Result<()> {
        self.write("DELETE FROM pauses WHERE released_at < ?", params![released_before]).map(drop)
    }

    /// Records a lease, and the terminal that its holder runs in.
    pub fn put_lease(&mut self, id: &LeaseId, terminal: Option<&TerminalId>) -> Result<()> {
        self.write("INSERT OR REPLACE INTO leases VALUES (?, ?)", params![id, terminal]).map(drop)
    }

    pub fn delete_lease(&mut self, id: &LeaseId) -> Result<()> {
        self.write("DELETE FROM leases WHERE id = ?", params![id]).map(drop)
    }

    pub fn leases(&self) -> Result<Vec<(LeaseId, Option<TerminalId>)>> {
        self.all("SELECT id, terminal_id FROM leases", [], |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?)))
    }
}
