//! Stops, pauses and their audit trail.

use termd_proto::v1;

use super::{all, ids, pauses};
use crate::model::Holder;
use crate::model::audit::{Action, Actor, Entry};
use crate::model::outcome::{Outcome, ProcessOutcome};
use crate::model::pause::{Pause, Scope};
use crate::supervisor::pause::{Paused, Resumed};

impl From<Outcome> for v1::Outcome {
    fn from(outcome: Outcome) -> Self {
        Self {
            terminal_id: outcome.terminal.map(|id| id.0),
            terminal_name: outcome.name,
            attempted: outcome.attempted,
            delivered: outcome.delivered,
            method: outcome.method.into(),
            result: outcome.result.into(),
            verified: outcome.verified,
            elapsed_ms: outcome.elapsed.as_millis() as u64,
            processes: all(outcome.processes),
        }
    }
}

impl From<ProcessOutcome> for v1::ProcessOutcome {
    fn from(ProcessOutcome { pid, command, fate, reason }: ProcessOutcome) -> Self {
        Self { pid: pid as u32, command, fate: fate.into(), reason }
    }
}

impl From<Paused> for v1::PauseResponse {
    fn from(paused: Paused) -> Self {
        Self {
            token: paused.pause.token.0.clone(),
            terminal_ids: ids(paused.terminals),
            thread_ids: ids(paused.threads),
            working_thread_ids: ids(paused.working),
            skipped_terminal_ids: ids(paused.pause.all_skipped()),
            unfrozen: all(paused.unfrozen.into_iter().map(ProcessOutcome::from)),
        }
    }
}

impl From<Resumed> for v1::ResumeResponse {
    fn from(Resumed { terminals, remaining }: Resumed) -> Self {
        Self { resumed_terminal_ids: ids(terminals), remaining: pauses(remaining) }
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
            skipped_terminal_ids: ids(pause.all_skipped()),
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
            Action::Set => v1::AuditAction::Set,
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
