//! Who did what to which terminals and threads, and how it went.

use serde::{Deserialize, Serialize};

use super::ids::{TerminalId, Token};
use super::pause::Scope;
use super::time::Moment;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub pid: i32,
    pub program: String,
    pub parent_program: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Intervention {
    Stop,
    Pause,
    Resume,
    Interrupt,
    Undo,
    Set,
    Answer,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditRecord {
    pub action: Intervention,
    pub at: Moment,
    pub actor: Actor,
    pub scope: Option<Scope>,
    pub terminals: Vec<TerminalId>,
    /// This is unknown while the intervention is under way.
    pub result: Option<String>,
    pub reason: Option<String>,
    pub token: Option<Token>,
    pub request_id: Option<String>,
}

impl AuditRecord {
    pub fn new(action: Intervention, actor: Actor, scope: Option<Scope>, at: Moment) -> Self {
        Self {
            action,
            at,
            actor,
            scope,
            terminals: Vec::new(),
            result: None,
            reason: None,
            token: None,
            request_id: None,
        }
    }
}
