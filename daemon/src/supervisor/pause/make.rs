//! Making a token, and waiting until what it covers is still.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::filter::Filter;
use termd_core::freeze::{Freeze, Missed, Observation};
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::limits;
use termd_core::pause::{Expiry, Pause, Scope};
use termd_proto::text::count;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Pauses;
use crate::process;
use crate::store::AuditId;
use crate::supervisor::naming::{Access, Caller, Located, ScopeName};
use crate::supervisor::state::{Ancestry, Change, HolderName, Live, State};

pub struct PauseOrder {
    pub scope: ScopeName,
    pub filter: Filter,
    pub reason: Option<String>,
    pub ttl: Option<Duration>,
    pub holder: Option<HolderName>,
    pub wait: Option<Duration>,
    pub request_id: Option<String>,
    /// The terminals' ports must have been brought up to date for this.
    pub keep_servers: bool,
}

pub struct Paused {
    pub pause: Arc<Pause>,
    pub terminals: Vec<TerminalId>,
    pub threads: Vec<ThreadId>,
    /// The threads that have not come to the gate yet.
    pub working: Vec<ThreadId>,
    pub unfrozen: Vec<Missed>,
}

/// A pause that is in force, and whose audit entry has no result yet.
pub struct Pending {
    pause: Arc<Pause>,
    entry: Option<AuditId>,
}

impl Pauses {
    /// `None` if a filter leaves nothing to pause.
    pub async fn pause(&'static self, caller: Caller, order: PauseOrder) -> Result<Option<Paused>> {
        let caller = self.naming.locate(&caller).await;
        let holder_ancestry = match order.holder {
            Some(HolderName::Pid(pid)) => Some(self.state.ancestry(pid).await),
            Some(HolderName::Lease(_)) => Some(caller.ancestry.clone()),
            None => None,
        };
        let holder = self.state.find_any_holder(order.holder).await;
        let scope = self.naming.scope_to_filter(&caller, &order.scope, &order.filter, Access::Change).await;
        let scope = scope.and_then(|scope| Ok(self.state.read().narrow(scope, &order.filter, &caller.ancestry)?.0));
        let repeated =
            self.list().into_iter().find(|it| order.request_id.is_some() && it.request_id == order.request_id);
        let pending = match repeated {
            Some(pause) => Pending { pause, entry: None },
            None if scope.as_ref().is_ok_and(Scope::is_nothing) => return Ok(None),
            None => self.state.update(|change| {
                let pause = self.draft(change, &caller, scope?, order.keep_servers)?;
                check_pausable(change, &pause, holder_ancestry.as_ref())?;
                let expiry =
                    |ttl| Expiry { boot: process::boot(), at: self.state.clock().uptime_with_sleep().plus(ttl) };
                let pause = Pause {
                    reason: order.reason,
                    expires_at: order.ttl.map(|ttl| self.state.clock().now().plus(ttl)),
                    expiry: order.ttl.map(expiry),
                    holder: holder?.map(|holder| change.rely_on(holder)).transpose()?,
                    request_id: order.request_id,
                    ..pause
                };
                self.put_in_force(change, pause)
            })?,
        };
        let pause = pending.pause.clone();
        let unfrozen = self.await_freeze(pending).await;
        if let Some(wait) = order.wait {
            let _ = tokio::time::timeout(wait, self.await_quiet(&pause.scope)).await;
        }
        let working = self.working(&pause.scope)?;
        let state = self.state.read();
        // A stop overrides a pause.
        let terminals = state.paused_by(&pause).filter(|live| !live.record().is_being_stopped());
        let terminals = terminals.map(|live| live.id().clone()).collect();
        let threads =
            state.notable_threads(&pause.scope)?.into_iter().filter(|it| !it.closed).map(|it| it.id).collect();
        Ok(Some(Paused { pause, terminals, threads, working, unfrozen }))
    }

    /// A pause of this scope by this caller, which is not in force yet.
    pub fn draft(&self, state: &State, caller: &Located, scope: Scope, keep_servers: bool) -> Result<Pause> {
        limits::check_count(
            "pauses",
            state.pauses().len(),
            limits::PAUSES,
            "release some; `termctl pauses` lists them",
        )?;
        let (_, skipped) = state.targets(&scope, &caller.ancestry)?;
        let mut skipped = skipped.into_iter();
        let pause = Arc::new(Pause {
            skipped: skipped.next(),
            skipped_host: skipped.next_back(),
            skipped_between: skipped.collect(),
            ..Pause::new(scope, caller.actor(), self.state.clock().now())
        });
        // An agent's window may listen too, and is no server.
        let is_server =
            |live: &&Live| keep_servers && !live.transient().ports.tcp.is_empty() && state.chat_in(live.id()).is_none();
        let kept = state.paused_by(&pause).filter(is_server).map(|live| live.id().clone()).collect();
        Ok(Pause { kept, ..Arc::unwrap_or_clone(pause) })
    }

    pub fn put_in_force(&self, change: &mut Change<'_>, pause: Pause) -> Result<Pending> {
        let pause = change.put_pause(pause)?;
        // The new token must not rely on an old freeze: anybody may have continued a process since.
        let frozen = change.paused_by(&pause).filter(|live| matches!(live.record().freeze(), Freeze::Frozen { .. }));
        for id in frozen.map(|live| live.id().clone()).collect::<Vec<_>>() {
            change.observe_freeze(&id, Observation::Disturbed);
        }
        let entry = audit_record(change, Intervention::Pause, &pause.actor, &pause);
        Ok(Pending { entry: change.audit(&entry), pause })
    }

    /// Waits until what the pause covers is frozen, and returns what is not.
    pub async fn await_freeze(&self, Pending { pause, entry }: Pending) -> Vec<Missed> {
        // For a command whose hook had let it through, and that started as the token was made.
        self.adoption.find_new().await;
        let covered: HashSet<_> = self.state.read().paused_by(&pause).map(|live| live.id().clone()).collect();
        self.wait_while(|state, live| covered.contains(live.id()) && !state.is_settled(live)).await;
        self.state.update_always(|change| {
            let live = covered.iter().filter_map(|id| change.live(id));
            let unfrozen: Vec<_> = live.flat_map(|live| unfrozen(change, live)).collect();
            let result = if unfrozen.is_empty() {
                "paused".into()
            } else {
                format!("{} not frozen", count(unfrozen.len(), "process"))
            };
            if let Some(entry) = entry {
                change.set_audit_result(entry, &result);
            }
            unfrozen
        })
    }
}

fn unfrozen(state: &State, live: &Live) -> Vec<Missed> {
    let record = live.record();
    if state.is_settled(live) || !state.is_paused(record) {
        return record.freeze().missed().to_vec();
    }
    let pid = record.started().map(|started| started.pid).or(live.handle().keeper_process().map(|keeper| keeper.pid));
    let reason = if live.is_starting() { "it is still being started" } else { "it did not stop in time" };
    vec![Missed { pid: pid.unwrap_or(0), command: record.command_line(), reason: reason.into() }]
}

fn check_pausable(state: &State, pause: &Pause, holder: Option<&Ancestry>) -> Result<()> {
    for id in holder.iter().flat_map(|holder| state.nested_owners(holder)) {
        if pause.covers(&state.place(&*state.record(&id)?)?) {
            let message = format!("the pause's holder runs in {id}, and would be frozen with it; nothing was paused");
            let hint = "pause it from outside, or pause its thread, which skips the caller";
            return Err(Error::refused(message).hint(hint));
        }
    }
    let Scope::Terminals(ids) = &pause.scope else { return Ok(()) };
    match ids.iter().find(|id| state.live(id).is_none()) {
        Some(id) => Err(Error::new(ErrorReason::Ended, format!("{id} has ended; nothing was paused"))
            .hint("`termctl ls` shows the live terminals")),
        None => Ok(()),
    }
}

pub(super) fn audit_record(state: &State, action: Intervention, actor: &Actor, pause: &Arc<Pause>) -> AuditRecord {
    AuditRecord {
        terminals: state.paused_by(pause).map(|live| live.id().clone()).collect(),
        reason: pause.reason.clone(),
        token: Some(pause.token.clone()),
        ..AuditRecord::new(action, actor.clone(), Some(pause.scope.clone()), state.clock().now())
    }
}
