//! The thread tree: registering, listing, activating and closing.

use termd_proto::v1::TurnState;
use termd_proto::{Error, Result};

use super::Threads;
use crate::model::OsText;
use crate::model::ids::{self, ThreadId};
use crate::model::page::{Page, Paged};
use crate::model::pause::Scope;
use crate::model::terminal::EndReason;
use crate::model::thread::Thread;
use crate::model::views::ThreadView;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::stop::{StopOrder, Stopped};

/// What to set on a thread. What is absent stays as it is.
pub struct ThreadChange {
    pub id: Option<ThreadId>,
    pub title: Option<String>,
    pub workspace: Option<OsText>,
    pub parent: Option<ThreadId>,
    pub forked_from: Option<ThreadId>,
    pub permissions: Vec<String>,
}

impl Threads {
    pub async fn put(&'static self, caller: Caller, wanted: ThreadChange) -> Result<ThreadView> {
        let id = wanted.id.unwrap_or_else(|| ThreadId(ids::random("t-", 8)));
        let workspace = match &wanted.workspace {
            Some(folder) => Some(self.naming.new_workspace(&caller, folder).await?),
            None => self.workspace_if_new(&caller, &id).await?,
        };
        let has_parent = wanted.parent.is_some();
        self.state.update(|change| {
            let mut thread = match change.store().thread(&id)? {
                Some(thread) => Thread { workspace: workspace.unwrap_or(thread.workspace), ..thread },
                None => change.new_thread(&id, workspace.ok_or_else(no_workspace)?)?,
            };
            if let Some(parent) = wanted.parent {
                change.link_to_parent(&mut thread, parent)?;
            }
            if let Some(source) = wanted.forked_from {
                if source == id || thread.forked_from.as_ref().is_some_and(|old| *old != source) {
                    return Err(thread.refusal("cannot be a fork of itself, or of a second thread"));
                }
                thread.forked_from = Some(change.thread(&source)?.id);
            }
            thread.title = wanted.title.or(thread.title).filter(|title| !title.trim().is_empty());
            thread.closed = false;
            if !wanted.permissions.is_empty() {
                thread.permissions = wanted.permissions;
            }
            change.put_thread(&thread)
        })?;
        // It may have joined a paused tree, with terminals of its own.
        if has_parent {
            self.pauses.settled().await;
        }
        let state = self.state.read();
        state.thread_viewer()(state.thread(&id)?)
    }

    /// The caller's workspace, if there is no such thread yet.
    pub(super) async fn workspace_if_new(&self, caller: &Caller, id: &ThreadId) -> Result<Option<OsText>> {
        let is_new = self.state.read().store().thread(id)?.is_none();
        if is_new { self.naming.workspace_of(caller).await } else { Ok(None) }
    }

    pub async fn list(
        &self,
        caller: &Caller,
        folder: Option<OsText>,
        closed: bool,
        page: Page,
    ) -> Result<Paged<ThreadView>> {
        let workspace = match folder {
            Some(folder) => Some(self.naming.workspace(caller, &folder, Access::Read).await?),
            None => None,
        };
        let state = self.state.read();
        let view = state.thread_viewer();
        let threads = state.store().threads_after(page.after, workspace.as_ref(), closed, page.size + 1)?;
        page.fill(threads.into_iter().map(|(position, thread)| Ok((position, view(thread)?))))
    }

    pub async fn active(&self, caller: &Caller) -> Result<Option<ThreadView>> {
        let Some(workspace) = self.naming.workspace_if_quick(caller).await else { return Ok(None) };
        let state = self.state.read();
        state.store().active_thread(&workspace)?.map(|id| state.thread_viewer()(state.thread(&id)?)).transpose()
    }

    pub fn activate(&self, id: &ThreadId) -> Result<()> {
        self.state.update(|change| change.activate(&change.thread(id)?.if_open()?))
    }

    pub async fn close(&'static self, caller: Caller, id: ThreadId) -> Result<Stopped> {
        self.adoption.look().await;
        let scope = Scope::Thread { id, descendants: true };
        let (stopping, skipped) = self.state.update_or_defer(|change| {
            for thread in change.threads_in(&scope)? {
                if let Some(mut turn) = change.store().open_turn(&thread.id)? {
                    change.end_turn(&mut turn, TurnState::Interrupted)?;
                }
                self.withdraw_all(change, &thread.id, |_| true)?;
                change.put_thread(&Thread { closed: true, ..thread })?;
            }
            let (ids, skipped) = change.targets(&scope, caller.pid)?;
            let order = StopOrder::because(EndReason::Stop, "the thread was closed");
            Ok((self.stops.begin(change, caller.actor(), scope, ids, order), skipped))
        })?;
        Ok(Stopped { outcomes: stopping.outcomes().await, skipped })
    }
}

pub(super) fn no_workspace() -> Error {
    Error::invalid("a new thread needs a workspace").hint("give one, or set caller.cwd")
}
