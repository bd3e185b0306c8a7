//! The agents that hooks have reported, and their shell calls.

use rusqlite::params;
use termd_core::Identity;
use termd_core::adoption::{Agent, Call};
use termd_proto::Result;

use super::{Json, Store, record};

impl Store {
    pub fn put_agent(&mut self, agent: &Agent) -> Result<()> {
        self.write("INSERT OR REPLACE INTO agents VALUES (?, ?)", params![Json(agent.process), Json(agent)]).map(drop)
    }

    pub fn delete_agent(&mut self, process: Identity) -> Result<()> {
        self.write("DELETE FROM calls WHERE agent = ?", params![Json(process)])?;
        self.write("DELETE FROM agents WHERE process = ?", params![Json(process)]).map(drop)
    }

    pub fn put_call(&mut self, call: &Call) -> Result<()> {
        self.write("INSERT OR REPLACE INTO calls VALUES (?, ?, ?)", params![Json(call.agent), call.id, Json(call)])
            .map(drop)
    }

    pub fn delete_call(&mut self, call: &Call) -> Result<()> {
        self.write("DELETE FROM calls WHERE agent = ? AND id = ?", params![Json(call.agent), call.id]).map(drop)
    }

    pub fn calls(&self) -> Result<Vec<Call>> {
        self.all("SELECT record FROM calls", [], record)
    }

    pub fn agents(&self) -> Result<Vec<Agent>> {
        self.all("SELECT record FROM agents", [], record)
    }
}
