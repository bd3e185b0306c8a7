//! From an id's prefix or a name to one terminal.

use std::time::Duration;

use termd_core::OsText;
use termd_core::ids::{Selector, TerminalId, ThreadId};
use termd_core::limits::LISTED;
use termd_core::terminal::Terminal;
use termd_proto::text::{and_more, count, fit};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::{Access, Caller, suggest};
use crate::supervisor::state::State;

/// A prefix keeps its meaning this long after its terminal ends, so that a repeated command cannot hit another.
pub const RECENT: Duration = Duration::from_secs(600);

pub(super) struct Lookup<'a> {
    pub state: &'a State,
    /// The caller's, in which names are looked up first.
    pub workspace: Option<OsText>,
    pub access: Access,
}

impl Lookup<'_> {
    pub fn find(&self, selector: &Selector) -> Result<TerminalId> {
        match selector {
            Selector::Prefix(prefix) => match self.state.live(&TerminalId(prefix.clone())) {
                Some(live) => Ok(live.id().clone()),
                None => self.by_prefix(prefix),
            },
            Selector::Name(name) => self.by_name(name),
        }
    }

    fn by_prefix(&self, prefix: &str) -> Result<TerminalId> {
        let since = self.state.clock().now().minus(RECENT);
        let candidates = self.state.store().terminals_by_prefix(prefix)?.into_iter();
        let (recent, older): (Vec<_>, Vec<_>) = candidates.partition(|(_, ended)| ended.is_none_or(|at| at > since));
        let matches: Vec<_> = if recent.is_empty() { older } else { recent }.into_iter().map(|(id, _)| id).collect();
        match &matches[..] {
            [] => Err(self.no_match(prefix)),
            [id] if prefix.len() == 1 && self.access == Access::Change => {
                Err(Error::invalid(format!("\"{prefix}\" is too short to change anything"))
                    .hint(format!("type more of the id: {id}")))
            }
            [id] => Ok(id.clone()),
            several => Err(self.ambiguous(prefix, several).hint("type more of the id")),
        }
    }

    fn by_name(&self, name: &str) -> Result<TerminalId> {
        let store = self.state.store();
        let records = self.state.all_live().map(|live| live.record());
        let named: Vec<_> = records.filter(|record| record.name.as_deref() == Some(name)).collect();
        if let Some(own) = named.iter().find(|record| Some(&record.workspace) == self.workspace.as_ref()) {
            return Ok(own.id.clone());
        }
        if let Some(own) = &self.workspace
            && let Some(ended) = store.newest_named(name, Some(own))?
        {
            return Ok(ended);
        }
        match (&named[..], self.access) {
            (_, Access::Change) => Err(self.no_match(name)),
            ([], Access::Read) => store.newest_named(name, None)?.ok_or_else(|| self.no_match(name)),
            ([only], Access::Read) => Ok(only.id.clone()),
            (_, Access::Read) => {
                let ids: Vec<_> = named.iter().map(|record| record.id.clone()).collect();
                Err(self.ambiguous(name, &ids).hint("they are in other workspaces; use an id"))
            }
        }
    }

    fn no_match(&self, word: &str) -> Error {
        let hint = suggest::terminal(self.state, self.workspace.as_ref(), word);
        Error::not_found(format!("no terminal matches \"{}\"{}", fit(word, 60), self.access.consequence()))
            .hint(hint.unwrap_or("`termctl ls --ended` lists them all".into()))
    }

    fn ambiguous(&self, word: &str, ids: &[TerminalId]) -> Error {
        let records: Vec<_> = ids.iter().take(LISTED).filter_map(|id| self.state.record(id).ok()).collect();
        let name = |record: &Terminal| fit(record.name.as_deref().unwrap_or("-"), 20);
        let width = records.iter().map(|record| name(record).chars().count()).max().unwrap_or(0);
        let (matches, consequence) = (count(ids.len(), "terminal"), self.access.consequence());
        let mut message = format!("\"{}\" matches {matches}{consequence}", fit(word, 60));
        for record in &records {
            message += &format!("\n  {}  {:width$}  {}", record.id, name(record), fit(&record.command_line(), 50));
        }
        message += &and_more("\n  ", ids.len(), LISTED);
        Error::new(ErrorReason::Ambiguous, message)
    }
}

/// The terminal that had this one's name before it.
pub(super) fn previous(state: &State, id: &TerminalId) -> Result<TerminalId> {
    let record = state.record(id)?;
    if let Some(predecessor) = record.predecessor.clone().filter(|it| state.record(it).is_ok()) {
        return Ok(predecessor);
    }
    state.store().namesake_before(&record)?.ok_or_else(|| {
        Error::not_found(format!("no terminal had the name of {} before it", record.label())).hint(
            "the runs of a restart policy share one log, and `termctl ls --ended` lists the terminals that are kept",
        )
    })
}

/// Fails if the caller may change only its own terminals, and one of these is not.
pub fn check_may_change(state: &State, caller: &Caller, ids: &[TerminalId]) -> Result<()> {
    if caller.only_own { ids.iter().try_for_each(|id| check_owner(state, caller, id)) } else { Ok(()) }
}

/// A thread may change its own terminals and those of its descendants, and of the sessions that it followed in its window.
fn check_owner(state: &State, caller: &Caller, id: &TerminalId) -> Result<()> {
    let record = state.record(id)?;
    let lineage = state.place(&record)?.lineage;
    let is_own = |own: &ThreadId| {
        let earlier = state.agent_of(own).into_iter().flat_map(|agent| agent.earlier_sessions(own));
        earlier.chain([own]).any(|thread| lineage.contains(thread))
    };
    if caller.thread.as_ref().is_some_and(is_own) {
        return Ok(());
    }
    let owner = record.thread.as_ref().map_or("the user".into(), |id| format!("another thread, {}", fit(&id.0, 80)));
    Err(Error::refused(format!("{id} belongs to {owner}; nothing was changed"))
        .hint("you may read it; to change it, ask the user"))
}
