//! Starting up: finding the keepers again.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use termd_keeper::STATUS_FILE;
use termd_proto::{Error, Result};

use super::{Terminals, reports};
use crate::model::freeze::Observation;
use crate::model::ids::TerminalId;
use crate::model::terminal::{Life, Terminal};
use crate::process::cgroup::Cgroup;
use crate::process::keeper::{self, Link};
use crate::process::{self};
use crate::supervisor::state::{Change, Handle, folder_of};
use crate::supervisor::tasks::best_effort;

/// A keeper that takes longer to answer is picked up when it does.
const GREETING_PATIENCE: Duration = Duration::from_secs(3);

impl Terminals {
    pub async fn recover(&'static self) -> Result<()> {
        let records = self.state.read().store().live_terminals()?;
        let mut found = Vec::new();
        for record in records.into_iter().filter(|record| record.adopted.is_none()) {
            let same_boot = record.boot == process::boot();
            let link = if same_boot { connect(&record.id)? } else { None };
            if same_boot
                && record.life == Life::Held
                && link.is_none()
                && !folder_of(&record.id).join(STATUS_FILE).exists()
            {
                // Its keeper never got the command, so nobody was told of it, and a repeated request must start it anew.
                record.cgroup.iter().for_each(|path| Cgroup(path.path().into()).remove());
                best_effort(self.forget(vec![record.id]));
            } else {
                found.push((record, link));
            }
        }
        let handles: Vec<_> = self
            .state
            .record(|change| found.into_iter().map(|(record, link)| take_over(change, record, link)).collect());
        let unrecorded = self.find_unrecorded()?;
        let all = || handles.iter().chain(&unrecorded);
        all().for_each(|handle| self.follow(handle));
        let greetings = async {
            for handle in all() {
                handle.until(|status| status.has_reported).await;
            }
        };
        let _ = tokio::time::timeout(GREETING_PATIENCE, greetings).await;
        self.state.record(|change| {
            for handle in &unrecorded {
                if let Some((size, record)) =
                    handle.pty().ok().and_then(|pty| pty.size()).zip(change.record_mut(handle.id()))
                {
                    record.size = size;
                }
            }
        });
        tokio::spawn(self.recall_originals(all().cloned().collect()));
        Ok(())
    }
}

/// `None` if the terminal has no keeper any more.
pub(super) fn connect(id: &TerminalId) -> Result<Option<Link>> {
    match Link::connect(&folder_of(id)) {
        Ok(link) => Ok(Some(link)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
        // Calling it lost for want of a descriptor would be a lie.
        Err(error) => {
            Err(Error::failed(format!("cannot reach the keeper of {id}: {error}"))
                .hint("raise the limit on descriptors"))
        }
    }
}

/// The keeper's file says all that is needed to pause or stop the terminal, so nothing waits for the keeper itself.
fn take_over(change: &mut Change<'_>, record: Terminal, link: Option<Link>) -> Arc<Handle> {
    let (same_boot, command) = (record.boot == process::boot(), record.started.and_then(|started| started.identity));
    let handle = change.take_over(record, link);
    let last = keeper::last_report(handle.folder());
    if handle.link().is_none() {
        // Its keeper was killed. Whoever looks for its processes first must not take the terminal for empty.
        if same_boot && last.is_none_or(|last| last.ended_at == 0) {
            handle.group().lock().orphan(handle.marker(), command);
        }
    } else if let Some(last) = last {
        handle.set_keeper(last.keeper_pid as i32);
        handle.set_keeper_version(last.version);
        handle.continue_keeper();
        reports::apply(change, handle.id(), &last);
    }
    change.step_freeze(handle.id(), Observation::Disturbed);
    handle
}
