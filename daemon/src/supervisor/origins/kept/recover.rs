//! Starting up: finding the keepers again.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use termd_core::freeze::Observation;
use termd_core::ids::TerminalId;
use termd_core::terminal::{Life, Terminal, TerminalEvent};
use termd_keeper::protocol::Report;
use termd_keeper::{SOCKET_FILE, STATUS_FILE};
use termd_proto::{Error, Result};

use super::{Kept, reports};
use crate::process;
use crate::process::keeper::{self, Link};
use crate::process::members::Cgroup;
use crate::supervisor::origins::end;
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::{best_effort, blocking};

/// A keeper that takes longer to answer is picked up when it does.
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);

/// By then the keepers that were never given a command have exited.
const LITTER_DELAY: Duration = Duration::from_secs(1);

impl Kept {
    pub async fn recover(&'static self) -> Result<()> {
        let (records, settings) = (self.state.read().store().live_terminals()?, self.state.settings());
        let mut handles = Vec::new();
        for record in records.into_iter().filter(|record| record.adopted().is_none()) {
            let (folder, same_boot) = (settings.folder_of(&record.id), record.boot == process::boot());
            let link = if same_boot { connect(&record.id, &folder)? } else { None };
            if same_boot && record.life() == Life::Held && link.is_none() && !folder.join(STATUS_FILE).exists() {
                // Its keeper never got the command, so nobody was told of it, and a repeated request must start it anew.
                record.cgroup.iter().for_each(|path| Cgroup(path.path().into()).remove());
                best_effort(end::forget(self.state, std::slice::from_ref(&record.id)).await);
            } else {
                handles.push((record, link, keeper::last_report(&folder)));
            }
        }
        let handles: Vec<_> =
            handles.into_iter().map(|(record, link, last)| self.take_over(record, link, last)).collect();
        let unrecorded = self.find_unrecorded()?;
        let all = || handles.iter().chain(&unrecorded);
        all().for_each(|handle| self.follow(handle));
        let greetings = async {
            for handle in all() {
                handle.until(|status| status.has_reported).await;
            }
        };
        let _ = tokio::time::timeout(GREETING_TIMEOUT, greetings).await;
        self.state.update_always(|change| {
            for handle in &unrecorded {
                if let Some(size) = handle.master().ok().and_then(|pty| pty.size()) {
                    change.apply(handle.id(), TerminalEvent::Resized(size, None));
                }
            }
        });
        tokio::spawn(self.recall_originals(all().cloned().collect()));
        // No start is under way yet, so none of these folders is a new terminal's.
        let folders = std::fs::read_dir(&settings.terminals).into_iter().flatten().flatten();
        tokio::spawn(
            self.clear_litter(folders.map(|it| TerminalId(it.file_name().to_string_lossy().into())).collect()),
        );
        Ok(())
    }

    /// The keeper's file says all that is needed to pause or stop the terminal, so nothing waits for the keeper itself.
    fn take_over(&self, record: Terminal, link: Option<Link>, last: Option<Report>) -> Arc<Handle> {
        let (table, mut parts) = (self.state.processes(), self.parts(&record, link));
        // If its keeper was killed, whoever lists its processes first must not take the terminal for empty.
        if parts.link.is_none() && record.boot == process::boot() && last.is_none_or(|last| last.ended_at == 0) {
            parts.members.lose_keeper(self.marker(&record.id), record.started().and_then(|started| started.identity));
        }
        let last = last.filter(|_| parts.link.is_some());
        let command = last.and_then(|last| reports::command_of(table, &last));
        let handle = self.state.update_always(|change| {
            let handle = change.take_over(record, parts);
            if let Some(last) = &last {
                reports::apply(change, handle.id(), last, command.as_ref());
            }
            change.observe_freeze(handle.id(), Observation::Disturbed);
            handle
        });
        if let Some(last) = last {
            handle.set_keeper_process(table.inspect(last.keeper_pid as i32).map(|keeper| keeper.id));
            handle.set_keeper_version(last.version);
            handle.continue_keeper();
        }
        handle
    }

    /// Removes what a crash left of starts that were not recorded yet, and of ends that were not cleared away yet.
    async fn clear_litter(&'static self, ids: Vec<TerminalId>) {
        tokio::time::sleep(LITTER_DELAY).await;
        let clear = move |id: TerminalId| {
            let folder = self.state.settings().folder_of(&id);
            // Only a socket marks it as unfinished; logs whose database was moved aside are left alone.
            if !folder.join(SOCKET_FILE).exists() {
                return;
            }
            let (has_status, state) = (folder.join(STATUS_FILE).exists(), self.state.read());
            if state.is_stored() && state.live(&id).is_none() && (!has_status || state.record(&id).is_ok()) {
                drop(state);
                end::remove_keeper_files(&folder);
                self.state.settings().cgroup_for(&id).iter().for_each(Cgroup::remove);
            }
        };
        blocking(move || ids.into_iter().for_each(clear)).await;
    }
}

/// `None` if the terminal has no keeper any more.
pub(super) fn connect(id: &TerminalId, folder: &Path) -> Result<Option<Link>> {
    match Link::connect(folder) {
        Ok(link) => Ok(Some(link)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        // Calling it lost for want of a descriptor would be a lie.
        Err(error) => {
            Err(Error::failed(format!("cannot reach the keeper of {id}: {error}"))
                .hint("raise the limit on descriptors"))
        }
    }
}
