//! The end of a terminal whose keeper cannot confirm it, because it has gone, adopts no orphans, or has other
//! processes below it than the terminal's.

use std::sync::Arc;
use std::time::Duration;

use termd_core::freeze::Observation;
use termd_core::offset::Offset;
use termd_core::terminal::{Containment, TerminalEvent};
use termd_core::time::Moment;
use termd_keeper::protocol::Order;

use super::{Kept, reports};
use crate::process::{self, keeper};
use crate::supervisor::origins::end::{self, End};
use crate::supervisor::state::{Change, Handle, State};

/// How long a keeper that has been released gets to record its end.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);

/// How long a keeper gets to report an end by itself, before the members are listed again.
const RECHECK: Duration = Duration::from_millis(100);

impl Kept {
    /// The keeper has exited, been killed, or gone down with the machine.
    pub(super) async fn keeper_gone(&'static self, handle: &Arc<Handle>) {
        let Some(record) = self.record(handle) else { return };
        let keeper = handle.forget_keeper();
        let last = keeper::last_report(handle.folder()).unwrap_or_default();
        let is_proven = last.ended_at != 0 && record.containment == Containment::Subreaper;
        let is_empty = is_proven || record.boot != process::boot() || {
            let (marker, command) = (self.marker(handle.id()), record.started().and_then(|started| started.identity));
            handle.with_members(move |members| members.lose_keeper(marker, command)).await;
            handle.list_members().await.is_empty()
        };
        let log_end = handle.log_end().max(Offset(last.log_end));
        let last_line = handle.last_line(log_end).await;
        handle.note_report(log_end);
        self.state.update_always(|change| {
            reports::apply(change, handle.id(), &last, None);
            change.apply(handle.id(), TerminalEvent::TabClosed);
            if last.ended_at == 0 {
                change.apply(handle.id(), TerminalEvent::KeeperVanished { left_processes: !is_empty });
            }
            if is_empty {
                let verified = is_proven || record.cgroup.is_some() && record.boot == process::boot();
                let at = if last.ended_at == 0 { self.state.clock().now() } else { Moment(last.ended_at as i64) };
                return end::finish(self.state, change, handle, End { at, verified, last_line });
            }
            tracing::warn!(terminal = %handle.id(), "its keeper is gone, and processes are left");
            if let Some(transient) = change.transient_mut(handle.id()) {
                transient.launched = true;
            }
            self.watch_orphans(change, handle);
        });
        // The kernel continues the stopped processes that a session's leader leaves behind, as the last step of its exit.
        if let Some(keeper) = keeper.filter(|_| !is_empty) {
            self.state.processes().exited(keeper).await;
            self.state.update_always(|change| change.observe_freeze(handle.id(), Observation::Disturbed));
        }
    }

    /// Has a task wait for the last member of a terminal whose command is over, in case its keeper cannot tell when that has gone.
    pub(super) fn watch_orphans(&'static self, change: &mut Change<'_>, handle: &Arc<Handle>) {
        let Some(transient) = change.transient_mut(handle.id()).filter(|it| !it.orphans_watched) else { return };
        transient.orphans_watched = true;
        let handle = handle.clone();
        change.afterwards(move || drop(tokio::spawn(self.await_last_process(handle))));
    }

    async fn await_last_process(&'static self, handle: Arc<Handle>) {
        loop {
            let listing = tokio::select! {
                () = handle.ended() => return,
                listing = handle.last_process_gone() => listing,
            };
            // An agent's commands end with its terminal, so that lasts as long as they do.
            let has_guests = |state: &State| state.all_live().any(|live| live.record().host() == Some(handle.id()));
            if has_guests(&self.state.read()) {
                let _ = self.state.until(|state| Ok((!has_guests(state)).then_some(()))).await;
                continue;
            }
            let keeper_can_tell = handle.keeper_process().is_some()
                && self.record(&handle).is_some_and(|it| it.containment != Containment::Scan);
            if !keeper_can_tell || !listing.outsiders.is_empty() && listing.departed.is_empty() {
                break;
            } else if tokio::time::timeout(RECHECK, handle.ended()).await.is_ok() {
                return;
            }
        }
        if handle.keeper_process().is_some() {
            self.state.update_always(|change| change.apply(handle.id(), TerminalEvent::Released));
            handle.continue_keeper();
            handle.tell(&[Order::Release]);
            let _ = tokio::time::timeout(RELEASE_TIMEOUT, handle.ended()).await;
        }
        let verified = handle.with_members(|members| members.cgroup.is_some()).await;
        end::finish_now(self.state, &handle, verified).await;
    }
}
