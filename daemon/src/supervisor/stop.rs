//! Stopping terminals: record the intent, freeze, signal, thaw, wait, kill, and report what the kernel confirms.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use termd_keeper::protocol::Order;
use termd_proto::Result;
use termd_proto::json::word;
use termd_proto::v1::{self, Fate, Outcome, StopMethod, StopResult};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::freezer::LAUNCH_PATIENCE;
use super::live::Handle;
use super::resolve::Access;
use super::{Caller, ScopeName, State, Supervisor, best_effort, blocking, sleep_until};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::TerminalId;
use crate::model::pause::Scope;
use crate::model::stop::StopIntent;
use crate::model::terminal::{EndReason, Life, Terminal};
use crate::model::time::Moment;
use crate::process::{self, takedown::Takedown};
use crate::store::EntryId;

/// How long SIGKILL gets before what is left is reported as having survived.
pub(super) const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// A stop under way, which later ones join.
pub(super) type Progress = watch::Receiver<Option<Outcome>>;

#[derive(Default)]
pub struct StopOrder {
    pub reason: Option<EndReason>,
    pub signal: Option<i32>,
    pub grace: Option<Duration>,
    pub force: bool,
    pub spare: Vec<String>,
    pub no_default_spare: bool,
    /// For the audit trail.
    pub why: Option<String>,
}

/// Stops that have been recorded. They go on whether or not this is awaited.
pub(super) struct Stopping(JoinHandle<Vec<Outcome>>);

impl Stopping {
    pub async fn outcomes(self) -> Vec<Outcome> {
        match self.0.await {
            Ok(outcomes) => outcomes,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        }
    }
}

/// One terminal's part in a stop.
struct Job {
    handle: Arc<Handle>,
    intent: StopIntent,
    outcome: Outcome,
    done: watch::Sender<Option<Outcome>>,
}

impl Supervisor {
    pub async fn stop(
        &'static self,
        caller: Caller,
        scope: ScopeName,
        order: StopOrder,
        dry_run: bool,
        no_wait: bool,
    ) -> Result<v1::StopResponse> {
        let (scope, (ids, skipped)) = {
            let state = self.lock();
            let scope = match state.scope(&caller, &scope, Access::Change) {
                // The caller's own thread may never have started anything.
                Err(error) if error.reason == v1::ErrorReason::NotFound && scope.is_own_thread(&caller) => {
                    return Ok(v1::StopResponse::default());
                }
                scope => scope?,
            };
            let targets = state.targets(&scope, &caller);
            (scope, targets)
        };
        let skipped_terminal_ids = skipped.into_iter().map(|id| id.0).collect();
        if !dry_run && !no_wait {
            let stopping = self.begin_stop(&mut self.lock(), caller.actor(), scope, ids, order);
            return Ok(v1::StopResponse { outcomes: stopping.outcomes().await, skipped_terminal_ids });
        }
        let mut outcomes = self.plan_stop(&ids, self.intent(&order).spare).await?;
        if !dry_run {
            self.begin_stop(&mut self.lock(), caller.actor(), scope, ids, order);
            outcomes.iter_mut().for_each(|outcome| outcome.attempted = outcome.result() == StopResult::Planned);
        }
        Ok(v1::StopResponse { outcomes, skipped_terminal_ids })
    }

    async fn plan_stop(&self, ids: &[TerminalId], spare: Vec<String>) -> Result<Vec<Outcome>> {
        let plan = |state: &State, id| {
            let takedown = state.live.get(id).map(|live| Takedown::new(live.handle.group.clone(), spare.clone()));
            Ok((untouched(&state.record(id)?), takedown))
        };
        let plans = ids.iter().map(|id| plan(&self.lock(), id)).collect::<Result<Vec<_>>>()?;
        let look = |(outcome, takedown): (Outcome, Option<Takedown>)| match takedown {
            None => outcome,
            Some(mut takedown) => {
                takedown.look();
                Outcome {
                    result: StopResult::Planned.into(),
                    processes: takedown.outcomes(Some(Fate::Planned)),
                    ..outcome
                }
            }
        };
        Ok(blocking(move || plans.into_iter().map(look).collect()).await)
    }

    fn intent(&self, order: &StopOrder) -> StopIntent {
        let config = &self.settings.config;
        let grace = if order.force { Duration::ZERO } else { order.grace.unwrap_or(config.grace) };
        StopIntent {
            reason: order.reason.unwrap_or(EndReason::Stop),
            signal: if order.force { libc::SIGKILL } else { order.signal.unwrap_or(libc::SIGTERM) },
            grace,
            deadline: Moment::now().plus(grace),
            spare: order.spare.iter().chain(config.spare.iter().filter(|_| !order.no_default_spare)).cloned().collect(),
            signalled: false,
        }
    }

    /// Records a stop of these terminals, with its audit entry, and sets it going.
    pub(super) fn begin_stop(
        &'static self,
        state: &mut State,
        actor: Actor,
        scope: Scope,
        ids: Vec<TerminalId>,
        order: StopOrder,
    ) -> Stopping {
        let intent = self.intent(&order);
        for id in &ids {
            // A stop has the last word over a restart that is waiting for the terminal to end.
            state.restarting.remove(id);
            let Some(live) = state.live.get_mut(id) else { continue };
            match (&live.stop, &mut live.record.stop) {
                (Some(_), Some(joined)) => {
                    (joined.grace, joined.deadline) =
                        (joined.grace.min(intent.grace), joined.deadline.min(intent.deadline));
                    if joined.spare.iter().any(|program| !intent.spare.contains(program)) {
                        live.next_stop = Some(intent.clone());
                    }
                }
                (_, slot) => *slot = Some(intent.clone()),
            }
        }
        let action = if order.reason == Some(EndReason::Interrupt) { Action::Interrupt } else { Action::Stop };
        let entry = Entry { terminals: ids.clone(), reason: order.why, ..Entry::new(action, actor, Some(scope)) };
        let entry = best_effort(state.store.atomically(|| {
            state.save(&ids);
            state.audit(&entry)
        }));
        self.drive_stops(state, &ids, entry)
    }

    /// Carries out the recorded stops of these terminals, or joins them where they are under way.
    pub(super) fn drive_stops(
        &'static self,
        state: &mut State,
        ids: &[TerminalId],
        entry: Option<EntryId>,
    ) -> Stopping {
        let (mut jobs, mut progress) = (Vec::new(), Vec::new());
        for id in ids {
            let Some((live, intent)) =
                state.live.get_mut(id).and_then(|live| live.record.stop.clone().map(|it| (live, it)))
            else {
                progress.extend(state.record(id).map(|record| watch::channel(Some(untouched(&record))).1));
                continue;
            };
            let joined = live.stop.get_or_insert_with(|| {
                let (done, progress) = watch::channel(None);
                let outcome = Outcome { attempted: true, ..untouched(&live.record) };
                jobs.push(Job { handle: live.handle.clone(), intent, outcome, done });
                progress
            });
            progress.push(joined.clone());
            state.announce(id);
        }
        self.spawn_strike(jobs);
        Stopping(tokio::spawn(async move {
            let mut outcomes = Vec::new();
            for mut progress in progress {
                outcomes.extend(progress.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone()));
            }
            entry.map(|entry| best_effort(self.lock().store.set_result(entry, &summary(&outcomes))));
            outcomes
        }))
    }

    fn spawn_strike(&'static self, jobs: Vec<Job>) {
        if !jobs.is_empty() {
            tokio::spawn(self.strike(jobs));
        }
    }

    /// Sends the first signal to all the terminals together, then sees each out on its own.
    async fn strike(&'static self, jobs: Vec<Job>) {
        let began = Instant::now();
        let freezer = self.freezer.lock().await;
        for job in &jobs {
            if self.launch_settled(&job.handle, LAUNCH_PATIENCE).await.life == Life::Held {
                job.handle.tell(&[Order::Release]);
            }
        }
        let (jobs, takedowns) = blocking(move || {
            let mut takedowns: Vec<_> =
                jobs.iter().map(|job| Takedown::new(job.handle.group.clone(), job.intent.spare.clone())).collect();
            Takedown::freeze_all(&mut takedowns);
            for (job, takedown) in jobs.iter().zip(&mut takedowns) {
                takedown.delivered = job.intent.signalled;
                if !job.intent.signalled {
                    takedown.signal(job.intent.signal);
                }
            }
            self.lock().note_signalled(jobs.iter().map(|job| &job.handle.id));
            takedowns.iter().for_each(Takedown::thaw);
            (jobs, takedowns)
        })
        .await;
        drop(freezer);
        for (job, takedown) in jobs.into_iter().zip(takedowns) {
            tokio::spawn(self.see_out(job, takedown, began));
        }
    }

    async fn see_out(&'static self, job: Job, mut takedown: Takedown, began: Instant) {
        let handle = &job.handle;
        let only_spared = |takedown: &Takedown| takedown.has_spared() && takedown.next_target().is_none();
        while !only_spared(&takedown) {
            let epoch = handle.now().epoch;
            let Some(deadline) =
                self.lock().live.get(&handle.id).and_then(|live| Some(live.record.stop.as_ref()?.deadline))
            else {
                break;
            };
            let awaited = takedown.hang_up_idle_shells();
            tokio::select! {
                biased;
                _ = handle.until(|pulse| pulse.epoch != epoch) => {}
                () = sleep_until(Some(deadline)) => break,
                Some(()) = async { process::exited(awaited?).await; Some(()) } => takedown = step(takedown, Takedown::look).await,
            }
        }

        let mut patience = Duration::from_millis(10);
        let killing = Instant::now();
        let done = |takedown: &Takedown| handle.now().has_ended() || only_spared(takedown);
        while !done(&takedown) && killing.elapsed() < KILL_PATIENCE {
            takedown = step(takedown, Takedown::kill).await;
            // A keeper that somebody has stopped could never confirm anything.
            let _ = handle.group.lock().keeper.map(|keeper| process::signal(keeper, libc::SIGCONT));
            let _ = tokio::time::timeout(patience, handle.until(|_| false)).await;
            patience = (patience * 2).min(Duration::from_millis(250));
            if !handle.now().has_ended() {
                takedown = step(takedown, Takedown::look).await;
            }
            if takedown.is_stuck() {
                break;
            }
        }

        let survivors = !done(&takedown);
        let command = self.lock().live.get(&handle.id).and_then(|live| live.record.started);
        if !survivors && command.is_some_and(|command| !takedown.spares(command.pid)) {
            let _ = tokio::time::timeout(KILL_PATIENCE, handle.until(|pulse| pulse.life.command_is_over())).await;
        }
        let outcome = Outcome { verified: handle.now().verified, ..conclude(takedown, survivors, began, job.outcome) };
        let next = self.lock().take_next_stop(&handle.id);
        if let Some(intent) = next {
            return self.spawn_strike(vec![Job { intent, outcome, ..job }]);
        }
        if self.lock().close_stop(&handle.id, survivors) {
            self.reconcile().await;
        }
        job.done.send_replace(Some(outcome));
    }

    /// Stops the terminal when its timeout has run out.
    pub(super) async fn enforce_timeout(&'static self, handle: Arc<Handle>) {
        loop {
            let epoch = handle.now().epoch;
            let deadline = {
                let mut state = self.lock();
                let Some(live) = state.live.get(&handle.id) else { return };
                let deadline = live.record.timeout.and_then(|timeout| timeout.clock.deadline());
                if deadline.is_some_and(|deadline| deadline <= Moment::now()) {
                    let order = StopOrder {
                        reason: Some(EndReason::Timeout),
                        why: Some("its timeout ran out".into()),
                        ..StopOrder::default()
                    };
                    let scope = Scope::Terminals([handle.id.clone()].into());
                    self.begin_stop(&mut state, Actor::daemon(), scope, vec![handle.id.clone()], order);
                    return;
                }
                deadline
            };
            tokio::select! {
                _ = handle.until(|pulse| pulse.epoch != epoch) => {}
                () = sleep_until(deadline) => {}
            }
        }
    }
}

impl State {
    /// The terminals that a scope means, in order of creation, and the caller's own if the scope skips it.
    pub(super) fn targets(&self, scope: &Scope, caller: &Caller) -> (Vec<TerminalId>, Option<TerminalId>) {
        if let Scope::Terminals(ids) = scope {
            return (ids.iter().cloned().collect(), None);
        }
        let mut ids: Vec<_> = self.covered(scope).map(|live| live.record.id.clone()).collect();
        let skipped = self.owner_of(caller.pid).filter(|own| ids.contains(own));
        ids.retain(|id| Some(id) != skipped.as_ref());
        (ids, skipped)
    }

    fn note_signalled<'a>(&mut self, ids: impl Iterator<Item = &'a TerminalId> + Clone) {
        for id in ids.clone() {
            let Some(live) = self.live.get_mut(id) else { continue };
            if let Some(stop) = live.record.stop.as_mut().filter(|stop| !stop.signalled) {
                (stop.signalled, stop.deadline) = (true, Moment::now().plus(stop.grace));
            }
            (live.record.freeze, live.frozen, live.suspended) = (None, false, false);
        }
        self.save(ids);
    }

    fn take_next_stop(&mut self, id: &TerminalId) -> Option<StopIntent> {
        let live = self.live.get_mut(id)?;
        let next = live.next_stop.take()?;
        live.record.stop = Some(next.clone());
        self.save([id]);
        Some(next)
    }

    /// Ends the stop of a terminal that is still there. True if it lives on with what was spared.
    fn close_stop(&mut self, id: &TerminalId, survivors: bool) -> bool {
        let Some(live) = self.live.get_mut(id) else { return false };
        live.stop = None;
        live.record.stop.take_if(|_| !survivors);
        self.save([id]);
        self.announce(id);
        !survivors
    }
}

/// Runs one blocking step of a takedown.
pub(super) async fn step(mut takedown: Takedown, work: fn(&mut Takedown)) -> Takedown {
    blocking(move || {
        work(&mut takedown);
        takedown
    })
    .await
}

/// Adds what a takedown did to an outcome, which may already hold an earlier one's.
pub(super) fn conclude(takedown: Takedown, survivors: bool, began: Instant, mut outcome: Outcome) -> Outcome {
    outcome.set_result(match (survivors, takedown.forced || outcome.result() == StopResult::Forced) {
        (true, _) => StopResult::Survivors,
        (false, true) => StopResult::Forced,
        (false, false) => StopResult::Graceful,
    });
    outcome.delivered |= takedown.delivered;
    outcome.elapsed_ms += began.elapsed().as_millis() as u64;
    outcome.processes.retain(|process| matches!(process.fate(), Fate::Exited | Fate::Killed));
    outcome.processes.extend(takedown.outcomes(survivors.then_some(Fate::Survived)));
    outcome
}

/// The outcome for a terminal that nothing has been done to.
fn untouched(record: &Terminal) -> Outcome {
    Outcome {
        terminal_id: Some(record.id.0.clone()),
        method: if record.cgroup.is_some() { StopMethod::Cgroup } else { StopMethod::Tree }.into(),
        result: StopResult::AlreadyEnded.into(),
        verified: record.verified,
        ..Outcome::default()
    }
}

/// The results in a few words, for the audit trail.
pub(super) fn summary(outcomes: &[Outcome]) -> String {
    let results: BTreeSet<_> = outcomes.iter().map(Outcome::result).collect();
    if results.is_empty() { "nothing to stop".into() } else { results.iter().map(word).collect::<Vec<_>>().join(", ") }
}
