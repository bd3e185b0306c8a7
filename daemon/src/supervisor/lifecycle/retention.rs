//! Forgetting terminals that have ended.

use std::collections::BTreeSet;
use std::time::Duration;

use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_output::log;
use termd_proto::{Error, Result};

use super::Lifecycle;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::origins;
use crate::supervisor::tasks::blocking;

impl Lifecycle {
    pub async fn remove(&self, caller: Caller, terminals: Vec<String>) -> Result<Vec<TerminalId>> {
        let ids = BTreeSet::from_iter(self.naming.terminals(&caller, &terminals, Access::Change).await?);
        if let Some(id) = ids.iter().find(|id| self.state.read().live(id).is_some()) {
            return Err(
                Error::refused(format!("{id} is live; nothing was removed")).hint(format!("`termctl stop {id}` first"))
            );
        }
        self.erase(ids.into_iter().collect()).await
    }

    pub async fn prune(&self, older_than: Duration) -> Result<Vec<TerminalId>> {
        let ended = self.state.read().store().ended_terminals()?;
        let before = self.state.clock().now().minus(older_than);
        self.erase(ended.into_iter().filter(|(_, at, _)| *at <= before).map(|(id, _, _)| id).collect()).await
    }

    /// What the user deletes leaves no trace.
    async fn erase(&self, ids: Vec<TerminalId>) -> Result<Vec<TerminalId>> {
        self.forget(ids).await.inspect(|ids| self.state.scrub(ids))
    }

    /// Deletes terminals that are not live, with their logs.
    pub(super) async fn forget(&self, ids: Vec<TerminalId>) -> Result<Vec<TerminalId>> {
        origins::forget(self.state, &ids).await?;
        self.kept.forget_originals(&ids);
        Ok(ids)
    }

    /// Keeps ended terminals and their logs within the settings.
    pub async fn sweep(&self) -> Result<()> {
        let config = &self.state.settings().config;
        let live_bytes = |printed: u64| printed.min(config.log_limit);
        let mut bytes: u64 = self.state.read().all_live().map(|live| live_bytes(live.handle().now().log_end.0)).sum();
        let ended = self.state.read().store().ended_terminals()?;
        let mut expired = Vec::new();
        for (newer, (id, ended_at, printed)) in ended.into_iter().enumerate() {
            bytes += live_bytes(printed as u64);
            if newer >= limits::ENDED_TERMINALS || ended_at < self.state.clock().now().minus(config.keep_ended) {
                expired.push(id);
            } else if printed > 0 && bytes > config.total_log_limit {
                let folder = self.state.settings().folder_of(&id);
                blocking(move || log::discard(&folder)).await;
            }
        }
        self.forget(expired).await.map(drop)
    }
}
