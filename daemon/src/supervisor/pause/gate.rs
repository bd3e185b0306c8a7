//! The gate, at which a host waits before each step of a paused thread.

use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::ThreadId;
use termd_core::pause::{Pause, Place, Scope};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Pauses;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Live, State};

/// While a call waits for threads to be held, it looks this often for commands that have slipped past the hooks.
const LOOK_AGAIN: Duration = Duration::from_millis(250);

/// Counts a call as waiting at a thread's gate for as long as it lives.
struct AtGate<'a>(&'a Pauses, &'a ThreadId);

impl<'a> AtGate<'a> {
    fn new(pauses: &'a Pauses, thread: &'a ThreadId) -> Self {
        pauses.at_gate.send_modify(|waiting| *waiting.entry(thread.clone()).or_default() += 1);
        Self(pauses, thread)
    }
}

impl Drop for AtGate<'_> {
    fn drop(&mut self) {
        self.0.at_gate.send_modify(|waiting| {
            waiting.entry(self.1.clone()).and_modify(|calls| *calls -= 1);
            waiting.retain(|_, calls| *calls > 0);
        });
    }
}

impl Pauses {
    pub async fn gate(&self, caller: &Caller, thread: Option<ThreadId>, timeout: Option<Duration>) -> Result<()> {
        let thread = thread.or(caller.thread.clone());
        let passage = self.pass_gate(caller, thread.as_ref());
        if let Ok(passed) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), passage).await {
            return passed;
        }
        let Some(pauses) = self.describe_blockers(caller, thread).await? else {
            self.await_thaw().await;
            return Ok(());
        };
        Err(Error::new(ErrorReason::TimedOut, format!("still paused by {pauses}"))
            .hint("`termctl resume TOKEN` releases a pause"))
    }

    /// Returns when the thread's open turn is to be interrupted.
    pub async fn interrupted(&self, thread: &ThreadId) -> Result<()> {
        self.state.until(|state| Ok(state.is_interrupting(thread)?.then_some(()))).await
    }

    /// The pauses that would hold a call at the gate, in words.
    pub async fn describe_blockers(&self, caller: &Caller, thread: Option<ThreadId>) -> Result<Option<String>> {
        let blockers = self.blockers(caller, thread.as_ref().or(caller.thread.as_ref())).await?;
        let named: Vec<_> = blockers.iter().take(5).map(|pause| pause.describe()).collect();
        let more = termd_proto::text::and_more(", ", blockers.len(), named.len());
        Ok((!named.is_empty()).then(|| named.join(", ") + &more))
    }

    /// Waits until no token covers the thread and what was frozen has thawed. The gate is still open when it returns.
    pub async fn pass_gate(&self, caller: &Caller, thread: Option<&ThreadId>) -> Result<()> {
        let mut changes = self.state.wakeups().changes();
        let (mut waiting, mut has_awaited_thaw) = (None, false);
        loop {
            if !self.blockers(caller, thread).await?.is_empty() {
                waiting = waiting.or_else(|| Some(AtGate::new(self, thread?)));
                has_awaited_thaw = false;
                let _ = changes.changed().await;
            } else if !has_awaited_thaw {
                self.await_thaw().await;
                has_awaited_thaw = true;
            } else {
                return Ok(());
            }
        }
    }

    pub async fn covers_thread(&self, caller: &Caller, thread: &ThreadId) -> Result<bool> {
        Ok(!self.blockers(caller, Some(thread)).await?.is_empty())
    }

    /// Waits until the terminals that no token covers any more can take input.
    pub async fn await_thaw(&self) {
        self.wait_while(awaits_thaw).await;
    }

    /// The pauses that keep a thread, or a caller with no known thread, from working.
    async fn blockers(&self, caller: &Caller, thread: Option<&ThreadId>) -> Result<Vec<Arc<Pause>>> {
        let pauses = self.list();
        if pauses.is_empty() {
            return Ok(pauses);
        }
        let known = thread.map(|id| self.state.read().store().thread(id)).transpose()?.flatten();
        let place = match known {
            Some(thread) => self.state.read().thread_place(&thread)?,
            None => {
                let matters = pauses.iter().any(|pause| matches!(pause.scope, Scope::Workspace(_) | Scope::Repo(_)));
                let workspace = if matters { self.naming.workspace_of(caller).await? } else { None };
                let lineage = caller.thread.as_ref().map(|own| self.state.read().store().lineage(own)).transpose()?;
                Place {
                    lineage: lineage.unwrap_or_default(),
                    ..self.state.read().workspace_place(&workspace.unwrap_or_default())
                }
            }
        };
        Ok(self.state.read().pauses_at(&place).into_iter().cloned().collect())
    }

    /// The threads of a scope that are in a turn, and wait neither at the gate, nor for an answer, nor for a command
    /// that is frozen.
    pub(super) fn working(&self, scope: &Scope) -> Result<Vec<ThreadId>> {
        let awaited = self.adoption.awaited_entries();
        let (state, mut working) = (self.state.read(), Vec::new());
        for thread in state.threads_in_a_turn(scope)? {
            let awaited = awaited.get(&thread.id).and_then(|id| state.live(id));
            if !self.at_gate.borrow().contains_key(&thread.id)
                && !awaited.is_some_and(|command| command.record().freeze().is_paused())
                && state.store().open_questions_of(&thread.id)?.is_empty()
            {
                working.push(thread.id);
            }
        }
        Ok(working)
    }

    /// Waits until no thread of the scope is working.
    pub(super) async fn await_quiet(&self, scope: &Scope) -> Result<()> {
        let (mut changes, mut arrivals) = (self.state.wakeups().changes(), self.at_gate.subscribe());
        while !self.working(scope)?.is_empty() {
            tokio::select! {
                _ = changes.changed() => {}
                _ = arrivals.changed() => {}
                () = tokio::time::sleep(LOOK_AGAIN) => self.adoption.find_new().await,
            }
        }
        Ok(())
    }
}

fn awaits_thaw(state: &State, live: &Live) -> bool {
    live.handle().now().is_paused() && !live.record().is_being_stopped() && !state.is_paused(live.record())
}
