//! Ending an agent's real turn.

use std::time::Duration;

use termd_agents::Profile;
use termd_core::audit::{AuditRecord, Intervention};
use termd_core::chat::{Chat, Interrupt};
use termd_core::ids::ThreadId;
use termd_core::outcome::Outcome;
use termd_core::pause::Scope;
use termd_core::terminal::EndReason;
use termd_core::turn::{Note, Turn};
use termd_proto::text::{count, fit};
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Agents;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, State};
use crate::supervisor::stop::StopOrder;
use crate::supervisor::tasks::best_effort;
use crate::supervisor::threads::{self, Interrupted};

const DEFAULT_WAIT: Duration = Duration::from_secs(10);
/// An agent that has been told directly gets this long before its commands are stopped, so that it does not react to that.
const HEAD_START: Duration = Duration::from_secs(1);

/// The outcomes of the turn's terminals, once they have been stopped. It closes when the turn has ended too.
pub(super) type Progress = watch::Receiver<Option<Vec<Outcome>>>;

impl Agents {
    pub async fn interrupt(&'static self, caller: Caller, id: ThreadId, wait: Option<Duration>) -> Result<Interrupted> {
        let Some(Chat { agent, .. }) = self.state.read().chat(&id)? else {
            return self.threads.interrupt_turn(caller, id).await;
        };
        let actor = self.naming.locate(&caller).await.actor();
        let turns = self.state.update_or_defer(|change| change.order_interrupt(&id, &actor))?;
        if turns.is_empty() {
            return Err(Error::refused(format!("thread \"{}\" has no open turn; nothing was changed", fit(&id.0, 80)))
                .hint("its agent is not working"));
        }
        let outcomes = self.await_confirmation(&turns, wait, "").await?;
        let (state, mut notes) = (self.state.read(), Vec::new());
        for turn in &turns {
            notes.extend(state.store().notes(turn.id)?.into_iter().filter(Note::is_visible));
        }
        let abandoned = state.chat(&id)?.and_then(|chat| chat.abandoned_turn);
        if turns.iter().any(|turn| Some(turn.id) == abandoned) {
            return Ok(Interrupted::Kept { effects: threads::effects(&state, notes), outcomes });
        }
        let prompt = turns.into_iter().find(|turn| turn.thread == id && notes.is_empty()).map(|turn| turn.prompt);
        Ok(Interrupted::Confirmed { agent, prompt, effects: threads::effects(&state, notes), outcomes })
    }

    /// Returns `true` once the thread's open turn is to end, and `false` once it has.
    pub async fn await_interrupt(&self, id: &ThreadId) -> Result<bool> {
        let Some(turn) = self.state.read().store().open_turn(id)? else { return Ok(false) };
        let verdict = |state: &State| match is_open(state, &turn)? {
            true => Ok(state.is_interrupting(id)?.then_some(true)),
            false => Ok(Some(false)),
        };
        self.state.until(verdict).await
    }

    fn profile_of(&self, turn: &Turn) -> Option<&'static Profile> {
        termd_agents::profile(&self.state.read().chat(&turn.thread).ok()??.agent)
    }

    pub(super) async fn await_confirmation(
        &'static self,
        turns: &[Turn],
        wait: Option<Duration>,
        afterwards: &str,
    ) -> Result<Vec<Outcome>> {
        let (deadline, mut drivers) = (Instant::now() + wait.unwrap_or(DEFAULT_WAIT), Vec::new());
        for turn in turns {
            let interrupt = self.state.read().chat(&turn.thread)?.and_then(|chat| chat.interrupt);
            drivers.extend(interrupt.map(|interrupt| (turn, self.drive(&turn.thread, &interrupt))));
        }
        let (mut outcomes, mut unconfirmed) = (Vec::new(), Vec::new());
        for (turn, mut progress) in drivers {
            let _ = progress.wait_for(Option::is_some).await;
            let _ = timeout_at(deadline, progress.wait_for(|_| false)).await;
            outcomes.extend(progress.borrow().clone().unwrap_or_default());
            if is_open(&self.state.read(), turn)? {
                unconfirmed.push(self.state.read().thread(&turn.thread)?.handle());
            }
        }
        if unconfirmed.is_empty() {
            return Ok(outcomes);
        }
        let (working, stopped) = (unconfirmed.join(", "), count(outcomes.len(), "terminal"));
        let outlook = match turns.first().and_then(|turn| self.profile_of(turn)) {
            Some(_) if self.state.read().is_thread_paused(&turns[0].thread)? => {
                "the turn ends once the thread is resumed"
            }
            Some(profile) if !profile.has_hook_that_ends_turns() => "its tool calls are refused until the turn ends",
            _ => "the turn ends at the agent's next step",
        };
        Err(Error::new(ErrorReason::TimedOut, format!("the agent has not confirmed the interrupt, and {working} is still working; stopped {stopped} of that turn"))
            .hint(format!("{outlook}{afterwards}; in its own window you can end it now")))
    }

    /// Sees to it that an interrupt has a driver.
    pub(super) fn drive(&'static self, thread: &ThreadId, interrupt: &Interrupt) -> Progress {
        let start = || {
            let (sender, progress) = watch::channel(None);
            let (thread, interrupt) = (thread.clone(), interrupt.clone());
            tokio::spawn(async move {
                best_effort(self.carry_out(&thread, &interrupt, &sender).await);
                self.drivers.lock().remove(&interrupt.turn);
            });
            progress
        };
        self.drivers.lock().entry(interrupt.turn).or_insert_with(start).clone()
    }

    async fn carry_out(
        &'static self,
        thread: &ThreadId,
        interrupt: &Interrupt,
        progress: &watch::Sender<Option<Vec<Outcome>>>,
    ) -> Result<()> {
        let turn = self.state.read().store().turn(interrupt.turn)?;
        if let Some(turn) = turn {
            let ended = || self.state.until(|state| Ok((!is_open(state, &turn)?).then_some(())));
            let was_paused = self.state.read().is_thread_paused(thread)?;
            if is_open(&self.state.read(), &turn)?
                && (self.profile_of(&turn).is_some_and(Profile::listens)
                    || self.interrupt_by_server(&turn).await
                    || self.interrupt_by_escape(&turn).await?)
            {
                let _ = tokio::time::timeout(HEAD_START, ended()).await;
            } else {
                self.state.update_or_defer(|change| self.threads.deny_prompts(change, &turn, &interrupt.actor))?;
            }
            let mut outcomes = self.stop_terminals_of(&turn, interrupt).await?;
            progress.send_replace(Some(outcomes.clone()));
            if was_paused {
                self.interrupt_by_escape_once_resumed(&turn).await?;
            }
            ended().await?;
            // A call that had passed its hook may have started something meanwhile.
            outcomes.extend(self.stop_terminals_of(&turn, interrupt).await?);
            progress.send_replace(Some(outcomes));
        }
        self.state.update_or_defer(|change| {
            let scope = Scope::Thread { id: thread.clone(), descendants: false };
            let entry =
                AuditRecord::new(Intervention::Interrupt, interrupt.actor.clone(), Some(scope), change.clock().now());
            change.audit(&AuditRecord { result: Some("the turn has ended".into()), ..entry });
            change.edit_chat(thread, |chat| drop(chat.interrupt.take_if(|it| it.turn == interrupt.turn)))
        })
    }

    async fn stop_terminals_of(&'static self, turn: &Turn, interrupt: &Interrupt) -> Result<Vec<Outcome>> {
        self.adoption.find_new().await;
        let stopping = self.state.update_or_defer(|change| {
            if change.store().open_turn(&turn.thread)?.is_none_or(|open| open.id == turn.id) {
                self.threads.withdraw_all(change, &turn.thread, |question| !question.in_agent)?;
            }
            let own =
                change.all_live().map(|live| live.record()).filter(|it| it.turn == Some(turn.id) && !it.is_ending());
            let ids: Vec<_> = own.map(|record| record.id.clone()).collect();
            silence(change, &turn.thread, self.adoption.calls_in(turn.id).into_iter())?;
            let (scope, order) = (
                Scope::Thread { id: turn.thread.clone(), descendants: false },
                StopOrder::because(EndReason::Interrupt, "its turn was interrupted"),
            );
            Ok((!ids.is_empty()).then(|| self.stops.begin(change, interrupt.actor.clone(), scope, ids, order)))
        })?;
        Ok(if let Some(stopping) = stopping { stopping.outcomes().await } else { Vec::new() })
    }
}

/// An agent may begin a turn when it learns that a command in the background has ended.
fn silence(change: &mut Change<'_>, thread: &ThreadId, calls: impl Iterator<Item = String>) -> Result<()> {
    let session = change.session_of(thread);
    change.edit_chat(&session, |chat| calls.for_each(|call| chat.silence(call)))
}

pub(super) fn is_open(state: &State, turn: &Turn) -> Result<bool> {
    Ok(state.store().open_turn(&turn.thread)?.is_some_and(|open| open.id == turn.id))
}
