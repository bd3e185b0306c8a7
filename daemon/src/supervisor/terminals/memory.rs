//! The watchdog of a terminal's memory limit. A terminal with no limit has none.

use std::sync::Arc;
use std::time::Duration;

use super::Terminals;
use crate::clock;
use crate::model::rerun;
use crate::model::terminal::{EndReason, Life, Terminal};
use crate::process::{self, usage};
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::stop::StopOrder;
use crate::supervisor::tasks::blocking;

/// The kernel has no event for this short of the memory controller, which termd does not use.
const PERIOD: Duration = Duration::from_secs(1);

impl Terminals {
    pub(super) async fn enforce_memory_limit(&'static self, handle: Arc<Handle>, limit: u64) {
        loop {
            handle.until(|status| !status.is_paused() && !status.is_being_stopped).await;
            // What a stop has spared would be spared by the next one too.
            let is_over = self.state.read().live(handle.id()).is_none_or(|live| live.record().was_stopped);
            if is_over || tokio::time::timeout(PERIOD, handle.ended()).await.is_ok() {
                return;
            }
            let group = handle.group().clone();
            let measure = move || {
                let members = group.lock().list().members;
                usage::memory_above(limit, &members)
            };
            if let Some(used) = blocking(measure).await {
                self.state.record(|change| self.stop_for_memory(change, &handle, used));
            }
        }
    }

    fn stop_for_memory(&'static self, change: &mut Change<'_>, handle: &Handle, used: u64) {
        let id = handle.id();
        let is_paused = change.live(id).is_none_or(|live| change.is_paused(live.record()));
        let Some(record) = change.record_mut(id).filter(|record| !is_paused && record.stop.is_none()) else { return };
        if would_run_again(record) {
            record.reruns.over_memory = true;
            return self.stops.end_run(change, id, EndReason::Memory);
        }
        let why = format!("it used {} MiB, more than its memory limit", used.div_ceil(1 << 20));
        self.stops.begin_one(change, process::own_actor(), id, StopOrder::because(EndReason::Memory, why));
    }
}

fn would_run_again(record: &Terminal) -> bool {
    match (record.life, record.options.rerun, record.started) {
        (Life::Restarting { .. }, ..) => true,
        (Life::Running, Some(policy), Some(started)) => {
            let now = clock::now();
            let running = rerun::time_running(record, now.since(started.at), now);
            record.reruns.after_run(policy, false, running).is_some()
        }
        _ => false,
    }
}
