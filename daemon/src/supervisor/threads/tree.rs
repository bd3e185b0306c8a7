//! The thread tree: registering, listing, activating and closing.

use termd_core::OsText;
use termd_core::audit::Actor;
use termd_core::ids::{self, TerminalId, ThreadId};
use termd_core::page::{Page, Paged};
use termd_core::pause::Scope;
use termd_core::terminal::EndReason;
use termd_core::thread::Thread;
use termd_core::views::ThreadView;
use termd_proto::v1::TurnState;
use termd_proto::{Error, Result};

use super::Threads;
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::{Ancestry, Change};
use crate::supervisor::stop::{StopOrder, Stopped, Stopping};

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

    /// The scope is a workspace, a repository, or all.
    pub async fn list(&self, caller: &Caller, scope: ScopeName, closed: bool, page: Page) -> Result<Paged<ThreadView>> {
        let (scope, mut threads) = (self.naming.scope(caller, &scope, Access::Read).await?, Vec::new());
        {
            let state = self.state.read();
            for workspace in state.workspaces_of(&scope) {
                threads.extend(state.store().threads_after(page.after, workspace, closed, page.size + 1)?);
            }
        }
        threads.sort_by_key(|(position, _)| *position);
        self.checkouts.refresh(threads.iter().map(|(_, thread)| thread.workspace.clone()).collect()).await;
        let state = self.state.read();
        let view = state.thread_viewer();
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
        let caller = self.naming.locate(&caller).await;
        let scope = self.naming.thread_scope(&id, true).await?;
        let (stopping, skipped) =
            self.state.update_or_defer(|change| self.close_tree(change, scope, caller.actor(), &caller.ancestry))?;
        Ok(Stopped { outcomes: stopping.outcomes().await, skipped })
    }

    /// Also returns the terminals that are skipped because the caller runs in them.
    pub fn close_tree(
        &self,
        change: &mut Change<'_>,
        scope: Scope,
        actor: Actor,
        caller: &Ancestry,
    ) -> Result<(Stopping, Vec<TerminalId>)> {
        for mut thread in change.threads_in(&scope)? {
            if let Some(mut turn) = change.store().open_turn(&thread.id)? {
                change.end_turn(&mut turn, TurnState::Interrupted)?;
            }
            self.withdraw_all(change, &thread.id, |_| true)?;
            if let Some(chat) = &mut thread.chat {
                chat.closer = None;
            }
            change.put_thread(&Thread { closed: true, ..thread })?;
        }
        let (ids, skipped) = change.targets(&scope, caller)?;
        let order = StopOrder::because(EndReason::Stop, "the thread was closed");
        Ok((self.stops.begin(change, actor, scope, ids, order), skipped))
    }
}

pub(super) fn no_workspace() -> Error {
    Error::invalid("a new thread needs a workspace").hint("give one, or set caller.cwd")
}
