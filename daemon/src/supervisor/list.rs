//! Listing and describing terminals.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use termd_proto::{Error, Result, v1};

use super::resolve::Access;
use super::{Caller, Page, ScopeName, State, Supervisor, blocking};
use crate::model::ids::{TerminalId, ThreadId};
use crate::model::tabs::{self, Candidate, Viewpoint};
use crate::model::terminal::Terminal;
use crate::output::plain;
use crate::process::{Run, usage};

/// CPU use is the difference between two looks this far apart.
const USAGE_PERIOD: Duration = Duration::from_millis(200);

pub struct ListFilter {
    pub scope: ScopeName,
    pub labels: BTreeMap<String, String>,
    pub include_ended: bool,
    pub include_usage: bool,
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

    pub async fn owner_of_pid(&self, pid: i32) -> Result<v1::Terminal> {
        self.refresh_ports().await;
        let mut state = self.lock();
        let id = state.owner_of(pid).ok_or_else(|| unowned(format!("process {pid}")))?;
        state.describe(&id)
    }

    pub async fn owner_of_port(&self, port: u16) -> Result<v1::Terminal> {
        self.refresh_ports().await;
        let mut state = self.lock();
        let owner = state.live.values().find(|live| live.ports.contains(&port));
        let id = owner.ok_or_else(|| unowned(format!("port {port}")))?.record.id.clone();
        state.describe(&id)
    }

    /// Brings every live terminal's ports up to date.
    pub(super) async fn refresh_ports(&self) {
        // A new socket is most likely the newest terminal's.
        let handles: Vec<_> = self.lock().in_order().iter().rev().map(|live| live.handle.clone()).collect();
        if handles.is_empty() {
            return;
        }
        let ports = self.ports.clone();
        let mut owned = blocking(move || {
            let mut ports = ports.lock();
            let new = ports.refresh();
            if !new.is_empty() {
                let members = |it: &super::live::Handle| it.group.lock().list().members;
                ports.attribute(
                    new,
                    handles.iter().flat_map(|it| members(it).into_iter().map(|member| (it.id.clone(), member.pid()))),
                );
            }
            ports.by_terminal()
        })
        .await;
        let mut state = self.lock();
        let mut changed = Vec::new();
        for (id, live) in &mut state.live {
            if std::mem::replace(&mut live.ports, owned.remove(id).unwrap_or_default()) != live.ports {
                changed.push(id.clone());
            }
        }
        changed.iter().for_each(|id| state.publish_terminal(id));
    }

    async fn measure(&self, terminals: &mut [v1::Terminal]) {
        let group =
            |it: &v1::Terminal| self.lock().live.get(&TerminalId(it.id.clone())).map(|live| live.handle.group.clone());
        let groups: Vec<_> = terminals.iter().map(group).collect();
        let totals = blocking(move || {
            let pids = |group: &parking_lot::Mutex<crate::process::Group>| {
                group.lock().list().members.iter().map(|it| it.pid()).collect()
            };
            let members: Vec<Option<Vec<i32>>> = groups.iter().map(|group| group.as_deref().map(pids)).collect();
            let all: Vec<_> = members.iter().flatten().flatten().copied().collect();
            let (began, before) = (Instant::now(), usage::sample(&all));
            std::thread::sleep(USAGE_PERIOD);
            let (period, after) = (began.elapsed(), usage::sample(&all));
            let total = |pids: &Vec<i32>| {
                let pairs = pids.iter().filter_map(|pid| before.get(pid).zip(after.get(pid)));
                let (cpu_ms, memory) = pairs.fold((0, 0), |(cpu, memory), (old, new)| {
                    (cpu + new.cpu_ms.saturating_sub(old.cpu_ms), memory + new.memory_bytes)
                });
                ((cpu_ms as f64 / period.as_secs_f64()).round() / 10.0, memory)
            };
            members.iter().map(|pids| pids.as_ref().map(total)).collect::<Vec<_>>()
        });
        for (terminal, total) in terminals.iter_mut().zip(totals.await) {
            (terminal.cpu_percent, terminal.memory_bytes) = total.unzip();
        }
    }

    pub fn tabs(
        &self,
        caller: &Caller,
        thread: Option<ThreadId>,
        width: usize,
        chosen_terminal: Option<String>,
    ) -> Result<v1::GetTabsResponse> {
        let (state, workspace) = (self.lock(), caller.workspace());
        let fallback = workspace.as_ref().map(|workspace| state.store.active_thread(workspace)).transpose()?.flatten();
        let named = thread.map(|id| state.thread(&id)).transpose()?.map(|thread| thread.id);
        let thread_id = named.or(caller.thread.clone()).or(fallback).map(|id| id.0);
        let threads = state.owners(state.live.values().filter_map(|live| live.record.thread.clone()))?;
        let threads: HashMap<_, _> = threads.iter().map(|thread| (&thread.id, thread)).collect();
        let candidates = state.in_order().into_iter().map(|live| {
            let record = &live.record;
            let thread = record.thread.as_ref().and_then(|id| threads.get(&id.0));
            let program = record.command.first().and_then(|program| program.path().file_name());
            Candidate {
                id: record.id.0.clone(),
                workspace: record.workspace.lossy(),
                thread_id: record.thread.clone().map(|id| id.0),
                thread_title: thread.and_then(|thread| thread.title.clone()),
                name: record.name.clone(),
                program: program.unwrap_or_default().to_string_lossy().into(),
                state: live.state(),
                thread_status: thread.map(|thread| thread.status()).unwrap_or_default(),
            }
        });
        let view = Viewpoint { workspace: workspace.map(|it| it.lossy()), thread_id, chosen_terminal, width };
        Ok(tabs::layout(&candidates.collect::<Vec<_>>(), view))
    }

    pub fn status(&self) -> v1::GetStatusResponse {
        let (state, settings) = (self.lock(), &self.settings);
        let has_model = |live: &&super::Live| live.handle.replay.try_lock().is_none_or(|replay| replay.has_model());
        v1::GetStatusResponse {
            pid: std::process::id(),
            version: termd_proto::VERSION.into(),
            socket: settings.paths.socket.to_string_lossy().into(),
            containment: v1::Containment::from(settings.containment).into(),
            home: settings.paths.home.to_string_lossy().into(),
            live_terminals: state.live.len() as u32,
            max_terminals: settings.config.max_terminals,
            open_files_limit: settings.open_files,
            screen_models: state.live.values().filter(has_model).count() as u32,
            port_scans: self.ports.lock().scans,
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
                let batch = self.store.terminals_after(after, 256);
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
        })
    }

    fn owners(&self, ids: impl Iterator<Item = ThreadId>) -> Result<Vec<v1::Thread>> {
        let view = self.thread_viewer();
        ids.collect::<BTreeSet<_>>()
            .iter()
            .filter_map(|id| self.store.thread(id).transpose())
            .map(|thread| view(thread?))
            .collect()
    }

    /// One terminal, with its last line up to date.
    pub(super) fn describe(&mut self, id: &TerminalId) -> Result<v1::Terminal> {
        self.refresh_preview(id);
        Ok(self.terminal_view(&self.record(id)?))
    }

    /// Reads the last line of each terminal that has printed since it was last read.
    pub(super) fn refresh_previews(&mut self) {
        let behind = self.live.values().filter(|live| live.previewed != live.handle.pulse.borrow().log_end);
        behind.map(|live| live.record.id.clone()).collect::<Vec<_>>().iter().for_each(|id| self.refresh_preview(id));
    }

    fn refresh_preview(&mut self, id: &TerminalId) {
        let Some(live) = self.live.get_mut(id) else { return };
        let end = live.handle.pulse.borrow().log_end;
        if std::mem::replace(&mut live.previewed, end) != end {
            let preview = plain::last_line(&live.handle.folder, end);
            if preview.is_some() && preview != live.record.preview {
                live.record.preview = preview;
                self.publish_terminal(id);
            }
        }
    }
}

fn unowned(what: String) -> Error {
    Error::not_found(format!("no terminal owns {what}")).hint("`termctl kill-tree PID` stops what termd did not start")
}
