//! What callers ask of a terminal's life, and the limits on it: starts, restarts, changes, timeouts, memory and retention.

mod admit;
mod amend;
mod continued;
mod create;
mod memory;
mod port;
mod restart;
mod retention;
mod reuse;
mod start;
mod timeout;

use std::sync::Arc;

use termd_core::terminal::Containment;

use super::checkouts::Checkouts;
use super::naming::Naming;
use super::origins::kept::Kept;
use super::state::{Handle, SharedState};
use super::stop::Stops;
use super::usage::Usage;

pub use restart::{RestartOrder, Restarted};
pub use start::{StartOrder, StartReply};

pub struct Lifecycle {
    state: &'static SharedState,
    checkouts: &'static Checkouts,
    naming: &'static Naming,
    stops: &'static Stops,
    kept: &'static Kept,
    usage: &'static Usage,
}

impl Lifecycle {
    pub(super) fn new(
        state: &'static SharedState,
        checkouts: &'static Checkouts,
        naming: &'static Naming,
        stops: &'static Stops,
        kept: &'static Kept,
        usage: &'static Usage,
    ) -> Self {
        Self { state, checkouts, naming, stops, kept, usage }
    }

    /// Gives each live terminal, of either origin, the watchdogs that its record asks for. It never returns.
    pub(super) async fn watch_newcomers(&'static self, watch_reruns: impl Fn(Arc<Handle>)) {
        loop {
            for handle in self.state.wakeups().newcomers().await {
                let Some(record) = self.state.read().live(handle.id()).map(|live| live.record().clone()) else {
                    continue;
                };
                if record.timeout.is_some() {
                    tokio::spawn(self.enforce_timeout(handle.clone()));
                }
                if let Some(limit) = record.options.memory_limit {
                    tokio::spawn(self.enforce_memory_limit(handle.clone(), limit));
                }
                if record.options.rerun.is_some() {
                    watch_reruns(handle.clone());
                }
                if record.containment == Containment::Scan {
                    tokio::spawn(self.watch_for_continue(handle));
                }
            }
        }
    }
}
