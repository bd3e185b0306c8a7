//! Writing the audit trail. An entry that cannot be written holds up nothing.

use termd_core::audit::AuditRecord;
use termd_core::pause::Scope;
use termd_proto::Result;

use super::{Change, State};
use crate::store::{AuditId, Subject};
use crate::supervisor::tasks::best_effort;

/// With this many statements waiting for room on the disk, no more entries join them.
const MAX_BACKLOG: usize = 50_000;

impl Change<'_> {
    /// Records an intervention under every terminal, thread and workspace that it touched.
    pub fn audit(&mut self, entry: &AuditRecord) -> Option<AuditId> {
        tracing::info!(action = ?entry.action, by = entry.actor.pid, terminals = entry.terminals.len());
        if self.store.backlog() > MAX_BACKLOG {
            return None;
        }
        best_effort(self.subjects(entry).and_then(|subjects| self.state.store.add_audit_record(entry, &subjects)))
    }

    pub fn set_audit_result(&mut self, entry: AuditId, result: &str) {
        best_effort(self.state.store.set_result(entry, result));
    }

    pub fn trim_audit(&mut self) -> Result<()> {
        self.state.store.trim_audit()
    }
}

impl State {
    fn subjects(&self, entry: &AuditRecord) -> Result<Vec<Subject>> {
        let mut subjects = Vec::from_iter(entry.request_id.as_deref().map(Subject::request));
        for record in entry.terminals.iter().filter_map(|id| self.record(id).ok()) {
            subjects.extend([Subject::terminal(&record.id), Subject::workspace(&record.workspace)]);
            subjects.extend(record.thread.as_ref().map(Subject::thread));
        }
        let threads = match &entry.scope {
            Some(scope @ Scope::Thread { .. }) => self.threads_in(scope)?,
            // Of the many threads in a wide scope, those in the middle of a turn are the ones that it touches.
            Some(scope @ (Scope::Workspace(_) | Scope::Repo(_) | Scope::All)) => self.threads_in_a_turn(scope)?,
            Some(Scope::Terminals(_)) | None => Vec::new(),
        };
        for thread in &threads {
            subjects.extend([Subject::thread(&thread.id), Subject::workspace(&thread.workspace)]);
        }
        if let Some(Scope::Workspace(path) | Scope::Repo(path)) = &entry.scope {
            subjects.push(Subject::workspace(path));
        }
        subjects.sort_unstable();
        subjects.dedup();
        Ok(subjects)
    }
}
