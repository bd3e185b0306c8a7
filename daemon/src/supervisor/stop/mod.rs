//! Stops: whom one means, and carrying out what [`termd_core::stop`](termd_core::stop) decides.
//!
//! A stop is part of its terminal's record. This room owns only the drivers: one task for each terminal that is
//! being stopped, which later stops of that terminal join.

mod driver;
mod kill_tree;
mod ledger;
mod order;
mod port;
mod succession;
mod tree_notes;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::audit::Intervention;
use termd_core::ids::TerminalId;
use termd_core::outcome::{Outcome, summary};
use termd_core::time::Moment;
use termd_proto::Result;
use tokio::sync::{Notify, oneshot, watch};

use super::naming::Naming;
use super::origins::adopted::Adoption;
use super::state::{Handle, SharedState};
use crate::store::AuditId;
use driver::{Driver, Target};

pub use order::{StopMode, StopOrder, Stopped};
pub use succession::Succession;

/// After a stop that spared something, how long the keeper gets to report the command's exit, and a pause to take
/// hold of what is left.
const SETTLING: Duration = Duration::from_secs(5);

pub struct Stops {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    drivers: Mutex<HashMap<TerminalId, DriverHandle>>,
    awaiting_successors: Mutex<Vec<TerminalId>>,
    /// The outcomes of the stops of trees that the last daemon began, by request id.
    recovered_trees: Mutex<HashMap<String, watch::Receiver<Option<Outcome>>>>,
}

/// How later stops reach the task that drives this one.
struct DriverHandle {
    new_order: Arc<Notify>,
    outcome: watch::Receiver<Option<Outcome>>,
}

/// Stops that have been recorded. They go on whether or not this is awaited.
pub struct Stopping(oneshot::Receiver<Vec<Outcome>>);

impl Stopping {
    pub async fn outcomes(self) -> Vec<Outcome> {
        self.0.await.unwrap_or_default()
    }
}

/// Whose outcomes are wanted, and where they go.
struct Awaited {
    terminals: Vec<TerminalId>,
    /// When the stop was asked for, if that was before this call.
    asked_at: Option<Moment>,
    entry: Option<AuditId>,
}

impl Stops {
    pub(super) fn new(state: &'static SharedState, naming: &'static Naming, adoption: &'static Adoption) -> Self {
        let (drivers, awaiting_successors, recovered_trees) = Default::default();
        Self { state, naming, adoption, drivers, awaiting_successors, recovered_trees }
    }

    /// Goes on with the stops that the last daemon recorded, and completes its audit entries.
    pub(super) async fn recover(&'static self) -> Result<()> {
        self.recover_trees().await;
        let terminals = self.state.read().all_live().map(|live| live.id().clone()).collect::<Vec<_>>();
        for id in &terminals {
            self.drive(id);
        }
        let pending = self.state.read().store().unfinished_audit_records()?;
        for (id, entry) in pending {
            match entry.action {
                Intervention::Stop | Intervention::Interrupt => {
                    let awaited_stops =
                        Awaited { terminals: entry.terminals, asked_at: Some(entry.at), entry: Some(id) };
                    self.follow(awaited_stops, oneshot::channel().0);
                }
                _ => self.state.update_always(|change| change.set_audit_result(id, "finished after a restart")),
            }
        }
        Ok(())
    }

    /// Sends the outcomes once every one of the stops is over.
    fn follow(&'static self, awaited_stops: Awaited, reply: oneshot::Sender<Vec<Outcome>>) {
        let Awaited { terminals, asked_at, entry } = awaited_stops;
        let without_driver = |id| {
            let record = self.state.read().record(id).ok()?;
            let outcome =
                asked_at.map_or_else(|| Outcome::untouched(&record), |at| Outcome::of_earlier_stop(&record, at));
            Some(watch::channel(Some(outcome)).1)
        };
        let awaited: Vec<_> = terminals.iter().filter_map(|id| self.drive(id).or_else(|| without_driver(id))).collect();
        tokio::spawn(async move {
            let mut outcomes = Vec::new();
            for mut outcome in awaited {
                outcomes.extend(outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone()));
            }
            if let Some(entry) = entry {
                self.state.update_always(|change| change.set_audit_result(entry, &summary(&outcomes)));
            }
            let _ = reply.send(outcomes);
        });
    }

    /// Sees to it that a terminal's stop has a driver, which knows of the latest order. `None` if there is no stop.
    fn drive(&'static self, id: &TerminalId) -> Option<watch::Receiver<Option<Outcome>>> {
        let mut drivers = self.drivers.lock();
        // A driver that has panicked has dropped its sender, and the next order gets a new one.
        if let Some(running) = drivers.get(id).filter(|running| running.outcome.has_changed().is_ok()) {
            running.new_order.notify_one();
            return Some(running.outcome.clone());
        }
        let live = self.state.read().live(id).filter(|live| live.record().is_being_stopped())?.clone();
        let (new_order, (done, outcome)) = (Arc::new(Notify::new()), watch::channel(None));
        drivers.insert(id.clone(), DriverHandle { new_order: new_order.clone(), outcome: outcome.clone() });
        let handle = live.handle().clone();
        let target = Target::Terminal { state: self.state, handle: handle.clone(), new_order };
        let driver =
            Driver::new(self.state.settings(), target, handle.members().clone(), Outcome::untouched(live.record()));
        tokio::spawn(async move {
            let outcome = self.drive_to_the_end(driver, &handle).await;
            self.drivers.lock().remove(handle.id());
            done.send_replace(Some(outcome));
        });
        Some(outcome)
    }

    async fn drive_to_the_end(&self, mut driver: Driver, handle: &Handle) -> Outcome {
        let record = || self.state.read().live(handle.id()).map(|live| live.record().clone());
        loop {
            driver = driver.run().await;
            if let Some(record) = record().filter(|record| record.stop().is_none() && !record.will_run_again()) {
                let command_is_spared = record.started().is_none_or(|command| driver.spares(command.pid));
                let settled = async {
                    handle.until(|status| command_is_spared || status.life.command_is_over()).await;
                    self.state.settled(handle.id()).await;
                };
                let _ = tokio::time::timeout(SETTLING, settled).await;
            }
            // An order that came after the last step is a new stop, which this driver carries out too.
            match record() {
                Some(record) if record.is_being_stopped() => {}
                record => return driver.conclude(record.is_some_and(|record| record.stop().is_some())),
            }
        }
    }
}
