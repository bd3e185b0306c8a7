//! Telling clients and the user of changes.

mod notices;
mod stalls;
mod stream;

use super::listing::Listing;
use super::naming::Naming;
use super::state::SharedState;

pub use notices::Notification;
pub use stream::Update;

pub struct Events {
    state: &'static SharedState,
    naming: &'static Naming,
    listing: &'static Listing,
}

impl Events {
    pub(super) fn new(state: &'static SharedState, naming: &'static Naming, listing: &'static Listing) -> Self {
        Self { state, naming, listing }
    }
}
