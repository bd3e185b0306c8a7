//! Streaming the lines of a scope's terminals, merged by time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use termd_core::OsText;
use termd_core::filter::Filter;
use termd_core::ids::TerminalId;
use termd_core::offset::Offset;
use termd_core::pause::Scope;
use termd_core::terminal::Terminal;
use termd_core::time::Moment;
use termd_output::log::times;
use termd_output::text::merge::{Batch, Beginning, Merge, Selection};
use termd_proto::Result;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::{Logs, successor};
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::{Following, Handle, State};
use crate::supervisor::tasks::Outbox;

/// A follower gathers output for this long, so that a flood comes in large pieces and near lines in order.
const GATHER: Duration = Duration::from_millis(10);

pub struct LinesQuery {
    pub scope: ScopeName,
    pub filter: Filter,
    pub selection: Selection,
    pub tail: Option<usize>,
    pub include_ended: bool,
    pub follow: bool,
    pub progress: Option<Progress>,
}

/// How far a stream has come. Each message has what has changed of it.
#[derive(Default)]
pub struct Progress {
    pub offsets: BTreeMap<TerminalId, Offset>,
    /// The sequence of the newest terminal that has been considered.
    pub newest: i64,
    /// Terminals whose offsets the client may drop.
    pub finished: Vec<TerminalId>,
}

pub struct MergedLine {
    pub terminal: TerminalId,
    pub time: Option<Moment>,
    pub text: String,
}

/// A terminal whose lines follow.
pub struct LineSource {
    pub id: TerminalId,
    /// Its name, unless it has none or a terminal of another workspace has come with that.
    pub label: String,
    pub has_times: bool,
}

pub struct MergedLines {
    pub sources: Vec<LineSource>,
    pub lines: Vec<MergedLine>,
    pub progress: Option<Progress>,
    pub dropped_bytes: u64,
}

struct LineStream {
    room: &'static Logs,
    scope: Scope,
    /// What the caller runs in.
    own: Vec<TerminalId>,
    query: LinesQuery,
    /// It is away while a reader's thread has it.
    merge: Option<Merge>,
    /// These are in the same order as the merge's logs.
    logs: Vec<FollowedLog>,
    names: HashMap<String, OsText>,
    sources: Vec<LineSource>,
    newest: i64,
    /// Logs whose terminals have ended, until the client has been told that they are finished.
    ended: Vec<TerminalId>,
    /// A task for each live log, which notifies `grown`.
    watchers: JoinSet<()>,
    grown: Arc<Notify>,
}

struct FollowedLog {
    id: TerminalId,
    /// Dropped once the merge knows where its log ends, since a handle keeps a descriptor open.
    handle: Option<Arc<Handle>>,
    _following: Following,
}

impl Logs {
    pub async fn read_lines(
        &'static self,
        caller: &Caller,
        mut query: LinesQuery,
        outbox: Outbox<MergedLines>,
    ) -> Result<()> {
        let scope = self.naming.scope_to_filter(caller, &query.scope, &query.filter, Access::Read).await?;
        let ancestry = self.state.ancestry(caller.pid).await;
        let (named, own) = self.state.read().targets(&scope, &ancestry)?;
        let resumed = query.progress.iter().flat_map(|progress| progress.offsets.keys());
        for id in named.iter().filter(|_| matches!(scope, Scope::Terminals(_))).chain(resumed) {
            if self.state.read().record(id).is_ok() {
                self.naming.check_may_read(caller, id).await?;
            }
        }
        let (merge, progress) = (Some(Merge::new(query.selection.clone())), query.progress.take());
        let (logs, names, sources, ended, watchers, grown) = Default::default();
        let mut stream = LineStream {
            room: self,
            own,
            scope,
            query,
            merge,
            logs,
            names,
            sources,
            newest: 0,
            ended,
            watchers,
            grown,
        };
        stream.begin(progress).await?;
        tokio::spawn(async move {
            if let Err(error) = stream.run(&outbox).await {
                let _ = outbox.send(Err(error)).await;
            }
        });
        Ok(())
    }
}

impl LineStream {
    async fn begin(&mut self, progress: Option<Progress>) -> Result<()> {
        let Some(progress) = progress else {
            let first = self.first_logs(&self.room.state.read())?;
            self.newest = self.room.state.read().last_sequence()?;
            let mut lines = 0;
            for id in first {
                lines += self.join(&id, Beginning::Selected(self.query.tail)).await?;
            }
            let skipped = lines.saturating_sub(self.query.tail.unwrap_or(0));
            self.merge.iter_mut().for_each(|merge| merge.skip(skipped));
            return Ok(());
        };
        self.newest = progress.newest.min(self.room.state.read().last_sequence()?);
        for (id, offset) in progress.offsets {
            // It may have been forgotten since.
            let _ = self.join(&id, Beginning::After(offset)).await;
        }
        Ok(())
    }

    /// The caller's own output would come round again, and so would that of two shells that follow each other.
    fn is_in_wide_scope(&self, state: &State, record: &Terminal) -> Result<bool> {
        Ok(!record.kind.is_private() && !self.own.contains(&record.id) && state.covers(&self.scope, record)?)
    }

    fn first_logs(&self, state: &State) -> Result<Vec<TerminalId>> {
        let (mut ids, since) = (Vec::new(), self.query.selection.since);
        let mut consider = |record: &Terminal| {
            let has_ended_since = |since| record.life().ended_at().is_none_or(|at| at >= since);
            let is_named = matches!(self.scope, Scope::Terminals(_));
            if (is_named || since.is_none_or(has_ended_since) && self.is_in_wide_scope(state, record)?)
                && state.matches(&self.query.filter, record)
            {
                ids.push(record.id.clone());
            }
            Ok(())
        };
        match &self.scope {
            Scope::Terminals(named) => named.iter().try_for_each(|id| consider(&*state.record(id)?))?,
            _ if self.query.include_ended || since.is_some() => {
                state.records_after(0).try_for_each(|it| consider(&*it?))?
            }
            _ => state.in_order().into_iter().try_for_each(|live| consider(live.record()))?,
        }
        Ok(ids)
    }

    /// Returns how many lines its tail has.
    async fn join(&mut self, id: &TerminalId, beginning: Beginning) -> Result<usize> {
        let (handle, record) = {
            let state = self.room.state.read();
            (state.handle(id)?, state.record(id)?)
        };
        let following = match handle.follow_log().await {
            Ok(following) => following,
            Err(error) if matches!(self.scope, Scope::Terminals(_)) => return Err(error),
            Err(_) => Following::default(),
        };
        let is_own =
            |name: &String| *self.names.entry(name.clone()).or_insert(record.workspace.clone()) == record.workspace;
        let label = record.name.clone().filter(is_own).unwrap_or(id.0.clone());
        if self.query.follow && !handle.now().has_ended() {
            self.watchers.spawn(watch(handle.clone(), self.grown.clone()));
        }
        let (log, follow) = (handle.clone(), self.query.follow);
        let started = record.started().map_or(Moment(0), |started| started.at);
        let add = move |merge: &mut Merge| {
            let is_final = !follow || log.now().has_ended();
            (merge.add(log.source(), started, (log.log_end(), is_final), beginning), times::is_complete(log.folder()))
        };
        let (lines, has_times) = self.with_merge(add).await;
        self.sources.push(LineSource { id: id.clone(), label, has_times });
        self.logs.push(FollowedLog { id: id.clone(), handle: Some(handle), _following: following });
        Ok(lines)
    }

    async fn with_merge<T: Send + 'static>(&mut self, work: impl FnOnce(&mut Merge) -> T + Send + 'static) -> T {
        let mut merge = self.merge.take().unwrap_or_else(|| Merge::new(Selection::default()));
        let (result, merge) = self.room.readers.run(move || (work(&mut merge), merge)).await;
        self.merge = Some(merge);
        result
    }

    async fn run(&mut self, outbox: &Outbox<MergedLines>) -> Result<()> {
        let mut events = self.query.follow.then(|| self.room.state.read().watch_events());
        let mut may_have_newcomers = true;
        loop {
            if events.is_some() {
                self.extend();
            }
            loop {
                let batch = self.with_merge(Merge::next_batch).await;
                let is_last = batch.is_last;
                if outbox.is_closed() || self.send(batch, outbox).await.is_none() {
                    return Ok(());
                } else if is_last {
                    break;
                }
            }
            let Some(events) = &mut events else { return Ok(()) };
            let all_have_ended =
                matches!(self.scope, Scope::Terminals(_)) && self.logs.iter().all(|log| log.handle.is_none());
            if all_have_ended {
                for log in &self.logs {
                    successor::arrival(self.room.state, &log.id).await;
                }
            }
            if (std::mem::take(&mut may_have_newcomers) || all_have_ended) && self.take_in_newcomers().await? {
                continue;
            } else if all_have_ended {
                return Ok(());
            }
            tokio::select! {
                () = self.grown.notified() => {}
                _ = events.changed() => may_have_newcomers = true,
                () = outbox.closed() => return Ok(()),
            }
            while self.watchers.try_join_next().is_some() {}
            tokio::time::sleep(GATHER).await;
        }
    }

    fn extend(&mut self) {
        let Some(merge) = &mut self.merge else { return };
        for (index, log) in self.logs.iter_mut().enumerate() {
            let Some(status) = log.handle.as_ref().map(|handle| handle.now()) else { continue };
            merge.extend(index, status.log_end, status.size, status.has_ended());
            if status.has_ended() {
                log.handle = None;
                // A terminal that was asked for by name is needed still, to find its successor.
                if !matches!(self.scope, Scope::Terminals(_)) {
                    self.ended.push(log.id.clone());
                }
            }
        }
    }

    async fn send(&mut self, batch: Batch, outbox: &Outbox<MergedLines>) -> Option<()> {
        let id = |log: usize| self.logs[log].id.clone();
        let lines: Vec<_> = batch
            .lines
            .into_iter()
            .map(|it| MergedLine { terminal: id(it.log), time: it.time, text: it.text })
            .collect();
        let offsets: BTreeMap<_, _> = batch.positions.into_iter().map(|(log, offset)| (id(log), offset)).collect();
        let progress = (!offsets.is_empty() || self.logs.is_empty()).then(|| {
            let finished = if batch.is_last { std::mem::take(&mut self.ended) } else { Vec::new() };
            Progress { offsets, newest: self.newest, finished }
        });
        if lines.is_empty() && self.sources.is_empty() && progress.is_none() && batch.dropped_bytes == 0 {
            return Some(());
        }
        let sources = std::mem::take(&mut self.sources);
        outbox.send(Ok(MergedLines { sources, lines, progress, dropped_bytes: batch.dropped_bytes })).await.ok()
    }

    /// New terminals are read from their start, and those that have been handed over or relabelled from now on.
    async fn take_in_newcomers(&mut self) -> Result<bool> {
        let mut newcomers = Vec::new();
        {
            let state = self.room.state.read();
            let belongs = |record: &Terminal| -> Result<bool> {
                let is_covered = match &self.scope {
                    Scope::Terminals(_) => self.logs.iter().any(|log| successor::follows(&state, &log.id, record)),
                    _ => self.is_in_wide_scope(&state, record)?,
                };
                Ok(is_covered && state.matches(&self.query.filter, record))
            };
            let known: std::collections::HashSet<_> = self.logs.iter().map(|log| &log.id).collect();
            for live in state.all_live().filter(|it| it.record().sequence <= self.newest && !known.contains(it.id())) {
                newcomers.extend(belongs(live.record())?.then(|| (live.id().clone(), Beginning::Selected(Some(0)))));
            }
            let mut newest = self.newest;
            for record in state.records_after(self.newest) {
                let record = record?;
                newcomers.extend(
                    (!known.contains(&record.id) && belongs(&record)?)
                        .then(|| (record.id.clone(), Beginning::Selected(None))),
                );
                newest = record.sequence;
            }
            self.newest = newest;
        }
        let before = self.logs.len();
        for (id, beginning) in newcomers {
            // A start that fails is forgotten at once.
            let _ = self.join(&id, beginning).await;
        }
        Ok(self.logs.len() > before)
    }
}

async fn watch(handle: Arc<Handle>, grown: Arc<Notify>) {
    let mut status = handle.now();
    while !status.has_ended() {
        status = handle.until(|now| now.log_end > status.log_end).await;
        grown.notify_one();
    }
}
