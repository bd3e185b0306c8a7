//! Listing and describing terminals.

use std::collections::HashSet;
use std::sync::Arc;

use termd_core::OsText;
use termd_core::filter::Filter;
use termd_core::ids::ThreadId;
use termd_core::page::{Page, Paged};
use termd_core::pause::{Pause, Scope};
use termd_core::terminal::Terminal;
use termd_core::thread::Question;
use termd_core::views::{TerminalView, ThreadView};
use termd_proto::Result;
use termd_proto::v1::Orphaned;

use super::{Listing, foreground};
use crate::process::{Process, Run};
use crate::supervisor::naming::{Access, Caller, RECENT, ScopeName};
use crate::supervisor::state::{Live, State};
use crate::supervisor::tasks::blocking;

/// The most failures, and the most questions, that come with a listing.
const NOTICES: usize = 5;
/// Failures are looked for among so many of the latest ends.
const ENDS_EXAMINED: usize = 200;

pub struct ListFilter {
    pub scope: ScopeName,
    pub narrowing: Filter,
    pub include_ended: bool,
    pub include_usage: bool,
    pub include_notices: bool,
    pub include_adopted: bool,
}

pub struct List {
    pub terminals: Paged<TerminalView>,
    /// The threads that own the terminals.
    pub threads: Vec<ThreadView>,
    pub pauses: Vec<Arc<Pause>>,
    pub current_workspace: Option<OsText>,
    pub notices: Option<Notices>,
    pub orphaned_memory: u64,
}

/// What a listing of live terminals leaves out, and a person would want to know.
pub struct Notices {
    pub failed: Vec<TerminalView>,
    pub questions: Vec<Question>,
    pub more_failed: usize,
    pub more_questions: usize,
}

/// A process of a terminal.
pub struct MemberView {
    pub pid: i32,
    pub parent: i32,
    pub command: String,
    pub stopped: bool,
}

impl Listing {
    pub async fn list(&'static self, caller: &Caller, filter: ListFilter, page: Page) -> Result<List> {
        let scope = self.naming.scope(caller, &filter.scope, Access::Read).await?;
        let (current_workspace, (), ()) =
            tokio::join!(self.naming.workspace_if_quick(caller), self.scan_ports(), self.checkouts.refresh_live());
        self.state.refresh_logs().await;
        self.refresh_previews().await;
        let in_calls = self.adoption.entries_in_calls();
        let ancestry = if in_calls.is_empty() { None } else { Some(self.state.ancestry(caller.pid).await) };
        let mut list = {
            let state = self.state.read();
            let mut terminals = terminals(&state, &scope, &filter, page)?;
            // An agent that runs `termctl ls` has no use for that very command in the list.
            let own = ancestry.and_then(|ancestry| state.owner_of(&ancestry));
            terminals.items.retain(|it| own.as_ref() != Some(&it.record.id) || !in_calls.contains(&it.record.id));
            List {
                threads: owners(
                    &state,
                    terminals.items.iter().flat_map(|it| it.record.thread.iter().chain(&it.chat).cloned()),
                )?,
                terminals,
                pauses: state.pauses().to_vec(),
                current_workspace,
                orphaned_memory: 0,
                notices: filter.include_notices.then(|| notices(&state, &scope)).transpose()?,
            }
        };
        let orphans = list.terminals.items.iter().filter(|view| view.orphaned != Orphaned::Unspecified);
        list.orphaned_memory = self.usage.memory(&orphans.map(|view| view.record.id.clone()).collect::<Vec<_>>()).await;
        if filter.include_usage {
            self.usage.measure(&mut list.terminals.items).await;
            self.add_foregrounds(&mut list.terminals.items).await;
        }
        Ok(list)
    }

    /// A terminal with its processes, parents first.
    pub async fn get(
        &'static self,
        caller: &Caller,
        terminal: &str,
        skip_ports: bool,
    ) -> Result<(TerminalView, Vec<MemberView>)> {
        let handle = self.naming.handle(caller, terminal, Access::Read).await?;
        let mut members = Vec::new();
        if !handle.now().has_ended() {
            if !skip_ports {
                self.refresh_ports().await;
            }
            let workspace = self.state.read().record(handle.id())?.workspace.clone();
            tokio::join!(handle.refresh_log(), self.checkouts.refresh(vec![workspace]));
            let describe = |process: &Process| MemberView {
                pid: process.pid(),
                parent: process.parent,
                command: process.command_line(),
                stopped: process.run == Run::Stopped,
            };
            members = handle.with_members(move |members| members.list().members.iter().map(describe).collect()).await;
        }
        handle.fully_scanned().await;
        let mut view = self.describe(handle.id()).await?;
        self.add_foregrounds(std::slice::from_mut(&mut view)).await;
        Ok((view, members))
    }

    pub(super) async fn add_foregrounds(&self, terminals: &mut [TerminalView]) {
        let handle = |view: &TerminalView| self.state.read().live(&view.record.id).map(|live| live.handle().clone());
        let (live, handles): (Vec<_>, Vec<_>) =
            terminals.iter_mut().filter_map(|it| handle(it).map(|handle| (it, handle))).unzip();
        for (view, foreground) in live.into_iter().zip(blocking(move || foreground::of(handles)).await) {
            view.foreground = foreground;
        }
    }
}

fn terminals(state: &State, scope: &Scope, filter: &ListFilter, page: Page) -> Result<Paged<TerminalView>> {
    let is_wanted = |record: &Terminal| -> Result<bool> {
        let is_known_kind = record.is_listed(filter.include_adopted);
        Ok(record.sequence > page.after
            && is_known_kind
            && state.matches(&filter.narrowing, record)
            && state.covers(scope, record)?)
    };
    if filter.include_ended {
        let view =
            |record: Arc<Terminal>| Ok(is_wanted(&record)?.then(|| (record.sequence, state.terminal_view(&record))));
        return page.fill(state.records_after(page.after).filter_map(|record| record.and_then(view).transpose()));
    }
    let view = |live: &Live| Ok(is_wanted(live.record())?.then(|| (live.record().sequence, state.live_view(live))));
    page.fill(state.in_order().into_iter().filter_map(|live| view(live).transpose()))
}

pub(super) fn owners(state: &State, ids: impl Iterator<Item = ThreadId>) -> Result<Vec<ThreadView>> {
    state.store().threads_among(&ids.collect())?.into_iter().map(state.thread_viewer()).collect()
}

pub(super) fn notices(state: &State, scope: &Scope) -> Result<Notices> {
    let mut roles: HashSet<_> = state.all_live().map(|live| live.record().role()).collect();
    let mut failed = Vec::new();
    for record in state.store().latest_ended(state.clock().now().minus(RECENT), ENDS_EXAMINED)? {
        if roles.insert(record.role()) && record.has_failed() && state.covers(scope, &record)? {
            failed.push(state.terminal_view(&Arc::new(record)));
        }
    }
    let mut questions = Vec::new();
    for question in state.store().open_questions()? {
        if scope.covers(&state.thread_place(&state.thread(&question.thread)?)?) {
            questions.push(question.shortened());
        }
    }
    questions.sort_by_key(|question| question.asked_at);
    let (more_failed, more_questions) = (failed.len().saturating_sub(NOTICES), questions.len().saturating_sub(NOTICES));
    failed.truncate(NOTICES);
    questions.truncate(NOTICES);
    Ok(Notices { failed, questions, more_failed, more_questions })
}
