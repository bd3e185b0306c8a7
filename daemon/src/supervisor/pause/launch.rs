//! Starting the held terminals that no token covers any more.

use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::Order;

use super::Pauses;
use crate::supervisor::state::Handle;

/// How long a stalled keeper may hold up the start of the next held terminal.
const TIMEOUT: Duration = Duration::from_secs(2);

impl Pauses {
    /// Starts them one after the other, in order of creation.
    pub(super) async fn launch_when_free(&self) {
        loop {
            match self.launch_next() {
                Some(handle) => drop(handle.started_or_held(TIMEOUT).await),
                None => self.launch_due.notified().await,
            }
        }
    }

    fn launch_next(&self) -> Option<Arc<Handle>> {
        let (handle, record) = self.state.update_always(|change| {
            let free = change.all_live().filter(|live| !live.transient().launched && !change.is_settled(live));
            let next = free.min_by_key(|live| live.record().sequence)?;
            let (handle, record) = (next.handle().clone(), next.record().clone());
            change.transient_mut(handle.id())?.launched = true;
            Some((handle, record))
        })?;
        handle.continue_keeper();
        // A rerun is held only if the last daemon died in the instant of starting it.
        handle.tell(&[if record.reruns().total == 0 {
            Order::Go
        } else {
            crate::process::keeper::rerun_order(&record, None)
        }]);
        Some(handle)
    }
}
