//! Adopting the commands that agents run with their own shell tool, and finding what nobody owns.
//!
//! An adopted command is a live terminal with no keeper and no pty: an *entry*. So stops, pauses and listings treat it
//! like any other. This room only finds entries, when somebody asks or a tool call ends, and sees them end.

mod entries;
mod look;
mod output;
mod reports;
mod sandbox;
mod strays;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use termd_proto::Result;

pub use output::Following;
pub use reports::{Report, ShellCall};
pub use sandbox::Sandboxed;
pub use strays::Stray;

use super::state::SharedState;
use super::tasks::Pool;
use crate::model::adoption::{Calls, CommandKey};
use crate::model::ids::{TerminalId, ThreadId};
use crate::output::log::mirror::Mirror;
use crate::process::ports::Listener;
use crate::process::tracker::Tracker;

/// An agent's output file may be on a mount that does not answer. This many threads can be lost to that.
const OUTPUT_THREADS: usize = 8;

pub struct Adoption {
    state: &'static SharedState,
    tracker: Arc<Tracker>,
    calls: Mutex<Calls>,
    entries: Mutex<HashMap<TerminalId, Entry>>,
    /// Locked for the whole of a look.
    looking: tokio::sync::Mutex<()>,
    /// Rises whenever an entry is made.
    generation: AtomicU64,
    /// Whether some entry was in a network namespace of its own at the last look.
    has_isolated: AtomicBool,
    output_pool: Pool,
}

/// What this room knows of a live entry besides its record.
#[derive(Clone)]
struct Entry {
    key: CommandKey,
    mirror: Arc<tokio::sync::Mutex<Mirror>>,
}

impl Adoption {
    pub(super) fn new(state: &'static SharedState) -> Result<Self> {
        let config = &state.settings().config;
        Ok(Self {
            state,
            tracker: Arc::new(Tracker::new([&config.never_adopt[..], &config.spare].concat())),
            calls: Mutex::default(),
            entries: Mutex::default(),
            looking: <_>::default(),
            generation: AtomicU64::new(0),
            has_isolated: false.into(),
            output_pool: Pool::new(OUTPUT_THREADS)?,
        })
    }

    /// While this stays the same, no process has passed from a terminal or from nobody to an entry.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    /// The sockets of entries that are in network namespaces of their own. It blocks.
    pub fn isolated_listeners(&self) -> Vec<Listener> {
        if self.has_isolated.load(Ordering::Relaxed) { self.tracker.isolated_listeners() } else { Vec::new() }
    }

    /// The entries whose tool calls have not returned, as far as hooks have told.
    pub fn entries_in_calls(&self) -> Vec<TerminalId> {
        self.calls.lock().iter().filter(|call| call.ended.is_none()).filter_map(|call| call.entry.clone()).collect()
    }

    /// For each thread whose agent is waiting for an entry, that entry.
    pub fn awaited_entries(&self) -> HashMap<ThreadId, TerminalId> {
        let calls = self.calls.lock();
        let awaited = calls.iter().filter(|call| call.is_latest && call.ended.is_none());
        awaited.filter_map(|call| Some((call.thread.clone(), call.entry.clone()?))).collect()
    }
}
