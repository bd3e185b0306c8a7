//! Streaming the lines of a scope's terminals, merged by time.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use termd_proto::Result;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::Streams;
use super::successor;
use crate::model::OsText;
use crate::model::filter::Filter;
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::pause::Scope;
use crate::model::terminal::Terminal;
use crate::model::time::Moment;
use crate::output::log::times;
use crate::output::text::merge::{Batch, Beginning, Merge, Selection};
use crate::supervisor::adoption::Following;
use crate::supervisor::naming::{Access, Caller, ScopeName};
use crate::supervisor::state::{Handle, State};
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
pub struct Speaker {
    pub id: TerminalId,
    /// Its name, unless it has none or a terminal of another workspace has come with that.
    pub label: String,
    pub has_times: bool,
}

pub struct MergedLines {
    pub speakers: Vec<Speaker>,
    pub lines: Vec<MergedLine>,
    pub progress: Option<Progress>,
    pub dropped_bytes: u64,
}

struct LineStream {
    streams: &'static Streams,
    scope: Scope,
    query: LinesQuery,
    /// It is away while a reader's thread has it.
    merge: Option<Merge>,
    /// In the order of the merge's logs.
    members: Vec<Member>,
    names: HashMap<String, OsText>,
    speakers: Vec<Speaker>,
    newest: i64,
    /// Members that have ended, until the client has been told that they are finished.
    ended: Vec<TerminalId>,
    /// A task for each live member, which notifies `grown`.
    watchers: JoinSet<()>,
    grown: Arc<Notify>,
}

struct Member {
    id: TerminalId,
    /// Dropped once the merge knows where its log ends, since a handle keeps a descriptor open.
    handle: Option<Arc<Handle>>,
}

impl Streams {
    pub async fn read_lines(
        &'static self,
        caller: &Caller,
        mut query: LinesQuery,
        outbox: Outbox<MergedLines>,
    ) -> Result<()> {
        self.adoption.look_for(&query.filter).await;
        let scope = self.naming.scope(caller, &query.scope, Access::Read).await?;
        let (merge, progress) = (Some(Merge::new(query.selection.clone())), query.progress.take());
        let (members, names, speakers, ended, watchers, grown) = Default::default();
        let mut stream = LineStream {
            streams: self,
            scope,
            query,
            merge,
            members,
            names,
            speakers,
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
            let first = self.first_members(&self.streams.state.read())?;
            self.newest = self.streams.state.read().last_sequence()?;
            let mut lines = 0;
            for id in first {
                lines += self.join(&id, Beginning::Selected(self.query.tail)).await?;
            }
            let skipped = lines.saturating_sub(self.query.tail.unwrap_or(0));
            self.merge.iter_mut().for_each(|merge| merge.skip(skipped));
            return Ok(());
        };
        self.newest = progress.newest.min(self.streams.state.read().last_sequence()?);
        for (id, offset) in progress.offsets {
            // It may have been forgotten since.
            let _ = self.join(&id, Beginning::After(offset)).await;
        }
        Ok(())
    }

    fn first_members(&self, state: &State) -> Result<Vec<TerminalId>> {
        let (mut ids, since) = (Vec::new(), self.query.selection.since);
        let mut consider = |record: &Terminal| {
            let has_ended_since = |since| record.life.ended_at().is_none_or(|at| at >= since);
            let is_named = matches!(self.scope, Scope::Terminals(_));
            if (is_named || since.is_none_or(has_ended_since) && state.covers(&self.scope, record)?)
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
            let state = self.streams.state.read();
            (state.handle(id)?, state.record(id)?)
        };
        let following = match self.streams.adoption.follow_output(&handle).await {
            Ok(following) => following,
            Err(error) if matches!(self.scope, Scope::Terminals(_)) => return Err(error),
            Err(_) => Following::default(),
        };
        let is_own =
            |name: &String| *self.names.entry(name.clone()).or_insert(record.workspace.clone()) == record.workspace;
        let label = record.name.clone().filter(is_own).unwrap_or(id.0.clone());
        if self.query.follow && !handle.now().has_ended() {
            self.watchers.spawn(watch(handle.clone(), following, self.grown.clone()));
        }
        let (member, follow) = (handle.clone(), self.query.follow);
        let started = record.started.map_or(Moment(0), |started| started.at);
        let add = move |merge: &mut Merge| {
            let is_final = !follow || member.now().has_ended();
            (
                merge.add(member.source(), started, (member.log_end(), is_final), beginning),
                times::is_complete(member.folder()),
            )
        };
        let (lines, has_times) = self.with_merge(add).await;
        self.speakers.push(Speaker { id: id.clone(), label, has_times });
        self.members.push(Member { id: id.clone(), handle: Some(handle) });
        Ok(lines)
    }

    async fn with_merge<T: Send + 'static>(&mut self, work: impl FnOnce(&mut Merge) -> T + Send + 'static) -> T {
        let mut merge = self.merge.take().unwrap_or_else(|| Merge::new(Selection::default()));
        let (result, merge) = self.streams.readers.run(move || (work(&mut merge), merge)).await;
        self.merge = Some(merge);
        result
    }

    async fn run(&mut self, outbox: &Outbox<MergedLines>) -> Result<()> {
        let mut events = self.query.follow.then(|| self.streams.state.read().watch_events());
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
                matches!(self.scope, Scope::Terminals(_)) && self.members.iter().all(|member| member.handle.is_none());
            if all_have_ended {
                for member in &self.members {
                    successor::arrival(self.streams.state, &member.id).await;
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
        for (index, member) in self.members.iter_mut().enumerate() {
            let Some(status) = member.handle.as_ref().map(|handle| handle.now()) else { continue };
            merge.extend(index, status.log_end, status.size, status.has_ended());
            if status.has_ended() {
                member.handle = None;
                // A terminal that was asked for by name is needed still, to find its successor.
                if !matches!(self.scope, Scope::Terminals(_)) {
                    self.ended.push(member.id.clone());
                }
            }
        }
    }

    async fn send(&mut self, batch: Batch, outbox: &Outbox<MergedLines>) -> Option<()> {
        let id = |log: usize| self.members[log].id.clone();
        let lines: Vec<_> = batch
            .lines
            .into_iter()
            .map(|it| MergedLine { terminal: id(it.log), time: it.time, text: it.text })
            .collect();
        let offsets: BTreeMap<_, _> = batch.positions.into_iter().map(|(log, offset)| (id(log), offset)).collect();
        let progress = (!offsets.is_empty() || self.members.is_empty()).then(|| {
            let finished = if batch.is_last { std::mem::take(&mut self.ended) } else { Vec::new() };
            Progress { offsets, newest: self.newest, finished }
        });
        if lines.is_empty() && self.speakers.is_empty() && progress.is_none() && batch.dropped_bytes == 0 {
            return Some(());
        }
        let speakers = std::mem::take(&mut self.speakers);
        outbox.send(Ok(MergedLines { speakers, lines, progress, dropped_bytes: batch.dropped_bytes })).await.ok()
    }

    /// New terminals are read from their start, and those that have been handed over or relabelled from now on.
    async fn take_in_newcomers(&mut self) -> Result<bool> {
        let mut newcomers = Vec::new();
        {
            let state = self.streams.state.read();
            let belongs = |record: &Terminal| -> Result<bool> {
                let is_covered = match &self.scope {
                    Scope::Terminals(_) => {
                        self.members.iter().any(|member| successor::follows(&state, &member.id, record))
                    }
                    scope => state.covers(scope, record)?,
                };
                Ok(is_covered && state.matches(&self.query.filter, record))
            };
            let known: std::collections::HashSet<_> = self.members.iter().map(|member| &member.id).collect();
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
        let before = self.members.len();
        for (id, beginning) in newcomers {
            // A start that fails is forgotten at once.
            let _ = self.join(&id, beginning).await;
        }
        Ok(self.members.len() > before)
    }
}

async fn watch(handle: Arc<Handle>, _following: Following, grown: Arc<Notify>) {
    let mut status = handle.now();
    while !status.has_ended() {
        status = handle.until(|now| now.log_end > status.log_end).await;
        grown.notify_one();
    }
}
