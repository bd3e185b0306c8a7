//! Making the processes agree with the tokens. Nothing is counted: each pass derives what must be frozen.

use std::time::Duration;

use termd_core::freeze::{Action, Missed, Observation};

use super::Pauses;
use crate::process::freeze::{self, Attempt};
use crate::supervisor::state::{Handle, SignalLock, State};
use crate::supervisor::tasks::blocking;

/// After this long a pause reports what still runs, and keeps its token.
const TIMEOUT: Duration = Duration::from_secs(2);

/// Freezes under way, side by side. The two lists are in the same order.
#[derive(Default)]
struct Batch {
    locks: Vec<SignalLock>,
    attempts: Vec<Attempt>,
}

impl Pauses {
    pub(super) async fn keep_reconciled(&'static self) {
        loop {
            self.reconcile();
            self.state.wakeups().reconcile_due().await;
        }
    }

    /// Begins the work on each terminal that nobody is signalling. If a stop is signalling one, it asks for another pass
    /// when it has finished.
    fn reconcile(&'static self) {
        let (mut to_freeze, mut to_thaw) = (Vec::new(), Vec::new());
        let state = self.state.read();
        for live in state.all_live().filter(|live| !state.is_settled(live)) {
            if !live.transient().launched {
                self.launch_due.notify_one();
            } else if live.is_starting() {
                live.handle().continue_keeper();
            } else if state.is_paused(live.record()) {
                to_freeze.extend(live.handle().try_lock_signals());
            } else {
                to_thaw.extend(live.handle().try_lock_signals());
            }
        }
        if !to_freeze.is_empty() {
            tokio::spawn(self.freeze(to_freeze));
        }
        if !to_thaw.is_empty() {
            tokio::task::spawn_blocking(move || self.thaw(to_thaw));
        }
    }

    async fn freeze(&'static self, locks: Vec<SignalLock>) {
        let mut batch = blocking(move || self.advance(self.begin_freezing(locks))).await;
        while let Some(delay) = batch.attempts.iter().map(Attempt::delay).min() {
            tokio::time::sleep(delay).await;
            batch = blocking(move || self.advance(batch)).await;
        }
    }

    fn begin_freezing(&self, locks: Vec<SignalLock>) -> Batch {
        let observe = |(lock, action): (SignalLock, Option<Action>)| {
            if action != Some(Action::FindSuspended) {
                return (lock, Observation::Tokens);
            }
            let members = lock.handle().list_members_blocking();
            let stopped = members.iter().filter(|member| member.is_suspended());
            (lock, Observation::Suspended(stopped.map(|member| member.id).collect()))
        };
        let first = self.step_all(locks.into_iter().map(|lock| (lock, Observation::Tokens)).collect());
        let mut batch = Batch::default();
        for (lock, action) in self.step_all(first.into_iter().map(observe).collect()) {
            if action == Some(Action::Freeze) {
                batch.attempts.push(Attempt::begin(lock.handle().members().clone(), TIMEOUT));
                batch.locks.push(lock);
            }
        }
        batch
    }

    /// Works on the freezes for a moment, and returns those that are still under way and still wanted.
    fn advance(&self, mut batch: Batch) -> Batch {
        freeze::advance(&mut batch.attempts, |index, suspended| {
            let id = batch.locks[index].handle().id();
            self.state.update_always(|change| change.observe_freeze(id, Observation::Suspended(suspended)));
        });
        let (mut rest, mut over) = (Batch::default(), Vec::new());
        for (lock, attempt) in batch.locks.into_iter().zip(batch.attempts) {
            if attempt.is_over() {
                let running = attempt.finish().running.into_iter();
                let missed = running.map(|(it, reason)| Missed { pid: it.pid(), command: it.command_line(), reason });
                over.push((lock, Observation::Frozen(missed.collect())));
            } else if wants_freeze(&self.state.read(), lock.handle()) {
                rest.locks.push(lock);
                rest.attempts.push(attempt);
            } else {
                // A new pause must not take what this attempt has stopped for somebody else's doing.
                over.push((lock, Observation::Disturbed));
            }
        }
        self.step_all(over);
        rest
    }

    fn thaw(&self, locks: Vec<SignalLock>) {
        let mut thawed = Vec::new();
        for (lock, action) in self.step_all(locks.into_iter().map(|lock| (lock, Observation::Tokens)).collect()) {
            let record = self.state.read().live(lock.handle().id()).map(|live| live.record().clone());
            if let Some(record) = record.filter(|_| action == Some(Action::Thaw)) {
                freeze::thaw(lock.handle().members(), record.freeze().suspended());
                thawed.push((lock, Observation::Thawed));
            }
        }
        self.step_all(thawed);
    }

    /// Takes one step of each freeze, in one change. A terminal that is being stopped has no action: its stop thaws it.
    fn step_all(&self, steps: Vec<(SignalLock, Observation)>) -> Vec<(SignalLock, Option<Action>)> {
        self.state.update_always(|change| {
            let step = |(lock, observation): (SignalLock, Observation)| {
                let id = lock.handle().id();
                let is_being_stopped = change.live(id).is_none_or(|live| live.record().is_being_stopped());
                let action = if is_being_stopped { None } else { change.observe_freeze(id, observation) };
                (lock, action)
            };
            steps.into_iter().map(step).collect()
        })
    }
}

fn wants_freeze(state: &State, handle: &Handle) -> bool {
    state.live(handle.id()).is_some_and(|live| !live.record().is_being_stopped() && state.is_paused(live.record()))
}
