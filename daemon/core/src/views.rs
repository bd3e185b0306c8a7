//! What clients are told: records together with what is derived from them, and the events that carry them.

use std::sync::Arc;

use termd_proto::v1::{Orphaned, TerminalState, ThreadStatus};

use super::OsText;
use super::audit::AuditRecord;
use super::ids::{TerminalId, Token};
use super::page::Weight;
use super::pause::{Pause, Scope};
use super::terminal::Terminal;
use super::thread::{Activity, Question, Standing, Thread};
use super::time::Moment;
use super::turn::{Note, Turn};
use crate::ids::ThreadId;

/// Room for the ids, numbers and times of any one item, and for the framing of any one text in it.
const ITEM: usize = 160;
const TEXT: usize = 8;

#[derive(Clone, Debug)]
pub struct TerminalView {
    pub record: Arc<Terminal>,
    pub state: TerminalState,
    pub preview: Option<String>,
    pub ports: Vec<u16>,
    pub udp_ports: Vec<u16>,
    pub orphaned: Orphaned,
    pub branch: Option<String>,
    /// The chat of the agent that runs in it.
    pub chat: Option<ThreadId>,
    pub pause_tokens: Vec<Token>,
    pub title: Option<String>,
    pub last_output: Option<Moment>,
    /// The pids of the clients that are attached.
    pub viewers: Vec<i32>,
    /// These two are set only where they were asked for.
    pub usage: Option<Usage>,
    pub foreground: Option<Foreground>,
}

/// The job that has a terminal's keyboard.
#[derive(Clone, Debug)]
pub struct Foreground {
    pub command: String,
    pub is_shell: bool,
    pub cwd: Option<OsText>,
}

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// This takes two samples.
    pub cpu_percent: Option<f64>,
    pub memory_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct ThreadView {
    pub thread: Thread,
    pub activity: Activity,
    /// Its oldest open question, shortened.
    pub question: Option<Question>,
    pub paused: bool,
    pub live_terminals: u32,
    pub branch: Option<String>,
    /// The live terminal that its agent runs in.
    pub host: Option<TerminalId>,
    pub agent_gone: bool,
}

impl ThreadView {
    pub fn status(&self) -> ThreadStatus {
        self.thread.status(self.activity)
    }
}

pub struct TurnView {
    pub turn: Turn,
    pub notes: Vec<Note>,
    /// How many of the oldest notes are left out.
    pub omitted_notes: usize,
}

/// One change, with the whole new state of what changed.
#[derive(Clone, Debug)]
pub enum Event {
    Terminal(TerminalView),
    TerminalRemoved(TerminalView),
    Thread(ThreadView),
    ThreadRemoved(ThreadView),
    Pause(Arc<Pause>),
    PauseReleased(Arc<Pause>),
    Question(Question),
}

impl Event {
    pub fn is_listed(&self, include_adopted: bool) -> bool {
        match self {
            Self::Terminal(view) | Self::TerminalRemoved(view) => view.record.is_listed(include_adopted),
            _ => true,
        }
    }
}

fn texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    texts.into_iter().map(|text| TEXT + text.len()).sum()
}

impl Weight for OsText {
    fn weight(&self) -> usize {
        TEXT + if self.0.is_ascii() { self.0.len() } else { self.lossy().len() }
    }
}

impl Weight for TerminalView {
    fn weight(&self) -> usize {
        let record = &self.record;
        let paths = record.command.iter().chain([&record.cwd, &record.workspace]).chain(&record.options.pinned);
        let readiness = &record.options.readiness;
        ITEM + paths.map(Weight::weight).sum::<usize>()
            + texts(record.labels.iter().flat_map(|(key, value)| [key, value]))
            + texts(
                record
                    .name
                    .iter()
                    .chain(&self.preview)
                    .chain(&self.title)
                    .chain(&self.branch)
                    .chain(record.thread.iter().map(|id| &id.0)),
            )
            + texts(self.pause_tokens.iter().map(|token| &token.0))
            + texts(readiness.text.iter().chain(&readiness.command))
            + TEXT * (self.ports.len() + self.udp_ports.len())
    }
}

impl Weight for ThreadView {
    fn weight(&self) -> usize {
        let thread = &self.thread;
        let ids = thread.parent.iter().chain(&thread.forked_from).chain([&thread.id]);
        ITEM + thread.workspace.weight()
            + texts(
                ids.map(|id| &id.0)
                    .chain(&thread.title)
                    .chain(&thread.preview)
                    .chain(&self.branch)
                    .chain(&thread.permissions)
                    .chain(thread.chat.iter().flat_map(|chat| chat.tool.iter().chain(&chat.failure))),
            )
            + self.question.as_ref().map_or(0, Weight::weight)
    }
}

impl Weight for Note {
    fn weight(&self) -> usize {
        32 + self.text.len()
    }
}

impl Weight for TurnView {
    fn weight(&self) -> usize {
        let Turn { prompt, thread, .. } = &self.turn;
        ITEM + texts([&prompt.text, &thread.0].into_iter().chain(&prompt.attachments).chain(&prompt.mode))
            + self.notes.iter().map(Weight::weight).sum::<usize>()
    }
}

impl Weight for Question {
    fn weight(&self) -> usize {
        let answer = if let Standing::Answered(answer) = &self.standing { answer.len() } else { 0 };
        ITEM + texts([&self.text, &self.thread.0].into_iter().chain(&self.dialog.options)) + answer
    }
}

impl Weight for Scope {
    fn weight(&self) -> usize {
        match self {
            Self::Terminals(ids) => texts(ids.iter().map(|id| &id.0)),
            Self::Thread { id, .. } => texts([&id.0]),
            Self::Workspace(path) | Self::Repo(path) => path.weight(),
            Self::All => TEXT,
        }
    }
}

impl Weight for Pause {
    fn weight(&self) -> usize {
        ITEM + self.scope.weight() + texts(&self.reason)
    }
}

impl Weight for AuditRecord {
    fn weight(&self) -> usize {
        ITEM + self.scope.as_ref().map_or(0, Weight::weight)
            + texts(self.terminals.iter().map(|id| &id.0).chain(&self.result).chain(&self.reason))
    }
}

impl Weight for Event {
    fn weight(&self) -> usize {
        match self {
            Self::Terminal(terminal) | Self::TerminalRemoved(terminal) => terminal.weight(),
            Self::Thread(thread) | Self::ThreadRemoved(thread) => thread.weight(),
            Self::Pause(pause) | Self::PauseReleased(pause) => pause.weight(),
            Self::Question(question) => question.weight(),
        }
    }
}
