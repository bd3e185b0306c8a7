//! What a window does with a terminal: attaching, typing, resizing, signalling, and reading the screen.
//!
//! Each client has a task of its own, which reads from the log at its own pace. So none can hold up another.

mod attach;
mod control;
mod frames;
mod input;
mod keyboard;
mod registry;
mod viewer;

use super::listing::Listing;
use super::naming::Naming;
use super::screens::Screens;
use super::state::SharedState;

pub use attach::{AttachInput, Attachment};
pub use frames::{Frame, Watch};
pub use input::{Input, Sent};
pub use viewer::Shown;

pub struct Windows {
    state: &'static SharedState,
    naming: &'static Naming,
    screens: &'static Screens,
    listing: &'static Listing,
}

impl Windows {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        screens: &'static Screens,
        listing: &'static Listing,
    ) -> Self {
        Self { state, naming, screens, listing }
    }
}
