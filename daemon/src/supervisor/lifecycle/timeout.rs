//! A terminal's timeout, which counts unpaused time only.

use std::sync::Arc;

use termd_core::terminal::{EndReason, TerminalEvent};

use super::Lifecycle;
use crate::process;
use crate::supervisor::state::Handle;
use crate::supervisor::stop::StopOrder;

impl Lifecycle {
    /// Stops the terminal when its timeout has run out.
    pub(super) async fn enforce_timeout(&'static self, handle: Arc<Handle>) {
        let id = handle.id();
        loop {
            let revision = handle.now().revision;
            let Some(timeout) = self.state.read().live(id).and_then(|live| live.record().timeout) else { return };
            let deadline = timeout.clock.deadline();
            if deadline.is_some_and(|deadline| deadline <= self.state.clock().uptime()) {
                break;
            }
            tokio::select! {
                _ = handle.until(|status| status.revision != revision) => {}
                () = self.state.clock().sleep_until(deadline) => {}
            }
        }
        // One change spends the timeout and orders the stop, so that the next daemon cannot order a second.
        self.state.update_always(|change| {
            change.apply(id, TerminalEvent::TimedOut);
            let order = StopOrder::because(EndReason::Timeout, "its timeout ran out");
            self.stops.begin_one(change, process::own_actor(), id, order);
        });
    }
}
