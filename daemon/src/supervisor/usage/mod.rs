//! What terminals and chats cost. Nothing is measured unless somebody looks, or a memory limit is set.

mod board;
mod groups;
mod meter;
mod unmanaged;

use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::TerminalId;
use termd_core::views::TerminalView;

use super::origins::adopted::Adoption;
use super::state::{Handle, SharedState};
use super::tasks::blocking;
use crate::process::{self, bounded};
use groups::{Group, Owner};
use meter::Meter;

pub use board::{AgentCost, Costs, Watcher};

/// A single figure for CPU use is the difference between two samples this far apart.
pub const PERIOD: Duration = Duration::from_millis(200);

pub struct Usage {
    state: &'static SharedState,
    adoption: &'static Adoption,
}

impl Usage {
    pub(super) fn new(state: &'static SharedState, adoption: &'static Adoption) -> Self {
        Self { state, adoption }
    }

    /// Adds their figures to those of the terminals that are live. It takes one period.
    pub async fn measure(&self, terminals: &mut [TerminalView]) {
        let ids: Vec<_> = terminals.iter().map(|view| view.record.id.clone()).collect();
        let groups: Vec<_> = self.live_handles(&ids).into_iter().map(Group::Terminal).collect();
        let mut meter = Meter::new(self.state.settings()).sample(groups.clone()).await;
        tokio::time::sleep(PERIOD).await;
        meter = meter.sample(groups).await;
        for view in terminals {
            view.usage = meter.total([&Owner::Terminal(view.record.id.clone())]);
        }
    }

    /// The memory that these terminals use together.
    pub async fn memory(&self, terminals: &[TerminalId]) -> u64 {
        let (handles, measure) = (self.live_handles(terminals), |handle: Arc<Handle>| {
            process::usage::memory(&handle.list_members_blocking())
        });
        if handles.is_empty() {
            0
        } else {
            blocking(move || bounded::map(handles, measure).into_iter().flatten().sum()).await
        }
    }

    /// As `memory`, if that is above the limit.
    pub async fn memory_above(&self, limit: u64, terminals: &[TerminalId]) -> Option<u64> {
        let handles = self.live_handles(terminals);
        blocking(move || {
            process::usage::memory_above(
                limit,
                &handles.iter().flat_map(|it| it.list_members_blocking()).collect::<Vec<_>>(),
            )
        })
        .await
    }

    fn live_handles(&self, ids: &[TerminalId]) -> Vec<Arc<Handle>> {
        let state = self.state.read();
        ids.iter().filter_map(|id| Some(state.live(id)?.handle().clone())).collect()
    }
}
