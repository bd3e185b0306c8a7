//! Taking an order to stop: recording it with each terminal and in the audit trail.

use std::time::Duration;

use termd_proto::Result;
use termd_proto::v1::{ErrorReason, StopResult};
use tokio::sync::oneshot;

use super::ledger::Ledger;
use super::{Following, Stopping, Stops};
use crate::clock;
use crate::config::Config;
use crate::model::audit::{Action, Actor, Entry};
use crate::model::filter::Filter;
use crate::model::ids::TerminalId;
use crate::model::options::Options;
use crate::model::outcome::Outcome;
use crate::model::pause::Scope;
use crate::model::stop::{Observation, Terms};
use crate::model::terminal::{EndReason, Restart};
use crate::process::SHARED_SERVER;
use crate::store::Subject;
use crate::supervisor::naming::{self, Access, Caller, ScopeName};
use crate::supervisor::state::{Change, Live};
use crate::supervisor::tasks::{best_effort, blocking};

#[derive(Default)]
pub struct StopOrder {
    pub filter: Filter,
    pub reason: Option<EndReason>,
    pub signal: Option<i32>,
    pub grace: Option<Duration>,
    pub force: bool,
    pub at_once: bool,
    pub spare: Vec<String>,
    pub no_default_spare: bool,
    /// Refuse it unless every terminal is of the caller's own thread.
    pub only_own: bool,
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

#[derive(Default)]
pub struct Stopped {
    pub outcomes: Vec<Outcome>,
    /// What the caller runs in, which a wide scope leaves running.
    pub skipped: Vec<TerminalId>,
}

impl StopOrder {
    /// An order of termd's own, on the usual terms.
    pub fn because(reason: EndReason, why: impl Into<String>) -> Self {
        Self { reason: Some(reason), why: Some(why.into()), ..Self::default() }
    }

    /// The order wins over the terminal's own options, and those over the settings.
    pub(super) fn terms(&self, config: &Config, own: &Options) -> Terms {
        let default_spare =
            config.spare.iter().cloned().chain([SHARED_SERVER.into()]).filter(|_| !self.no_default_spare);
        Terms {
            reason: self.reason.unwrap_or(EndReason::Stop),
            signal: if self.force { libc::SIGKILL } else { self.signal.or(own.stop_signal).unwrap_or(libc::SIGTERM) },
            grace: if self.force { Duration::ZERO } else { self.grace.or(own.grace).unwrap_or(config.grace) },
            spare: self.spare.iter().cloned().chain(default_spare).collect(),
            at_once: self.at_once,
            for_rerun: false,
        }
    }
}

impl Stops {
    pub async fn stop(
        &'static self,
        caller: Caller,
        name: ScopeName,
        order: StopOrder,
        mode: StopMode,
    ) -> Result<Stopped> {
        self.adoption.look_for(&order.filter).await;
        let scope = self.naming.scope(&caller, &name, Access::Change).await;
        if let Some(first) = self.first_attempt(&order) {
            return self.repeat(&caller, first, &order, mode).await;
        }
        let scope = match scope {
            // The caller's own thread may never have started anything.
            Err(error) if error.reason == ErrorReason::NotFound && name.is_own_thread(&caller) => {
                return Ok(Stopped::default());
            }
            scope => scope?,
        };
        let (scope, mut skipped) = self.state.read().narrow(scope, &order.filter, caller.pid)?;
        if scope.is_nothing() {
            return Ok(Stopped { outcomes: Vec::new(), skipped });
        }
        let (ids, own) = self.state.read().targets(&scope, caller.pid)?;
        skipped.extend(own);
        if order.only_own {
            ids.iter().try_for_each(|id| naming::check_owner(&self.state.read(), &caller, id))?;
        }
        let planned = if mode == StopMode::Wait { None } else { Some(self.plan(&ids, &order, mode).await?) };
        let begin = |change: &mut Change<'_>| {
            best_effort(cancel_waiting_restarts(change, &scope));
            self.begin(change, caller.actor(), scope, ids, order)
        };
        let stopping = (mode != StopMode::DryRun).then(|| self.state.record(begin));
        let outcomes = match (planned, stopping) {
            (None, Some(stopping)) => stopping.outcomes().await,
            (planned, _) => planned.unwrap_or_default(),
        };
        Ok(Stopped { outcomes, skipped })
    }

    /// Records a stop of these terminals, which begins once the change is stored.
    pub fn begin(
        &'static self,
        change: &mut Change<'_>,
        actor: Actor,
        scope: Scope,
        terminals: Vec<TerminalId>,
        order: StopOrder,
    ) -> Stopping {
        let terminals = change.with_guests(terminals, order.no_default_spare);
        for id in &terminals {
            // The old terminal's own limits are no reason not to start the new one.
            if !matches!(order.reason, Some(EndReason::Timeout | EndReason::Memory)) {
                best_effort(cancel_restart(change, id));
            }
            let Some(record) = change.record_mut(id) else { continue };
            record.was_stopped = true;
            record.cancel_reruns();
            let terms = order.terms(&self.state.settings().config, &record.options);
            change.step_stop(id, Observation::Order(&terms, clock::uptime()));
        }
        let action = if order.reason == Some(EndReason::Interrupt) { Action::Interrupt } else { Action::Stop };
        let entry = Entry {
            terminals,
            reason: order.why,
            request_id: order.request_id,
            ..Entry::new(action, actor, Some(scope), clock::now())
        };
        let following = Following { entry: change.audit(&entry), terminals: entry.terminals, asked_at: None };
        let (reply, outcomes) = oneshot::channel();
        change.afterwards(move || self.follow(following, reply));
        Stopping(outcomes)
    }

    /// As `begin`, for one terminal.
    pub fn begin_one(
        &'static self,
        change: &mut Change<'_>,
        actor: Actor,
        id: &TerminalId,
        order: StopOrder,
    ) -> Stopping {
        self.begin(change, actor, Scope::Terminals([id.clone()].into()), vec![id.clone()], order)
    }

    /// Records a stop of a terminal's present run, after which its restart policy goes on. It is not audited.
    pub fn end_run(&'static self, change: &mut Change<'_>, id: &TerminalId, reason: EndReason) {
        let Some(live) = change.live(id).filter(|live| !live.record().is_ending()) else { return };
        let usual = StopOrder::default().terms(&self.state.settings().config, &live.record().options);
        change.step_stop(id, Observation::Order(&Terms { reason, for_rerun: true, ..usual }, clock::uptime()));
        let id = id.clone();
        change.afterwards(move || drop(self.drive(&id)));
    }

    /// The audit entry of an earlier call with the same request id.
    fn first_attempt(&self, order: &StopOrder) -> Option<Entry> {
        best_effort(self.state.read().store().last_entry(&Subject::request(order.request_id.as_ref()?)))?
    }

    /// A repeated request orders nothing: by now a name could mean a successor, and a thread could have started more.
    async fn repeat(
        &'static self,
        caller: &Caller,
        first: Entry,
        order: &StopOrder,
        mode: StopMode,
    ) -> Result<Stopped> {
        let targets = first.scope.map(|scope| self.state.read().targets(&scope, caller.pid));
        let skipped = targets.transpose()?.map(|(_, skipped)| skipped).unwrap_or_default();
        if mode != StopMode::Wait {
            return Ok(Stopped { outcomes: self.plan(&first.terminals, order, mode).await?, skipped });
        }
        let (reply, outcomes) = oneshot::channel();
        self.follow(Following { terminals: first.terminals, asked_at: Some(first.at), entry: None }, reply);
        Ok(Stopped { outcomes: Stopping(outcomes).outcomes().await, skipped })
    }

    /// What a stop would do.
    async fn plan(&self, ids: &[TerminalId], order: &StopOrder, mode: StopMode) -> Result<Vec<Outcome>> {
        let begin = |id| {
            let state = self.state.read();
            let terms = |live: &Live| order.terms(&state.settings().config, &live.record().options);
            let ledger = state.live(id).map(|live| (Ledger::new(live.handle().group().clone()), terms(live)));
            Ok((Outcome::untouched(&*state.record(id)?), ledger))
        };
        let ids = self.state.read().with_guests(ids.into(), order.no_default_spare);
        let plans = ids.iter().map(begin).collect::<Result<Vec<_>>>()?;
        let complete = move |(outcome, ledger): (Outcome, Option<(Ledger, Terms)>)| match ledger {
            None => outcome,
            Some((ledger, terms)) => Outcome {
                attempted: mode == StopMode::NoWait,
                result: StopResult::Planned,
                processes: ledger.plan(terms),
                ..outcome
            },
        };
        Ok(blocking(move || plans.into_iter().map(complete).collect()).await)
    }
}

/// A stop has the last word over a restart that is waiting for the terminal to end.
fn cancel_restart(change: &mut Change<'_>, id: &TerminalId) -> Result<()> {
    match change.record(id)?.restart.clone() {
        Some(Restart::Pending(request)) => {
            change.edit_record(id, |record| record.restart = Some(Restart::Cancelled(request)))
        }
        Some(Restart::Cancelled(_)) | None => Ok(()),
    }
}

/// In a restart of several terminals, those that have ended wait for the others. A stop of their scope means them too.
fn cancel_waiting_restarts(change: &mut Change<'_>, scope: &Scope) -> Result<()> {
    if matches!(scope, Scope::Terminals(_)) {
        return Ok(());
    }
    for id in change.store().pending_entries()?.into_iter().flat_map(|(_, entry)| entry.terminals) {
        let Ok(record) = change.record(&id) else { continue };
        if record.life.ended_at().is_some() && change.covers(scope, &record)? {
            cancel_restart(change, &id)?;
        }
    }
    Ok(())
}
