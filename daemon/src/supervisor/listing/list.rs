//! Listing and describing terminals.

use std::collections::HashSet;
use std::sync::Arc;

use termd_proto::Result;

use super::{Listing, foreground};
use crate::clock;
use crate::model::OsText;
use crate::model::filter::Filter;
use crate::model::ids::ThreadId;
use crate::model::page::{Page, Paged};
use crate::model::pause::{Pause, Scope};
use crate::model::terminal::Terminal;
use crate::model::thread::Question;
use crate::model::views::{TerminalView, ThreadView};
use crate::process::{Process, Run, usage};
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
    /// Those that own the terminals.
    pub threads: Vec<ThreadView>,
    pub pauses: Vec<Arc<Pause>>,
    pub current_workspace: Option<OsText>,
    pub notices: Option<Notices>,
}

/// What a listing of live terminals leaves out, and a person would want to know.
pub struct Notices {
    pub failed: Vec<TerminalView>,
    pub questions: Vec<Question>,
    pub more_failed: usize,
    pub more_questions: usize,
}

/// A process of a terminal.
pub struct Member {
    pub pid: i32,
    pub parent: i32,
    pub command: String,
    pub stopped: bool,
}

impl Listing {
    pub async fn list(&'static self, caller: &Caller, filter: ListFilter, page: Page) -> Result<List> {
        let (current_workspace, ()) = tokio::join!(self.naming.workspace_if_quick(caller), self.refresh_ports());
        let scope = self.naming.scope(caller, &filter.scope, Access::Read).await?;
        self.adoption.copy_all_output().await;
        self.refresh_previews();
        let in_calls = self.adoption.entries_in_calls();
        let mut list = {
            let state = self.state.read();
            let mut terminals = terminals(&state, &scope, &filter, page)?;
            // An agent that runs `termctl ls` has no use for that very command in the list.
            let own = (!in_calls.is_empty()).then(|| state.owner_of(caller.pid)).flatten();
            terminals.items.retain(|it| own.as_ref() != Some(&it.record.id) || !in_calls.contains(&it.record.id));
            List {
                threads: owners(&state, terminals.items.iter().filter_map(|it| it.record.thread.clone()))?,
                terminals,
                pauses: state.pauses().to_vec(),
                current_workspace,
                notices: filter.include_notices.then(|| notices(&state, &scope)).transpose()?,
            }
        };
        if filter.include_usage {
            self.measure(&mut list.terminals.items).await;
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
    ) -> Result<(TerminalView, Vec<Member>)> {
        let handle = self.naming.handle(caller, terminal, Access::Read).await?;
        let mut members = Vec::new();
        if !handle.now().has_ended() {
            if !skip_ports {
                self.refresh_ports().await;
            }
            self.adoption.copy_output(&handle).await;
            let group = handle.group().clone();
            let describe = |process: &Process| Member {
                pid: process.pid(),
                parent: process.parent,
                command: process.command_line(),
                stopped: process.run == Run::Stopped,
            };
            members = blocking(move || {
                let listing = group.lock().list();
                listing.members.iter().map(describe).collect()
            })
            .await;
        }
        handle.fully_scanned().await;
        let mut view = self.describe(handle.id())?;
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

    async fn measure(&self, terminals: &mut [TerminalView]) {
        let group =
            |view: &TerminalView| self.state.read().live(&view.record.id).map(|live| live.handle().group().clone());
        let (measured, groups): (Vec<_>, Vec<_>) =
            terminals.iter_mut().filter_map(|view| group(view).map(|group| (view, group))).unzip();
        for (view, usage) in measured.into_iter().zip(usage::measure(groups).await) {
            view.usage = Some(usage);
        }
    }
}

fn terminals(state: &State, scope: &Scope, filter: &ListFilter, page: Page) -> Result<Paged<TerminalView>> {
    let is_wanted = |record: &Terminal| -> Result<bool> {
        let is_known_kind = filter.include_adopted || record.adopted.is_none();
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

fn notices(state: &State, scope: &Scope) -> Result<Notices> {
    let mut roles: HashSet<_> = state.all_live().map(|live| live.record().role()).collect();
    let mut failed = Vec::new();
    for record in state.store().latest_ended(clock::now().minus(RECENT), ENDS_EXAMINED)? {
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
