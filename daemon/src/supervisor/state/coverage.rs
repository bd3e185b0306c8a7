//! What a scope covers.

use std::collections::BTreeSet;

use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_core::pause::{Place, Scope};
use termd_core::terminal::Terminal;
use termd_core::thread::Thread;
use termd_proto::Result;

use super::{Ancestry, Live, State};

impl State {
    pub fn place(&self, record: &Terminal) -> Result<Place> {
        let lineage = record.thread.as_ref().map(|thread| self.store.lineage(thread)).transpose()?;
        let host = record.host().and_then(|id| self.live(id)).map(|host| self.place(&host.record)).transpose()?;
        Ok(Place {
            lineage: lineage.unwrap_or_default(),
            host: host.map(Box::new),
            repo: self.repo_of(&record.workspace),
            ..Place::short_of_ancestors(record)
        })
    }

    pub fn thread_place(&self, thread: &Thread) -> Result<Place> {
        let lineage = self.store.lineage(&thread.id)?;
        let window = lineage.last().and_then(|session| self.live(self.terminal_showing(session)?));
        let host = window.map(|live| self.place(&live.record)).transpose()?.map(Box::new);
        Ok(Place { lineage, host, ..self.workspace_place(&thread.workspace) })
    }

    pub fn covers(&self, scope: &Scope, record: &Terminal) -> Result<bool> {
        match scope {
            Scope::All => Ok(true),
            Scope::Thread { descendants: true, .. } | Scope::Repo(_) => Ok(scope.covers(&self.place(record)?)),
            _ => Ok(scope.covers(&Place::short_of_ancestors(record))),
        }
    }

    /// The live terminals in a scope, in order of creation.
    pub fn covered(&self, scope: &Scope) -> Result<Vec<&Live>> {
        let mut covered = Vec::new();
        for live in self.in_order() {
            if self.covers(scope, &live.record)? {
                covered.push(live);
            }
        }
        Ok(covered)
    }

    /// The terminals that a scope means, and those that the calling process runs in if the scope skips them.
    /// A wide scope does, or the caller would be stopped or frozen in the middle of its call.
    pub fn targets(&self, scope: &Scope, caller: &Ancestry) -> Result<(Vec<TerminalId>, Vec<TerminalId>)> {
        if let Scope::Terminals(ids) = scope {
            return Ok((ids.iter().cloned().collect(), Vec::new()));
        }
        let mut ids: Vec<_> = self.covered(scope)?.iter().map(|live| live.id().clone()).collect();
        let own = self.nested_owners(caller);
        let host = own.iter().find_map(|id| self.live(id)?.record.host().cloned());
        // Whatever covers the host reaches the caller's own entry too.
        let covers_host = host.as_ref().is_some_and(|host| ids.contains(host));
        let skipped: Vec<_> = own.into_iter().chain(host).filter(|id| covers_host || ids.contains(id)).collect();
        ids.retain(|id| !skipped.contains(id));
        Ok((ids, skipped))
    }

    /// The threads in a scope: all of a thread's tree, and the open ones of a wider scope.
    pub fn threads_in(&self, scope: &Scope) -> Result<Vec<Thread>> {
        match scope {
            Scope::Terminals(_) => Ok(Vec::new()),
            Scope::Thread { id, descendants: true } => Ok(self.store.generations(self.thread(id)?)?.concat()),
            Scope::Thread { id, descendants: false } => Ok(vec![self.thread(id)?]),
            Scope::Workspace(_) | Scope::Repo(_) | Scope::All => {
                let mut threads = Vec::new();
                for workspace in self.workspaces_of(scope) {
                    threads.extend(self.store.threads_after(0, workspace, false, usize::MAX >> 1)?);
                }
                threads.sort_by_key(|(position, _)| *position);
                Ok(threads.into_iter().map(|(_, thread)| thread).collect())
            }
        }
    }

    /// As `threads_in`, but of a wider scope's threads only those that have a terminal, a turn or a question going,
    /// and the few that were used last. So the work does not grow with the history.
    pub fn notable_threads(&self, scope: &Scope) -> Result<Vec<Thread>> {
        if let Scope::Terminals(_) | Scope::Thread { .. } = scope {
            return self.threads_in(scope);
        }
        let mut ids: BTreeSet<_> = self.all_live().filter_map(|live| live.record.thread.clone()).collect();
        ids.extend(self.store.threads_at_work()?);
        for workspace in self.workspaces_of(scope) {
            ids.extend(self.store.recent_threads(workspace, limits::IDLE_THREADS_NAMED)?);
        }
        let mut threads = self.store.threads_among(&ids)?;
        threads.retain(|thread| !thread.closed && scope.covers(&self.workspace_place(&thread.workspace)));
        Ok(threads)
    }
}
