//! Folding agents' hook events into threads. Each event puts the thread right, whatever was missed before it.

use termd_proto::v1::{NoteKind, Observation, TurnState};
use termd_proto::{Error, Result};

use super::questions::new_question;
use super::{Caller, HolderName, State, Supervisor};
use crate::model::Holder;
use crate::model::ids::ThreadId;
use crate::model::thread::Question;
use crate::model::turn::{Note, Prompt};

pub struct Observed {
    pub thread: ThreadId,
    pub parent: Option<ThreadId>,
    pub observation: Observation,
    pub text: String,
    pub turn_key: Option<String>,
    pub holder: Option<HolderName>,
    pub title: Option<String>,
    pub patches: bool,
}

impl Supervisor {
    /// Records the event, and says whether the thread must wait at the gate.
    pub fn observe(&'static self, caller: &Caller, mut event: Observed) -> Result<bool> {
        let mut state = self.lock();
        // An agent that is already gone holds nothing; its last events still count.
        let holder = event.holder.take().and_then(|name| self.holder(&mut state, past_shells(name)).ok());
        self.withdraw_all(&mut state, &event.thread, |question| question.in_agent)?;
        let (adopted, question) =
            state.store.atomically(|| Ok((state.introduce(caller, &event)?, state.fold(&event, holder)?)))?;
        if let Some(question) = &question {
            state.publish_question(question);
        }
        if let Some(parent) = event.parent.as_ref().filter(|_| adopted) {
            state.publish_thread(parent);
        }
        state.publish_thread(&event.thread);
        if adopted && !state.pauses.is_empty() {
            tokio::spawn(self.reconcile());
        }
        Ok(!state.blockers(caller, Some(&event.thread))?.is_empty())
    }
}

/// A hook knows only its parent, which may be a shell that the agent started for it and that ends with it.
fn past_shells(holder: HolderName) -> HolderName {
    let HolderName::Pid(pid) = holder else { return holder };
    HolderName::Pid(crate::process::ancestry(pid).find(|process| !process.is_shell()).map_or(pid, |agent| agent.pid()))
}

impl State {
    /// Makes sure that the thread exists, is open and has its parent. True if it got that parent just now.
    fn introduce(&self, caller: &Caller, event: &Observed) -> Result<bool> {
        let workspace = || caller.workspace().ok_or_else(|| Error::invalid("a new thread needs caller.cwd"));
        let known = self.store.thread(&event.thread)?;
        let mut changed = known.is_none() || event.observation == Observation::Prompted;
        let mut thread = known.map_or_else(|| self.ensure_thread(&event.thread, &workspace()?, None), Ok)?;
        let parent = event.parent.as_ref().filter(|parent| thread.parent.is_none() && **parent != thread.id);
        if let Some(parent) = parent {
            let parent = self.ensure_thread(parent, &thread.workspace, None)?;
            self.set_parent(&mut thread, parent.id)?;
        }
        let at_work = !matches!(event.observation, Observation::TurnFinished | Observation::Interrupted);
        changed |= parent.is_some()
            || at_work && std::mem::take(&mut thread.closed)
            || thread.title.is_none() && event.title.is_some();
        if changed {
            thread.title = thread.title.or(event.title.clone());
            self.store.put_thread(&thread)?;
        }
        Ok(parent.is_some())
    }

    fn fold(&self, event: &Observed, holder: Option<Holder>) -> Result<Option<Question>> {
        let mut open = self.store.open_turn(&event.thread)?;
        let is_another = |key: &Option<String>| key.is_some() && event.turn_key.is_some() && *key != event.turn_key;
        let finished = event.observation == Observation::TurnFinished;
        let ends = match event.observation {
            Observation::Prompted => open.as_ref().is_some_and(|turn| turn.key.is_none() || turn.key != event.turn_key),
            Observation::ToolStarting | Observation::PermissionRequested => {
                open.as_ref().is_some_and(|turn| is_another(&turn.key))
            }
            Observation::TurnFinished | Observation::Interrupted => true,
            // A session also starts again in the middle of a turn, when its context is compacted.
            Observation::SessionStarted => open.as_ref().is_some_and(|turn| turn.holder != holder),
            Observation::ToolFinished | Observation::Unspecified => false,
        };
        if let Some(mut turn) = open.take_if(|_| ends) {
            if finished && !event.text.is_empty() {
                self.note(&turn, &Note::new(NoteKind::Output, event.text.clone()))?;
            }
            self.store.end_turn(&mut turn, if finished { TurnState::Completed } else { TurnState::Interrupted })?;
        }

        let prompt = match event.observation {
            Observation::Prompted => event.text.clone(),
            Observation::ToolStarting | Observation::PermissionRequested => String::new(),
            _ => return Ok(None),
        };
        let begin = || {
            self.store.begin_turn(
                &event.thread,
                Prompt { text: prompt, ..Prompt::default() },
                holder.clone(),
                event.turn_key.clone(),
            )
        };
        let turn = open.map_or_else(begin, Ok)?;
        match event.observation {
            Observation::ToolStarting => {
                let kind = if event.patches { NoteKind::Patch } else { NoteKind::Tool };
                self.note(&turn, &Note::new(kind, event.text.clone())).map(|()| None)
            }
            Observation::PermissionRequested => {
                let question = Question { in_agent: true, ..new_question(&event.thread, event.text.clone(), holder) };
                self.store.put_question(&question).map(|()| Some(question))
            }
            _ => Ok(None),
        }
    }
}
