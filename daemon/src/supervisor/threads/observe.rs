//! Folding agents' hook events into threads. Each event puts the thread right, whatever was missed before it.

use termd_agents::{SYSTEM, Tag};
use termd_core::adoption::{HookEvent, ShellCall};
use termd_core::chat::TranscriptMark;
use termd_core::ids::{QuestionId, ThreadId};
use termd_core::thread::Thread;
use termd_core::turn::{Prompt, Turn};
use termd_core::{Holder, Identity, OsText};
use termd_proto::Result;
use termd_proto::v1::{HookPowers, NoteKind, Observation, TurnState};

use super::tree::no_workspace;
use super::{Threads, chats, dialogs, turns};
use crate::process::{ProcessTable, Run};
use crate::supervisor::naming::Caller;
use crate::supervisor::origins::adopted::Report;
use crate::supervisor::state::{Change, HolderName};
use crate::supervisor::tasks::blocking;

#[derive(Clone, Default)]
pub struct Observed {
    /// The name of the agent's profile.
    pub profile: Option<String>,
    pub thread: ThreadId,
    pub parent: Option<ThreadId>,
    pub observation: Observation,
    pub text: String,
    pub turn_key: Option<String>,
    pub holder: Option<HolderName>,
    pub title: Option<String>,
    pub patches: bool,
    pub call: Option<ShellCall>,
    /// A shell tool's command, which some events have without the id of its call.
    pub command: Option<String>,
    /// Whether the session takes the place of its agent's last one.
    pub is_successor: bool,
    pub ends_session: bool,
    /// The tag that the hook has set, and the one before it.
    pub tag: Option<Tag>,
    pub previous_tag: Option<Tag>,
    // The fields from here to `transcript` are as `ObserveRequest` has them.
    pub given_title: Option<String>,
    pub is_wake_up: bool,
    pub has_failed: bool,
    pub is_question: bool,
    pub options: Vec<String>,
    pub tool: Option<String>,
    pub powers: HookPowers,
    pub control_socket: Option<String>,
    pub route: Option<String>,
    pub transcript: Option<TranscriptMark>,
    /// Whether the agent's server reports this thread's dialogs, so that its hooks need not.
    pub server_has_dialogs: bool,
}

impl Threads {
    /// Records the event. Returns the question that the hook is to wait for, if any.
    pub async fn observe(&'static self, caller: &Caller, mut event: Observed) -> Result<Option<QuestionId>> {
        let workspace = self.workspace_if_new(caller, &event.thread).await?;
        let (table, hook) = (self.state.processes(), caller.pid);
        let (holder, hook) = match event.holder.take() {
            Some(HolderName::Pid(pid)) => {
                blocking(move || (past_shells(table, pid), table.inspect(hook).map(|it| it.id))).await
            }
            Some(HolderName::Lease(id)) => (Some(Holder::Lease(id)), None),
            None => (None, None),
        };
        let first_seen = match holder {
            Some(Holder::Process(agent)) => self.adoption.describe_if_new(agent).await,
            _ => None,
        };
        let is_repeat = self.repeats.lock().is_repeat(&event);
        event.call = event.call.take().or_else(|| self.unnamed_call(&event));
        self.state.update(|change| {
            // An agent that is already gone holds nothing; its last events still count.
            let holder = holder.and_then(|holder| change.rely_on(holder).ok());
            let question = if is_repeat || chats::interrupts_the_last_turn(change, &event)? {
                // Only its tag is news.
                (event.observation, event.call) = (Observation::Unspecified, None);
                None
            } else {
                self.take(change, &mut event, workspace, &holder, hook)?
            };
            let Some(Holder::Process(agent)) = holder else { return Ok(question) };
            let Observed {
                profile,
                thread,
                parent,
                observation,
                call,
                is_successor,
                ends_session,
                tag,
                previous_tag,
                control_socket,
                ..
            } = event;
            let (turn, tick) = (change.store().open_turn(&thread)?.map(|turn| turn.id), hook.map(|hook| hook.start));
            let event =
                HookEvent { agent, thread, parent, observation, ends_session, call, turn, tag, previous_tag, tick };
            self.adoption.report(change, first_seen, Report { event, profile, control_socket, is_successor });
            Ok(question)
        })
    }

    fn take(
        &'static self,
        change: &mut Change<'_>,
        event: &mut Observed,
        workspace: Option<OsText>,
        holder: &Option<Holder>,
        hook: Option<Identity>,
    ) -> Result<Option<QuestionId>> {
        if holder.is_none() && chats::is_too_late(change, event)? {
            return Ok(None);
        }
        let mut thread = introduce(change, event, workspace)?;
        let is_called_off = chats::take_event(&mut thread, event, holder, change.clock().now());
        change.put_thread(&thread)?;
        self.withdraw_all(change, &event.thread, |question| dialogs::is_closed_by(question, event))?;
        if is_called_off || chats::call_off_if_late(change, event)? {
            return Ok(None);
        }
        fold(change, event, holder.clone())?;
        if event.ends_session {
            self.end_subagents(change, &thread)?;
        }
        chats::pass_down(change, event)?;
        self.open_dialog_of(change, event, holder.clone(), hook)
    }

    /// Some agents give their calls no ids. A call then gets one at its start, and its end is known by its command.
    fn unnamed_call(&self, event: &Observed) -> Option<ShellCall> {
        let command = event.command.clone()?;
        let id = match event.observation {
            // An event that is sent again has the same tag.
            Observation::ToolStarting => format!("call-{:x}", event.tag.map_or_else(|| fastrand::u64(..), Tag::limit)),
            Observation::ToolFinished => {
                self.adoption.open_calls(&event.thread, |open| open == command).into_iter().next()?
            }
            _ => return None,
        };
        Some(ShellCall { id, command })
    }
}

/// A hook knows only its parent, which may be a shell that the agent started for it and that ends with it.
///
/// The search ends below a program of the system, which would stand for the agent long after that has gone.
fn past_shells(table: &dyn ProcessTable, pid: i32) -> Option<Holder> {
    let inspect = |pid| table.inspect(pid).filter(|process| !SYSTEM.contains(&process.name.as_str()));
    let line = std::iter::successors(inspect(pid), |child| inspect(child.parent).filter(|_| child.parent > 1));
    let agent = line.clone().find(|process| !process.is_shell()).or_else(|| line.last())?;
    (agent.run != Run::Dead).then_some(Holder::Process(agent.id))
}

/// The thread with its parent and its title, which is made if it is unknown. It is for the caller to store it.
fn introduce(change: &mut Change<'_>, event: &Observed, workspace: Option<OsText>) -> Result<Thread> {
    let mut thread = match change.store().thread(&event.thread)? {
        Some(thread) => thread,
        None => change.ensure_thread(&event.thread, &workspace.ok_or_else(no_workspace)?, None)?,
    };
    if let Some(parent) = event.parent.as_ref().filter(|parent| thread.parent.is_none() && **parent != thread.id) {
        let parent = change.ensure_thread(parent, &thread.workspace, None)?;
        change.link_to_parent(&mut thread, parent.id)?;
    }
    thread.title = event.given_title.clone().or(thread.title).or(event.title.clone());
    Ok(thread)
}

fn fold(change: &mut Change<'_>, event: &Observed, holder: Option<Holder>) -> Result<()> {
    let mut open = change.store().open_turn(&event.thread)?;
    if let Some(mut turn) = open.take_if(|turn| is_ended_by(turn, event, &holder)) {
        let finished = event.observation == Observation::TurnFinished;
        let is_complete = finished && !change.is_interrupting(&event.thread)?;
        if finished && !event.text.is_empty() {
            note_if_room(change, &turn, NoteKind::Output, &event.text)?;
        }
        change.end_turn(&mut turn, if is_complete { TurnState::Completed } else { TurnState::Interrupted })?;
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
