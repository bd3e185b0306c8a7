//! What a caller means: ids, names, scopes and folders, and which terminals a thread may change.
//!
//! It changes nothing. Each function returns with no await after its last look at the state, so its answer still
//! holds for an update that follows at once.

mod folders;
mod suggest;
mod terminals;
mod threads;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::OsText;
use termd_core::adoption::KEEPER;
use termd_core::audit::Actor;
use termd_core::filter::Filter;
use termd_core::ids::{Selector, TerminalId, ThreadId};
use termd_core::pause::Scope;
use termd_proto::{Error, Result};

use super::checkouts::Checkouts;
use super::origins::adopted::Adoption;
use super::state::{Ancestry, Handle, SharedState};
use crate::supervisor::tasks::blocking;

pub use terminals::{RECENT, check_may_change};

pub struct Naming {
    state: &'static SharedState,
    adopted: &'static Adoption,
    checkouts: &'static Checkouts,
    /// The workspaces found for recent callers' folders, for when a folder's mount stops answering.
    known_workspaces: Mutex<HashMap<Vec<OsText>, OsText>>,
}

#[derive(Clone, Default)]
pub struct Caller {
    /// The socket tells this. It is 0 if the daemon cannot see the caller's pid namespace.
    pub pid: i32,
    pub cwd: Option<OsText>,
    pub inherited_workspace: Option<OsText>,
    pub thread: Option<ThreadId>,
    /// Whether it may change only the terminals of its thread's tree.
    pub only_own: bool,
    /// Whether it has said that it is an agent, or one of its commands or tools.
    pub for_agent: bool,
    /// Whether what it reads goes to a model.
    pub for_model: bool,
}

/// A caller whose place among the processes is known, as a call needs that is audited or that skips its caller.
pub struct Located {
    caller: Caller,
    pub ancestry: Ancestry,
}

/// A scope as a client names it.
pub enum ScopeName {
    Terminals(Vec<String>),
    Thread { id: ThreadId, descendants: bool },
    Workspace(OsText),
    Repo(OsText),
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
}

impl std::ops::Deref for Located {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Located {
    pub fn actor(&self) -> Actor {
        self.ancestry.actor()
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
    pub(super) fn new(state: &'static SharedState, adopted: &'static Adoption, checkouts: &'static Checkouts) -> Self {
        Self { state, adopted, checkouts, known_workspaces: Mutex::default() }
    }

    pub async fn locate(&self, caller: &Caller) -> Located {
        Located { ancestry: self.state.ancestry(caller.pid).await, caller: caller.clone() }
    }

    /// Gives an agent's command that names no thread that of its entry. Some agents tell their commands none.
    pub async fn with_entrys_thread(&self, caller: Caller) -> Caller {
        if !caller.for_agent || caller.thread.is_some() {
            return caller;
        }
        self.adopted.find_new().await;
        let ancestry = self.state.ancestry(caller.pid).await;
        let state = self.state.read();
        let entry = state.entry_of(&ancestry).and_then(|id| state.live(&id));
        Caller { thread: entry.and_then(|live| live.record().thread.clone()), ..caller }
    }

    /// Whether the caller is an agent's command or tool, or runs in a terminal that an agent had termd start.
    pub async fn is_on_agents_side(&self, caller: &Caller) -> bool {
        self.adopted.find_new().await;
        let (ancestry, table, pid) = (self.state.ancestry(caller.pid).await, self.state.processes(), caller.pid);
        let markers = blocking(move || table.markers(pid)).await;
        let state = self.state.read();
        let is_in_its_terminal =
            state.owner_of(&ancestry).and_then(|id| state.live(&id)).is_some_and(|live| live.record().is_agents());
        // A command that has cleared its environment has no marker, and termctl alone makes no entry.
        let own_session = ancestry.line.first().map(|own| own.session);
        let mut above = ancestry.line.iter().take_while(|it| it.name != KEEPER).filter_map(|it| state.agent(it.id));
        let has_cleared = above.any(|agent| {
            !agent.is_users_program && Some(agent.posix_session) != own_session && !markers.inherits(&agent.variables)
        });
        caller.for_agent
            || is_in_its_terminal
            || has_cleared
            || !markers.threads.is_empty()
            || !markers.helper_of.is_empty()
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
        let search = terminals::Lookup { state: &state, workspace, access };
        let ids = selectors.iter().map(|selector| search.find(selector)).collect::<Result<Vec<_>>>()?;
        if access == Access::Change {
            check_may_change(&state, caller, &ids)?;
        }
        Ok(ids)
    }

    pub fn previous(&self, ids: &[TerminalId]) -> Result<Vec<TerminalId>> {
        ids.iter().map(|id| terminals::previous(&self.state.read(), id)).collect()
    }

    pub async fn handle(&self, caller: &Caller, word: &str, access: Access) -> Result<Arc<Handle>> {
        let id = self.terminal(caller, word, access).await?;
        self.state.read().handle(&id)
    }

    /// As `handle`, for a call that returns the terminal's output.
    pub async fn handle_to_read(&self, caller: &Caller, word: &str, access: Access) -> Result<Arc<Handle>> {
        let handle = self.handle(caller, word, access).await?;
        self.check_may_read(caller, handle.id()).await.map(|()| handle)
    }

    pub async fn check_may_read(&self, caller: &Caller, id: &TerminalId) -> Result<()> {
        let record = self.state.read().record(id)?;
        let is_private = self.state.read().is_private(&record);
        if is_private && (caller.for_model || self.adopted.is_sandboxed(caller.pid).await) {
            return Err(Error::refused(format!(
                "{id} is the user's own shell in an editor, which agents may not read"
            ))
            .hint("ask the user to paste what you need; the setting agents_read_editor_shells allows it"));
        }
        Ok(())
    }

    /// A scope covers what agents have started until now, so their new commands are adopted first.
    pub async fn scope(&self, caller: &Caller, name: &ScopeName, access: Access) -> Result<Scope> {
        self.adopted.find_new().await;
        Ok(match name {
            ScopeName::Terminals(words) => {
                Scope::Terminals(self.terminals(caller, words, access).await?.into_iter().collect())
            }
            ScopeName::Thread { id, descendants } => {
                let id = self.thread(id.clone())?;
                Scope::Thread { id: self.state.read().thread(&id)?.id, descendants: *descendants }
            }
            ScopeName::Workspace(folder) => Scope::Workspace(self.workspace(caller, folder, access).await?),
            ScopeName::Repo(folder) => Scope::Repo(self.repo(caller, folder, access).await?),
            ScopeName::All => Scope::All,
        })
    }

    /// As `scope`, and brings up to date what the filter asks about.
    pub async fn scope_to_filter(
        &self,
        caller: &Caller,
        name: &ScopeName,
        filter: &Filter,
        access: Access,
    ) -> Result<Scope> {
        if filter.orphaned {
            self.checkouts.refresh_live().await;
        }
        if filter.idle.is_some() {
            self.adopted.find_new().await;
            self.state.refresh_logs().await;
        }
        self.scope(caller, name, access).await
    }

    pub async fn thread_scope(&self, id: &ThreadId, descendants: bool) -> Result<Scope> {
        self.scope(&Caller::default(), &ScopeName::Thread { id: id.clone(), descendants }, Access::Change).await
    }

    pub async fn resolve(&self, caller: &Caller, name: &ScopeName, access: Access) -> Result<Resolved> {
        let caller = &self.locate(caller).await;
        let scope = self.scope(caller, name, access).await?;
        let state = self.state.read();
        let (terminals, skipped) = state.targets(&scope, &caller.ancestry)?;
        if access == Access::Change {
            check_may_change(&state, caller, &terminals)?;
        }
        Ok(Resolved { terminals, skipped })
    }
}
