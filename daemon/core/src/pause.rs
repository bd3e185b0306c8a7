//! Scopes and pause tokens. Whether something is paused is always derived from the tokens.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;

use super::audit::Actor;
use super::ids::{self, QuestionId, TerminalId, ThreadId, Token};
use super::terminal::Spec;
use super::time::{Moment, Uptime};
use super::{Holder, OsText};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Terminals(BTreeSet<TerminalId>),
    Thread {
        id: ThreadId,
        descendants: bool,
    },
    Workspace(OsText),
    /// Every workspace of the repository that has this main checkout.
    Repo(OsText),
    All,
}

/// Where a terminal or a thread belongs: all that decides whether a scope covers it.
#[derive(Clone, Debug)]
pub struct Place {
    pub terminal: Option<TerminalId>,
    pub workspace: OsText,
    pub repo: Option<OsText>,
    /// The thread, its parent, and so on. Fork sources are no part of it.
    pub lineage: Vec<ThreadId>,
    /// A chat and its adopted commands also have the place of the terminal that its agent runs in.
    pub host: Option<Box<Place>>,
}

impl Place {
    /// A terminal's place, with its own thread alone for a lineage, and no repository.
    pub fn short_of_ancestors(record: &Spec) -> Self {
        let lineage = record.thread.iter().cloned().collect();
        Self { terminal: Some(record.id.clone()), workspace: record.workspace.clone(), repo: None, lineage, host: None }
    }
}

impl Scope {
    /// What a filter leaves when nothing matches.
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Terminals(ids) if ids.is_empty())
    }

    pub fn covers(&self, place: &Place) -> bool {
        match self {
            Self::Terminals(ids) => place.terminal.as_ref().is_some_and(|id| ids.contains(id)),
            Self::Thread { id, descendants: true } => place.lineage.contains(id),
            Self::Thread { id, descendants: false } => place.lineage.first() == Some(id),
            Self::Workspace(workspace) => place.workspace == *workspace,
            Self::Repo(repo) => place.repo.as_ref() == Some(repo),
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
    /// The same time on a clock that nobody can set, for as long as that boot lasts.
    #[serde(default)]
    pub expiry: Option<Expiry>,
    pub holder: Option<Holder>,
    pub question: Option<QuestionId>,
    pub actor: Actor,
    /// The terminal that its caller ran in, which it leaves running.
    pub skipped: Option<TerminalId>,
    /// That terminal's host, if the caller ran in an adopted command.
    #[serde(default)]
    pub skipped_host: Option<TerminalId>,
    /// The commands between the two, if the caller's agent was run by another.
    #[serde(default)]
    pub skipped_between: Vec<TerminalId>,
    pub request_id: Option<String>,
    /// The servers that it was asked to leave running.
    #[serde(default)]
    pub kept: BTreeSet<TerminalId>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Expiry {
    pub boot: u64,
    /// On the clock that counts sleep.
    pub at: Uptime,
}

impl Pause {
    /// One with a new token, that lasts until it is released.
    pub fn new(scope: Scope, actor: Actor, created_at: Moment) -> Self {
        Self {
            token: Token(ids::random("p-", 8)),
            scope,
            reason: None,
            created_at,
            expires_at: None,
            expiry: None,
            holder: None,
            question: None,
            actor,
            skipped: None,
            skipped_host: None,
            skipped_between: Vec::new(),
            request_id: None,
            kept: BTreeSet::new(),
        }
    }

    pub fn all_skipped(&self) -> impl Iterator<Item = &TerminalId> {
        self.skipped.iter().chain(&self.skipped_between).chain(&self.skipped_host)
    }

    fn skips(&self, place: &Place) -> bool {
        self.all_skipped().chain(&self.kept).any(|id| Some(id) == place.terminal.as_ref())
    }

    pub fn covers(&self, place: &Place) -> bool {
        !self.skips(place) && (self.scope.covers(place) || place.host.as_ref().is_some_and(|host| self.covers(host)))
    }

    /// As `covers`, for a place whose thread's ancestors are unknown. In doubt, it does.
    pub fn may_cover(&self, place: &Place) -> bool {
        let could_be_above = matches!(self.scope, Scope::Thread { descendants: true, .. }) && !place.lineage.is_empty();
        self.covers(place) || (could_be_above || matches!(self.scope, Scope::Repo(_))) && !self.skips(place)
    }

    /// `None` if it has no time limit. Only across a reboot does the wall clock count.
    pub fn time_left(&self, boot: u64, uptime_with_sleep: Uptime, now: Moment) -> Option<Duration> {
        match self.expiry.filter(|expiry| expiry.boot == boot) {
            Some(expiry) => Some(expiry.at.since(uptime_with_sleep)),
            None => self.expires_at.map(|at| at.since(now)),
        }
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
