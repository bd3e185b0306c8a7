//! Threads and the questions that they ask.

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;
use termd_proto::v1::ThreadStatus;

use super::ids::{QuestionId, ThreadId};
use super::limits::PREVIEW_WIDTH;
use super::time::Moment;
use super::{Holder, OsText};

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
