//! A terminal's life: its start, its keeper's reports, its limits, its reruns, its end, its restart, and forgetting it.
//!
//! Nothing else adds a live terminal or ends one.

mod admit;
mod amend;
mod continued;
mod create;
mod end;
mod memory;
mod originals;
mod port;
mod recover;
mod reports;
mod rerun;
mod restart;
mod retention;
mod reuse;
mod start;
mod timeout;
mod unrecorded;

use parking_lot::Mutex;

pub use amend::Amendment;
pub use restart::{RestartOrder, Restarted};
pub use start::{StartOrder, StartReply};

use super::naming::Naming;
use super::screens::Screens;
use super::state::SharedState;
use super::stop::Stops;

pub struct Terminals {
    state: &'static SharedState,
    naming: &'static Naming,
    stops: &'static Stops,
    screens: &'static Screens,
    originals: Mutex<originals::Originals>,
}

impl Terminals {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        stops: &'static Stops,
        screens: &'static Screens,
    ) -> Self {
        Self { state, naming, stops, screens, originals: Mutex::default() }
    }
}
