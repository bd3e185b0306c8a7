//! Describing what there is: lists, one terminal, owners, briefs, tabs and the audit trail.
//!
//! It owns what is found out only when somebody looks: terminals' ports and last lines.

mod board;
mod brief;
mod foreground;
mod list;
mod ports;
mod previews;
mod tabs;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tokio::sync::Mutex;

use super::checkouts::Checkouts;
use super::naming::Naming;
use super::origins::adopted::Adoption;
use super::state::SharedState;
use super::usage::Usage;
use crate::process::ports::PortMap;

pub use board::Board;
pub use brief::Brief;
pub use list::{List, ListFilter, MemberView, Notices};

/// After a start or output, previews and ports are looked at this soon, and again at doubling intervals.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LOOKS: u32 = 6;

pub struct Listing {
    state: &'static SharedState,
    checkouts: &'static Checkouts,
    naming: &'static Naming,
    adoption: &'static Adoption,
    usage: &'static Usage,
    /// Locked for the whole of a search, so that none works from what an older one saw.
    ports: Arc<Mutex<PortMap>>,
    port_scans: AtomicU64,
}

impl Listing {
    pub(super) fn new(
        state: &'static SharedState,
        checkouts: &'static Checkouts,
        naming: &'static Naming,
        adoption: &'static Adoption,
        usage: &'static Usage,
    ) -> Self {
        Self { state, checkouts, naming, adoption, usage, ports: Arc::default(), port_scans: AtomicU64::new(0) }
    }

    /// The `notify` program is told when an agent's server ends, and only its port shows it to be one.
    fn has_watchers(&self) -> bool {
        let state = self.state.read();
        state.has_watchers() || !state.settings().config.notify.is_empty() && !state.agents().is_empty()
    }

    /// Keeps previews and ports current for clients that watch events. With none, or with no output, it sleeps.
    pub(super) async fn keep_watchers_current(&'static self) {
        let wakeups = self.state.wakeups();
        loop {
            wakeups.activity().await;
            let mut look = 0;
            while look < LOOKS && self.has_watchers() {
                tokio::time::sleep(FIRST_LOOK).await;
                self.state.refresh_logs().await;
                self.refresh_previews().await;
                self.refresh_ports().await;
                self.checkouts.refresh_live().await;
                let activity = tokio::time::timeout(FIRST_LOOK * ((1 << look) - 1), wakeups.activity()).await;
                look = if activity.is_ok() { 0 } else { look + 1 };
            }
        }
    }
}
