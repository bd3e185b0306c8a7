//! Threads, turns and questions.

use termd_core::thread::{Question, Standing};
use termd_core::turn::{Note, Prompt};
use termd_core::views::{ThreadView, TurnView};
use termd_proto::v1;

use super::{Render, Shows, all, pauses};
use crate::supervisor::listing::Brief;
use crate::supervisor::threads::{Effect, Interrupted, Undone};

impl Shows<ThreadView> for v1::Thread {
    fn of(view: ThreadView) -> Self {
        let status = view.status().into();
        let ThreadView { thread, activity, question, paused, live_terminals, host, branch, agent_gone } = view;
        let (handle, chat) = (thread.handle(), thread.chat.unwrap_or_default());
        Self {
            question: question.map(Render::render),
            status,
            handle,
            agent_gone,
            status_since: Some(thread.status_since.render()),
            interrupting: activity.turn_open && chat.interrupt.is_some(),
            agent: Some(chat.agent).filter(|agent| !agent.is_empty()),
            tool: chat.tool.filter(|_| activity.turn_open),
            failure: chat.failure,
            branch,
            paused,
            active: activity.active,
            terminal_count: live_terminals,
            host_terminal_id: host.map(|id| id.0),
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
            cpu_percent: None,
            memory_bytes: None,
        }
    }
}

impl Shows<TurnView> for v1::Turn {
    fn of(TurnView { turn, notes, omitted_notes }: TurnView) -> Self {
        Self {
            id: turn.id.to_string(),
            prompt: turn.prompt.text,
            attachments: turn.prompt.attachments,
            mode: turn.prompt.mode,
            state: turn.state.into(),
            undone: turn.undone,
            notes: all(notes),
            thread_id: turn.thread.0,
            began_at: Some(turn.began_at.render()),
            ended_at: turn.ended_at.map(Render::render),
            omitted_notes: omitted_notes as u32,
        }
    }
}

impl Shows<Note> for v1::Note {
    fn of(Note { kind, text, terminal, at }: Note) -> Self {
        Self { kind: kind.into(), text, terminal_id: terminal.map(|id| id.0), at: Some(at.render()) }
    }
}

impl Shows<Effect> for v1::Effect {
    fn of(Effect { note, still_running }: Effect) -> Self {
        Self { kind: note.kind.into(), text: note.text, still_running, terminal_id: note.terminal.map(|id| id.0) }
    }
}

impl Shows<Interrupted> for v1::InterruptTurnResponse {
    fn of(interrupted: Interrupted) -> Self {
        let restored = |Prompt { text, attachments, mode }| v1::RestoredPrompt { prompt: text, attachments, mode };
        match interrupted {
            Interrupted::RolledBack(prompt) => Self { restored: Some(restored(prompt)), ..Self::default() },
            Interrupted::Kept { effects, outcomes } => {
                Self { effects: all(effects), outcomes: all(outcomes), ..Self::default() }
            }
            Interrupted::Confirmed { agent, prompt, effects, outcomes } => Self {
                restored: prompt.map(restored),
                effects: all(effects),
                outcomes: all(outcomes),
                confirmed_by: Some(agent),
            },
        }
    }
}

impl Shows<Undone> for v1::UndoTurnsResponse {
    fn of(Undone { turns, effects, context_revision, confirmed_by }: Undone) -> Self {
        Self { turns: all(turns), effects: all(effects), context_revision: context_revision as u64, confirmed_by }
    }
}

impl Shows<Brief> for v1::Brief {
    fn of(brief: Brief) -> Self {
        Self {
            thread: Some(brief.thread.render()),
            ancestors: all(brief.ancestors),
            children: all(brief.children),
            terminals: all(brief.terminals),
            questions: all(brief.questions),
            pauses: pauses(brief.pauses),
            turns: all(brief.turns),
            last_intervention: brief.last_intervention.map(Render::render),
        }
    }
}

impl Shows<Question> for v1::Question {
    fn of(question: Question) -> Self {
        Self {
            answer_in_agent: question.is_for_the_agents_window(),
            is_permission: question.dialog.is_permission,
            options: question.dialog.options,
            text_is_cut: question.is_cut,
            id: question.id.0,
            text: question.text,
            thread_id: question.thread.0,
            asked_at: Some(question.asked_at.render()),
            open: question.standing == Standing::Open,
            answer: if let Standing::Answered(answer) = question.standing { Some(answer) } else { None },
        }
    }
}
