//! What a caller means: ids, names, scopes and folders, and which terminals a thread may change.
//!
//! It changes nothing. Each function returns with no await after its last look at the state, so its answer still
//! holds for an update that follows at once.

mod disk;
mod folders;
mod suggest;
mod terminals;
pub mod workspace;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_proto::{Error, Result};

pub use terminals::{RECENT, check_owner};

use super::state::{Handle, SharedState};
use crate::model::OsText;
use crate::model::audit::Actor;
use crate::model::ids::{Selector, TerminalId, ThreadId};
use crate::model::pause::Scope;
use crate::process;

pub struct Naming {
    state: &'static SharedState,
    disk: disk::Disk,
    /// The workspaces found for recent callers' folders, for when a folder's mount stops answering.
    known_workspaces: Mutex<HashMap<Vec<OsText>, OsText>>,
}

#[derive(Clone, Default)]
pub struct Caller {
    /// From the socket; 0 if the daemon cannot see its pid namespace.
    pub pid: i32,
    pub cwd: Option<OsText>,
    pub inherited_workspace: Option<OsText>,
    pub thread: Option<ThreadId>,
}

/// A scope as a client names it.
pub enum ScopeName {
    Terminals(Vec<String>),
    Thread { id: ThreadId, descendants: bool },
    Workspace(OsText),
    All,
}

/// What a name is wanted for. Calls that change nothing may guess further than those that do.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Change,
}

/// The terminals that a scope means just now.
pub struct Resolved {
    pub terminals: Vec<TerminalId>,
    /// What the caller runs in, which a wide scope leaves out.
    pub skipped: Vec<TerminalId>,
}

impl Caller {
    pub fn absolute(&self, path: &OsText) -> Result<OsText> {
        match &self.cwd {
            _ if path.path().is_absolute() => Ok(path.clone()),
            Some(cwd) => Ok(cwd.path().join(path.path()).components().collect::<PathBuf>().into()),
            None => Err(Error::invalid(format!("\"{path}\" is relative, and the caller has no cwd"))
                .hint("give an absolute path, or set caller.cwd")),
        }
    }

    pub fn actor(&self) -> Actor {
        process::actor(self.pid)
    }
}

impl ScopeName {
    /// Whether this is what a bare `stop` asks for.
    pub fn is_own_thread(&self, caller: &Caller) -> bool {
        matches!(self, Self::Thread { id, descendants: false } if Some(id) == caller.thread.as_ref())
    }
}

impl Access {
    /// The end of an error's message.
    fn consequence(self) -> &'static str {
        if self == Self::Change { "; nothing was changed" } else { "" }
    }
}

impl Naming {
    pub(super) fn new(state: &'static SharedState) -> Result<Self> {
        Ok(Self { state, disk: disk::Disk::new()?, known_workspaces: Mutex::default() })
    }

    pub async fn terminal(&self, caller: &Caller, word: &str, access: Access) -> Result<TerminalId> {
        Ok(self.terminals(caller, &[word.into()], access).await?.remove(0))
    }

    pub async fn terminals(&self, caller: &Caller, words: &[String], access: Access) -> Result<Vec<TerminalId>> {
        let selectors = words.iter().map(|word| Selector::parse(word)).collect::<Result<Vec<_>>>()?;
        // An id must work even where the caller's folder does not answer.
        let has_names = selectors.iter().any(|selector| matches!(selector, Selector::Name(_)));
        let workspace = if has_names { self.workspace_of(caller).await? } else { None };
        let state = self.state.read();
        let search = terminals::Search { state: &state, workspace, access };
        selectors.iter().map(|selector| search.find(selector)).collect()
    }

    pub fn previous(&self, ids: &[TerminalId]) -> Result<Vec<TerminalId>> {
        ids.iter().map(|id| terminals::previous(&self.state.read(), id)).collect()
    }

    pub async fn handle(&self, caller: &Caller, word: &str, access: Access) -> Result<Arc<Handle>> {
        let id = self.terminal(caller, word, access).await?;
        self.state.read().handle(&id)
    }

    pub async fn scope(&self, caller: &Caller, name: &ScopeName, access: Access) -> Result<Scope> {
        Ok(match name {
            ScopeName::Terminals(words) => {
                Scope::Terminals(self.terminals(caller, words, access).await?.into_iter().collect())
            }
            ScopeName::Thread { id, descendants } => {
                Scope::Thread { id: self.state.read().thread(id)?.id, descendants: *descendants }
            }
            ScopeName::Workspace(folder) => Scope::Workspace(self.workspace(caller, folder, access).await?),
            ScopeName::All => Scope::All,
        })
    }

    /// With `only_own`, it fails unless every terminal belongs to the caller's thread or to a descendant of it.
    pub async fn resolve(&self, caller: &Caller, name: &ScopeName, access: Access, only_own: bool) -> Result<Resolved> {
        let scope = self.scope(caller, name, access).await?;
        let state = self.state.read();
        let (terminals, skipped) = state.targets(&scope, caller.pid)?;
        if only_own {
            terminals.iter().try_for_each(|id| terminals::check_owner(&state, caller, id))?;
        }
        Ok(Resolved { terminals, skipped })
    }
}
