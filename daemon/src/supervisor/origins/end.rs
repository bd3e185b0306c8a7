//! Ending a terminal of either origin, and forgetting one that has ended.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_core::ids::TerminalId;
use termd_core::terminal::{Remains, TerminalEvent};
use termd_core::time::Moment;
use termd_keeper::{SOCKET_FILE, STATUS_FILE};
use termd_proto::Result;

use crate::process::members::Cgroup;
use crate::supervisor::state::{Change, Handle, SharedState};
use crate::supervisor::tasks::blocking;

/// Clearing up waits this long, so that whoever waits for the end is answered first.
const AFTER_REPLY: Duration = Duration::from_millis(2);
/// On a full disk, how often it is checked whether an end has been stored.
const STORED_POLL: Duration = Duration::from_secs(1);
/// How many terminals are forgotten while other calls wait.
const BATCH: usize = 32;

pub(super) struct End {
    pub at: Moment,
    /// Whether the kernel has confirmed that no process is left.
    pub verified: bool,
    pub last_line: Option<String>,
}

/// Records that no process of a terminal is left.
pub(super) fn finish(state: &'static SharedState, change: &mut Change<'_>, handle: &Arc<Handle>, end: End) {
    let Some(live) = change.live(handle.id()) else { return };
    let (status, failure) = (handle.now(), live.transient().failure.as_ref());
    let remains = Remains {
        preview: end.last_line.or(failure.map(|error| error.message.clone())),
        log_end: status.log_end,
        verified: end.verified,
        title: handle.scanned().title,
        last_output: status.last_output,
    };
    change.apply(handle.id(), TerminalEvent::Emptied { at: end.at, remains });
    handle.close_pty();
    tracing::debug!(terminal = %handle.id(), "ended");
    let handle = handle.clone();
    change.afterwards(move || drop(tokio::spawn(clear_away(state, handle))));
}

/// As `finish`, for a terminal whose last process has been seen to go just now.
pub(super) async fn finish_now(state: &'static SharedState, handle: &Arc<Handle>, verified: bool) {
    let end = End { at: state.clock().now(), verified, last_line: handle.last_line(handle.now().log_end).await };
    state.update_always(|change| finish(state, change, handle, end));
}

/// Removes what only a live terminal needs.
async fn clear_away(state: &SharedState, handle: Arc<Handle>) {
    tokio::time::sleep(AFTER_REPLY).await;
    let cgroup = handle.with_members(|members| members.cgroup.clone()).await;
    if let Some(cgroup) = cgroup {
        // The kernel counts a reaped process as a member for a moment longer.
        let delays = (0..10).map(|doublings| Duration::from_millis(1 << doublings));
        for delay in delays.take_while(|_| cgroup.is_populated()) {
            tokio::time::sleep(delay).await;
        }
        cgroup.remove();
        // This works only once it is empty.
        state.settings().cgroups.iter().for_each(|base| Cgroup::for_outsiders(base).remove());
    }
    // Until the store has the end, the keeper's file is what would tell the next daemon of it.
    while !state.read().is_stored() {
        tokio::time::sleep(STORED_POLL).await;
    }
    blocking(move || remove_keeper_files(handle.folder())).await;
}

/// The folder goes too, unless it holds a log.
pub(super) fn remove_keeper_files(folder: &Path) {
    for file in [STATUS_FILE, SOCKET_FILE] {
        let _ = std::fs::remove_file(folder.join(file));
    }
    let _ = std::fs::remove_dir(folder);
}

/// Deletes terminals that are not live, with their logs. Other calls go on meanwhile.
pub async fn forget(state: &SharedState, ids: &[TerminalId]) -> Result<()> {
    for batch in ids.chunks(BATCH) {
        // The files go first: on a full disk, that is what makes room for the rest.
        let folders: Vec<_> = batch.iter().map(|id| state.settings().folder_of(id)).collect();
        blocking(move || folders.iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)))).await;
        state.update_or_defer(|change| {
            let records: Vec<_> = batch.iter().filter_map(|id| change.record(id).ok()).collect();
            records.iter().try_for_each(|record| change.forget_terminal(record))
        })?;
    }
    Ok(())
}
