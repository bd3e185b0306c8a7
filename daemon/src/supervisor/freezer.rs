//! Making the processes agree with the tokens. Nothing is counted: each pass derives what must be frozen.

use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::Order;
use termd_proto::v1::{Fate, ProcessOutcome};

use super::live::{Frozen, Handle, Live};
use super::{State, Supervisor, blocking};
use crate::model::Identity;
use crate::model::ids::TerminalId;
use crate::model::terminal::Freeze;
use crate::process::{Run, freeze};

/// After this long a pause reports what still runs, and keeps its token.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a stalled keeper may hold up the stops and pauses of other terminals.
pub(super) const LAUNCH_PATIENCE: Duration = Duration::from_secs(2);

impl Supervisor {
    /// Freezes what a token covers, thaws what none does, and starts what was held, in order.
    pub(super) async fn reconcile(&'static self) {
        let _freezer = self.freezer.lock().await;
        let freezing =
            self.lock().select(true, |live| live.launched && live.frozen.as_ref().is_none_or(|frozen| frozen.in_doubt));
        for handle in &freezing {
            self.launch_settled(handle, LAUNCH_PATIENCE).await;
        }
        let thawing = self.lock().select(false, |live| live.record.freeze.is_some());
        if !freezing.is_empty() || !thawing.is_empty() {
            blocking(move || {
                self.freeze(&freezing);
                self.thaw(&thawing);
            })
            .await;
        }
        let held = self.lock().select(false, |live| !live.launched);
        for handle in held {
            if self.lock().launch(&handle.id) {
                self.launch_settled(&handle, LAUNCH_PATIENCE).await;
            }
        }
    }

    /// Freezes a paused terminal again, after any pass that is under way and may have looked too early.
    pub(super) async fn refreeze(&'static self, id: TerminalId) {
        let freezer = self.freezer.lock().await;
        self.lock().live.entry(id).and_modify(Live::doubt_freeze);
        drop(freezer);
        self.reconcile().await;
    }

    fn freeze(&self, handles: &[Arc<Handle>]) {
        // Who was suspended already is recorded before any signal, so that recovery can tell them from those termd stopped.
        let fresh: Vec<_> = handles
            .iter()
            .map(|it| self.lock().live.get(&it.id).is_some_and(|live| live.record.freeze.is_none()))
            .collect();
        let stopped = |handle: &Handle| -> Vec<Identity> {
            handle.group.lock().list().members.iter().filter(|it| it.run == Run::Stopped).map(|it| it.id).collect()
        };
        let suspended: Vec<_> =
            handles.iter().zip(&fresh).filter(|(_, fresh)| **fresh).map(|(it, _)| (&it.id, stopped(it))).collect();
        let mut state = self.lock();
        for (id, suspended) in suspended {
            if let Some(live) = state.live.get_mut(id) {
                live.set_freeze(Some(Freeze { suspended }));
            }
        }
        state.save(handles.iter().map(|handle| &handle.id));
        drop(state);

        let groups: Vec<_> = handles.iter().map(|handle| &*handle.group).collect();
        let results = freeze::freeze(&groups, PATIENCE, |index, process| {
            let (mut state, id) = (self.lock(), &handles[index].id);
            let record = state.live.get_mut(id).and_then(|live| live.record.freeze.as_mut());
            if let Some(record) = record.filter(|record| fresh[index] && !record.suspended.contains(&process)) {
                record.suspended.push(process);
                state.save([id]);
            }
        });
        for (handle, result) in handles.iter().zip(results) {
            let missed = result.running.into_iter().map(|(process, reason)| ProcessOutcome {
                pid: process.pid() as u32,
                command: process.command_line(),
                fate: Fate::Survived.into(),
                reason: Some(reason),
            });
            let missed = missed.collect();
            let mut state = self.lock();
            if let Some(live) = state.live.get_mut(&handle.id) {
                live.frozen = Some(Frozen { missed, in_doubt: false });
                state.announce(&handle.id);
            }
        }
    }

    fn thaw(&self, handles: &[Arc<Handle>]) {
        for handle in handles {
            let record = self.lock().live.get(&handle.id).and_then(|live| live.record.freeze.clone());
            freeze::thaw(&handle.group, &record.unwrap_or_default().suspended);
        }
        let mut state = self.lock();
        for handle in handles {
            let Some(live) = state.live.get_mut(&handle.id) else { continue };
            live.set_freeze(None);
            state.announce(&handle.id);
        }
        state.save(handles.iter().map(|handle| &handle.id));
    }
}

impl State {
    /// The terminals, in order, that are `wanted` and that the tokens do or do not cover. A stop overrides a pause.
    fn select(&self, paused: bool, wanted: impl Fn(&Live) -> bool) -> Vec<Arc<Handle>> {
        let terminals = self.in_order().into_iter().filter(|live| live.stop.is_none() && wanted(live));
        terminals.filter(|live| self.is_paused(&live.record) == paused).map(|live| live.handle.clone()).collect()
    }

    /// Lets a held terminal go, unless it has been paused again or stopped since it was selected.
    fn launch(&mut self, id: &TerminalId) -> bool {
        let free = self.live.get(id).is_some_and(|live| live.record.stop.is_none() && !self.is_paused(&live.record));
        if let Some(live) = self.live.get_mut(id).filter(|_| free) {
            live.launched = true;
            live.handle.tell(&[Order::Go]);
        }
        free
    }
}
