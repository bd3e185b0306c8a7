//! An entry's life: its record, its recovery and its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use termd_proto::v1::NoteKind;
use termd_proto::{Error, Result};

use super::look::Found;
use super::{Adoption, Entry};
use crate::model::adoption::{Adopted, Command, CommandKey};
use crate::model::freeze::{Freeze, Observation};
use crate::model::ids::TerminalId;
use crate::model::limits;
use crate::model::terminal::{EndReason, Life, Started, Terminal};
use crate::model::turn::Note;
use crate::output::log::mirror::Mirror;
use crate::output::text::plain;
use crate::supervisor::state::{Change, Handle, folder_of};
use crate::supervisor::tasks::{best_effort, blocking};
use crate::{clock, process};

/// The turn has the whole command in the note of its tool call.
const NOTE_BYTES: usize = 200;

impl Adoption {
    /// Takes over the entries that the last daemon recorded.
    pub(in crate::supervisor) fn recover(&'static self) -> Result<()> {
        let records = self.state.read().store().live_terminals()?;
        self.tracker.registry().agents = self.state.read().agents().to_vec();
        for record in records {
            let Some(Adopted { trace, members, .. }) = record.adopted.clone() else { continue };
            let command = Command { trace, text: record.command_line(), turn: record.turn, is_recorded: true };
            // After a reboot its markers could only be another's.
            let key = (record.boot == process::boot()).then(|| self.tracker.registry().insert(command, &members));
            self.state.record(|change| {
                let handle = change.take_over(record, None);
                change.step_freeze(handle.id(), Observation::Disturbed);
                match key {
                    Some(key) => self.follow(change, handle, key),
                    None => finish(change, &handle),
                }
            });
        }
        Ok(())
    }

    pub(super) fn record_entry(&'static self, found: Found) -> Result<CommandKey> {
        let (key, trace) = (found.key, found.command.trace.clone());
        let id = self.state.update_or_defer(|change| {
            limits::check_count("adopted commands", self.entries.lock().len(), limits::ADOPTED, "stop some")?;
            change.check_descriptors_for_terminal()?;
            let record = new_record(change, found)?;
            if let Some(turn) = record.turn.map(|id| change.store().turn(id)).transpose()?.flatten() {
                let mut text = record.command_line();
                text.truncate(text.floor_char_boundary(NOTE_BYTES));
                let note =
                    Note { terminal: Some(record.id.clone()), ..Note::new(NoteKind::Terminal, text, clock::now()) };
                best_effort(change.add_note(&turn, &note));
            }
            let handle = change.add_terminal(record, None)?;
            self.follow(change, handle.clone(), key);
            Ok(handle.id().clone())
        })?;
        let mut calls = self.calls.lock();
        if let Some(call) = trace.call.and_then(|call| calls.get_mut(trace.agent, &call)) {
            call.entry = Some(id);
        }
        self.generation.fetch_add(1, Ordering::Relaxed);
        Ok(key)
    }

    /// Gives the entry its processes, takes them from its host, and waits for the last of them.
    fn follow(&'static self, change: &mut Change<'_>, handle: Arc<Handle>, key: CommandKey) {
        handle.group().lock().command = Some((self.tracker.clone(), key));
        let host = change.live(handle.id()).and_then(|live| change.live(live.record().host()?));
        if let Some(host) = host {
            host.handle().cede_to(self.tracker.clone());
        }
        let mirror = Mirror::new(handle.folder(), change.settings().config.log_limit);
        handle.note_report(handle.log_end());
        self.entries.lock().insert(handle.id().clone(), Entry { key, mirror: Arc::new(mirror.into()) });
        change.afterwards(move || drop(tokio::spawn(self.await_end(handle, key))));
    }

    async fn await_end(&'static self, handle: Arc<Handle>, key: CommandKey) {
        // The file is opened now, as it can no longer be found once the processes have gone.
        tokio::join!(self.copy_output(&handle), handle.last_process_gone());
        self.copy_output(&handle).await;
        // A look that began before would find the command's processes in the registry, and no entry.
        let _turn = self.looking.lock().await;
        blocking(move || self.tracker.registry().remove(key)).await;
        self.entries.lock().remove(handle.id());
        self.state.record(|change| finish(change, &handle));
    }

    /// A command that ended by itself within its call leaves no record, even if somebody looked meanwhile.
    pub(super) fn forget_if_over(&'static self, id: TerminalId) {
        tokio::spawn(async move {
            let Ok(handle) = self.state.read().handle(&id) else { return };
            let group = handle.group().clone();
            if !handle.now().has_ended() && !blocking(move || group.lock().list()).await.members.is_empty() {
                return;
            }
            if let Life::Ended { reason: EndReason::Exit, .. } = handle.until(|_| false).await.life {
                let _ = std::fs::remove_dir_all(folder_of(&id));
                best_effort(self.state.update_or_defer(|change| forget(change, &id)));
            }
        });
    }
}

fn new_record(change: &Change<'_>, Found { command, members, cwd, .. }: Found) -> Result<Terminal> {
    let root = *members.first().ok_or_else(|| Error::failed("the command has no process"))?;
    let (thread, agent) = (change.thread(&command.trace.thread)?, change.agent(command.trace.agent));
    let host = agent.and_then(|agent| change.live(agent.host.as_ref()?));
    let mut text = command.text;
    text.truncate(text.floor_char_boundary(limits::ADOPTED_COMMAND));
    let cwd = cwd.unwrap_or(thread.workspace.clone());
    let adopted = Adopted {
        host: host.map(|host| host.id().clone()),
        ends_with_host: agent.is_some_and(|agent| !agent.is_shared),
        trace: command.trace,
        members: members.into_iter().take(limits::STORED_MEMBERS).collect(),
    };
    // If the host has frozen these processes, they are now this entry's to thaw.
    let is_frozen = host.is_some_and(|host| host.record().freeze != Freeze::Thawed);
    Ok(Terminal {
        thread: Some(thread.id),
        turn: command.turn,
        life: Life::Running,
        started: Some(Started { at: clock::now().minus(process::age(root)), pid: root.pid, identity: Some(root) }),
        freeze: if is_frozen { Freeze::Disturbed { suspended: Vec::new() } } else { Freeze::Thawed },
        adopted: Some(adopted),
        ..Terminal::new(change.unused_id()?, vec![text.as_str().into()], cwd, thread.workspace, process::boot())
    })
}

/// termd is not the parent, and so learns no exit status.
fn finish(change: &mut Change<'_>, handle: &Handle) {
    let Some(record) = change.record_mut(handle.id()) else { return };
    let reason = record.stop.take().map_or(EndReason::Exit, |stop| stop.reason());
    record.life = Life::Ended { exit: None, reason, at: clock::now() };
    (record.freeze, record.log_end) = (Freeze::Thawed, handle.log_end());
    record.preview = plain::last_line(handle.folder(), record.log_end);
    record.adopted.iter_mut().for_each(|adopted| adopted.members.clear());
}

fn forget(change: &mut Change<'_>, id: &TerminalId) -> Result<()> {
    let record = change.record(id)?;
    if let Some(turn) = record.turn.map(|turn| change.store().turn(turn)).transpose()?.flatten() {
        change.delete_start_note(&turn, id)?;
    }
    change.forget_terminal(&record)
}
