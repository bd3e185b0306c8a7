//! The operations, in rooms. Each room is a folder that keeps its own state private, and knows only rooms to its left:
//!
//! ```text
//! state ← checkouts ← origins/adopted ← naming, usage ← stop, pause, screens, listing ← origins/kept
//!       ← lifecycle, windows, logs, events, threads ← agents, holders
//! ```
//!
//! Rooms take and return the types of `termd_core`; `rpc` makes wire messages of them.

pub mod agents;
mod checkouts;
pub mod events;
pub mod holders;
mod housekeeping;
#[cfg(any(test, feature = "fuzz"))]
pub mod invariants;
pub mod lifecycle;
pub mod listing;
pub mod logs;
pub mod naming;
pub mod origins;
pub mod pause;
mod screens;
mod settings;
mod state;
pub mod stop;
mod tasks;
#[cfg(test)]
mod tests;
pub mod threads;
pub mod usage;
pub mod windows;

use termd_proto::{Error, Result};

use crate::store::Store;
use state::SharedState;

pub use settings::Settings;
pub use state::{Claim, HolderName};
pub use tasks::{Outbox, detached};

/// There is one, and it lives as long as the process.
pub struct Supervisor {
    pub naming: &'static naming::Naming,
    pub adoption: &'static origins::adopted::Adoption,
    pub stops: &'static stop::Stops,
    pub pauses: &'static pause::Pauses,
    pub listing: &'static listing::Listing,
    pub lifecycle: &'static lifecycle::Lifecycle,
    pub windows: &'static windows::Windows,
    pub logs: &'static logs::Logs,
    pub events: &'static events::Events,
    pub threads: &'static threads::Threads,
    pub agents: &'static agents::Agents,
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
        let checkouts = for_ever(checkouts::Checkouts::new(state)?);
        let adoption = for_ever(origins::adopted::Adoption::new(state, checkouts)?);
        let naming = for_ever(naming::Naming::new(state, adoption, checkouts));
        let stops = for_ever(stop::Stops::new(state, naming, adoption));
        let pauses = for_ever(pause::Pauses::new(state, naming, adoption));
        let screens = for_ever(screens::Screens::new(state.settings().config.log_limit)?);
        let usage = for_ever(usage::Usage::new(state, adoption));
        let listing = for_ever(listing::Listing::new(state, checkouts, naming, adoption, usage));
        let kept = for_ever(origins::kept::Kept::new(state, adoption, stops, screens));
        let lifecycle = for_ever(lifecycle::Lifecycle::new(state, checkouts, naming, stops, kept, usage));
        let windows = for_ever(windows::Windows::new(state, naming, screens, listing));
        let logs = for_ever(logs::Logs::new(state, naming, listing)?);
        let events = for_ever(events::Events::new(state, naming, listing));
        let threads = for_ever(threads::Threads::new(state, checkouts, naming, adoption, stops, pauses));
        let agents = for_ever(agents::Agents::new(state, naming, adoption, stops, windows, threads));
        let holders = for_ever(holders::Holders::new(state, stops, pauses, threads));

        kept.recover().await?;
        adoption.recover().await?;
        stops.recover().await?;
        holders.recover()?;
        pauses.recover().await;
        agents.recover().await?;
        tokio::spawn(lifecycle.watch_newcomers(move |handle| drop(tokio::spawn(logs.watch_readiness(handle)))));
        tokio::spawn(listing.keep_watchers_current());
        tokio::spawn(events.watch_for_stalls());
        tokio::spawn(screens.drop_unused_models());
        tokio::spawn(state.store_deferred_changes());
        tokio::spawn(housekeeping::run(state, lifecycle, threads, checkouts));
        Ok(for_ever(Self {
            naming,
            adoption,
            stops,
            pauses,
            listing,
            lifecycle,
            windows,
            logs,
            events,
            threads,
            agents,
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

    /// Reserves descriptors for a call that lasts.
    pub fn claim_call(&self, descriptors: u64) -> Result<Claim> {
        self.state.read().claim_call(descriptors)
    }

    /// The next daemon would pause again what has been resumed, if that could not be put on the disk.
    pub fn check_may_end(&self) -> Result<()> {
        if !self.state.flush() && !self.state.read().note_releases() {
            return Err(
                Error::refused("the disk is too full to record a resume; the daemon goes on").hint("free some space")
            );
        }
        Ok(())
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
