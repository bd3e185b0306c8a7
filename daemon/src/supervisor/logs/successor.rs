//! The terminal that takes another's place after `restart` or `run --replace`, which a follower of logs goes on to.

use std::time::{Duration, Instant};

use termd_core::ids::TerminalId;
use termd_core::terminal::{EndReason, Life, Restart, Terminal};

use crate::supervisor::state::{SharedState, State};

/// A restart whose new terminal has not come this long after the old one's end has failed. It may wait for the stops of others.
const RESTART_TIMEOUT: Duration = Duration::from_secs(30);
/// A replacement is not announced, but follows the stop at once.
const REPLACE_TIMEOUT: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(10);

pub(super) fn follows(state: &State, old: &TerminalId, new: &Terminal) -> bool {
    state.record(old).is_ok_and(|old| {
        let is_its_restart =
            matches!(old.restart(), Some(Restart::Pending(request)) if Some(request) == new.request_id.as_ref());
        is_its_restart
            || new.sequence > old.sequence
                && old.name.is_some()
                && (&old.name, &old.workspace) == (&new.name, &new.workspace)
    })
}

/// Waits for the successor of a terminal that has ended, if one may be on its way.
pub(super) async fn arrival(state: &SharedState, old: &TerminalId) -> Option<TerminalId> {
    let record = state.read().record(old).ok()?;
    let Life::Ended { reason: EndReason::Stop, at, .. } = record.life() else { return None };
    let request = if let Some(Restart::Pending(request)) = record.restart() { Some(request) } else { None };
    let timeout = if request.is_some() { RESTART_TIMEOUT } else { REPLACE_TIMEOUT };
    let deadline = Instant::now() + timeout.saturating_sub(state.clock().now().since(at));
    loop {
        let found = match request {
            Some(request) => state.read().store().terminal_of_request(request).ok()?,
            None => state.read().store().newest_named(record.name.as_ref()?, Some(&record.workspace)).ok()?,
        };
        match found.filter(|id| id != old) {
            None if Instant::now() < deadline => tokio::time::sleep(POLL).await,
            found => return found,
        }
    }
}
