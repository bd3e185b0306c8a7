//! Reading terminals' logs, and waiting for a text, a port, a check or an exit.

mod lines;
mod probe;
mod ready;
mod single;
mod successor;
mod wait;

use termd_proto::Result;

use super::listing::Listing;
use super::naming::Naming;
use super::state::SharedState;
use super::tasks::Pool;

pub use lines::{LineSource, LinesQuery, MergedLine, MergedLines, Progress};
pub use ready::{Awaited, Explanation, NotReady, ReadyOrder};
pub use single::{LogPiece, LogQuery};
pub use wait::Conditions;

const READER_THREADS: usize = 2;

pub struct Logs {
    state: &'static SharedState,
    naming: &'static Naming,
    listing: &'static Listing,
    /// These threads search logs, which takes as long as the logs are.
    readers: Pool,
}

impl Logs {
    pub(super) fn new(state: &'static SharedState, naming: &'static Naming, listing: &'static Listing) -> Result<Self> {
        Ok(Self { state, naming, listing, readers: Pool::new(READER_THREADS)? })
    }
}
