//! Sharing out the daemon's descriptors. With none left to read /proc, it could not tell a live process from a dead one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::State;

/// The keeper's socket, the pty and the log.
const PER_TERMINAL: u64 = 3;
/// Kept for the daemon's own files, for /proc, and for the three allowances below.
const RESERVED: u64 = 64;
/// Connections may use this many descriptors before they count against the limit.
const FREE_FOR_CONNECTIONS: u64 = 8;
/// Lasting calls may use this many before they do.
const FREE_FOR_CALLS: u64 = 12;
/// This many more connections are accepted when all else is refused, so that something can be stopped.
const LAST_CONNECTIONS: u64 = 8;

/// How many descriptors clients use just now.
#[derive(Default)]
pub(super) struct Descriptors {
    connections: Arc<AtomicU64>,
    calls: Arc<AtomicU64>,
}

/// Descriptors that count as in use until this is dropped.
pub struct Claim {
    counter: Arc<AtomicU64>,
    count: u64,
}

impl Claim {
    fn new(counter: &Arc<AtomicU64>, count: u64) -> Self {
        counter.fetch_add(count, Ordering::Relaxed);
        Self { counter: counter.clone(), count }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.counter.fetch_sub(self.count, Ordering::Relaxed);
    }
}

impl State {
    /// `None` if the connection must be turned away.
    pub fn claim_connection(&self) -> Option<Claim> {
        let has_room = self.descriptors_in_use() < self.descriptors_to_share() + LAST_CONNECTIONS;
        // A daemon that took over more terminals than it has room for must still be reachable.
        let is_among_first = self.descriptors.connections.load(Ordering::Relaxed) < FREE_FOR_CONNECTIONS;
        (has_room || is_among_first).then(|| Claim::new(&self.descriptors.connections, 1))
    }

    /// Reserves descriptors for a call that lasts.
    pub fn claim_call(&self, count: u64) -> Result<Claim> {
        if self.descriptors.calls.load(Ordering::Relaxed) + count > FREE_FOR_CALLS {
            self.check_descriptors(count)?;
        }
        Ok(Claim::new(&self.descriptors.calls, count))
    }

    pub fn check_descriptors_for_terminal(&self) -> Result<()> {
        self.check_descriptors(PER_TERMINAL)
    }

    pub(super) fn check_descriptors(&self, wanted: u64) -> Result<()> {
        if self.descriptors_in_use() + wanted <= self.descriptors_to_share() {
            return Ok(());
        }
        let message = format!("the daemon's limit of {} descriptors is reached", self.settings.open_files);
        Err(Error::new(ErrorReason::LimitReached, message)
            .hint("stop some terminals or clients, or raise the hard limit (ulimit -Hn) and restart the daemon"))
    }

    fn descriptors_to_share(&self) -> u64 {
        self.settings.open_files.saturating_sub(RESERVED)
    }

    fn descriptors_in_use(&self) -> u64 {
        let connections = self.descriptors.connections.load(Ordering::Relaxed).saturating_sub(FREE_FOR_CONNECTIONS);
        let calls = self.descriptors.calls.load(Ordering::Relaxed).saturating_sub(FREE_FOR_CALLS);
        self.terminals.len() as u64 * PER_TERMINAL + self.holders.process_count() as u64 + calls + connections
    }
}
