//! The gate, at which a host waits before each step of a paused thread.

use std::time::Duration;

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::{Caller, State, Supervisor};
use crate::model::ids::ThreadId;
use crate::model::pause::{Pause, Place, Scope};

/// Counts a call as waiting at a thread's gate for as long as it lives.
struct AtGate(&'static Supervisor, ThreadId);

impl Drop for AtGate {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.gated.entry(self.1.clone()).and_modify(|waiting| *waiting -= 1);
        state.gated.retain(|_, waiting| *waiting > 0);
    }
}

impl Supervisor {
    pub async fn gate(
        &'static self,
        caller: &Caller,
        thread: Option<ThreadId>,
        timeout: Option<Duration>,
    ) -> Result<()> {
        let thread = thread.or(caller.thread.clone());
        let passage = self.pass_gate(caller, thread.as_ref(), |_| Ok(()));
        let Ok(passed) = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), passage).await else {
            let blockers: Vec<_> =
                self.lock().blockers(caller, thread.as_ref())?.into_iter().take(5).map(Pause::describe).collect();
            let error = Error::new(ErrorReason::TimedOut, format!("still paused by {}", blockers.join(", ")));
            return Err(error.hint("`termctl resume TOKEN` releases a pause"));
        };
        passed
    }

    /// Waits at the gate, and does `then` in the same step in which it finds the gate open.
    pub(super) async fn pass_gate<T>(
        &'static self,
        caller: &Caller,
        thread: Option<&ThreadId>,
        mut then: impl FnMut(&mut State) -> Result<T>,
    ) -> Result<T> {
        let mut waiting = None;
        self.until(|state| {
            if state.blockers(caller, thread)?.is_empty() {
                return then(state).map(Some);
            }
            if let Some(thread) = thread.filter(|_| waiting.is_none()) {
                *state.gated.entry(thread.clone()).or_default() += 1;
                waiting = Some(AtGate(self, thread.clone()));
                state.ring();
            }
            Ok(None)
        })
        .await
    }
}

impl State {
    /// The pauses that keep a thread, or a caller with no known thread, from working.
    pub(super) fn blockers(&self, caller: &Caller, thread: Option<&ThreadId>) -> Result<Vec<&Pause>> {
        if self.pauses.is_empty() {
            return Ok(Vec::new());
        }
        let place = match thread.map(|id| self.store.thread(id)).transpose()?.flatten() {
            Some(thread) => self.thread_place(&thread),
            None => {
                let lineage = caller.thread.iter().flat_map(|own| self.lineage(own)).collect();
                Place { terminal: None, workspace: caller.workspace().unwrap_or_default(), lineage }
            }
        };
        Ok(self.pauses_at(&place))
    }

    pub(super) fn working(&self, scope: &Scope) -> Result<Vec<String>> {
        let mut working = Vec::new();
        for turn in self.store.open_turns()?.into_iter().filter(|turn| !self.gated.contains_key(&turn.thread)) {
            let thread = self.thread(&turn.thread)?;
            if scope.covers(&self.thread_place(&thread)) && self.store.open_questions_of(&thread.id)?.is_empty() {
                working.push(thread.id.0);
            }
        }
        Ok(working)
    }
}
