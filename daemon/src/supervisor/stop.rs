//! Stopping terminals: whom a stop means, recording it, and joining one that is under way.

use std::collections::BTreeSet;
use std::time::Duration;

use termd_proto::Result;
use termd_proto::json::word;
use termd_proto::v1::{self, Fate, Outcome, StopMethod, StopResult};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::resolve::Access;
use super::strike::Job;
use super::{Caller, ScopeName, State, Supervisor, best_effort, blocking};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::TerminalId;
use crate::model::pause::Scope;
use crate::model::stop::StopIntent;
use crate::model::terminal::{EndReason, Exit, Life, Terminal};
use crate::model::time::Moment;
use crate::process::takedown::Takedown;
use crate::store::{EntryId, Subject};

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
    pub request_id: Option<String>,
}

/// How far a call follows its stop.
#[derive(Clone, Copy, PartialEq)]
pub enum StopMode {
    DryRun,
    NoWait,
    Wait,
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

impl Supervisor {
    pub async fn stop(
        &'static self,
        caller: Caller,
        scope: ScopeName,
        order: StopOrder,
        mode: StopMode,
    ) -> Result<v1::StopResponse> {
        let (scope, ids, skipped) = {
            let state = self.lock();
            let scope = match state.scope(&caller, &scope, Access::Change) {
                // The caller's own thread may never have started anything.
                Err(error) if error.reason == v1::ErrorReason::NotFound && scope.is_own_thread(&caller) => {
                    return Ok(v1::StopResponse::default());
                }
                scope => scope?,
            };
            let (ids, skipped) = state.targets(&scope, &caller);
            // By now a name could mean a successor, and a thread could have lost terminals or started more.
            (scope, state.first_attempt(&order).map_or(ids, |entry| entry.terminals), skipped)
        };
        let skipped_terminal_ids = skipped.into_iter().map(|id| id.0).collect();
        if mode == StopMode::Wait {
            let stopping = self.begin_stop(&mut self.lock(), caller.actor(), scope, ids, order);
            return Ok(v1::StopResponse { outcomes: stopping.outcomes().await, skipped_terminal_ids });
        }
        let mut outcomes = self.plan_stop(&ids, self.intent(&order).spare).await?;
        if mode == StopMode::NoWait {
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
        if let Some(first) = state.first_attempt(&order) {
            state.save(&ids);
            return self.drive_stops(state, &ids, Some(first.at), None);
        }
        let action = if order.reason == Some(EndReason::Interrupt) { Action::Interrupt } else { Action::Stop };
        let entry = Entry {
            terminals: ids.clone(),
            reason: order.why,
            request_id: order.request_id,
            ..Entry::new(action, actor, Some(scope))
        };
        let id = best_effort(state.store.atomically(|| {
            state.save(&ids);
            state.audit(&entry)
        }));
        self.drive_stops(state, &ids, None, id)
    }

    /// Carries out the recorded stops of these terminals, or joins them where they are under way.
    pub(super) fn drive_stops(
        &'static self,
        state: &mut State,
        ids: &[TerminalId],
        first_asked: Option<Moment>,
        entry: Option<EntryId>,
    ) -> Stopping {
        let (mut jobs, mut progress) = (Vec::new(), Vec::new());
        for id in ids {
            let Some((live, intent)) =
                state.live.get_mut(id).and_then(|live| live.record.stop.clone().map(|it| (live, it)))
            else {
                progress
                    .extend(state.record(id).map(|record| watch::channel(Some(in_hindsight(&record, first_asked))).1));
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
            if let Some(entry) = entry {
                best_effort(self.lock().store.set_result(entry, &summary(&outcomes)));
            }
            outcomes
        }))
    }
}

impl State {
    /// The audit entry of an earlier call with the same request id.
    fn first_attempt(&self, order: &StopOrder) -> Option<Entry> {
        best_effort(self.store.last_entry(&Subject::request(order.request_id.as_ref()?)))?
    }
}

/// The outcome for a terminal with no stop under way. One that was asked for before a crash may be what ended it.
fn in_hindsight(record: &Terminal, first_asked: Option<Moment>) -> Outcome {
    match (record.life, first_asked) {
        (Life::Ended { exit, reason, at }, Some(asked_at))
            if at >= asked_at && !matches!(reason, EndReason::Exit | EndReason::Lost) =>
        {
            let forced = record.forced || exit == Some(Exit::Signal(libc::SIGKILL));
            let result = if forced { StopResult::Forced } else { StopResult::Graceful }.into();
            let elapsed_ms = at.since(asked_at).as_millis() as u64;
            Outcome { attempted: true, delivered: true, result, elapsed_ms, ..untouched(record) }
        }
        _ => untouched(record),
    }
}

/// The outcome for a terminal that nothing has been done to.
fn untouched(record: &Terminal) -> Outcome {
    Outcome {
        terminal_id: Some(record.id.0.clone()),
        terminal_name: record.name.clone(),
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
