//! The thread tree: registering, listing, briefing and closing.

use termd_proto::text::fit;
use termd_proto::v1::{self, TurnState};
use termd_proto::{Error, Result};

use super::resolve::Access;
use super::stop::StopOrder;
use super::{Caller, Page, State, Supervisor, workspace};
use crate::model::ids::{self, ThreadId};
use crate::model::pause::Scope;
use crate::model::thread::Thread;
use crate::model::{OsText, limits};
use crate::store::Subject;

/// How many of a thread's latest turns and ended terminals its brief holds.
const BRIEF_ITEMS: usize = 10;

/// What to set on a thread. What is absent stays as it is.
pub struct ThreadChange {
    pub id: Option<ThreadId>,
    pub title: Option<String>,
    pub workspace: Option<OsText>,
    pub parent: Option<ThreadId>,
    pub forked_from: Option<ThreadId>,
    pub permissions: Vec<String>,
}

/// The thread, unless it is closed.
pub(super) fn open(thread: Thread) -> Result<Thread> {
    let id = fit(&thread.id.0, 80);
    if thread.closed {
        return Err(Error::refused(format!("thread \"{id}\" is closed"))
            .hint(format!("`termctl thread new {id}` opens it again")));
    }
    Ok(thread)
}

impl Supervisor {
    pub async fn put_thread(&'static self, caller: Caller, change: ThreadChange) -> Result<v1::Thread> {
        let id = change.id.clone().unwrap_or_else(|| ThreadId(ids::random("t-", 8)));
        let workspace =
            change.workspace.as_ref().map(|folder| workspace::named(&caller.absolute(folder)?)).transpose()?;
        let paused = {
            let mut state = self.lock();
            let mut thread = match state.store.thread(&id)? {
                Some(thread) => thread,
                None => state.new_thread(&id, workspace.clone().or(caller.workspace()))?,
            };
            if let Some(parent) = change.parent {
                state.set_parent(&mut thread, parent)?;
            }
            if let Some(source) = change.forked_from {
                if source == id || thread.forked_from.as_ref().is_some_and(|old| *old != source) {
                    return Err(settled(&id, "cannot be a fork of itself, or of a second thread"));
                }
                thread.forked_from = Some(state.thread(&source)?.id);
            }
            let moved = workspace.as_ref().is_some_and(|new| *new != thread.workspace);
            thread.workspace = workspace.unwrap_or(thread.workspace);
            thread.title = change.title.or(thread.title).filter(|title| !title.trim().is_empty());
            thread.closed = false;
            if !change.permissions.is_empty() {
                thread.permissions = change.permissions;
            }
            state.store.atomically(|| {
                if moved {
                    state.store.deactivate(&id)?;
                }
                state.store.put_thread(&thread)
            })?;
            state.publish_thread(&id);
            !state.pauses.is_empty()
        };
        // It may have joined a paused tree, with terminals of its own.
        if paused {
            self.reconcile().await;
        }
        let state = self.lock();
        state.thread_viewer()(state.thread(&id)?)
    }

    pub fn list_threads(
        &self,
        caller: &Caller,
        workspace: Option<OsText>,
        closed: bool,
        page: Page,
    ) -> Result<v1::ListThreadsResponse> {
        let state = self.lock();
        let workspace = workspace.map(|folder| state.workspace(caller, &folder, Access::Read)).transpose()?;
        let (view, threads) =
            (state.thread_viewer(), state.store.threads_after(page.after, workspace.as_ref(), closed, page.size + 1)?);
        let (threads, next_page_token) =
            page.fill(threads.into_iter().map(|(position, thread)| Ok((position, view(thread)?))))?;
        Ok(v1::ListThreadsResponse { threads, next_page_token })
    }

    pub async fn brief(&self, id: &ThreadId) -> Result<v1::Brief> {
        self.refresh_ports().await;
        let mut state = self.lock();
        state.refresh_previews();
        let (thread, view) = (state.thread(id)?, state.thread_viewer());
        let scope = Scope::Thread { id: id.clone(), descendants: false };
        let ended = state.store.latest_ended_of_thread(id, BRIEF_ITEMS)?;
        let terminals = state.covered(&scope).map(|live| &live.record).chain(ended.iter().rev());
        let turns = state.store.latest_turns(id, BRIEF_ITEMS)?.into_iter().map(|turn| Ok((0, state.turn_view(turn)?)));
        let (mut turns, _) = Page { after: 0, size: BRIEF_ITEMS }.fill(turns)?;
        turns.reverse();
        Ok(v1::Brief {
            thread: Some(view(thread)?),
            ancestors: state.lineage(id)[1..].iter().map(|id| view(state.thread(id)?)).collect::<Result<_>>()?,
            children: state.store.children(id)?.into_iter().map(&view).collect::<Result<_>>()?,
            terminals: terminals.map(|record| state.terminal_view(record)).collect(),
            questions: state.store.open_questions_of(id)?.into_iter().map(Into::into).collect(),
            pauses: state.pauses_touching(&scope)?.into_iter().map(Into::into).collect(),
            turns,
            last_intervention: state.store.last_entry(&Subject::thread(id))?.map(Into::into),
        })
    }

    pub fn activate_thread(&self, id: &ThreadId) -> Result<()> {
        let mut state = self.lock();
        let thread = open(state.thread(id)?)?;
        let previous = state.store.active_thread(&thread.workspace)?.filter(|previous| previous != id);
        state.store.atomically(|| state.store.activate(&thread).and_then(|()| state.store.touch_thread(id)))?;
        if let Some(previous) = &previous {
            state.publish_thread(previous);
        }
        state.publish_thread(id);
        Ok(())
    }

    pub async fn close_thread(&'static self, caller: Caller, id: ThreadId) -> Result<v1::CloseThreadResponse> {
        let scope = Scope::Thread { id, descendants: true };
        let (stopping, skipped) = {
            let mut state = self.lock();
            let threads = state.threads_in(&scope)?;
            state.store.atomically(|| {
                threads.iter().try_for_each(|thread| {
                    if let Some(mut turn) = state.store.open_turn(&thread.id)? {
                        state.store.end_turn(&mut turn, TurnState::Interrupted)?;
                    }
                    state.store.deactivate(&thread.id)?;
                    state.store.put_thread(&Thread { closed: true, ..thread.clone() })
                })
            })?;
            for thread in &threads {
                self.withdraw_all(&mut state, &thread.id, |_| true)?;
                state.publish_thread(&thread.id);
            }
            let (ids, skipped) = state.targets(&scope, &caller);
            let order = StopOrder { why: Some("the thread was closed".into()), ..StopOrder::default() };
            (self.begin_stop(&mut state, caller.actor(), scope, ids, order), skipped)
        };
        let skipped_terminal_ids = skipped.into_iter().map(|id| id.0).collect();
        Ok(v1::CloseThreadResponse { outcomes: stopping.outcomes().await, skipped_terminal_ids })
    }
}

impl State {
    /// The thread, created in the store if it is unknown, as a child of `parent`, which may be unknown too.
    pub(super) fn ensure_thread(&self, id: &ThreadId, workspace: &OsText, parent: Option<&ThreadId>) -> Result<Thread> {
        if let Some(thread) = self.store.thread(id)? {
            return self.store.touch_thread(id).map(|()| thread);
        }
        let mut thread = self.new_thread(id, Some(workspace.clone()))?;
        if let Some(parent) = parent {
            self.set_parent(&mut thread, self.ensure_thread(parent, workspace, None)?.id)?;
        }
        self.store.put_thread(&thread).map(|()| thread)
    }

    fn new_thread(&self, id: &ThreadId, workspace: Option<OsText>) -> Result<Thread> {
        limits::check_count(
            "threads",
            self.store.thread_count()?,
            limits::THREADS,
            "lower keep_threads in config.toml",
        )?;
        let homeless = || Error::invalid("a new thread needs a workspace").hint("give one, or set caller.cwd");
        Ok(Thread::new(id.clone(), workspace.ok_or_else(homeless)?))
    }

    pub(super) fn set_parent(&self, thread: &mut Thread, parent: ThreadId) -> Result<()> {
        if thread.parent.as_ref() == Some(&parent) {
            return Ok(());
        }
        let above = self.store.lineage(&parent)?;
        if above.contains(&thread.id) {
            return Err(settled(&thread.id, "would become its own ancestor"));
        }
        self.thread(&parent)?;
        if let Some(old) = &thread.parent {
            return Err(settled(&thread.id, &format!("already has a parent, \"{}\"", fit(&old.0, 80))));
        }
        let depth = above.len() + self.store.generations(thread.clone())?.len() - 1;
        limits::check_count("levels of threads", depth, limits::THREAD_DEPTH, "attach it higher up")?;
        thread.parent = Some(parent);
        Ok(())
    }
}

fn settled(id: &ThreadId, problem: &str) -> Error {
    Error::refused(format!("thread \"{}\" {problem}; nothing was changed", fit(&id.0, 80)))
        .hint("`termctl thread ls` shows the tree")
}
