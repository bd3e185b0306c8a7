//! Listing and describing terminals.

use std::collections::{BTreeMap, HashSet};

use termd_proto::{Result, v1};

use super::resolve::{Access, RECENT};
use super::{Caller, Page, ScopeName, State, Supervisor, blocking};
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::pause::Scope;
use crate::model::terminal::Terminal;
use crate::model::time::Moment;
use crate::process::{Run, usage};

/// The most failures, and the most questions, that come with a listing.
const NOTICES: usize = 5;
/// Failures are looked for among so many of the latest ends.
const ENDS_EXAMINED: usize = 50;
/// How many records of ended terminals are in memory at once.
const BATCH: usize = 256;

pub struct ListFilter {
    pub scope: ScopeName,
    pub labels: BTreeMap<String, String>,
    pub include_ended: bool,
    pub include_usage: bool,
    pub include_notices: bool,
}

impl Supervisor {
    pub async fn list(&self, caller: &Caller, filter: ListFilter, page: Page) -> Result<v1::ListResponse> {
        self.refresh_ports().await;
        let mut listing = self.lock().list(caller, &filter, page)?;
        if filter.include_usage {
            self.measure(&mut listing.terminals).await;
        }
        Ok(listing)
    }

    pub async fn get(&self, caller: &Caller, terminal: &str) -> Result<v1::GetResponse> {
        let handle = self.find(caller, terminal, Access::Read)?;
        let mut processes = Vec::new();
        if !handle.now().has_ended() {
            self.refresh_ports().await;
            let group = handle.group.clone();
            let describe = |member: &crate::process::Process| v1::Process {
                pid: member.pid() as u32,
                parent_pid: member.parent as u32,
                command: member.command_line(),
                stopped: member.run == Run::Stopped,
            };
            processes = blocking(move || group.lock().list().members.iter().map(describe).collect()).await;
        }
        Ok(v1::GetResponse { terminal: Some(self.lock().describe(&handle.id)?), processes })
    }

    async fn measure(&self, terminals: &mut [v1::Terminal]) {
        let group = |id: &str| self.lock().live.get(&TerminalId(id.into())).map(|live| live.handle.group.clone());
        let (measured, groups): (Vec<_>, Vec<_>) =
            terminals.iter_mut().filter_map(|it| group(&it.id).map(|group| (it, group))).unzip();
        let totals = blocking(move || usage::measure(&groups)).await;
        for (terminal, total) in measured.into_iter().zip(totals) {
            (terminal.cpu_percent, terminal.memory_bytes) = (Some(total.cpu_percent), Some(total.memory_bytes));
        }
    }
}

impl State {
    fn list(&mut self, caller: &Caller, filter: &ListFilter, page: Page) -> Result<v1::ListResponse> {
        let scope = self.scope(caller, &filter.scope, Access::Read)?;
        self.refresh_previews();
        let wanted = |record: &Terminal| {
            record.sequence > page.after
                && filter.labels.iter().all(|(key, value)| record.labels.get(key) == Some(value))
                && self.covers(&scope, record)
        };
        let view = |record: &Terminal| wanted(record).then(|| Ok((record.sequence, self.terminal_view(record))));
        let (terminals, next_page_token) = if filter.include_ended {
            let mut after = page.after;
            let batches = std::iter::from_fn(|| {
                let batch = self.store.terminals_after(after, BATCH);
                after = batch.as_ref().map_or(Some(i64::MAX), |batch| batch.last().map(|last| last.sequence))?;
                Some(batch)
            });
            let current = |stored: &Terminal| {
                view(self.live.get(&stored.id).map(|it| &it.record).or(self.unsaved.get(&stored.id)).unwrap_or(stored))
            };
            page.fill(batches.flat_map(|batch| {
                batch.map_or_else(|error| vec![Err(error)], |batch| batch.iter().filter_map(current).collect())
            }))?
        } else {
            page.fill(self.in_order().into_iter().filter_map(|live| view(&live.record)))?
        };
        Ok(v1::ListResponse {
            threads: self.owners(terminals.iter().filter_map(|terminal| terminal.thread_id.clone().map(ThreadId)))?,
            terminals,
            pauses: self.pauses.iter().map(Into::into).collect(),
            current_workspace: caller.workspace().map(|workspace| workspace.lossy()),
            next_page_token,
            notices: filter.include_notices.then(|| self.notices(&scope)).transpose()?,
        })
    }

    pub(super) fn owners(&self, ids: impl Iterator<Item = ThreadId>) -> Result<Vec<v1::Thread>> {
        self.store.threads_among(&ids.collect())?.into_iter().map(self.thread_viewer()).collect()
    }

    /// What a listing of live terminals leaves out, and a person would want to know.
    fn notices(&self, scope: &Scope) -> Result<v1::Notices> {
        let mut failed = self.store.latest_ended(Moment::now().minus(RECENT), ENDS_EXAMINED)?;
        let mut roles: HashSet<_> = self.live.values().map(|live| live.record.role()).collect();
        failed.retain(|record| roles.insert(record.role()) && record.life.is_failure() && self.covers(scope, record));
        let mut questions = self.store.open_questions()?;
        questions.retain(|it| self.thread(&it.thread).is_ok_and(|thread| scope.covers(&self.thread_place(&thread))));
        questions.sort_by_key(|question| question.asked_at);
        Ok(v1::Notices {
            failed: failed.iter().take(NOTICES).map(|record| self.terminal_view(record)).collect(),
            questions: questions.into_iter().take(NOTICES).map(|question| question.shortened().into()).collect(),
        })
    }
}
