//! Folding agents' hook events into threads. Each event puts the thread right, whatever was missed before it.

use termd_proto::Result;
use termd_proto::v1::{NoteKind, Observation, TurnState};

use super::questions::new_question;
use super::tree::no_workspace;
use super::{Threads, turns};
use crate::model::ids::ThreadId;
use crate::model::thread::Question;
use crate::model::turn::{Prompt, Turn};
use crate::model::{Holder, OsText};
use crate::process;
use crate::supervisor::adoption::{Report, ShellCall};
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, HolderName};

pub struct Observed {
    pub thread: ThreadId,
    pub parent: Option<ThreadId>,
    pub observation: Observation,
    pub text: String,
    pub turn_key: Option<String>,
    pub holder: Option<HolderName>,
    pub title: Option<String>,
    pub patches: bool,
    pub call: Option<ShellCall>,
    /// Whether the session takes the place of its agent's last one.
    pub is_successor: bool,
}

impl Threads {
    /// Records the event, and says whether the thread must wait at the gate.
    pub async fn observe(&'static self, caller: &Caller, mut event: Observed) -> Result<bool> {
        let workspace = self.workspace_if_new(caller, &event.thread).await?;
        let holder = self.state.update(|change| {
            // An agent that is already gone holds nothing; its last events still count.
            let holder = event.holder.take().and_then(|name| change.holder(&past_shells(name)).ok());
            self.withdraw_all(change, &event.thread, |question| question.in_agent)?;
            introduce(change, &event, workspace)?;
            fold(change, &event, holder.clone()).map(|()| holder)
        })?;
        if let Some(Holder::Process(agent)) = holder {
            let Observed { parent, observation, call, is_successor, .. } = event;
            let thread = event.thread.clone();
            self.adoption
                .report(Report { agent, hook: caller.pid, thread, parent, observation, call, is_successor })
                .await;
        }
        self.pauses.is_gate_shut(caller, &event.thread).await
    }
}

/// A hook knows only its parent, which may be a shell that the agent started for it and that ends with it.
fn past_shells(holder: HolderName) -> HolderName {
    let HolderName::Pid(pid) = holder else { return holder };
    HolderName::Pid(process::ancestry(pid).find(|process| !process.is_shell()).map_or(pid, |agent| agent.pid()))
}

/// Makes sure that the thread exists, is open and has its parent.
fn introduce(change: &mut Change<'_>, event: &Observed, workspace: Option<OsText>) -> Result<()> {
    let known = change.store().thread(&event.thread)?;
    let mut changed = known.is_none() || event.observation == Observation::Prompted;
    let mut thread = match known {
        Some(thread) => thread,
        None => change.ensure_thread(&event.thread, &workspace.ok_or_else(no_workspace)?, None)?,
    };
    if let Some(parent) = event.parent.as_ref().filter(|parent| thread.parent.is_none() && **parent != thread.id) {
        let parent = change.ensure_thread(parent, &thread.workspace, None)?;
        change.link_to_parent(&mut thread, parent.id)?;
        changed = true;
    }
    if !matches!(event.observation, Observation::TurnFinished | Observation::Interrupted) {
        changed |= std::mem::take(&mut thread.closed);
    }
    if thread.title.is_none() && event.title.is_some() {
        (thread.title, changed) = (event.title.clone(), true);
    }
    if changed { change.put_thread(&thread) } else { Ok(()) }
}

fn fold(change: &mut Change<'_>, event: &Observed, holder: Option<Holder>) -> Result<()> {
    let mut open = change.store().open_turn(&event.thread)?;
    if let Some(mut turn) = open.take_if(|turn| is_ended_by(turn, event, &holder)) {
        let finished = event.observation == Observation::TurnFinished;
        if finished && !event.text.is_empty() {
            note_if_room(change, &turn, NoteKind::Output, &event.text)?;
        }
        change.end_turn(&mut turn, if finished { TurnState::Completed } else { TurnState::Interrupted })?;
    }
    let text = match event.observation {
        Observation::Prompted => event.text.clone(),
        Observation::ToolStarting | Observation::PermissionRequested => String::new(),
        _ => return Ok(()),
    };
    let turn = match open {
        Some(turn) => turn,
        None => change.begin_turn(
            &event.thread,
            Prompt { text, ..Prompt::default() },
            holder.clone(),
            event.turn_key.clone(),
        )?,
    };
    match event.observation {
        Observation::ToolStarting => {
            note_if_room(change, &turn, if event.patches { NoteKind::Patch } else { NoteKind::Tool }, &event.text)
        }
        Observation::PermissionRequested => {
            let question = new_question(change, &event.thread, event.text.clone(), holder)?;
            change.put_question(&Question { in_agent: true, ..question })
        }
        _ => Ok(()),
    }
}

fn is_ended_by(turn: &Turn, event: &Observed, holder: &Option<Holder>) -> bool {
    match event.observation {
        Observation::Prompted => turn.key.is_none() || turn.key != event.turn_key,
        Observation::ToolStarting | Observation::PermissionRequested => {
            turn.key.is_some() && event.turn_key.is_some() && turn.key != event.turn_key
        }
        Observation::TurnFinished | Observation::Interrupted => true,
        // A session also starts again in the middle of a turn, when its context is compacted.
        Observation::SessionStarted => turn.holder != *holder,
        Observation::ToolFinished | Observation::Unspecified => false,
    }
}

/// A hook cannot make its agent say less, so a full turn just takes no more notes.
fn note_if_room(change: &mut Change<'_>, turn: &Turn, kind: NoteKind, text: &str) -> Result<()> {
    if change.has_room_for_note(turn, text.len())? { turns::add_note(change, turn, kind, text.into()) } else { Ok(()) }
}
