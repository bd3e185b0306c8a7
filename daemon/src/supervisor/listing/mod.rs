//! Describing what there is: lists, one terminal, owners, briefs, tabs and the audit trail.
//!
//! It owns what is found out only when somebody looks: terminals' ports and last lines.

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

pub use brief::Brief;
pub use list::{List, ListFilter, Member, Notices};

use super::adoption::Adoption;
use super::naming::Naming;
use super::state::SharedState;
use crate::process::ports::PortMap;

/// After a start or output, previews and ports are looked at this soon, and again at doubling intervals.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const LOOKS: u32 = 6;

pub struct Listing {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    /// Locked for the whole of a search, so that none works from what an older one saw.
    ports: Arc<Mutex<PortMap>>,
    port_scans: AtomicU64,
}

impl Listing {
    pub(super) fn new(state: &'static SharedState, naming: &'static Naming, adoption: &'static Adoption) -> Self {
        Self { state, naming, adoption, ports: Arc::default(), port_scans: AtomicU64::new(0) }
    }

    /// Keeps previews and ports current for clients that watch events. With none, or with no output, it sleeps.
    pub(super) async fn keep_watchers_current(&'static self) {
        let wakeups = self.state.wakeups();
        loop {
            wakeups.activity().await;
            let mut look = 0;
            while look < LOOKS && self.state.read().has_watchers() {
                tokio::time::sleep(FIRST_LOOK).await;
                self.adoption.copy_all_output().await;
                self.refresh_previews();
                self.refresh_ports().await;
                let activity = tokio::time::timeout(FIRST_LOOK * ((1 << look) - 1), wakeups.activity()).await;
                look = if activity.is_ok() { 0 } else { look + 1 };
            }
        }
    }
}
