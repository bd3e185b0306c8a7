//! Threads, their turns and their questions, as hosts and agents' hooks report them.

mod observe;
mod questions;
mod retention;
mod tree;
mod turns;

pub use observe::Observed;
pub use questions::AskOrder;
pub use tree::ThreadChange;
pub use turns::{Effect, Interrupted, Undone};

use super::adoption::Adoption;
use super::naming::Naming;
use super::pause::Pauses;
use super::state::SharedState;
use super::stop::Stops;

pub struct Threads {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    stops: &'static Stops,
    pauses: &'static Pauses,
}

impl Threads {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        adoption: &'static Adoption,
        stops: &'static Stops,
        pauses: &'static Pauses,
    ) -> Self {
        Self { state, naming, adoption, stops, pauses }
    }
}
