//! The audit trail.

use termd_proto::{Result, v1};

use super::resolve::Access;
use super::{Caller, Page, ScopeName, State, Supervisor};
use crate::model::audit::Entry;
use crate::model::pause::Scope;
use crate::store::{EntryId, Subject};

impl Supervisor {
    pub fn list_audit(&self, caller: &Caller, scope: ScopeName, page: Page) -> Result<v1::ListAuditResponse> {
        let state = self.lock();
        let subjects = match state.scope(caller, &scope, Access::Read)? {
            Scope::All => None,
            Scope::Terminals(ids) => Some(ids.iter().map(Subject::terminal).collect()),
            Scope::Workspace(path) => Some(vec![Subject::workspace(&path)]),
            scope @ Scope::Thread { .. } => {
                Some(state.threads_in(&scope)?.iter().map(|it| Subject::thread(&it.id)).collect::<Vec<_>>())
            }
        };
        let entries = state.store.entries_after(page.after, subjects.as_deref(), page.size + 1)?;
        let (entries, next_page_token) = page.fill(entries.into_iter().map(|(id, entry)| Ok((id.0, entry.into()))))?;
        Ok(v1::ListAuditResponse { entries, next_page_token })
    }
}

impl State {
    /// Records an intervention under every terminal, thread and workspace that it touched.
    pub(super) fn audit(&self, entry: &Entry) -> Result<EntryId> {
        let mut subjects = Vec::from_iter(entry.request_id.as_deref().map(Subject::request));
        for record in entry.terminals.iter().filter_map(|id| self.record(id).ok()) {
            subjects.extend([Subject::terminal(&record.id), Subject::workspace(&record.workspace)]);
            subjects.extend(record.thread.as_ref().map(Subject::thread));
        }
        let threads = match &entry.scope {
            Some(scope @ Scope::Thread { .. }) => self.threads_in(scope)?,
            // Of the many threads in a wide scope, those at work are the ones that it touches.
            Some(scope @ (Scope::Workspace(_) | Scope::All)) => {
                let working = self.store.open_turns()?.into_iter().filter_map(|turn| self.thread(&turn.thread).ok());
                working.filter(|thread| scope.covers(&self.thread_place(thread))).collect()
            }
            Some(Scope::Terminals(_)) | None => Vec::new(),
        };
        subjects.extend(
            threads.iter().flat_map(|thread| [Subject::thread(&thread.id), Subject::workspace(&thread.workspace)]),
        );
        if let Some(Scope::Workspace(path)) = &entry.scope {
            subjects.push(Subject::workspace(path));
        }
        subjects.sort_unstable();
        subjects.dedup();
        tracing::info!(action = ?entry.action, by = entry.actor.pid, terminals = entry.terminals.len());
        self.store.atomically(|| self.store.add_entry(entry, &subjects))
    }
}
