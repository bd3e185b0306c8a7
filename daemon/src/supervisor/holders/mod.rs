//! Holders: leases and processes whose end also ends the terminals, pauses, turns and questions tied to them.

mod leases;

use std::collections::HashMap;

use parking_lot::Mutex;
use termd_core::Holder;
use termd_core::ids::LeaseId;
use termd_core::pause::Scope;
use termd_core::terminal::EndReason;
use termd_proto::Result;

use super::pause::Pauses;
use super::state::{Live, SharedState, State};
use super::stop::{StopOrder, Stops};
use super::tasks::best_effort;
use super::threads::Threads;
use crate::process;

pub struct Holders {
    state: &'static SharedState,
    stops: &'static Stops,
    pauses: &'static Pauses,
    threads: &'static Threads,
    /// How many streams hold each lease. One from before a restart is absent until it is reclaimed.
    streams: Mutex<HashMap<LeaseId, usize>>,
}

impl Holders {
    pub(super) fn new(
        state: &'static SharedState,
        stops: &'static Stops,
        pauses: &'static Pauses,
        threads: &'static Threads,
    ) -> Self {
        Self { state, stops, pauses, threads, streams: Mutex::default() }
    }

    /// Starts to wait for the end of every holder that the last daemon knew.
    pub(super) fn recover(&'static self) -> Result<()> {
        let holders = stored_holders(&self.state.read())?;
        for holder in holders {
            match holder {
                Holder::Process(id) => self.state.update_always(|change| change.watch_process(id)),
                Holder::Lease(_) if self.state.read().is_alive(&holder) => {}
                Holder::Lease(_) => self.holder_ended(&holder),
            }
        }
        for lease in self.state.read().leases() {
            tokio::spawn(self.await_reclaim(lease.clone()));
        }
        tokio::spawn(self.watch_processes());
        Ok(())
    }

    async fn watch_processes(&'static self) {
        loop {
            for id in self.state.wakeups().new_holders().await {
                tokio::spawn(async move {
                    self.state.processes().exited(id).await;
                    self.holder_ended(&Holder::Process(id));
                });
            }
        }
    }

    fn holder_ended(&'static self, holder: &Holder) {
        let is_its = |other: &Option<Holder>| other.as_ref() == Some(holder);
        let is_ending = |live: &Live| {
            let terms = live.record().stop().and_then(|stop| stop.terms()).filter(|terms| !terms.for_rerun);
            terms.is_some_and(|terms| terms.spare.is_empty())
        };
        self.state.update_always(|change| {
            change.remove_holder(holder);
            let own = change.in_order().into_iter().filter(|live| is_its(&live.record().holder) && !is_ending(live));
            let ids: Vec<_> = own.map(|live| live.id().clone()).collect();
            if !ids.is_empty() {
                let (scope, order) = (
                    Scope::Terminals(ids.iter().cloned().collect()),
                    StopOrder::because(EndReason::Lease, "its owner ended"),
                );
                self.stops.begin(change, process::own_actor(), scope, ids, order);
            }
            self.pauses.release(change, &process::own_actor(), Some("its holder ended"), |pause| is_its(&pause.holder));
            best_effort(self.threads.holder_ended(change, holder));
        });
    }
}

fn stored_holders(state: &State) -> Result<Vec<Holder>> {
    let mut holders: Vec<_> = state.all_live().map(|live| live.record().holder.clone()).collect();
    holders.extend(state.pauses().iter().map(|pause| pause.holder.clone()));
    holders.extend(state.store().open_turns()?.into_iter().map(|turn| turn.holder));
    holders.extend(state.store().open_questions()?.into_iter().map(|question| question.holder));
    Ok(holders.into_iter().flatten().collect())
}
