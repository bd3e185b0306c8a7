//! Carrying out a restart policy: clear what the last run left, wait, and have the keeper run the command again.
//!
//! Each step is stored in the terminal's [`Life`], so the next daemon goes on where this one was.

use std::sync::Arc;

use termd_core::OsText;
use termd_core::freeze::Freeze;
use termd_core::terminal::{EndReason, Exit, LastRun, Life, TerminalEvent};
use termd_core::time::Uptime;
use termd_keeper::protocol::Order;

use super::Kept;
use crate::process::{self, signals};
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::stop::StopOrder;
use crate::supervisor::tasks::blocking;

impl Kept {
    /// Runs the command again each time that its record says so, until its last run is over.
    pub(super) async fn keep_up(&'static self, handle: Arc<Handle>) {
        loop {
            tokio::select! {
                biased;
                _ = handle.until(|status| status.life.command_is_over()) => break,
                () = self.run_again(&handle) => {}
            }
        }
        handle.tell(&[Order::LastRun]);
        self.state.update_always(|change| self.watch_orphans(change, &handle));
        self.clear_last_run(&handle).await;
    }

    /// What a failed run leaves behind is stopped, also when no other follows.
    async fn clear_last_run(&'static self, handle: &Arc<Handle>) {
        let has_given_up = || self.record(handle).is_some_and(|record| record.has_given_up());
        if !has_given_up() {
            return;
        }
        self.until_unpaused(handle).await;
        if !handle.list_members().await.is_empty() && has_given_up() {
            let order = StopOrder::because(EndReason::Exit, "its restart policy gave up");
            self.state.update_always(|change| self.stops.begin_one(change, process::own_actor(), handle.id(), order));
        }
    }

    async fn run_again(&'static self, handle: &Arc<Handle>) {
        match handle.until(|status| matches!(status.life, Life::Restarting { .. })).await.life {
            Life::Restarting { due: None, .. } => self.clear_run(handle).await,
            Life::Restarting { due: Some(due), .. } => self.launch_at(due, handle).await,
            Life::Held | Life::Running | Life::Lingering { .. } | Life::Ended { .. } => {}
        }
    }

    /// Waits until nothing is left of the last run, and begins the delay.
    async fn clear_run(&'static self, handle: &Arc<Handle>) {
        // A stop would thaw what a pause holds.
        self.until_unpaused(handle).await;
        let has_leftovers = !handle.list_members().await.is_empty();
        let has_failed = self.state.read().live(handle.id()).is_some_and(|live| !live.record().is_awaiting_children());
        if has_leftovers && has_failed {
            self.state.update_always(|change| self.stops.end_run(change, handle.id(), EndReason::Exit));
        } else if has_leftovers {
            // Should the children pass the memory limit, that stop may spare some.
            tokio::select! {
                _ = handle.last_process_gone() => {}
                _ = handle.until(|status| status.is_being_stopped) => {}
            }
        }
        handle.until(|status| !status.is_being_stopped).await;
        let has_survivors = self.state.read().live(handle.id()).is_some_and(|live| live.record().stop().is_some());
        if has_survivors {
            handle.last_process_gone().await;
        }
        self.state.update_always(|change| change.apply(handle.id(), TerminalEvent::RunCleared));
    }

    async fn launch_at(&self, due: Uptime, handle: &Handle) {
        // After a restart of the daemon the keeper may be gone, and a run that cannot begin must not be counted.
        handle.until(|status| status.has_reported).await;
        self.state.clock().sleep_until(Some(due)).await;
        let cwd = match self.record(handle).and_then(|record| record.linked_cwd.clone()) {
            Some(path) => blocking(move || path.path().canonicalize().ok().map(OsText::from)).await,
            None => None,
        };
        self.until_unpaused(handle).await;
        let due = TerminalEvent::RerunDue { log_end: handle.log_end(), cwd };
        if let Some(order) = self.state.update_always(|change| begin_run(change, handle, due)) {
            handle.continue_keeper();
            handle.tell(&[order]);
        }
    }

    async fn until_unpaused(&self, handle: &Handle) {
        let is_free = self.state.until(|state| {
            let record = state.live(handle.id()).map(|live| live.record());
            Ok(record.is_none_or(|record| *record.freeze() == Freeze::Thawed && !state.is_paused(record)).then_some(()))
        });
        let _ = is_free.await;
    }
}

fn begin_run(change: &mut Change<'_>, handle: &Handle, due: TerminalEvent<'_>) -> Option<Order> {
    let failure = change.transient_mut(handle.id())?.failure.take();
    let last = change.apply(handle.id(), due).rerun?;
    let cause = failure.map_or_else(|| cause(last), |error| termd_proto::text::fit(&error.message, 200));
    Some(crate::process::keeper::rerun_order(change.live(handle.id())?.record(), Some(&cause)))
}

fn cause(last: LastRun) -> String {
    match last.exit {
        _ if last.was_over_memory => "over its memory limit".into(),
        Exit::Code(code) => format!("exit {code}"),
        Exit::Signal(signal) => signals::name(signal),
    }
}
