//! Threads and the questions that they ask.

use serde::{Deserialize, Serialize};
use termd_proto::text::fit;
use termd_proto::v1::ThreadStatus;
use termd_proto::{Error, Result};

use super::chat::Chat;
use super::ids::{QuestionId, ThreadId, is_typo_of};
use super::limits::PREVIEW_WIDTH;
use super::time::Moment;
use super::{Holder, Identity, OsText};

/// A shorter start of an id could be anything.
const MIN_PREFIX: usize = 4;

/// Multiplying by one of these undoes multiplying by the other, in 28 bits. So handles are unique, and no two look alike.
const SCRAMBLE: [i64; 2] = [0x9e3_779b, 0x381_1693];
const HANDLE_MASK: i64 = (1 << 28) - 1;

#[derive(Clone, Debug)]
pub struct Thread {
    /// Its place in the order of creation, once it is stored.
    pub sequence: i64,
    pub id: ThreadId,
    pub title: Option<String>,
    pub workspace: OsText,
    pub parent: Option<ThreadId>,
    pub forked_from: Option<ThreadId>,
    pub permissions: Vec<String>,
    pub closed: bool,
    pub context_revision: i64,
    pub preview: Option<String>,
    pub status_since: Moment,
    pub chat: Option<Chat>,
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
            sequence: 0,
            status_since: Moment::default(),
            chat: None,
        }
    }

    pub fn handle(&self) -> String {
        format!("@{:07x}", self.sequence.wrapping_mul(SCRAMBLE[0]) & HANDLE_MASK)
    }

    /// The sequence number that a word stands for, if it has the form of a handle.
    pub fn sequence_of_handle(word: &str) -> Option<i64> {
        let digits = word.strip_prefix('@').filter(|digits| digits.len() == 7)?;
        Some((i64::from_str_radix(digits, 16).ok()? * SCRAMBLE[1]) & HANDLE_MASK)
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
    /// It mirrors the agent's own dialog, and closes with that.
    pub in_agent: bool,
    #[serde(default)]
    pub dialog: Dialog,
    /// Whether the text is only the start of the question.
    #[serde(skip)]
    pub is_cut: bool,
    pub request_id: Option<String>,
    pub standing: Standing,
}

/// What is known of an agent's own dialog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialog {
    pub is_permission: bool,
    pub options: Vec<String>,
    /// The tool call that it is about, as [`Chat::tool`] has it, and that call's id if it is a shell's.
    pub tool: Option<String>,
    pub call: Option<String>,
    pub channel: Option<Channel>,
}

/// What waits for the answer to a dialog, besides the agent's window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    Hook(Identity),
    /// The agent's server, under this id of its request, as JSON.
    Server(String),
}

impl Question {
    pub fn is_for_the_agents_window(&self) -> bool {
        self.in_agent && !(self.dialog.is_permission && self.dialog.channel.is_some())
    }

    /// The question with no more of its text than a listing shows.
    pub fn shortened(self) -> Self {
        let text = fit(&self.text, PREVIEW_WIDTH);
        Self { is_cut: text != self.text, text, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    Answered(String),
    Withdrawn,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_stands_for_its_thread_and_no_other_word_is_one() {
        for sequence in [1, 2, 99_999, HANDLE_MASK] {
            let thread = Thread { sequence, ..Thread::new(ThreadId("chat".into()), "/".into()) };
            assert_eq!(Thread::sequence_of_handle(&thread.handle()), Some(sequence));
        }
        assert_eq!(["@review", "@reviews", "1234567"].map(Thread::sequence_of_handle), [None; 3]);
    }
}
