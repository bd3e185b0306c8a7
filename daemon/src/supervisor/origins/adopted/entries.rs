//! An entry's life: its record, its recovery and its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use termd_core::adoption::{Adopted, Call, Command, CommandKey, Trace};
use termd_core::freeze::{Freeze, Observation};
use termd_core::ids::TerminalId;
use termd_core::limits;
use termd_core::terminal::{EndReason, Exit, Life, RunReport, Spec, Started, Terminal, TerminalEvent};
use termd_core::turn::Note;
use termd_proto::v1::NoteKind;
use termd_proto::{Error, Result};

use super::output::OutputSource;
use super::survey::{self, Found};
use super::{Adoption, Entry};
use crate::process;
use crate::process::members::{Cgroup, Members};
use crate::supervisor::origins::end;
use crate::supervisor::state::{Change, Handle, Parts};
use crate::supervisor::tasks::{best_effort, blocking};

/// The turn has the whole command in the note of its tool call.
const NOTE_BYTES: usize = 200;

impl Adoption {
    /// Takes over the entries that the last daemon recorded.
    pub(in crate::supervisor) async fn recover(&'static self) -> Result<()> {
        let records = self.state.read().store().live_terminals()?;
        let agents = self.state.read().agents().clone();
        self.state.update_always(|change| {
            agents.iter().filter(|it| !it.has_gone).for_each(|it| change.watch_process(it.process))
        });
        tokio::spawn(self.watch_agents());
        for record in records {
            let Some(Adopted { trace, members, .. }) = record.adopted().cloned() else { continue };
            let command = Command { trace, text: record.command_line(), turn: record.turn, is_recorded: true, members };
            // After a reboot its markers could only be another's.
            let key = (record.boot == process::boot()).then(|| self.tracker.sorted().registry.insert(command));
            let parts = key.map_or_else(|| Parts::none(self.state.processes()), |key| self.parts(&record, key));
            let handle = self.state.update_always(|change| {
                let handle = change.take_over(record, parts);
                change.observe_freeze(handle.id(), Observation::Disturbed);
                handle
            });
            handle.note_report(handle.log_end());
            match key {
                Some(key) => {
                    self.entries.lock().insert(key, Entry { id: handle.id().clone(), cwd: None });
                    self.follow(handle, key);
                }
                None => end::finish_now(self.state, &handle, false).await,
            }
        }
        Ok(())
    }

    pub(super) fn record_entry(&'static self, found: Found) -> Result<(CommandKey, Arc<Handle>)> {
        let (key, cwd) = (found.key, found.cwd.clone());
        let handle = self.state.update_or_defer(|change| {
            limits::check_count("adopted commands", self.entries.lock().len(), limits::ADOPTED, "stop some")?;
            change.check_descriptors_for_terminal()?;
            let record = new_record(change, found)?;
            if let Some(turn) = record.turn.map(|id| change.store().turn(id)).transpose()?.flatten() {
                let mut text = record.command_line();
                text.truncate(text.floor_char_boundary(NOTE_BYTES));
                let note = Note {
                    terminal: Some(record.id.clone()),
                    ..Note::new(NoteKind::Terminal, text, change.clock().now())
                };
                best_effort(change.add_note(&turn, &note));
            }
            // If the host has frozen these processes, they are now this entry's to thaw.
            let is_frozen = record
                .host()
                .and_then(|host| change.live(host))
                .is_some_and(|host| *host.record().freeze() != Freeze::Thawed);
            let parts = self.parts(&record, key);
            let handle = change.add_terminal(record, parts)?;
            if is_frozen {
                change.apply(handle.id(), TerminalEvent::FoundFrozen);
            }
            Ok(handle)
        })?;
        self.entries.lock().insert(key, Entry { id: handle.id().clone(), cwd });
        self.generation.fetch_add(1, Ordering::Relaxed);
        Ok((key, handle))
    }

    /// Gives the entry its processes, and takes them from its host.
    fn parts(&'static self, record: &Terminal, key: CommandKey) -> Parts {
        if let Some(host) = record.adopted().and_then(|adopted| adopted.host.as_ref()) {
            self.tracker.note_host(host);
        }
        let mut members = Members::new(self.state.processes()).with(self.tracker.members_of(key));
        members.cgroup = record.cgroup.as_ref().map(|path| Cgroup(path.path().into()));
        Parts { members, link: None, log_source: Some(Box::new(OutputSource::new(self, record.id.clone()))) }
    }

    pub(super) fn follow(&'static self, handle: Arc<Handle>, key: CommandKey) {
        tokio::spawn(self.await_end(handle, key));
    }

    async fn await_end(&'static self, handle: Arc<Handle>, key: CommandKey) {
        // The file is opened now, as it can no longer be found once the processes have gone.
        tokio::join!(handle.refresh_log(), handle.last_process_gone());
        let trace = self.state.read().live(handle.id()).and_then(|live| Some(live.record().adopted()?.trace.clone()));
        if let Some(told) = trace.as_ref().and_then(|trace| self.told(trace))
            && let Some(status) = told.status().await
        {
            let report = RunReport { exit: Some((Exit::Code(status.into()), Duration::ZERO)), ..RunReport::default() };
            self.state.update_always(|change| change.apply(handle.id(), TerminalEvent::Reported(report)));
        }
        handle.refresh_log().await;
        // A survey that began before would find the command's processes in the registry, and no entry.
        let _turn = self.surveying.lock().await;
        blocking(move || self.tracker.sorted().registry.remove(key)).await;
        self.entries.lock().remove(&key);
        let is_helper = trace.as_ref().is_some_and(|trace| trace.is_helper);
        if let Some(Trace { agent, call: Some(call), .. }) = trace {
            self.told.lock().remove(&(agent, call.clone()));
            let (calls, mut ended) = (self.tracker.calls(), self.ended_in_calls.lock());
            ended.insert((agent, call), handle.id().clone());
            ended.retain(|(agent, call), _| calls.get(*agent, call).is_some_and(Call::is_open));
        }
        end::finish_now(self.state, &handle, false).await;
        if is_helper {
            self.forget_if_over(handle.id().clone());
        }
    }

    /// A helper that ended by itself leaves no record, nor does a command that did so within its call.
    pub(super) fn forget_if_over(&'static self, id: TerminalId) {
        tokio::spawn(async move {
            let Ok(handle) = self.state.read().handle(&id) else { return };
            if !handle.now().has_ended() && !handle.list_members().await.is_empty() {
                return;
            }
            if let Life::Ended { reason: EndReason::Exit, .. } = handle.until(|_| false).await.life {
                best_effort(self.state.update_or_defer(|change| delete_note(change, &id)));
                best_effort(end::forget(self.state, &[id]).await);
            }
        });
    }
}

fn new_record(change: &Change<'_>, found: Found) -> Result<Terminal> {
    let Command { trace, mut text, turn, mut members, .. } = found.command;
    let root = *members.first().ok_or_else(|| Error::failed("the command has no process"))?;
    text.truncate(text.floor_char_boundary(limits::ADOPTED_COMMAND));
    members.truncate(limits::STORED_MEMBERS);
    let thread = trace.thread.as_ref().map(|id| change.store().thread(id)).transpose()?.flatten();
    let workspace =
        found.workspace.or(thread.as_ref().map(|it| it.workspace.clone())).or(found.cwd.clone()).unwrap_or("/".into());
    let (id, agent) = (change.unused_id()?, change.agent(trace.agent));
    let spec = Spec {
        sequence: change.next_sequence()?,
        thread: thread.map(|thread| thread.id),
        turn,
        cgroup: change
            .settings()
            .cgroup_for(&id)
            .filter(|_| found.is_in_a_terminals_cgroup)
            .map(|cgroup| cgroup.0.into()),
        ..Spec::new(id, vec![text.as_str().into()], found.cwd.unwrap_or(workspace.clone()), workspace, process::boot())
    };
    let adopted = Adopted {
        host: agent.and_then(|agent| agent.host.clone()).filter(|host| change.live(host).is_some()),
        ends_with_host: agent.is_some_and(|agent| agent.own_terminal().is_some()),
        is_orphaned: survey::is_orphaned(change, &trace),
        window: survey::window_of(change, &trace),
        is_kept: false,
        output: <_>::default(),
        trace,
        members,
    };
    let started = Started { at: change.clock().now().minus(found.age), pid: root.pid, identity: Some(root) };
    Ok(Terminal::adopt(spec, started, adopted))
}

fn delete_note(change: &mut Change<'_>, id: &TerminalId) -> Result<()> {
    let record = change.record(id)?;
    if let Some(turn) = record.turn.map(|turn| change.store().turn(turn)).transpose()?.flatten() {
        change.delete_start_note(&turn, id)?;
    }
    Ok(())
}
