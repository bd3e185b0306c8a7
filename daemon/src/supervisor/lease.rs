//! Holders: leases and processes whose end also ends what is tied to them.

use std::time::Duration;

use termd_proto::text::fit;
use termd_proto::{Error, Result, v1};

use super::stop::StopOrder;
use super::{Caller, Outbox, State, Supervisor, best_effort, sleep_until};
use crate::model::audit::Actor;
use crate::model::ids::{self, LeaseId, TerminalId};
use crate::model::pause::Scope;
use crate::model::terminal::EndReason;
use crate::model::time::{Countdown, Moment};
use crate::model::{Holder, limits};
use crate::process::{self, Run};

/// How long, unpaused, the holder of a lease has to come back after a daemon restart.
const RECLAIM: Duration = Duration::from_secs(10);

/// A holder as a client names it.
pub enum HolderName {
    Lease(LeaseId),
    Pid(i32),
}

pub(super) struct Lease {
    /// How many streams hold it; none, until it is reclaimed after a restart.
    pub streams: usize,
    /// The terminal that its holder runs in.
    pub terminal: Option<TerminalId>,
}

impl Supervisor {
    pub(super) fn holder(&'static self, state: &mut State, name: HolderName) -> Result<Holder> {
        let holder = match name {
            HolderName::Lease(id) if state.leases.contains_key(&id) => Holder::Lease(id),
            HolderName::Lease(id) => return Err(no_lease(&id)),
            HolderName::Pid(pid) => {
                let missing = || {
                    Error::not_found(format!("there is no process {pid}; nothing was changed"))
                        .hint("give the pid of a live owner")
                };
                let id = process::inspect(pid).filter(|process| process.run != Run::Dead).ok_or_else(missing)?.id;
                if !state.watched.contains(&id) {
                    self.check_descriptors(state, 1)?;
                }
                Holder::Process(id)
            }
        };
        self.watch_holder(state, &holder);
        Ok(holder)
    }

    /// Sees to it that the holder's end is noticed.
    pub(super) fn watch_holder(&'static self, state: &mut State, holder: &Holder) {
        match holder {
            Holder::Lease(id) if !state.leases.contains_key(id) => self.holder_ended(state, holder),
            &Holder::Process(id) if state.watched.insert(id) => {
                tokio::spawn(async move {
                    process::exited(id).await;
                    self.holder_ended(&mut self.lock(), &Holder::Process(id));
                });
            }
            Holder::Lease(_) | Holder::Process(_) => {}
        }
    }

    pub fn hold_lease(
        &'static self,
        caller: &Caller,
        reclaimed: Option<LeaseId>,
        outbox: Outbox<v1::HoldLeaseResponse>,
    ) -> Result<()> {
        let mut state = self.lock();
        let id = match reclaimed {
            Some(id) => id,
            None => {
                limits::check_count("leases", state.leases.len(), limits::LEASES, "one lease can hold many terminals")?;
                let (id, terminal) = (LeaseId(ids::random("l-", 12)), state.owner_of(caller.pid));
                state.store.put_lease(&id, terminal.as_ref())?;
                state.leases.insert(id.clone(), Lease { streams: 0, terminal });
                id
            }
        };
        state.leases.get_mut(&id).ok_or_else(|| no_lease(&id))?.streams += 1;
        state.ring();
        tokio::spawn(async move {
            let _ = outbox.send(Ok(v1::HoldLeaseResponse { lease_id: id.0.clone() })).await;
            outbox.closed().await;
            let mut state = self.lock();
            let Some(lease) = state.leases.get_mut(&id) else { return };
            lease.streams -= 1;
            if lease.streams == 0 {
                self.holder_ended(&mut state, &Holder::Lease(id));
            }
        });
        Ok(())
    }

    /// Ends a lease from before the restart unless its holder comes back in time.
    pub(super) async fn await_reclaim(&'static self, id: LeaseId) {
        let holder = Holder::Lease(id.clone());
        let (mut clock, mut bell) = (Countdown::Still { left: RECLAIM }, self.lock().bell.subscribe());
        loop {
            {
                let mut state = self.lock();
                let Some(lease) = state.leases.get(&id).filter(|lease| lease.streams == 0) else { return };
                // A frozen holder cannot come back. Its own pauses do not count, or they could never lapse.
                let paused = (state.live.values().map(|live| &live.record))
                    .filter(|record| {
                        Some(&record.id) == lease.terminal.as_ref() || record.holder.as_ref() == Some(&holder)
                    })
                    .any(|record| state.pauses_of(record).iter().any(|pause| pause.holder.as_ref() != Some(&holder)));
                clock.set_running(!paused, Moment::now());
                if clock.deadline().is_some_and(|deadline| deadline <= Moment::now()) {
                    return self.holder_ended(&mut state, &holder);
                }
            }
            tokio::select! {
                _ = bell.changed() => {}
                () = sleep_until(clock.deadline()) => {}
            }
        }
    }

    fn holder_ended(&'static self, state: &mut State, holder: &Holder) {
        match holder {
            Holder::Process(id) => {
                state.watched.remove(id);
            }
            Holder::Lease(id) => {
                state.leases.remove(id);
                best_effort(state.store.delete_lease(id));
            }
        }
        let is_ending = |live: &super::Live| live.record.stop.as_ref().is_some_and(|stop| stop.spare.is_empty());
        let is_its = |other: &Option<Holder>| other.as_ref() == Some(holder);
        let own = state.in_order().into_iter().filter(|live| is_its(&live.record.holder) && !is_ending(live));
        let ids: Vec<_> = own.map(|live| live.record.id.clone()).collect();
        if !ids.is_empty() {
            let order = StopOrder {
                reason: Some(EndReason::Lease),
                why: Some("its owner ended".into()),
                ..StopOrder::default()
            };
            self.begin_stop(state, Actor::daemon(), Scope::Terminals(ids.iter().cloned().collect()), ids, order);
        }
        self.lapse(state, "its holder ended", |pause| is_its(&pause.holder));
        for question in best_effort(state.store.open_questions()).into_iter().flatten().filter(|it| is_its(&it.holder))
        {
            best_effort(self.withdraw(state, question));
        }
        for turn in best_effort(state.store.open_turns()).into_iter().flatten().filter(|it| is_its(&it.holder)) {
            best_effort(state.abandon(turn, "its host ended"));
        }
    }
}

fn no_lease(id: &LeaseId) -> Error {
    Error::not_found(format!("lease \"{}\" has ended, or never was", fit(&id.0, 40)))
        .hint("take a new one with HoldLease")
}
