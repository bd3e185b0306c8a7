//! All that the rooms share: the store, live terminals, pauses, holders, agents and recent events.
//!
//! Anybody may [read](SharedState::read) it. The one way to change it is [`SharedState::update`], which stores a change
//! in one transaction, then announces it, then has the processes reconciled with the tokens. The lock is never held
//! across an await, and every call begins on the daemon's one thread, so a read and the update after it see the same
//! terminals and pauses unless an await lies between them.

mod agents;
mod announce;
mod attendance;
mod audit;
mod change;
mod coverage;
mod descriptors;
mod events;
mod filters;
mod handle;
mod holders;
mod owner;
mod pauses;
mod terminals;
#[cfg(test)]
mod tests;
mod threads;
mod views;
mod wakeups;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_proto::Result;

pub use attendance::{Attending, Notice};
pub use change::Change;
pub use descriptors::Claim;
pub use handle::{Handle, Scanned, SignalLock, Status, TERMINALS, Typing, folder_of};
pub use holders::HolderName;
pub use terminals::{Live, Viewing};
pub use wakeups::Wakeups;

use super::Settings;
use crate::model::adoption::Agent;
use crate::model::ids::TerminalId;
use crate::model::pause::Pause;
use crate::store::{Store, Storing};

/// How often changes that a full disk refused are offered to it again.
const RETRY: Duration = Duration::from_millis(250);

pub struct SharedState {
    settings: Arc<Settings>,
    wakeups: Arc<Wakeups>,
    state: Mutex<State>,
}

pub struct State {
    settings: Arc<Settings>,
    wakeups: Arc<Wakeups>,
    store: Store,
    terminals: BTreeMap<TerminalId, Live>,
    /// Those in force, oldest first.
    pauses: Vec<Arc<Pause>>,
    holders: holders::Holders,
    /// Oldest first.
    agents: Arc<Vec<Agent>>,
    events: events::EventLog,
    /// No new terminal gets this sequence number or a lower one.
    last_sequence: i64,
    descriptors: descriptors::Descriptors,
}

impl SharedState {
    /// Loads the pauses and leases. Terminals come later, so that none is ever seen without the pauses that cover it.
    pub fn load(settings: Settings, store: Store) -> Result<Self> {
        let (settings, wakeups) = (Arc::new(settings), Arc::new(Wakeups::default()));
        let mut agents = store.agents()?;
        agents.sort_by_key(|agent| agent.process.birth());
        let state = State {
            settings: settings.clone(),
            wakeups: wakeups.clone(),
            terminals: BTreeMap::new(),
            pauses: store.pauses_in_force()?.into_iter().map(Arc::new).collect(),
            holders: holders::Holders::with_leases(store.leases()?),
            agents: Arc::new(agents),
            events: events::EventLog::new(),
            last_sequence: 0,
            descriptors: descriptors::Descriptors::default(),
            store,
        };
        super::tasks::best_effort(state.write_pause_marker());
        Ok(Self { settings, wakeups, state: Mutex::new(state) })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn wakeups(&self) -> &Wakeups {
        &self.wakeups
    }

    pub fn read(&self) -> impl Deref<Target = State> {
        self.state.lock()
    }

    /// Makes a change whole or not at all: an error, a panic or a full disk takes it back, in memory too.
    pub fn update<T>(&self, work: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.change(Storing::Now, work)
    }

    /// As `update`, for a change that only releases something or records a fact. It takes effect on a full disk too,
    /// and is stored when there is room.
    pub fn update_or_defer<T>(&self, work: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.change(Storing::WhenThereIsRoom, work)
    }

    /// As `update_or_defer`, for work that cannot fail.
    pub fn record<T>(&self, work: impl FnOnce(&mut Change<'_>) -> T) -> T {
        self.update_or_defer(|change| Ok(work(change))).expect("a deferred commit does not fail")
    }

    fn change<T>(&self, storing: Storing, work: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let mut change = Change::begin(&mut state);
        let value = work(&mut change)?;
        let sequels = change.commit(storing)?;
        drop(state);
        sequels.into_iter().for_each(|sequel| sequel());
        Ok(value)
    }

    /// Waits until `check` has an answer. It is asked again whenever pauses, freezes, threads or holders change.
    pub async fn until<T>(&self, mut check: impl FnMut(&State) -> Result<Option<T>>) -> Result<T> {
        let mut changes = self.wakeups.changes();
        loop {
            if let Some(answer) = check(&self.read())? {
                return Ok(answer);
            }
            let _ = changes.changed().await;
        }
    }

    /// Returns when a terminal's processes agree with the tokens, or it has ended.
    pub async fn settled(&self, id: &TerminalId) {
        let _ = self.until(|state| Ok(state.live(id).is_none_or(|live| state.is_settled(live)).then_some(()))).await;
    }

    /// Stores deferred changes as soon as there is room. It never returns.
    pub async fn store_deferred_changes(&self) {
        loop {
            self.wakeups.backlog.notified().await;
            tracing::warn!("the database takes no changes; they are kept in memory until it does");
            while !self.flush() {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Tries to store deferred changes, and says whether all is stored.
    pub fn flush(&self) -> bool {
        let mut state = self.state.lock();
        state.store.flush();
        state.is_stored()
    }
}

impl State {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// For queries. Its writing methods need `&mut`, which only a [`Change`] has.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether no change waits for room on the disk.
    pub fn is_stored(&self) -> bool {
        self.store.backlog() == 0
    }
}
