//! Forgetting what has ended. Nothing here touches a live terminal, a pause, or a thread that has either.

use std::time::Duration;

use termd_keeper::{SOCKET_FILE, STATUS_FILE};
use termd_proto::v1::EventKind;
use termd_proto::{Error, Result};

use super::live::{self, TERMINALS};
use super::resolve::Access;
use super::{Caller, Settings, State, Supervisor, best_effort};
use crate::config::Config;
use crate::model::ids::TerminalId;
use crate::model::limits;
use crate::model::pause::Scope;
use crate::model::terminal::Terminal;
use crate::model::time::Moment;
use crate::output::log;

/// Sweeps follow the end of a terminal by this much, which gathers many ends into one; else they are hourly.
const DELAY: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(3600);
/// A turn that has no holder and has had no note for this long was abandoned.
const SILENT_TURN: Duration = Duration::from_secs(86_400);

impl Supervisor {
    pub fn remove(&self, caller: &Caller, terminals: &[String]) -> Result<Vec<String>> {
        let mut state = self.lock();
        let ids = terminals
            .iter()
            .map(|it| state.resolve(caller, it, Access::Change))
            .collect::<Result<std::collections::BTreeSet<_>>>()?;
        if let Some(id) = ids.iter().find(|id| state.live.contains_key(id)) {
            return Err(
                Error::refused(format!("{id} is live; nothing was removed")).hint(format!("`termctl stop {id}` first"))
            );
        }
        state.forget_ids(ids)
    }

    pub fn prune(&self, older_than: Duration) -> Result<Vec<String>> {
        let (mut state, before) = (self.lock(), Moment::now().minus(older_than));
        let stored = state.store.ended_terminals()?.into_iter().map(|(id, at, _)| (id, at));
        let unsaved = state.unsaved.values().filter_map(|record| Some((record.id.clone(), record.life.ended_at()?)));
        let old: Vec<_> = stored.chain(unsaved).filter(|(_, at)| *at <= before).map(|(id, _)| id).collect();
        state.forget_ids(old)
    }

    pub(super) async fn keep_tidy(&'static self) {
        tokio::time::sleep(DELAY).await;
        self.lock().clear_strays(&self.settings);
        loop {
            best_effort(self.lock().sweep(&self.settings.config));
            let _ = tokio::time::timeout(INTERVAL, self.untidy.notified()).await;
            tokio::time::sleep(DELAY).await;
        }
    }
}

impl State {
    fn forget_ids(&mut self, ids: impl IntoIterator<Item = TerminalId>) -> Result<Vec<String>> {
        let records = ids.into_iter().map(|id| self.record(&id)).collect::<Result<Vec<_>>>()?;
        self.forget(&records)?;
        Ok(records.into_iter().map(|record| record.id.0).collect())
    }

    pub(super) fn forget(&mut self, records: &[Terminal]) -> Result<()> {
        // The files go first: on a full disk, that is what makes room for the rest.
        for record in records {
            let _ = std::fs::remove_dir_all(live::folder(&record.id));
        }
        self.store.atomically(|| records.iter().try_for_each(|record| self.store.delete_terminal(&record.id)))?;
        for record in records {
            self.unsaved.remove(&record.id);
            self.publish_record(EventKind::TerminalRemoved, record);
        }
        Ok(())
    }

    /// Removes what a crash left of starts that were not recorded yet, and of ends that were not cleared away yet.
    fn clear_strays(&self, settings: &Settings) {
        for folder in std::fs::read_dir(TERMINALS).into_iter().flatten().flatten() {
            let (id, folder) = (TerminalId(folder.file_name().to_string_lossy().into()), folder.path());
            let stray = !self.live.contains_key(&id) && !self.unsaved.contains_key(&id);
            // Only a socket marks it as unfinished; logs whose database was moved aside are left alone.
            let unrecorded = || !folder.join(STATUS_FILE).exists();
            if stray && folder.join(SOCKET_FILE).exists() && (unrecorded() || self.record(&id).is_ok()) {
                live::clear_folder(&folder);
                if let Some(cgroup) = settings.cgroup_for(&id) {
                    cgroup.remove();
                }
            }
        }
    }

    fn sweep(&mut self, config: &Config) -> Result<()> {
        let now = Moment::now();
        let mut bytes: u64 = self.live.values().map(|live| live.handle.now().log_end.0.min(config.log_limit)).sum();
        let mut expired = Vec::new();
        for (newer, (id, ended_at, printed)) in self.store.ended_terminals()?.into_iter().enumerate() {
            bytes += (printed as u64).min(config.log_limit);
            if newer >= limits::ENDED_TERMINALS || ended_at < now.minus(config.keep_ended) {
                expired.push(id);
            } else if printed > 0 && bytes > config.total_log_limit {
                log::discard(&live::folder(&id));
            }
        }
        self.forget_ids(expired)?;
        self.unsaved.retain(|_, record| self.store.update_terminal(record).is_err());
        self.store.forget_pauses(now.minus(config.keep_ended.max(INTERVAL)))?;
        self.store.trim_audit()?;

        for turn in self.store.open_turns()?.into_iter().filter(|turn| turn.holder.is_none()) {
            let silent = self.store.last_note_at(turn.id)?.unwrap_or(turn.began_at) < now.minus(SILENT_TURN);
            if silent && self.pauses_at(&self.thread_place(&self.thread(&turn.thread)?)).is_empty() {
                self.abandon(turn, "it was silent for a day")?;
            }
        }
        for thread in self.store.stale_threads(now.minus(config.keep_threads))? {
            let has_pause =
                self.pauses.iter().any(|it| matches!(&it.scope, Scope::Thread { id, .. } if *id == thread.id));
            if !has_pause && !self.live.values().any(|live| live.record.thread.as_ref() == Some(&thread.id)) {
                self.publish_thread_as(EventKind::ThreadRemoved, thread.clone());
                self.store.delete_thread(&thread.id)?;
            }
        }
        Ok(())
    }
}
