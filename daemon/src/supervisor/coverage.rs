//! What a scope covers, and which pauses cover a terminal or a thread.

use termd_proto::Result;

use super::live::Live;
use super::{Caller, State, best_effort};
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::pause::{Pause, Place, Scope};
use crate::model::terminal::Terminal;
use crate::model::thread::Thread;

impl State {
    pub(super) fn lineage(&self, thread: &ThreadId) -> Vec<ThreadId> {
        best_effort(self.store.lineage(thread)).unwrap_or_else(|| vec![thread.clone()])
    }

    pub(super) fn place(&self, record: &Terminal) -> Place {
        let lineage = record.thread.as_ref().map(|thread| self.lineage(thread)).unwrap_or_default();
        Place { terminal: Some(record.id.clone()), workspace: record.workspace.clone(), lineage }
    }

    pub(super) fn thread_place(&self, thread: &Thread) -> Place {
        Place { terminal: None, workspace: thread.workspace.clone(), lineage: self.lineage(&thread.id) }
    }

    pub(super) fn covers(&self, scope: &Scope, record: &Terminal) -> bool {
        *scope == Scope::All || scope.covers(&self.place(record))
    }

    /// The live terminals in a scope, in order of creation.
    pub(super) fn covered(&self, scope: &Scope) -> impl Iterator<Item = &Live> {
        self.in_order().into_iter().filter(move |live| self.covers(scope, &live.record))
    }

    /// The threads in a scope: all of a thread's tree, and the open ones of a wider scope.
    pub(super) fn threads_in(&self, scope: &Scope) -> Result<Vec<Thread>> {
        let open = |workspace| {
            Ok(self.store.threads_after(0, workspace, false, usize::MAX >> 1)?.into_iter().map(|(_, it)| it).collect())
        };
        match scope {
            Scope::Terminals(_) => Ok(Vec::new()),
            Scope::Thread { id, descendants: true } => Ok(self.store.generations(self.thread(id)?)?.concat()),
            Scope::Thread { id, descendants: false } => Ok(vec![self.thread(id)?]),
            Scope::Workspace(workspace) => open(Some(workspace)),
            Scope::All => open(None),
        }
    }

    /// The terminals that a scope means, in order of creation, and the caller's own if the scope skips it.
    /// A wide scope does, or the caller would be stopped or frozen in the middle of its call.
    pub(super) fn targets(&self, scope: &Scope, caller: &Caller) -> (Vec<TerminalId>, Option<TerminalId>) {
        if let Scope::Terminals(ids) = scope {
            return (ids.iter().cloned().collect(), None);
        }
        let mut ids: Vec<_> = self.covered(scope).map(|live| live.record.id.clone()).collect();
        let skipped = self.owner_of(caller.pid).filter(|own| ids.contains(own));
        ids.retain(|id| Some(id) != skipped.as_ref());
        (ids, skipped)
    }

    pub(super) fn is_paused(&self, record: &Terminal) -> bool {
        !self.pauses_of(record).is_empty()
    }

    pub(super) fn pauses_of(&self, record: &Terminal) -> Vec<&Pause> {
        if self.pauses.is_empty() { Vec::new() } else { self.pauses_at(&self.place(record)) }
    }

    pub(super) fn pauses_at(&self, place: &Place) -> Vec<&Pause> {
        self.pauses.iter().filter(|pause| pause.covers(place)).collect()
    }

    /// The pauses that cover any part of a scope.
    pub(super) fn pauses_touching(&self, scope: &Scope) -> Result<Vec<&Pause>> {
        if self.pauses.is_empty() || *scope == Scope::All {
            return Ok(self.pauses.iter().collect());
        }
        let mut places: Vec<_> = self.covered(scope).map(|live| self.place(&live.record)).collect();
        places.extend(self.threads_in(scope)?.iter().map(|thread| self.thread_place(thread)));
        let touches = |pause: &&Pause| {
            [scope, &Scope::All].contains(&&pause.scope) || places.iter().any(|place| pause.covers(place))
        };
        Ok(self.pauses.iter().filter(touches).collect())
    }

    pub(super) fn held_by(&self, pause: &Pause) -> Vec<TerminalId> {
        self.covered(&pause.scope)
            .map(|live| live.record.id.clone())
            .filter(|id| Some(id) != pause.skipped.as_ref())
            .collect()
    }
}
