//! Threads and the questions that they ask.

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;
use termd_proto::v1::ThreadStatus;
use termd_proto::{Error, Result};

use super::ids::{QuestionId, ThreadId, is_typo_of};
use super::limits::PREVIEW_WIDTH;
use super::time::Moment;
use super::{Holder, OsText};

/// A shorter start of an id could be anything.
const MIN_PREFIX: usize = 4;

#[derive(Clone, Debug)]
pub struct Thread {
    pub id: ThreadId,
    pub title: Option<String>,
    pub workspace: OsText,
    pub parent: Option<ThreadId>,
    pub forked_from: Option<ThreadId>,
    pub permissions: Vec<String>,
    pub closed: bool,
    pub context_revision: i64,
    pub preview: Option<String>,
}

/// What a thread has going on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Activity {
    pub turns: u32,
    pub turn_open: bool,
    pub questions: u32,
    pub active: bool,
}

impl Thread {
    pub fn new(id: ThreadId, workspace: OsText) -> Self {
        Self {
            id,
            title: None,
            workspace,
            parent: None,
            forked_from: None,
            permissions: Vec::new(),
            closed: false,
            context_revision: 0,
            preview: None,
        }
    }

    /// The thread, unless it is closed.
    pub fn if_open(self) -> Result<Self> {
        if self.closed {
            return Err(Error::refused(format!("thread \"{}\" is closed", fit(&self.id.0, 80)))
                .hint(format!("`termctl thread new {}` opens it again", self.id.quoted())));
        }
        Ok(self)
    }

    /// The error for a change that the tree does not allow.
    pub fn refusal(&self, problem: &str) -> Error {
        Error::refused(format!("thread \"{}\" {problem}; nothing was changed", fit(&self.id.0, 80)))
            .hint("`termctl thread ls` shows the tree")
    }

    /// The thread that has the word as its title or the start of its id, or whose id it nearly is.
    pub fn most_like(ThreadId(word): &ThreadId, threads: Vec<Self>) -> Option<ThreadId> {
        let names = |thread: &&Self| {
            thread.title.as_ref().is_some_and(|title| title.eq_ignore_ascii_case(word))
                || word.len() >= MIN_PREFIX && thread.id.0.starts_with(word)
        };
        let misspelt = |thread: &&Self| word.len() >= MIN_PREFIX && is_typo_of(word, &thread.id.0);
        threads.iter().find(names).or_else(|| threads.iter().find(misspelt)).map(|thread| thread.id.clone())
    }

    pub fn status(&self, activity: Activity) -> ThreadStatus {
        match activity {
            _ if self.closed => ThreadStatus::Closed,
            Activity { questions: 1.., .. } => ThreadStatus::Waiting,
            Activity { turn_open: true, .. } => ThreadStatus::Working,
            Activity { .. } => ThreadStatus::Idle,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub id: QuestionId,
    pub thread: ThreadId,
    pub text: String,
    pub asked_at: Moment,
    pub holder: Option<Holder>,
    /// It mirrors the agent's own prompt, and closes at the thread's next event.
    pub in_agent: bool,
    pub request_id: Option<String>,
    pub standing: Standing,
}

impl Question {
    /// With no more of its text than a listing shows.
    pub fn shortened(self) -> Self {
        Self { text: fit(&self.text, PREVIEW_WIDTH), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    Answered(String),
    Withdrawn,
}
