//! A lease lasts as long as a client keeps a stream open, and a little longer across a restart of the daemon.

use std::time::Duration;

use termd_core::Holder;
use termd_core::ids::LeaseId;
use termd_core::time::Countdown;
use termd_proto::Result;

use super::Holders;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::State;
use crate::supervisor::tasks::Outbox;

/// How long, unpaused, the holder of a lease has to come back after a daemon restart.
const RECLAIM: Duration = Duration::from_secs(10);

impl Holders {
    pub async fn hold_lease(
        &'static self,
        caller: &Caller,
        reclaimed: Option<LeaseId>,
        outbox: Outbox<LeaseId>,
    ) -> Result<()> {
        let ancestry = self.state.ancestry(caller.pid).await;
        let id = self.state.update(|change| match reclaimed {
            Some(id) => change.lease(&id).map(drop).map(|()| id),
            None => change.add_lease(change.owner_of(&ancestry)),
        })?;
        *self.streams.lock().entry(id.clone()).or_default() += 1;
        tokio::spawn(async move {
            let _ = outbox.send(Ok(id.clone())).await;
            outbox.closed().await;
            let left = *self.streams.lock().entry(id.clone()).and_modify(|streams| *streams -= 1).or_default();
            if left == 0 {
                self.streams.lock().remove(&id);
                self.holder_ended(&Holder::Lease(id));
            }
        });
        Ok(())
    }

    /// Ends a lease from before the restart unless its holder comes back in time.
    pub(super) async fn await_reclaim(&'static self, id: LeaseId) {
        let (mut countdown, mut changes) = (Countdown::Still { left: RECLAIM }, self.state.wakeups().changes());
        while !self.streams.lock().contains_key(&id) {
            let Ok(is_paused) = is_paused(&self.state.read(), &id) else { return };
            countdown.set_running(!is_paused, self.state.clock().uptime());
            if countdown.deadline().is_some_and(|deadline| deadline <= self.state.clock().uptime()) {
                return self.holder_ended(&Holder::Lease(id));
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.state.clock().sleep_until(countdown.deadline()) => {}
            }
        }
    }
}

/// A frozen holder cannot come back. Its own pauses do not count, or they could never lapse.
fn is_paused(state: &State, lease: &LeaseId) -> Result<bool> {
    let (terminal, holder) = (state.lease(lease)?, Some(Holder::Lease(lease.clone())));
    let records = state.all_live().map(|live| live.record());
    let mut concerned = records.filter(|record| Some(&record.id) == terminal || record.holder == holder);
    Ok(concerned.any(|record| state.pauses_of(record).iter().any(|pause| pause.holder != holder)))
}
