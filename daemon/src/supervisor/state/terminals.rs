//! Live terminals, and the changes that can be made to terminals.

use std::sync::Arc;

use termd_core::checkout::Checkout;
use termd_core::freeze;
use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_core::terminal::{Effects, Life, Spec, Terminal, TerminalEvent};
use termd_core::views::Event;
use termd_proto::v1::{Orphaned, TerminalState};
use termd_proto::{Error, Result};

use super::change::Before;
use super::{Change, Handle, Parts, State};
use crate::process::ports::Ports;

/// A terminal that has not ended. It stops being live with the change that ends its life.
#[derive(Clone)]
pub struct Live {
    pub(super) record: Arc<Terminal>,
    pub(super) handle: Arc<Handle>,
    pub(super) transient: Transient,
}

/// What is known of a live terminal and not stored, because the next daemon finds it out again.
#[derive(Clone, Default)]
pub struct Transient {
    /// Whether the keeper has been told to start the command.
    pub launched: bool,
    /// Whether something other than termd has stopped the command.
    pub suspended: bool,
    /// Whether a task waits for its last process, because no keeper can tell when that has gone.
    pub orphans_watched: bool,
    /// Why the command could not be started.
    pub failure: Option<Arc<Error>>,
    pub ports: Ports,
    pub has_listened: bool,
    /// Its last line, and how long the log was when that was read.
    pub preview: Option<String>,
    pub previewed: Offset,
    /// The title is read together with the last line.
    pub title: Option<String>,
    pub viewers: Vec<Viewing>,
    /// What was last seen of its workspace.
    pub checkout: Checkout,
}

/// A client that is attached.
#[derive(Clone, PartialEq)]
pub struct Viewing {
    pub pid: i32,
    /// The terminal that it runs in.
    pub from: Option<TerminalId>,
}

impl Live {
    pub fn id(&self) -> &TerminalId {
        &self.record.id
    }

    pub fn record(&self) -> &Arc<Terminal> {
        &self.record
    }

    pub fn handle(&self) -> &Arc<Handle> {
        &self.handle
    }

    pub fn transient(&self) -> &Transient {
        &self.transient
    }

    pub fn state(&self) -> TerminalState {
        self.record.state(self.transient.suspended)
    }

    pub fn orphaned(&self) -> Orphaned {
        if self.transient.checkout.is_deleted {
            Orphaned::Folder
        } else if self.record.has_lost_its_agent() {
            Orphaned::Agent
        } else if self.record.has_outlived_its_tab() {
            Orphaned::Window
        } else {
            Orphaned::Unspecified
        }
    }

    /// Whether its keeper has been told to start the command, and has yet to report that it has.
    pub fn is_starting(&self) -> bool {
        self.transient.launched && self.record.life() == Life::Held
    }

    /// Whether a client could not tell the two apart.
    pub(super) fn looks_like(&self, other: &Self) -> bool {
        fn shown(live: &Live) -> impl PartialEq {
            let record = &live.record;
            let Spec { name, labels, thread, holder, containment, size, .. } = &***record;
            let Transient { ports, preview, title, viewers, checkout, .. } = &live.transient;
            let given = (live.orphaned(), checkout, &record.workspace, name, labels, thread, holder, containment, size);
            (
                live.state(),
                given,
                record.life().exit(),
                (record.started(), record.pid()),
                record.reruns().total,
                ports,
                preview,
                title,
                viewers,
            )
        }
        shown(self) == shown(other)
    }
}

impl State {
    pub fn live(&self, id: &TerminalId) -> Option<&Live> {
        self.terminals.get(id)
    }

    /// The live terminals, in no particular order.
    pub fn all_live(&self) -> impl ExactSizeIterator<Item = &Live> {
        self.terminals.values()
    }

    /// The live terminals, in order of creation.
    pub fn in_order(&self) -> Vec<&Live> {
        let mut terminals: Vec<_> = self.terminals.values().collect();
        terminals.sort_unstable_by_key(|live| live.record.sequence);
        terminals
    }

    /// The sequence number of the newest terminal, even if it has been forgotten since.
    pub fn last_sequence(&self) -> Result<i64> {
        Ok(self.store.last_terminal_sequence()?.max(self.last_sequence))
    }

    pub fn next_sequence(&self) -> Result<i64> {
        Ok(self.last_sequence()? + 1)
    }

    /// An id that no terminal has, nor any folder that a lost database has left.
    pub fn unused_id(&self) -> Result<TerminalId> {
        loop {
            let id = TerminalId::random();
            if self.store.terminal(&id)?.is_none() && !self.unknown_folders.contains(&id) {
                return Ok(id);
            }
        }
    }

    pub fn unknown_folders(&self) -> Vec<TerminalId> {
        self.unknown_folders.iter().cloned().collect()
    }

    /// The record of a terminal, live or ended.
    pub fn record(&self, id: &TerminalId) -> Result<Arc<Terminal>> {
        let removed = || {
            Error::not_found(format!("terminal {id} has been removed")).hint("`termctl ls --ended` lists the others")
        };
        match self.live(id) {
            Some(live) => Ok(live.record.clone()),
            None => self.store.terminal(id)?.map(Arc::new).ok_or_else(removed),
        }
    }

    /// The handle of a live terminal, or one that reads what an ended terminal left.
    pub fn handle(&self, id: &TerminalId) -> Result<Arc<Handle>> {
        if let Some(live) = self.live(id) {
            return Ok(live.handle.clone());
        }
        let (record, mut parts) = (self.record(id)?, Parts::none(self.settings.processes));
        if record.log_in_place().is_some() {
            let (record, folder) = (record.clone(), self.settings.folder_of(id));
            parts.log_source =
                Some(Box::new(super::handle::FinishedFile { record, folder, pool: self.file_pool.clone() }));
        }
        Ok(Arc::new(Handle::new(self, &record, parts)))
    }
}

impl Change<'_> {
    /// Adds a terminal that the store does not have yet. Its spec has the [next sequence number](State::next_sequence).
    pub fn add_terminal(&mut self, record: Terminal, parts: Parts) -> Result<Arc<Handle>> {
        self.state.last_sequence = record.sequence;
        self.state.store.insert_terminal(&record)?;
        Ok(self.take_over(record, parts))
    }

    /// Makes a stored terminal live in this daemon.
    pub fn take_over(&mut self, record: Terminal, parts: Parts) -> Arc<Handle> {
        let handle = Arc::new(Handle::new(self, &record, parts));
        let checkout = self.checkout(&record.workspace).cloned().unwrap_or_default();
        let transient = Transient { checkout, launched: record.life() != Life::Held, ..Transient::default() };
        let record = Arc::new(record);
        self.touched.terminals.insert(record.id.clone(), Before { live: None, stored: record.clone() });
        self.state.terminals.insert(record.id.clone(), Live { record, handle: handle.clone(), transient });
        let (wakeups, newcomer) = (self.wakeups.clone(), handle.clone());
        self.afterwards(move || wakeups.add_newcomer(newcomer));
        handle
    }

    pub fn transient_mut(&mut self, id: &TerminalId) -> Option<&mut Transient> {
        self.touch(id).map(|live| &mut live.transient)
    }

    /// Applies an event to a live terminal, and returns what is to be done once this change is stored.
    pub fn apply(&mut self, id: &TerminalId, event: TerminalEvent<'_>) -> Effects {
        let now = self.clock().both();
        self.touch(id).map(|live| Arc::make_mut(&mut live.record).apply(event, now)).unwrap_or_default()
    }

    /// As `apply`, for a terminal that may have ended.
    pub fn apply_to_any(&mut self, id: &TerminalId, event: TerminalEvent<'_>) -> Result<Effects> {
        if self.live(id).is_some() {
            return Ok(self.apply(id, event));
        }
        let mut record = Arc::unwrap_or_clone(self.record(id)?);
        let effects = record.apply(event, self.clock().both());
        self.state.store.update_terminal(&record).map(|()| effects)
    }

    /// Applies what has been seen of a live terminal's freeze, given the tokens as they are now.
    pub fn observe_freeze(&mut self, id: &TerminalId, observation: freeze::Observation) -> Option<freeze::Action> {
        let record = &self.live(id)?.record;
        let (is_covered, last_output) = (self.is_paused(record), self.last_output(record));
        self.apply(id, TerminalEvent::FreezeObserved { observation, is_covered, last_output }).freeze
    }

    /// Deletes the record of a terminal that is not live.
    pub fn forget_terminal(&mut self, record: &Arc<Terminal>) -> Result<()> {
        if self.events.is_kept() {
            let event = Event::TerminalRemoved(self.terminal_view(record));
            self.touched.removals.push((self.state.place(record)?, event));
        }
        self.state.last_sequence = self.last_sequence.max(record.sequence);
        self.state.store.delete_terminal(&record.id)
    }

    fn touch(&mut self, id: &TerminalId) -> Option<&mut Live> {
        let live = self.state.terminals.get_mut(id)?;
        let before = || Before { live: Some(live.clone()), stored: live.record.clone() };
        self.touched.terminals.entry(id.clone()).or_insert_with(before);
        Some(live)
    }
}
