//! Taking an order to stop: recording it with each terminal and in the audit trail.

use std::time::Duration;

use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::filter::Filter;
use termd_core::ids::TerminalId;
use termd_core::options::Options;
use termd_core::outcome::Outcome;
use termd_core::pause::Scope;
use termd_core::stop::Terms;
use termd_core::terminal::{EndReason, TerminalEvent};
use termd_proto::Result;
use termd_proto::v1::{ErrorReason, StopResult};
use tokio::sync::oneshot;

use super::ledger::Ledger;
use super::succession::call_off_successor;
use super::{Awaited, Stopping, Stops};
use crate::config::Config;
use crate::store::Subject;
use crate::supervisor::naming::{self, Access, Caller, Located, ScopeName};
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
    /// The reason that the audit trail gives.
    pub why: Option<String>,
    pub request_id: Option<String>,
    /// The terminals are to have successors.
    pub makes_way: bool,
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
        let default_spare = config.spare.iter().filter(|_| !self.no_default_spare).cloned();
        Terms {
            reason: self.reason.unwrap_or(EndReason::Stop),
            signal: if self.force { libc::SIGKILL } else { self.signal.or(own.stop_signal).unwrap_or(libc::SIGTERM) },
            grace: if self.force { Duration::ZERO } else { self.grace.or(own.grace).unwrap_or(config.grace) },
            spare: self.spare.iter().cloned().chain(default_spare).collect(),
            at_once: self.at_once,
            for_rerun: false,
            ends_shared: self.no_default_spare,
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
        let caller = self.naming.locate(&caller).await;
        let scope = self.naming.scope_to_filter(&caller, &name, &order.filter, Access::Change).await;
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
        if mode != StopMode::DryRun && !matches!(scope, Scope::Terminals(_)) {
            self.state.update_always(|change| best_effort(self.call_off_successors(change, &scope, &order.filter)));
        }
        let (scope, mut skipped) = self.state.read().narrow(scope, &order.filter, &caller.ancestry)?;
        if scope.is_nothing() {
            return Ok(Stopped { outcomes: Vec::new(), skipped });
        }
        let (ids, own) = self.state.read().targets(&scope, &caller.ancestry)?;
        skipped.extend(own);
        naming::check_may_change(&self.state.read(), &caller, &ids)?;
        let planned = if mode == StopMode::Wait { None } else { Some(self.plan(&ids, &order, mode).await?) };
        let begin = |change: &mut Change<'_>| {
            for id in ids.iter().filter(|_| !caller.for_agent) {
                if let Some(record) = change.live(id).map(|live| live.record().clone()) {
                    best_effort(change.note_human_stop(&record));
                }
            }
            self.begin(change, caller.actor(), scope, ids, order)
        };
        let stopping = (mode != StopMode::DryRun).then(|| self.state.update_always(begin));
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
            if !order.makes_way
                && !matches!(order.reason, Some(EndReason::Timeout | EndReason::Memory | EndReason::Exit))
            {
                best_effort(call_off_successor(change, id));
            }
            best_effort(change.interrupt_chat_in_server(id, &actor));
            let Some(live) = change.live(id) else { continue };
            let terms = order.terms(&self.state.settings().config, &live.record().options);
            change.apply(id, TerminalEvent::StopOrdered(&terms));
        }
        let action =
            if order.reason == Some(EndReason::Interrupt) { Intervention::Interrupt } else { Intervention::Stop };
        let entry = AuditRecord {
            terminals,
            reason: order.why,
            request_id: order.request_id,
            ..AuditRecord::new(action, actor, Some(scope), self.state.clock().now())
        };
        let awaited_stops = Awaited { entry: change.audit(&entry), terminals: entry.terminals, asked_at: None };
        let (reply, outcomes) = oneshot::channel();
        change.afterwards(move || self.follow(awaited_stops, reply));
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
        change.apply(id, TerminalEvent::StopOrdered(&Terms { reason, for_rerun: true, ..usual }));
        let id = id.clone();
        change.afterwards(move || drop(self.drive(&id)));
    }

    /// The audit entry of an earlier call with the same request id.
    pub(super) fn first_attempt(&self, order: &StopOrder) -> Option<AuditRecord> {
        best_effort(self.state.read().store().last_audit_record(&Subject::request(order.request_id.as_ref()?)))?
    }

    /// A repeated request orders nothing: by now a name could mean a successor, and a thread could have started more.
    pub(super) async fn repeat(
        &'static self,
        caller: &Located,
        first: AuditRecord,
        order: &StopOrder,
        mode: StopMode,
    ) -> Result<Stopped> {
        let targets = first.scope.map(|scope| self.state.read().targets(&scope, &caller.ancestry));
        let skipped = targets.transpose()?.map(|(_, skipped)| skipped).unwrap_or_default();
        if mode != StopMode::Wait {
            return Ok(Stopped { outcomes: self.plan(&first.terminals, order, mode).await?, skipped });
        }
        let (reply, outcomes) = oneshot::channel();
        self.follow(Awaited { terminals: first.terminals, asked_at: Some(first.at), entry: None }, reply);
        Ok(Stopped { outcomes: Stopping(outcomes).outcomes().await, skipped })
    }

    /// What a stop would do.
    async fn plan(&self, ids: &[TerminalId], order: &StopOrder, mode: StopMode) -> Result<Vec<Outcome>> {
        let begin = |id| {
            let state = self.state.read();
            let terms = |live: &Live| order.terms(&state.settings().config, &live.record().options);
            let ledger = state
                .live(id)
                .map(|live| (Ledger::new(self.state.settings(), live.handle().members().clone()), terms(live)));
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
