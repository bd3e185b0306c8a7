//! A change under way: what it has touched, how it is stored, and how it is taken back.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use termd_core::freeze::Freeze;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::pause::{Pause, Place};
use termd_core::terminal::{Terminal, TerminalEvent};
use termd_core::thread::Question;
use termd_core::views::Event;
use termd_proto::Result;

use super::{Live, State};
use crate::config::Occasion;
use crate::store::Storing;
use crate::supervisor::tasks::best_effort;

type Undo = Box<dyn FnOnce(&mut State)>;
pub(super) type AfterCommit = Box<dyn FnOnce()>;

/// It reads as the state with the change so far. Dropping it uncommitted takes the change back.
pub struct Change<'a> {
    pub(super) state: &'a mut State,
    pub(super) touched: Touched,
    pub(super) undo: Vec<Undo>,
    after_commit: Vec<AfterCommit>,
}

#[derive(Default)]
pub(super) struct Touched {
    pub terminals: BTreeMap<TerminalId, Before>,
    /// The pauses as they were, if they have changed.
    pub pauses: Option<Vec<Arc<Pause>>>,
    pub threads: Vec<ThreadId>,
    /// Whether a thread has got a parent or moved, so that other tokens may cover it.
    pub thread_moved: bool,
    pub questions: Vec<Question>,
    pub holders: bool,
    /// The threads whose turns have been completed or have failed.
    pub turn_ends: Vec<(ThreadId, Occasion)>,
    /// The events for what has been forgotten, which could not be described afterwards.
    pub removals: Vec<(Place, Event)>,
}

/// A touched terminal before the change.
pub(super) struct Before {
    /// `None` if the change adds it.
    pub live: Option<Live>,
    /// The record that the store has.
    pub stored: Arc<Terminal>,
}

impl Deref for Change<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state
    }
}

impl<'a> Change<'a> {
    pub(super) fn begin(state: &'a mut State) -> Self {
        Self { state, touched: Touched::default(), undo: Vec::new(), after_commit: Vec::new() }
    }

    /// Runs something once the change is stored and announced, and the lock is free. A change that fails runs nothing.
    pub fn afterwards(&mut self, work: impl FnOnce() + 'static) {
        self.after_commit.push(Box::new(work));
    }

    pub(super) fn commit(mut self, storing: Storing) -> Result<Vec<AfterCommit>> {
        let was_stored = self.is_stored();
        match (self.write_records(), storing) {
            (written, Storing::Now) => written?,
            // A damaged database must not hold up a stop or an exit either.
            (written, Storing::WhenThereIsRoom) => drop(best_effort(written)),
        }
        self.state.store.commit(storing)?;
        self.undo.clear();
        let before = self.touched.pauses.iter().flatten().map(|pause| &pause.token);
        let released: Vec<_> = before.filter(|token| self.pause(token).is_none()).cloned().collect();
        self.state.unstored_releases.extend(released);
        self.state.settle_releases();
        self.state.announce(std::mem::take(&mut self.touched));
        if was_stored && !self.is_stored() {
            self.wakeups.backlog.notify_one();
        }
        Ok(std::mem::take(&mut self.after_commit))
    }

    fn write_records(&mut self) -> Result<()> {
        for (id, before) in &self.touched.terminals {
            let Some(live) = self.state.terminals.get_mut(id) else { continue };
            if live.record.timeout.is_some() {
                let runs = live.transient.launched && *live.record.freeze() == Freeze::Thawed;
                Arc::make_mut(&mut live.record)
                    .apply(TerminalEvent::TimeoutCounts(runs), self.state.settings.clock.both());
            }
            if !Arc::ptr_eq(&live.record, &before.stored) && live.record != before.stored {
                self.state.store.update_terminal(&live.record)?;
            }
        }
        self.touched.threads.dedup();
        self.touched.threads.iter().try_for_each(|thread| self.state.store.note_status(thread))
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.state.store.roll_back();
        let Touched { terminals, pauses, .. } = std::mem::take(&mut self.touched);
        for (id, before) in terminals {
            match before.live {
                Some(live) => self.state.terminals.insert(id, live),
                None => self.state.terminals.remove(&id),
            };
        }
        if let Some(pauses) = pauses {
            self.state.pauses = pauses;
            best_effort(self.state.write_pause_marker());
        }
        while let Some(undo) = self.undo.pop() {
            undo(self.state);
        }
    }
}
