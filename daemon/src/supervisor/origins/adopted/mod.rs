//! Adopting the commands that agents run with their own shell tool, and finding what nobody owns.
//!
//! An adopted command is a live terminal with no keeper and no pty: an *entry*. So stops, pauses and listings treat it
//! like any other. This room only finds entries, when somebody asks or a tool call ends, and sees them end.

mod entries;
mod everything;
mod output;
pub mod port_holders;
mod reports;
mod sandbox;
mod strays;
mod survey;
mod told;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use termd_agents::SharedPrograms;
use termd_core::adoption::{Adopted, Calls, CommandKey, Registry};
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::{Identity, OsText};
use termd_proto::Result;

use crate::process::ports::Listener;
use crate::process::tracker::{Ceding, Tracker};
use crate::supervisor::checkouts::Checkouts;
use crate::supervisor::state::SharedState;

pub use reports::Report;
pub use sandbox::Sandboxed;
pub use strays::{Stray, Strays};
pub use told::FirstOutput;

pub struct Adoption {
    state: &'static SharedState,
    checkouts: &'static Checkouts,
    tracker: Arc<Tracker>,
    entries: Mutex<HashMap<CommandKey, Entry>>,
    /// The entries that have ended before their calls returned, by agent and call.
    ended_in_calls: Mutex<HashMap<(Identity, String), TerminalId>>,
    told: Mutex<HashMap<told::CallKey, Arc<told::Told>>>,
    /// This is locked for the whole of a survey.
    surveying: tokio::sync::Mutex<()>,
    /// Whether a survey is waiting to begin that nobody waits for.
    is_survey_queued: AtomicBool,
    /// This rises whenever an entry is made.
    generation: AtomicU64,
    /// Whether some entry was in a network namespace of its own at the last survey.
    has_isolated: AtomicBool,
}

/// What this room knows of a live entry besides its record.
#[derive(Clone)]
struct Entry {
    id: TerminalId,
    /// The folder from which its workspace was last derived.
    cwd: Option<OsText>,
}

impl Adoption {
    pub(in crate::supervisor) fn new(state: &'static SharedState, checkouts: &'static Checkouts) -> Result<Self> {
        let config = &state.settings().config;
        let registry =
            Registry::new(config.adopt, SharedPrograms::new(&[&config.never_adopt[..], &config.spare].concat()));
        let calls = Calls(state.read().store().calls()?);
        let tracker = Arc::new(Tracker::new(state.processes(), registry, state.read().agents().clone(), calls));
        let (entries, ended_in_calls, told, surveying, is_survey_queued, generation, has_isolated) = Default::default();
        Ok(Self {
            state,
            checkouts,
            tracker,
            entries,
            ended_in_calls,
            told,
            surveying,
            is_survey_queued,
            generation,
            has_isolated,
        })
    }

    /// What keeps the commands of an agent in this terminal from being its members.
    pub(super) fn ceding(&self, host: &TerminalId) -> Ceding {
        self.tracker.ceding(host.clone())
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
        self.tracker
            .calls()
            .0
            .iter()
            .filter(|call| call.is_open())
            .filter_map(|call| self.entry_of(call.agent, &call.id))
            .collect()
    }

    /// The entry that each thread's agent is waiting for.
    pub fn awaited_entries(&self) -> HashMap<ThreadId, TerminalId> {
        let calls = self.tracker.calls();
        let awaited = calls.0.iter().filter(|call| call.is_latest && call.is_open());
        awaited.filter_map(|call| Some((call.thread.clone(), self.entry_of(call.agent, &call.id)?))).collect()
    }

    fn entry_of(&self, agent: Identity, call: &String) -> Option<TerminalId> {
        let is_its = |it: &Adopted| it.trace.agent == agent && it.trace.call.as_ref() == Some(call);
        self.state
            .read()
            .all_live()
            .find(|live| live.record().adopted().is_some_and(is_its))
            .map(|live| live.id().clone())
    }
}
