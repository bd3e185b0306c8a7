//! Live terminals, and the changes that can be made to terminals.

use std::sync::Arc;

use termd_proto::v1::TerminalState;
use termd_proto::{Error, Result};

use super::change::Before;
use super::{Change, Handle, State, folder_of};
use crate::model::filter::silent_since;
use crate::model::freeze::{self, Freeze};
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::stop;
use crate::model::terminal::{Life, Terminal};
use crate::model::views::Event;
use crate::process::keeper::Link;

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
    pub ports: Vec<u16>,
    /// Its last line, and how long the log was when that was read.
    pub preview: Option<String>,
    pub previewed: Offset,
    /// As of then too.
    pub title: Option<String>,
    pub viewers: Vec<Viewing>,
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

    /// Whether its keeper has been told to start the command, and has yet to report that it has.
    pub fn is_starting(&self) -> bool {
        self.transient.launched && self.record.life == Life::Held
    }

    /// Whether a client could not tell the two apart.
    pub(super) fn looks_like(&self, other: &Self) -> bool {
        fn shown(live: &Live) -> impl PartialEq {
            let Terminal { name, labels, thread, holder, containment, size, life, started, reruns, .. } = &*live.record;
            let Transient { ports, preview, title, viewers, .. } = &live.transient;
            let given = (name, labels, thread, holder, containment, size);
            (live.state(), given, life.exit(), started, reruns.total, ports, preview, title, viewers)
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

    /// That of the newest terminal, even if it has been forgotten since.
    pub fn last_sequence(&self) -> Result<i64> {
        Ok(self.store.last_terminal_sequence()?.max(self.last_sequence))
    }

    /// An id that no terminal has, nor any folder that a lost database has left.
    pub fn unused_id(&self) -> Result<TerminalId> {
        loop {
            let id = TerminalId::random();
            if self.store.terminal(&id)?.is_none() && !folder_of(&id).exists() {
                return Ok(id);
            }
        }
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
        match self.live(id) {
            Some(live) => Ok(live.handle.clone()),
            None => Ok(Arc::new(Handle::new(self, &*self.record(id)?, None))),
        }
    }
}

impl Change<'_> {
    /// Adds a terminal that the store does not have yet, as the last in the order of creation.
    pub fn add_terminal(&mut self, mut record: Terminal, link: Option<Link>) -> Result<Arc<Handle>> {
        record.sequence = self.last_sequence()? + 1;
        self.state.last_sequence = record.sequence;
        self.state.store.insert_terminal(&record)?;
        Ok(self.take_over(record, link))
    }

    /// Makes a stored terminal live in this daemon.
    pub fn take_over(&mut self, record: Terminal, link: Option<Link>) -> Arc<Handle> {
        let handle = Arc::new(Handle::new(self, &record, link));
        let transient = Transient { launched: record.life != Life::Held, ..Transient::default() };
        let record = Arc::new(record);
        self.touched.terminals.insert(record.id.clone(), Before { live: None, stored: record.clone() });
        self.state.terminals.insert(record.id.clone(), Live { record, handle: handle.clone(), transient });
        handle
    }

    /// The record of a live terminal, to be changed.
    pub fn record_mut(&mut self, id: &TerminalId) -> Option<&mut Terminal> {
        self.touch(id).map(|live| Arc::make_mut(&mut live.record))
    }

    pub fn transient_mut(&mut self, id: &TerminalId) -> Option<&mut Transient> {
        self.touch(id).map(|live| &mut live.transient)
    }

    /// Changes the record of a terminal, live or ended.
    pub fn edit_record(&mut self, id: &TerminalId, edit: impl FnOnce(&mut Terminal)) -> Result<()> {
        if let Some(record) = self.record_mut(id) {
            edit(record);
            return Ok(());
        }
        let mut record = Arc::unwrap_or_clone(self.record(id)?);
        edit(&mut record);
        self.state.store.update_terminal(&record)
    }

    /// Moves a live terminal's stop on, and returns the actions to take once this change is stored.
    pub fn step_stop(&mut self, id: &TerminalId, observation: stop::Observation<'_>) -> Option<Vec<stop::Action>> {
        let record = self.record_mut(id)?;
        let actions;
        (record.stop, actions) = stop::step(record.stop.take(), observation);
        Some(actions)
    }

    /// Moves a live terminal's freeze on, and returns the action to take once this change is stored.
    pub fn step_freeze(&mut self, id: &TerminalId, observation: freeze::Observation) -> Option<freeze::Action> {
        let record = &self.live(id)?.record;
        let (next, action): (Freeze, _) = freeze::step(record.freeze.clone(), observation, self.is_paused(record));
        if next != record.freeze {
            let silent_since = silent_since(record, self.last_output(record)).unwrap_or_default();
            let (record, now) = (self.record_mut(id)?, crate::clock::now());
            record.paused_time.set_paused(next.is_paused(), silent_since, now);
            if record.options.rerun.is_some() {
                let run_start = record.started.map(|started| started.at).unwrap_or_default();
                record.reruns.paused_time.set_paused(next.is_paused(), run_start, now);
            }
            record.freeze = next;
        }
        action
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
