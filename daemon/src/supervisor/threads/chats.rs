//! What a hook event changes in an agent's chat, and what the hook is told to do about it.

use termd_agents::Meaning;
use termd_core::Holder;
use termd_core::chat::{Chat, EndedTurn, Interrupt, Step};
use termd_core::ids::ThreadId;
use termd_core::thread::Thread;
use termd_core::time::Moment;
use termd_proto::Result;
use termd_proto::text::fit;
use termd_proto::v1::{Observation, TurnState};

use super::{Observed, Threads};
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, State};

const FAILURE_WIDTH: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The agent may go on, and its model may have to be told something.
    Go(Option<String>),
    Wait,
    Interrupt,
}

impl Observed {
    fn step(&self) -> Step<'_> {
        match self.observation {
            Observation::Prompted if self.is_wake_up => Step::WakeUp(&self.text),
            Observation::Prompted => Step::Prompt,
            _ => Step::Within(self.turn_key.as_ref()),
        }
    }

    fn ends_turn(&self) -> bool {
        matches!(self.observation, Observation::TurnFinished | Observation::Interrupted)
    }
}

/// Whether a hook with no agent above it would begin work for one that has exited. Nothing would ever end that.
pub(super) fn is_too_late(state: &State, event: &Observed) -> Result<bool> {
    if event.profile.is_none() || event.ends_turn() || event.observation == Observation::SessionStarted {
        return Ok(false);
    }
    let agent = state.chat(event.parent.as_ref().unwrap_or(&event.thread))?.and_then(|chat| chat.process);
    Ok(agent.is_some_and(|agent| !state.is_alive(&Holder::Process(agent))))
}

/// Whether it is the news of an interrupt that termd learnt of in another way, and that the next prompt has overtaken.
pub(super) fn interrupts_the_last_turn(state: &State, event: &Observed) -> Result<bool> {
    let is_interrupt = event.observation == Observation::Interrupted && !event.has_failed && !event.ends_session;
    if !is_interrupt || event.turn_key.is_none() {
        return Ok(false);
    }
    Ok(match &state.store().latest_turns(&event.thread, 2)?[..] {
        [present, last] => present.key != event.turn_key && last.key == event.turn_key,
        _ => false,
    })
}

/// Returns whether the event belongs to work that has been called off, and so opens no turn.
pub(super) fn take_event(thread: &mut Thread, event: &mut Observed, holder: &Option<Holder>, now: Moment) -> bool {
    let Some(agent) = event.profile.clone() else {
        thread.closed &= event.ends_turn();
        return false;
    };
    let chat = thread.chat.get_or_insert_default();
    // A server that cuts a chat's history ends its session and loads it again.
    event.ends_session &= chat.undo.is_none();
    (chat.agent, chat.last_event, chat.has_ended) = (agent, now, event.ends_session);
    if let Some(Holder::Process(process)) = holder {
        chat.process = Some(*process);
    } else if event.observation == Observation::SessionStarted {
        // Whoever has resumed the chat is unknown.
        chat.process = None;
    }
    if matches!(event.observation, Observation::Prompted | Observation::ToolStarting) {
        chat.holds_model_calls = event.powers.holds_model_calls;
    }
    if !event.ends_turn() && chat.has_called_off(event.step(), thread.closed) {
        return true;
    }
    match event.observation {
        Observation::Prompted => {
            (thread.closed, chat.closer, chat.ended_turn, chat.failure) = (false, None, None, None);
            chat.end_call(None);
            chat.transcript = event.transcript.clone();
        }
        Observation::ToolStarting => chat.begin_call(event.tool.clone(), tells_of_model_calls(&chat.agent)),
        Observation::ToolFinished => chat.end_call(event.tool.as_ref()),
        Observation::Interrupted if event.has_failed => note_failure(thread, &event.text),
        _ => {}
    }
    false
}

fn tells_of_model_calls(agent: &str) -> bool {
    termd_agents::profile(agent).is_some_and(|it| it.events.iter().any(|rule| rule.means == Meaning::ModelStarting))
}

/// Calls off a subagent that begins when a hook has ended its session's turn, or that session is closed.
pub(super) fn call_off_if_late(change: &mut Change<'_>, event: &Observed) -> Result<bool> {
    let Some(session) = event.parent.as_ref().filter(|_| event.observation == Observation::Prompted) else {
        return Ok(false);
    };
    let is_over = |it: Thread| it.chat.is_some_and(|chat| it.closed || chat.ended_turn.is_some());
    let is_late = change.store().thread(session)?.is_some_and(is_over) && change.store().open_turn(session)?.is_none();
    if is_late {
        change.edit_chat(&event.thread, |chat| chat.ended_turn = Some(EndedTurn { key: event.turn_key.clone() }))?;
        change.edit_chat(session, |chat| chat.silence(event.thread.0.clone()))?;
    }
    Ok(is_late)
}

fn note_failure(thread: &mut Thread, why: &str) {
    let why = if why.trim().is_empty() { "the agent gave no reason" } else { why.trim() };
    thread.chat.get_or_insert_default().failure = Some(fit(why, FAILURE_WIDTH));
    // The last turn's message would pass for this one's.
    thread.preview = None;
}

/// A subagent that begins while its session is being interrupted is interrupted too.
pub(super) fn pass_down(change: &mut Change<'_>, event: &Observed) -> Result<()> {
    let Some(session) = event.parent.as_ref().filter(|_| event.observation == Observation::Prompted) else {
        return Ok(());
    };
    let (Some(ordered), Some(turn)) =
        (change.chat(session)?.and_then(|chat| chat.interrupt), change.store().open_turn(&event.thread)?)
    else {
        return Ok(());
    };
    if change.store().open_turn(session)?.is_none_or(|open| open.id == ordered.turn) {
        change.edit_chat(&event.thread, |chat| chat.interrupt = Some(Interrupt { turn: turn.id, ..ordered }))?;
        change.edit_chat(session, |chat| chat.silence(event.thread.0.clone()))?;
    }
    Ok(())
}

impl Threads {
    /// What becomes of the step at which a hook waits. The event has been recorded already, if it could be.
    pub async fn judge(&self, caller: &Caller, event: &Observed) -> Result<Verdict> {
        self.pauses.await_thaw().await;
        let is_paused = self.pauses.covers_thread(caller, &event.thread).await?;
        let Some(thread) = self.state.read().store().thread(&event.thread)?.filter(|thread| thread.chat.is_some())
        else {
            return Ok(if is_paused { Verdict::Wait } else { Verdict::Go(None) });
        };
        let chat = thread.chat.unwrap_or_default();
        let is_ordered = chat.interrupt.is_some() && self.state.read().is_interrupting(&thread.id)?;
        let must_end = is_ordered || chat.has_called_off(event.step(), thread.closed);
        if must_end && event.powers.ends_turn {
            self.state.update_or_defer(|change| self.end_by_hook(change, event))?;
            Ok(Verdict::Interrupt)
        } else if is_paused {
            // A refusal would be followed by a model call.
            Ok(Verdict::Wait)
        } else if must_end && event.observation == Observation::ToolStarting {
            Ok(Verdict::Interrupt)
        } else if event.powers.tells_model && !chat.stopped_commands.is_empty() {
            let mut message = None;
            self.state.update_or_defer(|change| change.edit_chat(&thread.id, |chat| message = chat.take_message()))?;
            Ok(Verdict::Go(message))
        } else {
            Ok(Verdict::Go(None))
        }
    }

    /// A session's subagents end with it. An agent of its own that it has started does not.
    pub(super) fn end_subagents(&self, change: &mut Change<'_>, session: &Thread) -> Result<()> {
        let process = |thread: &Thread| thread.chat.as_ref().map(|chat| chat.process);
        for child in change.store().children(&session.id)?.iter().filter(|child| process(child) == process(session)) {
            change.edit_chat(&child.id, |chat| chat.has_ended = true)?;
            self.end_agents_turn(change, &child.id, TurnState::Interrupted, None)?;
        }
        Ok(())
    }

    /// No event follows a turn that a hook has ended.
    fn end_by_hook(&self, change: &mut Change<'_>, event: &Observed) -> Result<()> {
        let ended = EndedTurn { key: event.turn_key.clone() };
        change.edit_chat(&event.thread, |chat: &mut Chat| chat.ended_turn = Some(ended))?;
        self.end_agents_turn(change, &event.thread, TurnState::Interrupted, None)
    }

    /// Notes why a thread's latest turn has failed.
    pub fn fail(&self, change: &mut Change<'_>, id: &ThreadId, why: &str) -> Result<()> {
        let mut thread = change.thread(id)?;
        note_failure(&mut thread, why);
        change.put_thread(&thread)
    }

    /// Ends a thread's open turn, with its dialogs, on the agent's word.
    pub fn end_agents_turn(
        &self,
        change: &mut Change<'_>,
        id: &ThreadId,
        state: TurnState,
        failure: Option<&str>,
    ) -> Result<()> {
        let Some(mut turn) = change.store().open_turn(id)? else { return Ok(()) };
        if let Some(why) = failure {
            self.fail(change, id, why)?;
        }
        self.withdraw_all(change, id, |question| question.in_agent)?;
        self.adoption.close_calls(change, id);
        change.end_turn(&mut turn, state)
    }
}
