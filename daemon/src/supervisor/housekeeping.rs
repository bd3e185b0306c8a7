//! When old records are forgotten. What is forgotten is up to each room.

use std::time::Duration;

use super::state::SharedState;
use super::tasks::best_effort;
use super::terminals::Terminals;
use super::threads::Threads;
use crate::clock;

/// A sweep follows the end of a terminal by this much, which gathers many ends into one.
const DELAY: Duration = Duration::from_secs(1);
/// The time between sweeps while nothing ends.
const INTERVAL: Duration = Duration::from_secs(3600);

pub async fn run(state: &SharedState, terminals: &Terminals, threads: &Threads) {
    tokio::time::sleep(DELAY).await;
    terminals.clear_leftovers();
    loop {
        best_effort(terminals.sweep());
        best_effort(threads.sweep());
        best_effort(state.update(|change| {
            change.forget_pauses(clock::now().minus(state.settings().config.keep_ended.max(INTERVAL)))?;
            change.trim_audit()
        }));
        let _ = tokio::time::timeout(INTERVAL, state.wakeups().retention_due()).await;
        tokio::time::sleep(DELAY).await;
    }
}
