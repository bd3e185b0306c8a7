//! Turns: beginning, noting, ending, interrupting and undoing.

use termd_core::audit::{Actor, AuditRecord, Intervention};
use termd_core::ids::ThreadId;
use termd_core::limits;
use termd_core::outcome::Outcome;
use termd_core::page::{self, Page, Paged};
use termd_core::pause::Scope;
use termd_core::terminal::EndReason;
use termd_core::thread::Thread;
use termd_core::turn::{Note, Prompt, Turn, preview};
use termd_core::views::TurnView;
use termd_proto::text::{count, fit};
use termd_proto::v1::{ErrorReason, NoteKind, TurnState};
use termd_proto::{Error, Result};

use super::Threads;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::{Change, HolderName, State};
use crate::supervisor::stop::StopOrder;

/// An effect is a reminder; the whole text stays in the turn.
const EFFECT_BYTES: usize = 1000;

/// Something that a turn did, and that cannot be taken back.
pub struct Effect {
    pub note: Note,
    pub still_running: bool,
}

pub enum Interrupted {
    /// Nobody had seen anything of the turn, so it is gone, and its prompt comes back.
    RolledBack(Prompt),
    Kept {
        effects: Vec<Effect>,
        outcomes: Vec<Outcome>,
    },
    /// A real agent has ended the turn, which stays in its history. The prompt comes back if the turn had no effect.
    Confirmed {
        agent: String,
        prompt: Option<Prompt>,
        effects: Vec<Effect>,
        outcomes: Vec<Outcome>,
    },
}

pub struct Undone {
    pub turns: Vec<TurnView>,
    pub effects: Vec<Effect>,
    pub context_revision: i64,
    /// The agent whose own history was cut.
    pub confirmed_by: Option<String>,
}

impl Threads {
    pub async fn begin_turn(
        &'static self,
        caller: &Caller,
        id: &ThreadId,
        prompt: Prompt,
        holder: Option<HolderName>,
        request_id: Option<String>,
    ) -> Result<TurnView> {
        repeated_turn(&self.state.read(), id, &request_id)?;
        let holder = self.state.find_any_holder(holder).await;
        self.pauses.pass_gate(caller, Some(id)).await?;
        self.state.update(|change| {
            let turn = match repeated_turn(change, id, &request_id)? {
                Some(turn) => turn,
                None => {
                    let holder = holder?.map(|holder| change.rely_on(holder)).transpose()?;
                    change.begin_turn(id, prompt, holder, request_id)?
                }
            };
            change.turn_view(turn)
        })
    }

    pub fn add_note(&self, id: &ThreadId, kind: NoteKind, text: String) -> Result<()> {
        self.state.update(|change| {
            let turn = open_turn(change, id)?;
            if !change.has_room_for_note(&turn, text.len())? {
                let message =
                    format!("the turn has reached its limit of {} MiB; nothing was added", limits::TURN_BYTES >> 20);
                let hint =
                    format!("`termctl turn end --thread {}` closes it, and the next has room again", id.quoted());
                return Err(Error::new(ErrorReason::LimitReached, message).hint(hint));
            }
            add_note(change, &turn, kind, text)
        })
    }

    pub fn end_turn(&self, id: &ThreadId) -> Result<TurnView> {
        self.state.update_or_defer(|change| {
            let mut turn = open_turn(change, id)?;
            if change.is_interrupting(id)? {
                return Err(Error::refused("its agent has yet to confirm an interrupt; nothing was changed")
                    .hint("end the turn in the agent's own window"));
            }
            change.end_turn(&mut turn, TurnState::Completed)?;
            change.turn_view(turn)
        })
    }

    pub async fn interrupt_turn(&'static self, caller: Caller, id: ThreadId) -> Result<Interrupted> {
        let caller = self.naming.locate(&caller).await;
        let scope = self.naming.thread_scope(&id, false).await?;
        // One change: a note or a start lands wholly before this, or finds no open turn.
        let (prompt, notes, stopping) = self.state.update_or_defer(|change| {
            let mut turn = open_turn(change, &id)?;
            let mut notes = change.store().notes(turn.id)?;
            notes.retain(Note::is_visible);
            self.withdraw_all(change, &id, |_| true)?;
            if notes.is_empty() {
                change.delete_turn(&turn)?;
                revise(change, &id)?;
                let entry =
                    AuditRecord::new(Intervention::Interrupt, caller.actor(), Some(scope), self.state.clock().now());
                change.audit(&AuditRecord { result: Some("rolled back".into()), ..entry });
                return Ok((turn.prompt, notes, None));
            }
            change.end_turn(&mut turn, TurnState::Interrupted)?;
            let (mut ids, _) = change.targets(&scope, &caller.ancestry)?;
            ids.retain(|id| change.live(id).is_some_and(|live| live.record().turn == Some(turn.id)));
            let order = StopOrder::because(EndReason::Interrupt, format!("after {}", count(notes.len(), "effect")));
            Ok((turn.prompt, notes, Some(self.stops.begin(change, caller.actor(), scope, ids, order))))
        })?;
        let Some(stopping) = stopping else { return Ok(Interrupted::RolledBack(prompt)) };
        let outcomes = stopping.outcomes().await;
        Ok(Interrupted::Kept { effects: effects(&self.state.read(), notes), outcomes })
    }

    pub async fn undo_turns(&self, caller: &Caller, id: &ThreadId, wanted: usize) -> Result<Undone> {
        let caller = self.naming.locate(caller).await;
        self.adoption.find_new().await;
        self.state.update(|change| self.hide_turns(change, id, self.turns_to_undo(change, id, wanted)?, caller.actor()))
    }

    /// The latest comes first.
    pub fn turns_to_undo(&self, state: &State, id: &ThreadId, wanted: usize) -> Result<Vec<Turn>> {
        let activity = state.store().activity(&state.thread(id)?.id)?;
        if activity.turn_open {
            return Err(Error::refused("a turn is open; nothing was undone").hint("end or interrupt it first"));
        } else if wanted > activity.turns as usize {
            let message = format!("the thread has only {}; nothing was undone", count(activity.turns as usize, "turn"));
            return Err(Error::refused(message).hint(format!("`termctl turn ls --thread {}` lists them", id.quoted())));
        }
        state.store().latest_turns(id, wanted)
    }

    pub fn hide_turns(&self, change: &mut Change<'_>, id: &ThreadId, turns: Vec<Turn>, actor: Actor) -> Result<Undone> {
        let mut notes = Vec::new();
        for turn in turns.iter().rev() {
            notes.extend(change.store().notes(turn.id)?.into_iter().filter(Note::is_external));
            change.hide_turn(turn)?;
        }
        let result =
            Some(format!("{} hidden, {} not undone", count(turns.len(), "turn"), count(notes.len(), "effect")));
        let scope = Scope::Thread { id: id.clone(), descendants: false };
        change.audit(&AuditRecord {
            result,
            ..AuditRecord::new(Intervention::Undo, actor, Some(scope), change.clock().now())
        });
        Ok(Undone {
            context_revision: revise(change, id)?,
            turns: page::latest(turns.into_iter().map(|turn| change.turn_view(Turn { undone: true, ..turn })))?,
            effects: effects(change, notes),
            confirmed_by: change.chat(id)?.map(|chat| chat.agent),
        })
    }

    pub fn list_turns(&self, id: &ThreadId, search: Option<&str>, undone: bool, page: Page) -> Result<Paged<TurnView>> {
        self.state.update_or_defer(|change| {
            if let Some(open) = change.store().open_turn(&change.thread(id)?.id)?.filter(|_| search.is_some()) {
                change.index_turn(&open)?;
            }
            let found = change.store().find_turns(id, page.after, undone, search)?.into_iter();
            let turns = found.filter_map(|id| change.store().turn(id).transpose());
            page.fill(turns.map(|turn| turn.and_then(|turn| Ok((turn.id.0, change.turn_view(turn)?)))))
        })
    }
}

/// The open turn, if this very request began it. Any other open turn is an error.
fn repeated_turn(state: &State, id: &ThreadId, request_id: &Option<String>) -> Result<Option<Turn>> {
    match state.store().open_turn(&state.thread(id)?.if_open()?.id)? {
        Some(turn) if turn.key.is_none() || turn.key != *request_id => {
            Err(Error::refused(format!("thread \"{}\" already has an open turn; nothing was changed", fit(&id.0, 80)))
                .hint(format!("`termctl turn end --thread {}` closes it, as does `turn interrupt`", id.quoted())))
        }
        turn => Ok(turn),
    }
}

fn open_turn(state: &State, id: &ThreadId) -> Result<Turn> {
    let none = || {
        Error::refused(format!("thread \"{}\" has no open turn; nothing was changed", fit(&id.0, 80)))
            .hint(format!("`termctl turn begin --thread {} PROMPT` opens one", id.quoted()))
    };
    state.store().open_turn(&state.thread(id)?.id)?.ok_or_else(none)
}

pub(super) fn add_note(change: &mut Change<'_>, turn: &Turn, kind: NoteKind, text: String) -> Result<()> {
    if let Some(preview) = preview(&text).filter(|_| kind == NoteKind::Output) {
        change.put_thread(&Thread { preview: Some(preview), ..change.thread(&turn.thread)? })?;
    }
    change.add_note(turn, &Note::new(kind, text, change.clock().now()))
}

/// Tells hosts that the transcript has lost turns, and returns the new revision.
fn revise(change: &mut Change<'_>, id: &ThreadId) -> Result<i64> {
    let (thread, preview) = (change.thread(id)?, change.store().last_output(id)?.and_then(|text| preview(&text)));
    let thread = Thread { context_revision: thread.context_revision + 1, preview, ..thread };
    change.put_thread(&thread).map(|()| thread.context_revision)
}

pub fn effects(state: &State, notes: Vec<Note>) -> Vec<Effect> {
    let effect = |mut note: Note| {
        note.text.truncate(note.text.floor_char_boundary(EFFECT_BYTES));
        Effect { still_running: note.terminal.as_ref().is_some_and(|id| state.live(id).is_some()), note }
    };
    notes.into_iter().map(effect).collect()
}
