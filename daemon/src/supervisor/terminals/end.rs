//! A terminal's end, with or without a keeper to confirm it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::protocol::Order;
use termd_keeper::{SOCKET_FILE, STATUS_FILE};

use super::{Terminals, reports};
use crate::clock;
use crate::model::freeze::{Freeze, Observation};
use crate::model::offset::Offset;
use crate::model::stop::Stop;
use crate::model::terminal::{Containment, Happening};
use crate::model::time::Moment;
use crate::output::text::plain;
use crate::process::{self, keeper};
use crate::supervisor::state::{Change, Handle};
use crate::supervisor::tasks::blocking;

/// Clearing up waits this long, so that whoever waits for the end is answered first.
const AFTER_REPLY: Duration = Duration::from_millis(2);
/// How long a keeper that has been released gets to record its end.
const RELEASE_PATIENCE: Duration = Duration::from_secs(1);
/// On a full disk, how often it is checked whether an end has been stored.
const STORED_POLL: Duration = Duration::from_secs(1);

impl Terminals {
    /// The keeper has exited, been killed, or gone down with the machine.
    pub(super) async fn keeper_gone(&'static self, handle: &Arc<Handle>) {
        let Some(record) = self.state.read().live(handle.id()).map(|live| live.record().clone()) else { return };
        let keeper = handle.forget_keeper();
        let last = keeper::last_report(handle.folder()).unwrap_or_default();
        let is_proven = last.ended_at != 0 && record.containment == Containment::Subreaper;
        let is_empty = is_proven || record.boot != process::boot() || {
            let (handle, command) = (handle.clone(), record.started.and_then(|started| started.identity));
            let look = move || {
                let mut group = handle.group().lock();
                group.orphan(handle.marker(), command);
                group.list().members.is_empty()
            };
            blocking(look).await
        };
        handle.note_report(handle.log_end().max(Offset(last.log_end)));
        self.state.record(|change| {
            reports::apply(change, handle.id(), &last);
            let Some(record) = change.record_mut(handle.id()) else { return };
            record.life = record.life.after(Happening::KeeperVanished);
            if is_empty {
                // A stop that has sent nothing yet is not what ended it.
                record.stop.take_if(|stop| matches!(stop, Stop::Ordered { .. }) && last.ended_at == 0);
                let verified = is_proven || record.cgroup.is_some() && record.boot == process::boot();
                let at = if last.ended_at == 0 { clock::now() } else { Moment(last.ended_at as i64) };
                return self.finish(change, handle, at, verified);
            }
            tracing::warn!(terminal = %handle.id(), "its keeper is gone, and processes are left");
            if record.cgroup.is_none() {
                record.containment = Containment::Scan;
            }
            change.transient_mut(handle.id()).into_iter().for_each(|transient| transient.launched = true);
            self.watch_orphans(change, handle);
        });
        // The kernel continues the stopped processes that a session's leader leaves behind, as the last step of its exit.
        if let Some(keeper) = keeper.filter(|_| !is_empty) {
            process::exited(keeper).await;
            self.state.record(|change| change.step_freeze(handle.id(), Observation::Disturbed));
        }
    }

    /// Has a task wait for the last process of a terminal whose keeper cannot tell when that has gone.
    pub(super) fn watch_orphans(&'static self, change: &mut Change<'_>, handle: &Arc<Handle>) {
        let Some(transient) = change.transient_mut(handle.id()).filter(|it| !it.orphans_watched) else { return };
        transient.orphans_watched = true;
        let handle = handle.clone();
        change.afterwards(move || drop(tokio::spawn(self.await_last_process(handle))));
    }

    async fn await_last_process(&'static self, handle: Arc<Handle>) {
        handle.last_process_gone().await;
        if handle.keeper().is_some() {
            handle.continue_keeper();
            handle.tell(&[Order::Release]);
            let _ = tokio::time::timeout(RELEASE_PATIENCE, handle.ended()).await;
        }
        let verified = handle.group().lock().cgroup.is_some();
        self.state.record(|change| self.finish(change, &handle, clock::now(), verified));
    }

    /// No process is left.
    pub(super) fn finish(&'static self, change: &mut Change<'_>, handle: &Arc<Handle>, at: Moment, verified: bool) {
        let failure =
            change.live(handle.id()).and_then(|live| Some(live.transient().failure.as_ref()?.message.clone()));
        let Some(record) = change.record_mut(handle.id()) else { return };
        record.life = record.life.after(Happening::Emptied { at, stop: record.stop.take().map(|stop| stop.reason()) });
        (record.freeze, record.verified, record.log_end) = (Freeze::Thawed, verified, handle.now().log_end);
        record.preview = plain::last_line(handle.folder(), record.log_end).or(failure);
        (record.title, record.last_output) = (handle.scanned().title, handle.now().last_output);
        handle.close_pty();
        tracing::debug!(terminal = %handle.id(), "ended");
        let handle = handle.clone();
        change.afterwards(move || drop(tokio::spawn(self.clear_away(handle))));
    }

    /// Removes what only a live terminal needs.
    async fn clear_away(&self, handle: Arc<Handle>) {
        tokio::time::sleep(AFTER_REPLY).await;
        let cgroup = handle.group().lock().cgroup.clone();
        if let Some(cgroup) = cgroup {
            // The kernel counts a reaped process as a member for a moment longer.
            let delays = (0..10).map(|doublings| Duration::from_millis(1 << doublings));
            for delay in delays.take_while(|_| cgroup.is_populated()) {
                tokio::time::sleep(delay).await;
            }
            cgroup.remove();
        }
        // Until the store has the end, the keeper's file is what would tell the next daemon of it.
        while !self.state.read().is_stored() {
            tokio::time::sleep(STORED_POLL).await;
        }
        remove_keeper_files(handle.folder());
    }
}

/// The folder goes too, unless it holds a log.
pub(super) fn remove_keeper_files(folder: &Path) {
    for file in [STATUS_FILE, SOCKET_FILE] {
        let _ = std::fs::remove_file(folder.join(file));
    }
    let _ = std::fs::remove_dir(folder);
}
