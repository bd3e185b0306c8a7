//! The agents that hooks have reported.

use rusqlite::params;
use termd_proto::Result;

use super::{Json, Store, record};
use crate::model::Identity;
use crate::model::adoption::Agent;

impl Store {
    pub fn put_agent(&mut self, agent: &Agent) -> Result<()> {
        self.write("INSERT OR REPLACE INTO agents VALUES (?, ?)", params![Json(agent.process), Json(agent)]).map(drop)
    }

    pub fn delete_agent(&mut self, process: Identity) -> Result<()> {
        self.write("DELETE FROM agents WHERE process = ?", params![Json(process)]).map(drop)
    }

    pub fn agents(&self) -> Result<Vec<Agent>> {
        self.all("SELECT record FROM agents", [], record)
    }
}
