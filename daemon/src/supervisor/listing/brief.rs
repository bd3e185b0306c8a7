//! What a thread has done and has going, and what has been done to it.

use std::sync::Arc;

use termd_core::audit::AuditRecord;
use termd_core::ids::ThreadId;
use termd_core::page::{self, Page, Paged};
use termd_core::pause::{Pause, Scope};
use termd_core::thread::Question;
use termd_core::views::{TerminalView, ThreadView, TurnView};
use termd_proto::Result;

use super::Listing;
use crate::store::Subject;
use crate::supervisor::naming::{Access, Caller, ScopeName};

/// How many of a thread's latest turns and ended terminals its brief holds.
const BRIEF_ITEMS: usize = 10;

pub struct Brief {
    pub thread: ThreadView,
    pub ancestors: Vec<ThreadView>,
    pub children: Vec<ThreadView>,
    pub terminals: Vec<TerminalView>,
    pub questions: Vec<Question>,
    pub pauses: Vec<Arc<Pause>>,
    pub turns: Vec<TurnView>,
    pub last_intervention: Option<AuditRecord>,
}

impl Listing {
    pub async fn brief(&'static self, id: &ThreadId, include_adopted: bool) -> Result<Brief> {
        let workspace = self.state.read().thread(id)?.workspace;
        self.refresh_ports().await;
        self.checkouts.refresh(vec![workspace]).await;
        self.state.refresh_logs().await;
        self.refresh_previews().await;
        let state = self.state.read();
        let (store, view) = (state.store(), state.thread_viewer());
        let scope = Scope::Thread { id: id.clone(), descendants: false };
        let live = state.covered(&scope)?.into_iter().map(|live| live.record().clone());
        let ended = store.latest_ended_of_thread(id, BRIEF_ITEMS)?.into_iter().rev().map(Arc::new);
        Ok(Brief {
            thread: view(state.thread(id)?)?,
            ancestors: store.lineage(id)?.iter().skip(1).map(|id| view(state.thread(id)?)).collect::<Result<_>>()?,
            children: store.children(id)?.into_iter().map(&view).collect::<Result<_>>()?,
            terminals: live
                .chain(ended)
                .filter(|it| it.is_listed(include_adopted))
                .map(|record| state.terminal_view(&record))
                .collect(),
            questions: store.open_questions_of(id)?,
            pauses: state.pauses_touching(&scope)?,
            turns: page::latest(store.latest_turns(id, BRIEF_ITEMS)?.into_iter().map(|turn| state.turn_view(turn)))?,
            last_intervention: store.last_audit_record(&Subject::thread(id))?,
        })
    }

    pub async fn audit_trail(&self, caller: &Caller, scope: ScopeName, page: Page) -> Result<Paged<AuditRecord>> {
        let scope = self.naming.scope(caller, &scope, Access::Read).await?;
        let state = self.state.read();
        let subjects: Option<Vec<_>> = match &scope {
            Scope::All => None,
            Scope::Terminals(ids) => Some(ids.iter().map(Subject::terminal).collect()),
            Scope::Workspace(_) | Scope::Repo(_) => {
                Some(state.workspaces_of(&scope).into_iter().flatten().map(Subject::workspace).collect())
            }
            Scope::Thread { .. } => Some(state.threads_in(&scope)?.iter().map(|it| Subject::thread(&it.id)).collect()),
        };
        let entries = state.store().audit_records_after(page.after, subjects.as_deref(), page.size + 1)?;
        page.fill(entries.into_iter().map(|(id, entry)| Ok((id.0, entry))))
    }
}
