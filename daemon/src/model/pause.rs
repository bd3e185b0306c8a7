//! Scopes and pause tokens. Whether something is paused is always derived from the tokens.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;

use super::audit::Actor;
use super::ids::{QuestionId, TerminalId, ThreadId, Token};
use super::time::Moment;
use super::{Holder, OsText};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Terminals(BTreeSet<TerminalId>),
    Thread { id: ThreadId, descendants: bool },
    Workspace(OsText),
    All,
}

/// Where a terminal or a thread belongs: all that decides whether a scope covers it.
#[derive(Clone, Debug)]
pub struct Place {
    pub terminal: Option<TerminalId>,
    pub workspace: OsText,
    /// The thread, its parent, and so on. Fork sources are no part of it.
    pub lineage: Vec<ThreadId>,
}

impl Scope {
    pub fn covers(&self, place: &Place) -> bool {
        match self {
            Self::Terminals(ids) => place.terminal.as_ref().is_some_and(|id| ids.contains(id)),
            Self::Thread { id, descendants: true } => place.lineage.contains(id),
            Self::Thread { id, descendants: false } => place.lineage.first() == Some(id),
            Self::Workspace(workspace) => place.workspace == *workspace,
            Self::All => true,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub token: Token,
    pub scope: Scope,
    pub reason: Option<String>,
    pub created_at: Moment,
    pub expires_at: Option<Moment>,
    pub holder: Option<Holder>,
    pub question: Option<QuestionId>,
    pub actor: Actor,
    pub skipped: Option<TerminalId>,
    pub request_id: Option<String>,
}

impl Pause {
    pub fn covers(&self, place: &Place) -> bool {
        self.scope.covers(place) && (self.skipped.is_none() || self.skipped != place.terminal)
    }

    /// Whether something alive still counts on it.
    pub fn is_tied(&self) -> bool {
        self.holder.is_some() || self.question.is_some()
    }

    /// The token with its reason, for an error.
    pub fn describe(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{} ({})", self.token, fit(reason, 100)),
            None => self.token.0.clone(),
        }
    }
}
