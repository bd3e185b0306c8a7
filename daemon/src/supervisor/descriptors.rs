//! Sharing out the daemon's descriptors. With none left to read /proc, it could not tell a live process from a dead one.

use std::sync::atomic::{AtomicU64, Ordering};

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::{State, Supervisor};

/// The keeper's socket, the pty and the log.
pub(super) const PER_TERMINAL: u64 = 3;
/// Kept for the daemon's own files, for /proc, and for the clients below.
const RESERVED: u64 = 64;
/// So many connections cost no terminal its place.
const FREE_CONNECTIONS: u64 = 8;
/// Nor do calls that hold so many descriptors between them.
const FREE_CALLS: u64 = 12;
/// So many more connections get in when all else is refused, so that something can be stopped.
const LAST_CONNECTIONS: u64 = 8;

/// How many descriptors clients hold just now.
#[derive(Default)]
pub(super) struct Held {
    connections: AtomicU64,
    calls: AtomicU64,
}

/// Descriptors that count as in use until this is dropped.
pub struct Claim(&'static AtomicU64, u64);

impl Claim {
    fn new(held: &'static AtomicU64, count: u64) -> Self {
        held.fetch_add(count, Ordering::Relaxed);
        Self(held, count)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

impl Supervisor {
    /// `None` if the connection must be turned away.
    pub fn claim_connection(&'static self) -> Option<Claim> {
        let has_room = self.descriptors_in_use(&self.lock()) < self.descriptors_to_share() + LAST_CONNECTIONS;
        // A daemon that took over more terminals than it has room for must still be reachable.
        let is_few = self.held.connections.load(Ordering::Relaxed) < FREE_CONNECTIONS;
        (has_room || is_few).then(|| Claim::new(&self.held.connections, 1))
    }

    /// For a call that lasts, and keeps so many descriptors open meanwhile.
    pub fn claim_call(&'static self, count: u64) -> Result<Claim> {
        if self.held.calls.load(Ordering::Relaxed) + count > FREE_CALLS {
            self.check_descriptors(&self.lock(), count)?;
        }
        Ok(Claim::new(&self.held.calls, count))
    }

    pub(super) fn check_descriptors(&self, state: &State, wanted: u64) -> Result<()> {
        if self.descriptors_in_use(state) + wanted <= self.descriptors_to_share() {
            return Ok(());
        }
        let message = format!("the daemon's limit of {} descriptors is reached", self.settings.open_files);
        Err(Error::new(ErrorReason::LimitReached, message)
            .hint("stop some terminals or clients, or raise the hard limit (ulimit -Hn) and restart the daemon"))
    }

    fn descriptors_to_share(&self) -> u64 {
        self.settings.open_files.saturating_sub(RESERVED)
    }

    fn descriptors_in_use(&self, state: &State) -> u64 {
        let connections = self.held.connections.load(Ordering::Relaxed).saturating_sub(FREE_CONNECTIONS);
        let calls = self.held.calls.load(Ordering::Relaxed).saturating_sub(FREE_CALLS);
        state.live.len() as u64 * PER_TERMINAL + state.watched.len() as u64 + calls + connections
    }
}
