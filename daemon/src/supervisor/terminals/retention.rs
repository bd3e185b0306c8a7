//! Forgetting terminals that have ended.

use std::collections::BTreeSet;
use std::time::Duration;

use termd_keeper::{SOCKET_FILE, STATUS_FILE};
use termd_proto::{Error, Result};

use super::Terminals;
use super::end::remove_keeper_files;
use crate::clock;
use crate::model::ids::TerminalId;
use crate::model::limits;
use crate::output::log;
use crate::process::cgroup::Cgroup;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::{TERMINALS, folder_of};

impl Terminals {
    pub async fn remove(&self, caller: &Caller, terminals: &[String]) -> Result<Vec<TerminalId>> {
        let ids = BTreeSet::from_iter(self.naming.terminals(caller, terminals, Access::Change).await?);
        if let Some(id) = ids.iter().find(|id| self.state.read().live(id).is_some()) {
            return Err(
                Error::refused(format!("{id} is live; nothing was removed")).hint(format!("`termctl stop {id}` first"))
            );
        }
        self.forget(ids.into_iter().collect())
    }

    pub fn prune(&self, older_than: Duration) -> Result<Vec<TerminalId>> {
        let (ended, before) = (self.state.read().store().ended_terminals()?, clock::now().minus(older_than));
        self.forget(ended.into_iter().filter(|(_, at, _)| *at <= before).map(|(id, _, _)| id).collect())
    }

    /// Deletes terminals that are not live, with their logs.
    pub(super) fn forget(&self, ids: Vec<TerminalId>) -> Result<Vec<TerminalId>> {
        // The files go first: on a full disk, that is what makes room for the rest.
        for id in &ids {
            let _ = std::fs::remove_dir_all(folder_of(id));
        }
        self.state
            .update_or_defer(|change| ids.iter().try_for_each(|id| change.forget_terminal(&change.record(id)?)))?;
        self.originals.lock().remove(&ids);
        Ok(ids)
    }

    /// Removes what a crash left of starts that were not recorded yet, and of ends that were not cleared away yet.
    pub fn clear_leftovers(&self) {
        let state = self.state.read();
        for folder in std::fs::read_dir(TERMINALS).into_iter().flatten().flatten().filter(|_| state.is_stored()) {
            let (id, folder) = (TerminalId(folder.file_name().to_string_lossy().into()), folder.path());
            // Only a socket marks it as unfinished; logs whose database was moved aside are left alone.
            let is_unfinished = state.live(&id).is_none() && folder.join(SOCKET_FILE).exists();
            if is_unfinished && (!folder.join(STATUS_FILE).exists() || state.record(&id).is_ok()) {
                remove_keeper_files(&folder);
                state.settings().cgroup_for(&id).iter().for_each(Cgroup::remove);
            }
        }
    }

    /// Keeps ended terminals and their logs within the settings.
    pub fn sweep(&self) -> Result<()> {
        let config = &self.state.settings().config;
        let live_bytes = |printed: u64| printed.min(config.log_limit);
        let mut bytes: u64 = self.state.read().all_live().map(|live| live_bytes(live.handle().now().log_end.0)).sum();
        let (ended, mut expired) = (self.state.read().store().ended_terminals()?, Vec::new());
        for (newer, (id, ended_at, printed)) in ended.into_iter().enumerate() {
            bytes += live_bytes(printed as u64);
            if newer >= limits::ENDED_TERMINALS || ended_at < clock::now().minus(config.keep_ended) {
                expired.push(id);
            } else if printed > 0 && bytes > config.total_log_limit {
                log::discard(&folder_of(&id));
            }
        }
        self.forget(expired).map(drop)
    }
}
