//! Records as the API shows them.

use std::collections::HashMap;

use termd_proto::{Result, v1};

use super::State;
use crate::model::audit::{Action, Actor, Entry};
use crate::model::pause::{Pause, Scope};
use crate::model::terminal::{Containment, EndReason, Exit, Life, Terminal};
use crate::model::thread::{Question, Standing, Thread};
use crate::model::turn::Turn;
use crate::model::{Holder, OsText, limits};
use crate::process::signals;

impl State {
    pub(super) fn terminal_view(&self, record: &Terminal) -> v1::Terminal {
        let live = self.live.get(&record.id);
        let (exit_code, exit_signal) = match record.life.exit() {
            None => (None, None),
            Some(Exit::Code(code)) => (Some(code), None),
            Some(Exit::Signal(signal)) => (None, Some(signal)),
        };
        let end_reason = match record.life {
            Life::Held | Life::Running | Life::Lingering { .. } => v1::EndReason::Unspecified,
            Life::Ended { reason, .. } => reason.into(),
        };
        v1::Terminal {
            id: record.id.0.clone(),
            name: record.name.clone(),
            labels: record.labels.clone(),
            command: record.command.iter().map(OsText::lossy).collect(),
            cwd: record.cwd.lossy(),
            workspace: record.workspace.lossy(),
            thread_id: record.thread.clone().map(|id| id.0),
            turn_id: record.turn.map(|id| id.to_string()),
            process_scope: if record.holder.is_some() {
                v1::ProcessScope::Connection
            } else {
                v1::ProcessScope::Workspace
            }
            .into(),
            state: live.map_or_else(|| record.state(false, false), |live| live.state()).into(),
            containment: v1::Containment::from(record.containment).into(),
            pid: record.started.map(|started| started.pid as u32),
            exit_code,
            exit_signal: exit_signal.map(signals::name),
            exit_status: exit_code.or(exit_signal.map(|signal| 128 + signal)),
            end_reason: end_reason.into(),
            started_at: record.started.map(|started| started.at.into()),
            ended_at: record.life.ended_at().map(Into::into),
            preview: record.preview.clone(),
            ports: live.iter().flat_map(|live| &live.ports).map(|&port| port.into()).collect(),
            cpu_percent: None,
            memory_bytes: None,
            size: Some(v1::Size { cols: record.size.cols.into(), rows: record.size.rows.into() }),
            pause_tokens: live.iter().flat_map(|_| self.pauses_of(record)).map(|pause| pause.token.0.clone()).collect(),
        }
    }

    /// A function that shows threads. It counts terminals once for all of them.
    pub(super) fn thread_viewer(&self) -> impl Fn(Thread) -> Result<v1::Thread> {
        let mut terminals = HashMap::new();
        for thread in self.live.values().filter_map(|live| live.record.thread.as_ref()) {
            *terminals.entry(thread).or_insert(0) += 1;
        }
        move |thread| {
            let activity = self.store.activity(&thread.id)?;
            let questions = if activity.questions > 0 { self.store.open_questions_of(&thread.id)? } else { Vec::new() };

            Ok(v1::Thread {
                question: questions.into_iter().next().map(|question| question.shortened().into()),
                status: thread.status(activity).into(),
                paused: !self.pauses.is_empty() && !self.pauses_at(&self.thread_place(&thread)).is_empty(),
                active: activity.active,
                terminal_count: terminals.get(&thread.id).copied().unwrap_or(0),
                turn_count: activity.turns,
                question_count: activity.questions,
                workspace: thread.workspace.lossy(),
                id: thread.id.0,
                title: thread.title,
                parent_id: thread.parent.map(|id| id.0),
                forked_from_id: thread.forked_from.map(|id| id.0),
                preview: thread.preview,
                permissions: thread.permissions,
                context_revision: thread.context_revision as u64,
            })
        }
    }

    pub(super) fn turn_view(&self, turn: Turn) -> Result<v1::Turn> {
        let mut notes = self.store.notes(turn.id)?;
        let mut bytes = 0;
        let omitted = notes.iter().rposition(|note| {
            bytes += note.text.len() + 32;
            bytes > limits::PAGE_BYTES
        });
        let omitted = omitted.map_or(0, |last| last + 1);
        let notes = notes.drain(omitted..).map(|note| v1::Note {
            kind: note.kind.into(),
            text: note.text,
            terminal_id: note.terminal.map(|id| id.0),
            at: Some(note.at.into()),
        });
        Ok(v1::Turn {
            id: turn.id.to_string(),
            prompt: turn.prompt.text,
            attachments: turn.prompt.attachments,
            mode: turn.prompt.mode,
            state: turn.state.into(),
            undone: turn.undone,
            notes: notes.collect(),
            thread_id: turn.thread.0,
            began_at: Some(turn.began_at.into()),
            ended_at: turn.ended_at.map(Into::into),
            omitted_notes: omitted as u32,
        })
    }
}

impl From<Containment> for v1::Containment {
    fn from(containment: Containment) -> Self {
        match containment {
            Containment::Cgroup => Self::Cgroup,
            Containment::Subreaper => Self::Subreaper,
            Containment::Scan => Self::Scan,
        }
    }
}

impl From<EndReason> for v1::EndReason {
    fn from(reason: EndReason) -> Self {
        match reason {
            EndReason::Exit => Self::Exit,
            EndReason::Stop => Self::Stop,
            EndReason::Timeout => Self::Timeout,
            EndReason::Lease => Self::Lease,
            EndReason::Interrupt => Self::Interrupt,
            EndReason::Lost => Self::Lost,
        }
    }
}

impl From<&Scope> for v1::Scope {
    fn from(scope: &Scope) -> Self {
        let blank = Self::default();
        match scope {
            Scope::Terminals(ids) => Self { terminals: ids.iter().map(|id| id.0.clone()).collect(), ..blank },
            Scope::Thread { id, descendants } => {
                Self { thread_id: Some(id.0.clone()), no_descendants: !descendants, ..blank }
            }
            Scope::Workspace(path) => Self { workspace: Some(path.lossy()), ..blank },
            Scope::All => Self { all: true, ..blank },
        }
    }
}

impl From<Actor> for v1::Actor {
    fn from(Actor { pid, program, parent_program }: Actor) -> Self {
        Self { pid: pid as u32, program, parent_program }
    }
}

impl From<&Pause> for v1::Pause {
    fn from(pause: &Pause) -> Self {
        Self {
            token: pause.token.0.clone(),
            scope: Some((&pause.scope).into()),
            reason: pause.reason.clone(),
            created_at: Some(pause.created_at.into()),
            expires_at: pause.expires_at.map(Into::into),
            holder: pause.holder.as_ref().map(|holder| match holder {
                Holder::Lease(id) => v1::Holder { lease_id: Some(id.0.clone()), pid: None },
                Holder::Process(id) => v1::Holder { lease_id: None, pid: Some(id.pid as u32) },
            }),
            question_id: pause.question.clone().map(|id| id.0),
            actor: Some(pause.actor.clone().into()),
            skipped_terminal_ids: pause.skipped.iter().map(|id| id.0.clone()).collect(),
        }
    }
}

impl From<Question> for v1::Question {
    fn from(question: Question) -> Self {
        Self {
            id: question.id.0,
            text: question.text,
            thread_id: question.thread.0,
            asked_at: Some(question.asked_at.into()),
            open: question.standing == Standing::Open,
            answer: if let Standing::Answered(answer) = question.standing { Some(answer) } else { None },
            answer_in_agent: question.in_agent,
        }
    }
}

impl From<Entry> for v1::AuditEntry {
    fn from(entry: Entry) -> Self {
        let action = match entry.action {
            Action::Stop => v1::AuditAction::Stop,
            Action::Pause => v1::AuditAction::Pause,
            Action::Resume => v1::AuditAction::Resume,
            Action::Interrupt => v1::AuditAction::Interrupt,
            Action::Undo => v1::AuditAction::Undo,
        };
        Self {
            action: action.into(),
            at: Some(entry.at.into()),
            actor: Some(entry.actor.into()),
            scope: entry.scope.as_ref().map(Into::into),
            terminal_ids: entry.terminals.into_iter().map(|id| id.0).collect(),
            result: entry.result.unwrap_or("pending".into()),
            reason: entry.reason,
            token: entry.token.map(|token| token.0),
        }
    }
}
