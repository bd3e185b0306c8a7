//! What flows in and out of terminals: attachments, input, logs, screens, waits and events.
//!
//! Each client has a task of its own, which reads from the log at its own pace. So none can hold up another.

mod attach;
mod control;
mod events;
mod frames;
mod input;
mod lines;
mod logs;
mod notices;
mod probe;
mod successor;
mod viewer;
mod wait;
mod windows;

use termd_proto::Result;

pub use attach::{AttachInput, Attachment};
pub use events::Update;
pub use frames::{Frame, Watch};
pub use input::Input;
pub use lines::{LinesQuery, MergedLine, MergedLines, Progress, Speaker};
pub use logs::{LogPiece, LogQuery};
pub use viewer::Shown;
pub use wait::Conditions;

use super::adoption::Adoption;
use super::listing::Listing;
use super::naming::Naming;
use super::screens::Screens;
use super::state::SharedState;
use super::tasks::Pool;

const READER_THREADS: usize = 2;

pub struct Streams {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    screens: &'static Screens,
    listing: &'static Listing,
    /// For searching logs, which takes as long as they are.
    readers: Pool,
}

impl Streams {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        adoption: &'static Adoption,
        screens: &'static Screens,
        listing: &'static Listing,
    ) -> Result<Self> {
        Ok(Self { state, naming, adoption, screens, listing, readers: Pool::new(READER_THREADS)? })
    }
}
