//! Threads, turns and questions.

use termd_proto::v1;

use super::{all, pauses};
use crate::model::thread::{Question, Standing};
use crate::model::turn::{Note, Prompt};
use crate::model::views::{ThreadView, TurnView};
use crate::supervisor::listing::Brief;
use crate::supervisor::threads::{Effect, Interrupted, Undone};

impl From<ThreadView> for v1::Thread {
    fn from(view: ThreadView) -> Self {
        let status = view.status().into();
        let ThreadView { thread, activity, question, paused, live_terminals, host } = view;
        Self {
            question: question.map(Into::into),
            status,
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
        }
    }
}

impl From<TurnView> for v1::Turn {
    fn from(TurnView { turn, notes, omitted_notes }: TurnView) -> Self {
        Self {
            id: turn.id.to_string(),
            prompt: turn.prompt.text,
            attachments: turn.prompt.attachments,
            mode: turn.prompt.mode,
            state: turn.state.into(),
            undone: turn.undone,
            notes: all(notes),
            thread_id: turn.thread.0,
            began_at: Some(turn.began_at.into()),
            ended_at: turn.ended_at.map(Into::into),
            omitted_notes: omitted_notes as u32,
        }
    }
}

impl From<Note> for v1::Note {
    fn from(Note { kind, text, terminal, at }: Note) -> Self {
        Self { kind: kind.into(), text, terminal_id: terminal.map(|id| id.0), at: Some(at.into()) }
    }
}

impl From<Effect> for v1::Effect {
    fn from(Effect { note, still_running }: Effect) -> Self {
        Self { kind: note.kind.into(), text: note.text, still_running, terminal_id: note.terminal.map(|id| id.0) }
    }
}

impl From<Interrupted> for v1::InterruptTurnResponse {
    fn from(interrupted: Interrupted) -> Self {
        match interrupted {
            Interrupted::RolledBack(Prompt { text, attachments, mode }) => {
                Self { restored: Some(v1::RestoredPrompt { prompt: text, attachments, mode }), ..Self::default() }
            }
            Interrupted::Kept { effects, outcomes } => {
                Self { restored: None, effects: all(effects), outcomes: all(outcomes) }
            }
        }
    }
}

impl From<Undone> for v1::UndoTurnsResponse {
    fn from(Undone { turns, effects, context_revision }: Undone) -> Self {
        Self { turns: all(turns), effects: all(effects), context_revision: context_revision as u64 }
    }
}

impl From<Brief> for v1::Brief {
    fn from(brief: Brief) -> Self {
        Self {
            thread: Some(brief.thread.into()),
            ancestors: all(brief.ancestors),
            children: all(brief.children),
            terminals: all(brief.terminals),
            questions: all(brief.questions),
            pauses: pauses(brief.pauses),
            turns: all(brief.turns),
            last_intervention: brief.last_intervention.map(Into::into),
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
