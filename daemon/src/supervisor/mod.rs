//! The operations, in rooms. Each room is a folder that keeps its own state private, and knows only rooms to its left:
//!
//! ```text
//! state ← naming, adoption ← stop, pause, screens, listing ← terminals, streams ← threads ← holders
//! ```
//!
//! Rooms take and return the types of `model`; `rpc` makes wire messages of them.

pub mod adoption;
pub mod holders;
mod housekeeping;
pub mod listing;
pub mod naming;
pub mod pause;
mod screens;
mod settings;
mod state;
pub mod stop;
pub mod streams;
mod tasks;
pub mod terminals;
pub mod threads;

use termd_proto::Result;

pub use settings::Settings;
pub use state::{Claim, HolderName};
pub use tasks::{Outbox, detached};

use crate::store::Store;
use state::SharedState;

/// There is one, and it lives as long as the process.
pub struct Supervisor {
    pub naming: &'static naming::Naming,
    pub adoption: &'static adoption::Adoption,
    pub stops: &'static stop::Stops,
    pub pauses: &'static pause::Pauses,
    pub listing: &'static listing::Listing,
    pub terminals: &'static terminals::Terminals,
    pub streams: &'static streams::Streams,
    pub threads: &'static threads::Threads,
    pub holders: &'static holders::Holders,
    screens: &'static screens::Screens,
    state: &'static SharedState,
}

/// What the daemon has going on.
pub struct Load {
    pub live_terminals: usize,
    pub screen_models: usize,
    pub port_scans: u64,
}

fn for_ever<T>(room: T) -> &'static T {
    Box::leak(Box::new(room))
}

impl Supervisor {
    /// Takes over whatever the last daemon left, and goes on with it.
    pub async fn start(settings: Settings, store: Store) -> Result<&'static Self> {
        let state = for_ever(SharedState::load(settings, store)?);
        let naming = for_ever(naming::Naming::new(state)?);
        let adoption = for_ever(adoption::Adoption::new(state)?);
        let stops = for_ever(stop::Stops::new(state, naming, adoption));
        let pauses = for_ever(pause::Pauses::new(state, naming, adoption));
        let screens = for_ever(screens::Screens::new(state.settings().config.log_limit)?);
        let listing = for_ever(listing::Listing::new(state, naming, adoption));
        let terminals = for_ever(terminals::Terminals::new(state, naming, stops, screens));
        let streams = for_ever(streams::Streams::new(state, naming, adoption, screens, listing)?);
        let threads = for_ever(threads::Threads::new(state, naming, adoption, stops, pauses));
        let holders = for_ever(holders::Holders::new(state, stops, pauses, threads));

        terminals.recover().await?;
        adoption.recover()?;
        stops.recover()?;
        holders.recover()?;
        pauses.recover().await;
        tokio::spawn(listing.keep_watchers_current());
        tokio::spawn(screens.drop_unused_models());
        tokio::spawn(state.store_deferred_changes());
        tokio::spawn(housekeeping::run(state, terminals, threads));
        Ok(for_ever(Self {
            naming,
            adoption,
            stops,
            pauses,
            listing,
            terminals,
            streams,
            threads,
            holders,
            screens,
            state,
        }))
    }

    pub fn settings(&self) -> &Settings {
        self.state.settings()
    }

    pub fn load(&self) -> Load {
        let live_terminals = self.state.read().all_live().len();
        Load { live_terminals, screen_models: self.screens.count(), port_scans: self.listing.port_scans() }
    }

    /// `None` if the connection must be turned away.
    pub fn claim_connection(&self) -> Option<Claim> {
        self.state.read().claim_connection()
    }

    /// For a call that lasts, and keeps this many descriptors open meanwhile.
    pub fn claim_call(&self, descriptors: u64) -> Result<Claim> {
        self.state.read().claim_call(descriptors)
    }

    /// Waits until no terminal is half frozen, and lets no further signal go out. The daemon calls it last.
    pub async fn quiesce(&self) {
        let handles: Vec<_> = self.state.read().all_live().map(|live| live.handle().clone()).collect();
        for handle in handles {
            std::mem::forget(handle.lock_signals().await);
        }
        self.state.flush();
    }
}
