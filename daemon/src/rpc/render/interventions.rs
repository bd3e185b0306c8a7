//! Stops, pauses and their audit trail.

use termd_core::Holder;
use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::outcome::{Outcome, ProcessOutcome};
use termd_core::pause::{Pause, Scope};
use termd_proto::v1;

use super::{Render, Shows, all, ids, pauses};
use crate::supervisor::pause::{Paused, Resumed};

impl Shows<Outcome> for v1::Outcome {
    fn of(outcome: Outcome) -> Self {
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

impl Shows<ProcessOutcome> for v1::ProcessOutcome {
    fn of(ProcessOutcome { pid, command, fate, reason }: ProcessOutcome) -> Self {
        Self { pid: pid as u32, command, fate: fate.into(), reason }
    }
}

impl Shows<Paused> for v1::PauseResponse {
    fn of(paused: Paused) -> Self {
        Self {
            token: paused.pause.token.0.clone(),
            terminal_ids: ids(paused.terminals),
            thread_ids: ids(paused.threads),
            working_thread_ids: ids(paused.working),
            skipped_terminal_ids: ids(paused.pause.all_skipped()),
            unfrozen: all(paused.unfrozen.into_iter().map(ProcessOutcome::from)),
            kept_terminal_ids: ids(&paused.pause.kept),
            ..Self::default()
        }
    }
}

impl Shows<Resumed> for v1::ResumeResponse {
    fn of(Resumed { terminals, remaining }: Resumed) -> Self {
        Self { resumed_terminal_ids: ids(terminals), remaining: pauses(remaining) }
    }
}

impl Shows<&Scope> for v1::Scope {
    fn of(scope: &Scope) -> Self {
        let blank = Self::default();
        match scope {
            Scope::Terminals(ids) => Self { terminals: ids.iter().map(|id| id.0.clone()).collect(), ..blank },
            Scope::Thread { id, descendants } => {
                Self { thread_id: Some(id.0.clone()), no_descendants: !descendants, ..blank }
            }
            Scope::Workspace(path) => Self { workspace: Some(path.lossy()), ..blank },
            Scope::Repo(path) => Self { repo: Some(path.lossy()), ..blank },
            Scope::All => Self { all: true, ..blank },
        }
    }
}

impl Shows<Actor> for v1::Actor {
    fn of(Actor { pid, program, parent_program }: Actor) -> Self {
        Self { pid: pid as u32, program, parent_program }
    }
}

impl Shows<&Pause> for v1::Pause {
    fn of(pause: &Pause) -> Self {
        Self {
            token: pause.token.0.clone(),
            scope: Some((&pause.scope).render()),
            reason: pause.reason.clone(),
            created_at: Some(pause.created_at.render()),
            expires_at: pause.expires_at.map(Render::render),
            holder: pause.holder.as_ref().map(|holder| match holder {
                Holder::Lease(id) => v1::Holder { lease_id: Some(id.0.clone()), pid: None },
                Holder::Process(id) => v1::Holder { lease_id: None, pid: Some(id.pid as u32) },
            }),
            question_id: pause.question.clone().map(|id| id.0),
            actor: Some(pause.actor.clone().render()),
            skipped_terminal_ids: ids(pause.all_skipped()),
            kept_terminal_ids: ids(&pause.kept),
        }
    }
}

impl Shows<AuditRecord> for v1::AuditEntry {
    fn of(entry: AuditRecord) -> Self {
        let action = match entry.action {
            Intervention::Stop => v1::AuditAction::Stop,
            Intervention::Pause => v1::AuditAction::Pause,
            Intervention::Resume => v1::AuditAction::Resume,
            Intervention::Interrupt => v1::AuditAction::Interrupt,
            Intervention::Undo => v1::AuditAction::Undo,
            Intervention::Answer => v1::AuditAction::Answer,
            Intervention::Set => v1::AuditAction::Set,
        };
        Self {
            action: action.into(),
            at: Some(entry.at.render()),
            actor: Some(entry.actor.render()),
            scope: entry.scope.as_ref().map(Render::render),
            terminal_ids: entry.terminals.into_iter().map(|id| id.0).collect(),
            result: entry.result.unwrap_or("pending".into()),
            reason: entry.reason,
            token: entry.token.map(|token| token.0),
        }
    }
}
