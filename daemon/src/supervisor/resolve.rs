//! From a client's words to terminals, threads and workspaces, before anything is done.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::text::{count, fit};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::live::Handle;
use super::{State, Supervisor, workspace};
use crate::model::OsText;
use crate::model::audit::Actor;
use crate::model::ids::{Selector, TerminalId, ThreadId};
use crate::model::limits::LISTED;
use crate::model::pause::Scope;
use crate::model::terminal::Terminal;
use crate::model::thread::Thread;
use crate::model::time::Moment;
use crate::process;

/// A prefix keeps its meaning this long after its terminal ends, so that a repeated command cannot hit another.
pub(super) const RECENT: Duration = Duration::from_secs(600);

#[derive(Clone, Default)]
pub struct Caller {
    /// From the socket; 0 if it is in another pid namespace.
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

/// Calls that change nothing may guess further than those that do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Change,
}

impl Caller {
    pub(super) fn workspace(&self) -> Option<OsText> {
        Some(workspace::of(&workspace::canonical(self.cwd.as_ref()?), self.inherited_workspace.as_ref()))
    }

    pub(super) fn absolute(&self, path: &OsText) -> Result<OsText> {
        match &self.cwd {
            _ if path.path().is_absolute() => Ok(path.clone()),
            Some(cwd) => Ok(cwd.path().join(path.path()).components().collect::<std::path::PathBuf>().into()),
            None => Err(Error::invalid(format!("\"{path}\" is relative, and the caller has no cwd"))
                .hint("give an absolute path, or set caller.cwd")),
        }
    }

    pub(super) fn actor(&self) -> Actor {
        let mut names = process::ancestry(self.pid).map(|process| process.name);
        Actor { pid: self.pid, program: names.next().unwrap_or("unknown".into()), parent_program: names.next() }
    }
}

impl ScopeName {
    /// Whether this is what a bare `stop` asks for.
    pub(super) fn is_own_thread(&self, caller: &Caller) -> bool {
        matches!(self, Self::Thread { id, descendants: false } if Some(id) == caller.thread.as_ref())
    }
}

impl Supervisor {
    pub(super) fn find(&self, caller: &Caller, terminal: &str, access: Access) -> Result<Arc<Handle>> {
        let state = self.lock();
        self.handle(&state, &state.resolve(caller, terminal, access)?)
    }
}

impl State {
    pub(super) fn resolve(&self, caller: &Caller, terminal: &str, access: Access) -> Result<TerminalId> {
        match Selector::parse(terminal)? {
            Selector::Prefix(id) if self.live.contains_key(&TerminalId(id.clone())) => Ok(TerminalId(id)),
            Selector::Prefix(prefix) => self.by_prefix(caller, &prefix, access),
            Selector::Name(name) => self.by_name(caller, &name, access),
        }
    }

    fn by_prefix(&self, caller: &Caller, prefix: &str, access: Access) -> Result<TerminalId> {
        let since = Moment::now().minus(RECENT);
        let (recent, older): (Vec<_>, Vec<_>) = self
            .store
            .terminals_by_prefix(prefix)?
            .into_iter()
            .partition(|(_, ended)| ended.is_none_or(|at| at > since));
        let matches: Vec<_> = if recent.is_empty() { older } else { recent }.into_iter().map(|(id, _)| id).collect();
        match &matches[..] {
            [] => Err(self.no_match(caller, prefix, access)),
            [id] if prefix.len() == 1 && access == Access::Change => {
                Err(Error::invalid(format!("\"{prefix}\" is too short to change anything"))
                    .hint(format!("type more of the id: {id}")))
            }
            [id] => Ok(id.clone()),
            several => Err(self.ambiguous(prefix, several, access).hint("type more of the id")),
        }
    }

    fn by_name(&self, caller: &Caller, name: &str, access: Access) -> Result<TerminalId> {
        let workspace = caller.workspace();
        let named: Vec<_> =
            self.live.values().map(|live| &live.record).filter(|it| it.name.as_deref() == Some(name)).collect();
        if let Some(own) = named.iter().find(|record| Some(&record.workspace) == workspace.as_ref()) {
            return Ok(own.id.clone());
        }
        if let Some(ended) = workspace.map(|own| self.store.newest_named(name, Some(&own))).transpose()?.flatten() {
            return Ok(ended);
        }
        match (&named[..], access) {
            (_, Access::Change) => Err(self.no_match(caller, name, access)),
            ([], Access::Read) => {
                self.store.newest_named(name, None)?.ok_or_else(|| self.no_match(caller, name, access))
            }
            ([only], Access::Read) => Ok(only.id.clone()),
            (_, Access::Read) => {
                let ids: Vec<_> = named.iter().map(|record| record.id.clone()).collect();
                Err(self.ambiguous(name, &ids, access).hint("they are in other workspaces; use an id"))
            }
        }
    }

    fn no_match(&self, caller: &Caller, word: &str, access: Access) -> Error {
        let hint = self.suggest_terminal(caller, word).unwrap_or("`termctl ls --ended` lists them all".into());
        Error::not_found(format!("no terminal matches \"{}\"{}", fit(word, 60), unchanged(access))).hint(hint)
    }

    fn ambiguous(&self, text: &str, ids: &[TerminalId], access: Access) -> Error {
        let records: Vec<_> = ids.iter().take(LISTED).filter_map(|id| self.record(id).ok()).collect();
        let name = |record: &Terminal| fit(record.name.as_deref().unwrap_or("-"), 20);
        let width = records.iter().map(|record| name(record).chars().count()).max().unwrap_or(0);
        let mut message =
            format!("\"{}\" matches {}{}", fit(text, 60), count(ids.len(), "terminal"), unchanged(access));
        message.extend(
            records.iter().map(|it| format!("\n  {}  {:width$}  {}", it.id, name(it), fit(&it.command_line(), 50))),
        );
        message.extend((ids.len() > LISTED).then(|| format!("\n  and {} more", ids.len() - LISTED)));
        Error::new(ErrorReason::Ambiguous, message)
    }

    pub(super) fn scope(&self, caller: &Caller, name: &ScopeName, access: Access) -> Result<Scope> {
        Ok(match name {
            ScopeName::Terminals(names) => {
                Scope::Terminals(names.iter().map(|it| self.resolve(caller, it, access)).collect::<Result<_>>()?)
            }
            ScopeName::Thread { id, descendants } => {
                Scope::Thread { id: self.thread(id)?.id, descendants: *descendants }
            }
            ScopeName::Workspace(folder) => Scope::Workspace(self.workspace(caller, folder, access)?),
            ScopeName::All => Scope::All,
        })
    }

    pub(super) fn workspace(&self, caller: &Caller, named: &OsText, access: Access) -> Result<OsText> {
        let folder = workspace::canonical(&caller.absolute(named)?);
        let paused = self.pauses.iter().any(|pause| matches!(&pause.scope, Scope::Workspace(it) if *it == folder));
        if paused || self.store.has_threads_in(&folder)? || self.store.has_terminals_in(&folder)? {
            return Ok(folder);
        }
        if !folder.path().is_dir() {
            let hint = self
                .similar_workspace(named)
                .map_or("`termctl ls` shows their paths".into(), |it| format!("did you mean {it}?"));
            return Err(Error::not_found(format!("there is no workspace {folder}{}", unchanged(access))).hint(hint));
        }
        let repository = workspace::repository(&folder);
        for root in folder.path().ancestors().map(|root| OsText::from(root.to_owned())) {
            if Some(&root) != repository.as_ref() && !self.is_at_work_in(&root, access)? {
                continue;
            } else if root == folder || access == Access::Read {
                return Ok(root);
            }
            let message = format!("{folder} is only a part of the workspace {root}{}", unchanged(access));
            return Err(Error::invalid(message).hint(format!("to mean all of it, give --workspace {root}")));
        }
        Ok(folder)
    }

    /// Whether a folder that is no repository counts as the workspace of those below it just now.
    fn is_at_work_in(&self, folder: &OsText, access: Access) -> Result<bool> {
        // A change must not miss a thread in silence. But one chat in the home folder does not own every project.
        let threads_count = access == Access::Change && !workspace::holds_home(folder);
        Ok(self.live.values().any(|live| live.record.workspace == *folder)
            || threads_count && !self.store.threads_after(0, Some(folder), false, 1)?.is_empty())
    }

    pub(super) fn thread(&self, id: &ThreadId) -> Result<Thread> {
        let unknown = || {
            let hint = match self.similar_thread(id) {
                Some(similar) => format!("a thread is named by its whole id; did you mean {}?", fit(&similar.id.0, 80)),
                None => "`termctl thread ls` lists them; `termctl thread new` registers one".into(),
            };
            Error::not_found(format!("there is no thread \"{}\"", fit(&id.0, 80))).hint(hint)
        };
        self.store.thread(id)?.ok_or_else(unknown)
    }
}

fn unchanged(access: Access) -> &'static str {
    if access == Access::Change { "; nothing was changed" } else { "" }
}
