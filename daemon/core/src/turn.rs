//! Turns, their notes, and the boundary between rolling back and accounting for effects.

use termd_proto::text::fit;
use termd_proto::v1::{NoteKind, TurnState};

use super::Holder;
use super::ids::{TerminalId, ThreadId, TurnId};
use super::limits::PREVIEW_WIDTH;
use super::time::Moment;

#[derive(Clone, Debug)]
pub struct Turn {
    pub id: TurnId,
    pub thread: ThreadId,
    pub prompt: Prompt,
    pub state: TurnState,
    pub undone: bool,
    pub holder: Option<Holder>,
    /// The host's own name for it: a request id, or an agent's turn id.
    pub key: Option<String>,
    pub began_at: Moment,
    pub ended_at: Option<Moment>,
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    pub text: String,
    pub attachments: Vec<String>,
    pub mode: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
    pub terminal: Option<TerminalId>,
    pub at: Moment,
}

impl Note {
    pub fn new(kind: NoteKind, text: String, at: Moment) -> Self {
        Self { kind, text, terminal: None, at }
    }

    /// Whether anyone could have seen it. After the first such note a turn cannot be rolled back.
    pub fn is_visible(&self) -> bool {
        self.is_external() || self.kind == NoteKind::Output && !self.text.trim().is_empty()
    }

    /// Whether it changed the world outside the transcript, which no undo takes back.
    pub fn is_external(&self) -> bool {
        match self.kind {
            NoteKind::Tool | NoteKind::Hook | NoteKind::Patch | NoteKind::Terminal => true,
            NoteKind::Output | NoteKind::Reasoning | NoteKind::Unspecified => false,
        }
    }
}

/// The last line of the text that is not blank, inert and short.
pub fn preview(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty())?;
    Some(fit(&line[..line.floor_char_boundary(PREVIEW_WIDTH * 8)].replace('\t', " "), PREVIEW_WIDTH))
}
