//! All that the rooms share: the store, live terminals, pauses, holders, agents and recent events.
//!
//! Anybody may [read](SharedState::read) it. The one way to change it is [`SharedState::update`], which stores a change
//! in one transaction, then announces it, then has the processes reconciled with the tokens. Nothing but the store
//! and the pause marker touches a disk under the lock, and nothing reads /proc or waits there. Every call begins on the daemon's one thread, so a read and the update after it see the same
//! terminals and pauses unless an await lies between them.

mod agents;
mod announce;
mod attendance;
mod audit;
mod change;
mod chats;
mod checkouts;
mod coverage;
mod descriptors;
mod events;
mod filters;
mod handle;
mod holders;
mod owner;
mod pause_marker;
mod pauses;
mod releases;
mod terminals;
#[cfg(test)]
pub(super) mod tests;
mod threads;
mod views;
mod wakeups;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::OsText;
use termd_core::adoption::Agent;
use termd_core::checkout::Checkout;
use termd_core::ids::{TerminalId, Token};
use termd_core::pause::Pause;
use termd_proto::Result;

use super::Settings;
use super::tasks::Pool;
use crate::clock::Clock;
use crate::process::ProcessTable;
use crate::store::{Store, Storing};

pub use attendance::{Attending, Notice};
pub use change::Change;
pub use descriptors::Claim;
pub use handle::{Fetched, Following, Handle, LogSource, Parts, Scanned, SignalLock, Status, Typing};
pub use holders::HolderName;
pub use owner::Ancestry;
pub use terminals::{Live, Viewing};
pub use wakeups::Wakeups;

/// How often changes that a full disk refused are offered to it again.
const RETRY: Duration = Duration::from_millis(250);

/// An entry's output file may be on a mount that does not answer. This many threads can be lost to that.
const FILE_THREADS: usize = 8;

pub struct SharedState {
    settings: Arc<Settings>,
    wakeups: Arc<Wakeups>,
    file_pool: Arc<Pool>,
    state: Mutex<State>,
}

pub struct State {
    settings: Arc<Settings>,
    wakeups: Arc<Wakeups>,
    file_pool: Arc<Pool>,
    store: Store,
    terminals: BTreeMap<TerminalId, Live>,
    /// The pauses in force, oldest first.
    pauses: Vec<Arc<Pause>>,
    /// The pauses that are over, though the disk may not say so yet.
    unstored_releases: Vec<Token>,
    holders: holders::Holders,
    /// Oldest first.
    agents: Arc<Vec<Agent>>,
    checkouts: HashMap<OsText, Checkout>,
    events: events::EventLog,
    /// No new terminal gets this sequence number or a lower one.
    last_sequence: i64,
    /// The folders that the database does not know, as a lost one leaves them. No new terminal gets such an id.
    unknown_folders: HashSet<TerminalId>,
    descriptors: descriptors::Descriptors,
}

impl SharedState {
    /// Loads the pauses and leases. Terminals come later, so that none is ever seen without the pauses that cover it.
    pub fn load(settings: Settings, mut store: Store) -> Result<Self> {
        let (settings, wakeups) = (Arc::new(settings), Arc::new(Wakeups::default()));
        let file_pool = Arc::new(Pool::new(FILE_THREADS)?);
        let unstored_releases = releases::recover(&settings.paths.home, &mut store)?;
        if store.backlog() > 0 {
            wakeups.backlog.notify_one();
        }
        let mut agents = store.agents()?;
        agents.sort_by_key(|agent| agent.process.birth());
        let folders = std::fs::read_dir(&settings.terminals).into_iter().flatten().flatten();
        let mut unknown_folders: HashSet<_> =
            folders.map(|it| TerminalId(it.file_name().to_string_lossy().into())).collect();
        for id in store.terminal_ids()? {
            unknown_folders.remove(&id);
        }
        let state = State {
            settings: settings.clone(),
            wakeups: wakeups.clone(),
            file_pool: file_pool.clone(),
            terminals: BTreeMap::new(),
            pauses: store.pauses_in_force()?.into_iter().map(Arc::new).collect(),
            holders: holders::Holders::with_leases(store.leases()?),
            agents: Arc::new(agents),
            events: events::EventLog::new(settings.clock.now()),
            checkouts: store
                .repos()?
                .into_iter()
                .map(|(path, repo)| (path, Checkout { repo: Some(repo), ..Checkout::default() }))
                .collect(),
            unstored_releases,
            last_sequence: 0,
            unknown_folders,
            descriptors: descriptors::Descriptors::default(),
            store,
        };
        super::tasks::best_effort(state.write_pause_marker());
        Ok(Self { settings, wakeups, file_pool, state: Mutex::new(state) })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn clock(&self) -> &'static dyn Clock {
        self.settings.clock
    }

    pub fn processes(&self) -> &'static dyn ProcessTable {
        self.settings.processes
    }

    /// The threads that read the files that entries write to.
    pub fn file_pool(&self) -> &Pool {
        &self.file_pool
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
    pub fn update_always<T>(&self, work: impl FnOnce(&mut Change<'_>) -> T) -> T {
        self.update_or_defer(|change| Ok(work(change))).expect("a deferred commit does not fail")
    }

    fn change<T>(&self, storing: Storing, work: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let mut change = Change::begin(&mut state);
        let value = work(&mut change)?;
        let after_commit = change.commit(storing)?;
        drop(state);
        after_commit.into_iter().for_each(|work| work());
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

    /// Takes what has been deleted out of the database's journal and copies too.
    pub fn scrub(&self, terminals: &[TerminalId]) {
        self.state.lock().store.scrub(&self.settings.paths.database(), terminals);
    }

    /// Tries to store deferred changes, and says whether all is stored.
    pub fn flush(&self) -> bool {
        let mut state = self.state.lock();
        state.store.flush();
        state.settle_releases();
        state.is_stored()
    }
}

impl State {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn clock(&self) -> &'static dyn Clock {
        self.settings.clock
    }

    /// The store, for queries. Its writing methods need `&mut`, which only a [`Change`] has.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether no change waits for room on the disk.
    pub fn is_stored(&self) -> bool {
        self.store.backlog() == 0
    }
}
