//! When old records are forgotten. What is forgotten is up to each room.

use std::time::Duration;

use super::checkouts::Checkouts;
use super::lifecycle::Lifecycle;
use super::state::SharedState;
use super::tasks::best_effort;
use super::threads::Threads;
use crate::store;

/// A sweep follows the end of a terminal by this much, which gathers many ends into one.
const DELAY: Duration = Duration::from_secs(1);
/// The time between sweeps while nothing ends.
const INTERVAL: Duration = Duration::from_secs(3600);

pub async fn run(state: &SharedState, lifecycle: &Lifecycle, threads: &Threads, checkouts: &Checkouts) {
    tokio::time::sleep(DELAY).await;
    loop {
        best_effort(lifecycle.sweep().await);
        best_effort(threads.sweep());
        best_effort(checkouts.sweep());
        best_effort(state.update(|change| {
            change.forget_pauses(change.clock().now().minus(state.settings().config.keep_ended.max(INTERVAL)))?;
            change.trim_audit()
        }));
        store::forget_old_backups(&state.settings().paths.database(), state.settings().config.keep_ended.max(INTERVAL));
        let _ = tokio::time::timeout(INTERVAL, state.wakeups().retention_due()).await;
        tokio::time::sleep(DELAY).await;
    }
}
