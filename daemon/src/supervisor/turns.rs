//! Turns: beginning, noting, ending, interrupting and undoing.

use termd_proto::text::{count, fit};
use termd_proto::v1::{self, NoteKind, TurnState};
use termd_proto::{Error, Result};

use super::stop::StopOrder;
use super::threads::open;
use super::{Caller, HolderName, Page, State, Supervisor};
use crate::model::audit::{Action, Actor, Entry};
use crate::model::ids::ThreadId;
use crate::model::pause::Scope;
use crate::model::terminal::EndReason;
use crate::model::thread::Thread;
use crate::model::turn::{Note, Prompt, Turn, preview};

/// An effect is a reminder; the whole text stays in the turn.
const EFFECT_BYTES: usize = 1000;

impl Supervisor {
    pub async fn begin_turn(
        &'static self,
        caller: &Caller,
        id: &ThreadId,
        prompt: Prompt,
        holder: Option<HolderName>,
        request_id: Option<String>,
    ) -> Result<v1::Turn> {
        let repeated = |state: &State| match state.store.open_turn(&open(state.thread(id)?)?.id)? {
            Some(turn) if turn.key.is_none() || turn.key != request_id => {
                let error = Error::refused(format!(
                    "thread \"{}\" already has an open turn; nothing was changed",
                    fit(&id.0, 80)
                ));
                Err(error.hint(format!(
                    "`termctl turn end --thread {}` closes it, as does `turn interrupt`",
                    fit(&id.0, 80)
                )))
            }
            turn => Ok(turn),
        };
        repeated(&self.lock())?;
        let mut holder = holder;
        self.pass_gate(caller, Some(id), |state| {
            if let Some(turn) = repeated(state)? {
                return state.turn_view(turn);
            }
            let holder = holder.take().map(|name| self.holder(state, name)).transpose()?;
            let turn = state.store.atomically(|| {
                state.store.touch_thread(id)?;
                state.store.begin_turn(id, prompt.clone(), holder, request_id.clone())
            })?;
            state.publish_thread(id);
            state.turn_view(turn)
        })
        .await
    }

    pub fn add_note(&self, id: &ThreadId, note: Note) -> Result<()> {
        let mut state = self.lock();
        state.note(&state.open_turn(id)?, &note)?;
        state.publish_thread(id);
        Ok(())
    }

    pub fn end_turn(&self, id: &ThreadId) -> Result<v1::Turn> {
        let mut state = self.lock();
        let mut turn = state.open_turn(id)?;
        state.store.atomically(|| state.store.end_turn(&mut turn, TurnState::Completed))?;
        state.publish_thread(id);
        state.turn_view(turn)
    }

    pub async fn interrupt_turn(&'static self, caller: Caller, id: ThreadId) -> Result<v1::InterruptTurnResponse> {
        let scope = Scope::Thread { id: id.clone(), descendants: false };
        // One step under the lock: a note or a start lands wholly before this, or finds no open turn.
        let (notes, stopping) = {
            let mut state = self.lock();
            let mut turn = state.open_turn(&id)?;
            let mut notes = state.store.notes(turn.id)?;
            notes.retain(Note::is_visible);
            state.store.atomically(|| {
                if !notes.is_empty() {
                    return state.store.end_turn(&mut turn, TurnState::Interrupted);
                }
                state.store.delete_turn(turn.id)?;
                state.revise(state.thread(&id)?)?;
                state
                    .audit(&Entry {
                        result: Some("rolled back".into()),
                        ..Entry::new(Action::Interrupt, caller.actor(), Some(scope.clone()))
                    })
                    .map(drop)
            })?;
            self.withdraw_all(&mut state, &id, |_| true)?;
            state.publish_thread(&id);
            if notes.is_empty() {
                let Prompt { text: prompt, attachments, mode } = turn.prompt;
                return Ok(v1::InterruptTurnResponse {
                    restored: Some(v1::RestoredPrompt { prompt, attachments, mode }),
                    ..Default::default()
                });
            }
            let (mut ids, _) = state.targets(&scope, &caller);
            ids.retain(|id| state.live[id].record.turn == Some(turn.id));
            let why = Some(format!("after {}", count(notes.len(), "effect")));
            let order = StopOrder { reason: Some(EndReason::Interrupt), why, ..StopOrder::default() };
            (notes, self.begin_stop(&mut state, caller.actor(), scope, ids, order))
        };
        let outcomes = stopping.outcomes().await;
        Ok(v1::InterruptTurnResponse { restored: None, effects: self.lock().effects(notes), outcomes })
    }

    pub fn undo_turns(&self, caller: &Caller, id: &ThreadId, wanted: usize) -> Result<v1::UndoTurnsResponse> {
        let mut state = self.lock();
        let thread = state.thread(id)?;
        let activity = state.store.activity(id)?;
        if activity.turn_open {
            return Err(Error::refused("a turn is open; nothing was undone").hint("end or interrupt it first"));
        } else if wanted > activity.turns as usize {
            let message = format!("the thread has only {}; nothing was undone", count(activity.turns as usize, "turn"));
            return Err(Error::refused(message).hint("`termctl turn ls` lists them"));
        }
        let turns = state.store.latest_turns(id, wanted)?;
        let mut notes = turns.iter().rev().map(|turn| state.store.notes(turn.id)).collect::<Result<Vec<_>>>()?.concat();
        notes.retain(Note::is_external);
        let revision = state.store.atomically(|| {
            turns.iter().try_for_each(|turn| state.store.hide_turn(turn.id))?;
            let result = Some(format!("{} hidden, {} not undone", count(wanted, "turn"), count(notes.len(), "effect")));
            let scope = Scope::Thread { id: id.clone(), descendants: false };
            state.audit(&Entry { result, ..Entry::new(Action::Undo, caller.actor(), Some(scope)) })?;
            state.revise(thread)
        })?;
        state.publish_thread(id);
        let views = turns.into_iter().map(|turn| Ok((0, state.turn_view(Turn { undone: true, ..turn })?)));
        let (mut turns, _) = Page { after: 0, size: wanted }.fill(views)?;
        turns.reverse();
        Ok(v1::UndoTurnsResponse { turns, effects: state.effects(notes), context_revision: revision as u64 })
    }

    pub fn list_turns(
        &self,
        id: &ThreadId,
        search: Option<&str>,
        undone: bool,
        page: Page,
    ) -> Result<v1::ListTurnsResponse> {
        let state = self.lock();
        state.thread(id)?;
        if let Some(open) = state.store.open_turn(id)?.filter(|_| search.is_some()) {
            state.store.index_turn(open.id)?;
        }
        let found = state.store.find_turns(id, page.after, undone, search)?.into_iter();
        let turns = found
            .filter_map(|id| state.store.turn(id).transpose())
            .map(|turn| turn.and_then(|turn| Ok((turn.id.0, state.turn_view(turn)?))));
        let (turns, next_page_token) = page.fill(turns)?;
        Ok(v1::ListTurnsResponse { turns, next_page_token })
    }
}

impl State {
    fn open_turn(&self, id: &ThreadId) -> Result<Turn> {
        let none = || {
            Error::refused(format!("thread \"{}\" has no open turn; nothing was changed", fit(&id.0, 80)))
                .hint(format!("`termctl turn begin --thread {} PROMPT` opens one", fit(&id.0, 80)))
        };
        self.store.open_turn(&self.thread(id)?.id)?.ok_or_else(none)
    }

    pub(super) fn note(&self, turn: &Turn, note: &Note) -> Result<()> {
        self.store.atomically(|| {
            if let Some(preview) = preview(&note.text).filter(|_| note.kind == NoteKind::Output) {
                self.store.put_thread(&Thread { preview: Some(preview), ..self.thread(&turn.thread)? })?;
            }
            self.store.add_note(turn.id, note)
        })
    }

    /// Tells hosts that the transcript has lost turns, and returns the new revision.
    fn revise(&self, thread: Thread) -> Result<i64> {
        let preview = self.store.last_output(&thread.id)?.and_then(|text| preview(&text));
        let thread = Thread { context_revision: thread.context_revision + 1, preview, ..thread };
        self.store.put_thread(&thread).map(|()| thread.context_revision)
    }

    /// Closes a turn that nobody is left to end. Its terminals go on.
    pub(super) fn abandon(&mut self, mut turn: Turn, why: &str) -> Result<()> {
        let scope = Scope::Thread { id: turn.thread.clone(), descendants: false };
        let entry = Entry::new(Action::Interrupt, Actor::daemon(), Some(scope));
        self.store.atomically(|| {
            self.store.end_turn(&mut turn, TurnState::Interrupted)?;
            self.audit(&Entry { result: Some("abandoned".into()), reason: Some(why.into()), ..entry })
        })?;
        self.publish_thread(&turn.thread);
        Ok(())
    }

    fn effects(&self, notes: Vec<Note>) -> Vec<v1::Effect> {
        let effect = |note: Note| v1::Effect {
            kind: note.kind.into(),
            text: note.text[..note.text.floor_char_boundary(EFFECT_BYTES)].into(),
            still_running: note.terminal.as_ref().is_some_and(|id| self.live.contains_key(id)),
            terminal_id: note.terminal.map(|id| id.0),
        };
        notes.into_iter().map(effect).collect()
    }
}
