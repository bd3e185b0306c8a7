//! Carrying out a restart policy: clear what the last run left, wait, and have the keeper run the command again.
//!
//! Each step is stored in the terminal's [`Life`], so the next daemon goes on where this one was.

use std::sync::Arc;

use termd_keeper::protocol::Order;

use super::Terminals;
use crate::clock;
use crate::model::freeze::Freeze;
use crate::model::rerun;
use crate::model::stop::Stop;
use crate::model::terminal::{Containment, EndReason, Exit, Life, Terminal};
use crate::model::time::Uptime;
use crate::process::signals;
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::tasks::blocking;

impl Terminals {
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
        self.state.record(|change| {
            if change.live(handle.id()).is_some_and(|live| live.record().containment == Containment::Scan) {
                self.watch_orphans(change, &handle);
            }
        });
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
        let group = handle.group().clone();
        let has_leftovers = !blocking(move || group.lock().list()).await.members.is_empty();
        let has_failed = self.state.read().live(handle.id()).is_some_and(|live| !live.record().is_awaiting_children());
        if has_leftovers && has_failed {
            self.state.record(|change| self.stops.end_run(change, handle.id(), EndReason::Exit));
        } else if has_leftovers {
            // Should the children pass the memory limit, that stop may spare some.
            tokio::select! {
                () = handle.last_process_gone() => {}
                _ = handle.until(|status| status.is_being_stopped) => {}
            }
        }
        handle.until(|status| !status.is_being_stopped).await;
        let has_survivors = self.state.read().live(handle.id()).is_some_and(|live| live.record().stop.is_some());
        if has_survivors {
            handle.last_process_gone().await;
        }
        self.state.record(|change| {
            if let Some(record) = change.record_mut(handle.id())
                && let Life::Restarting { exit, due: None } = record.life
            {
                record.stop.take_if(|stop| matches!(stop, Stop::Survived { .. }));
                record.life = Life::Restarting { exit, due: Some(clock::uptime().plus(record.reruns.delay())) };
            }
        });
    }

    async fn launch_at(&self, due: Uptime, handle: &Handle) {
        clock::sleep_until(Some(due)).await;
        self.until_unpaused(handle).await;
        if let Some(order) = self.state.record(|change| begin_run(change, handle)) {
            handle.continue_keeper();
            handle.tell(&[order]);
        }
    }

    async fn until_unpaused(&self, handle: &Handle) {
        let is_free = self.state.until(|state| {
            let record = state.live(handle.id()).map(|live| live.record());
            Ok(record.is_none_or(|record| record.freeze == Freeze::Thawed && !state.is_paused(record)).then_some(()))
        });
        let _ = is_free.await;
    }
}

/// From here on the terminal is like one that is being started, to stops and pauses and to the next daemon.
fn begin_run(change: &mut Change<'_>, handle: &Handle) -> Option<Order> {
    let failure = change.transient_mut(handle.id())?.failure.take();
    let record = change.record_mut(handle.id())?;
    let Life::Restarting { exit, .. } = record.life else { return None };
    let cause = failure.map_or_else(|| cause(record, exit), |error| termd_proto::text::fit(&error.message, 200));
    (record.life, record.reruns) = (Life::Held, record.reruns.started());
    Some(rerun::order(record, Some(&cause)))
}

fn cause(record: &Terminal, exit: Exit) -> String {
    match exit {
        _ if record.reruns.over_memory => "over its memory limit".into(),
        Exit::Code(code) => format!("exit {code}"),
        Exit::Signal(signal) => signals::name(signal),
    }
}
