//! Threads, their turns and their questions, as hosts and agents' hooks report them.

mod chats;
mod dialogs;
mod observe;
mod questions;
mod repeats;
mod retention;
mod tree;
mod turns;

pub use chats::Verdict;
pub use observe::Observed;
pub use questions::AskOrder;
pub use tree::ThreadChange;
pub use turns::{Effect, Interrupted, Undone, effects};

use parking_lot::Mutex;

use super::checkouts::Checkouts;
use super::naming::Naming;
use super::origins::adopted::Adoption;
use super::pause::Pauses;
use super::state::SharedState;
use super::stop::Stops;

pub struct Threads {
    state: &'static SharedState,
    checkouts: &'static Checkouts,
    naming: &'static Naming,
    adoption: &'static Adoption,
    stops: &'static Stops,
    pauses: &'static Pauses,
    repeats: Mutex<repeats::Repeats>,
}

impl Threads {
    pub(super) fn new(
        state: &'static SharedState,
        checkouts: &'static Checkouts,
        naming: &'static Naming,
        adoption: &'static Adoption,
        stops: &'static Stops,
        pauses: &'static Pauses,
    ) -> Self {
        Self { state, checkouts, naming, adoption, stops, pauses, repeats: Mutex::default() }
    }
}
