//! A terminal's timeout, which counts unpaused time only.

use std::sync::Arc;

use super::Terminals;
use crate::model::terminal::EndReason;
use crate::model::time::Countdown;
use crate::supervisor::state::Handle;
use crate::supervisor::stop::StopOrder;
use crate::{clock, process};

impl Terminals {
    /// Stops the terminal when its timeout has run out.
    pub(super) async fn enforce_timeout(&'static self, handle: Arc<Handle>) {
        let id = handle.id();
        loop {
            let revision = handle.now().revision;
            let Some(timeout) = self.state.read().live(id).and_then(|live| live.record().timeout) else { return };
            let deadline = timeout.clock.deadline();
            if deadline.is_some_and(|deadline| deadline <= clock::uptime()) {
                break;
            }
            tokio::select! {
                _ = handle.until(|status| status.revision != revision) => {}
                () = clock::sleep_until(deadline) => {}
            }
        }
        // One change spends the timeout and orders the stop, so that the next daemon cannot order a second.
        self.state.record(|change| {
            if let Some(timeout) = change.record_mut(id).and_then(|record| record.timeout.as_mut()) {
                timeout.clock = Countdown::Spent;
            }
            let order = StopOrder::because(EndReason::Timeout, "its timeout ran out");
            self.stops.begin_one(change, process::own_actor(), id, order);
        });
    }
}
