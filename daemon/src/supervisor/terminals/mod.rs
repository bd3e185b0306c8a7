//! A terminal's life: its start, its keeper's reports, its timeout, its end, and forgetting it.
//!
//! Nothing else adds a live terminal or ends one.

mod admit;
mod create;
mod end;
mod recover;
mod reports;
mod retention;
mod start;
mod timeout;
mod unrecorded;

pub use start::{Inheritance, StartOrder, StartReply};

use super::naming::Naming;
use super::screens::Screens;
use super::state::SharedState;
use super::stop::Stops;

pub struct Terminals {
    state: &'static SharedState,
    naming: &'static Naming,
    stops: &'static Stops,
    screens: &'static Screens,
}

impl Terminals {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        stops: &'static Stops,
        screens: &'static Screens,
    ) -> Self {
        Self { state, naming, stops, screens }
    }
}
