//! The watchdog of a terminal's memory limit. A terminal with no limit has none.

use std::sync::Arc;
use std::time::Duration;

use termd_core::terminal::{EndReason, TerminalEvent};

use super::Lifecycle;
use crate::process;
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::stop::StopOrder;

/// The kernel has no event for this short of the memory controller, which termd does not use.
const PERIOD: Duration = Duration::from_secs(1);

impl Lifecycle {
    pub(super) async fn enforce_memory_limit(&'static self, handle: Arc<Handle>, limit: u64) {
        loop {
            handle.until(|status| !status.is_paused() && !status.is_being_stopped).await;
            // What a stop has spared would be spared by the next one too.
            let is_over = self.state.read().live(handle.id()).is_none_or(|live| live.record().was_stopped());
            if is_over || tokio::time::timeout(PERIOD, handle.ended()).await.is_ok() {
                return;
            }
            let ids = self.state.read().with_guests(vec![handle.id().clone()], false);
            if let Some(used) = self.usage.memory_above(limit, &ids).await {
                self.state.update_always(|change| self.stop_for_memory(change, &handle, used));
            }
        }
    }

    fn stop_for_memory(&'static self, change: &mut Change<'_>, handle: &Handle, used: u64) {
        let id = handle.id();
        let Some(record) = change.live(id).map(|live| live.record()) else { return };
        if change.is_paused(record) || record.stop().is_some() {
            return;
        } else if record.would_run_again(self.state.clock().now()) {
            change.apply(id, TerminalEvent::RanOverMemory);
            let guests = change.with_guests(vec![id.clone()], false).split_off(1);
            for guest in guests {
                self.stops.begin_one(
                    change,
                    process::own_actor(),
                    &guest,
                    StopOrder::because(EndReason::Memory, "its agent's terminal passed its memory limit"),
                );
            }
            return self.stops.end_run(change, id, EndReason::Memory);
        }
        let why = format!("it used {} MiB, more than its memory limit", used.div_ceil(1 << 20));
        self.stops.begin_one(change, process::own_actor(), id, StopOrder::because(EndReason::Memory, why));
    }
}
