//! Closing turns that nobody will end, and forgetting threads that nobody uses.

use std::time::Duration;

use termd_core::Holder;
use termd_core::audit::{AuditRecord, Intervention};
use termd_core::pause::Scope;
use termd_core::thread::Channel;
use termd_core::turn::Turn;
use termd_proto::Result;
use termd_proto::v1::TurnState;

use super::Threads;
use crate::process;
use crate::supervisor::state::Change;

/// A turn that has no holder and has had no note for this long was abandoned.
const SILENT_TURN: Duration = Duration::from_secs(86_400);

impl Threads {
    /// Withdraws a holder's questions, and closes its turns.
    pub fn holder_ended(&self, change: &mut Change<'_>, holder: &Holder) -> Result<()> {
        let is_its = |other: &Option<Holder>| other.as_ref() == Some(holder);
        for question in change.store().open_questions()?.into_iter().filter(|question| is_its(&question.holder)) {
            self.withdraw(change, question)?;
        }
        if let Holder::Process(process) = holder {
            self.cut_channels(change, |question| question.dialog.channel == Some(Channel::Hook(*process)))?;
            let threads = change.agent(*process).map(|agent| agent.threads.clone()).unwrap_or_default();
            threads.iter().for_each(|thread| change.announce_thread(thread));
        }
        let mut turns = change.store().open_turns()?.into_iter().filter(|turn| is_its(&turn.holder));
        turns.try_for_each(|turn| abandon(change, turn, "its host ended"))
    }

    /// A thread that has a live terminal or a pause is never forgotten.
    pub fn sweep(&self) -> Result<()> {
        let now = self.state.clock().now();
        self.state.update(|change| {
            for turn in change.store().open_turns()?.into_iter().filter(|turn| turn.holder.is_none()) {
                let is_silent = change.store().last_note_at(turn.id)?.unwrap_or(turn.began_at) < now.minus(SILENT_TURN);
                if is_silent && !change.is_thread_paused(&turn.thread)? {
                    abandon(change, turn, "it was silent for a day")?;
                }
            }
            for thread in change.store().stale_threads(now.minus(change.settings().config.keep_threads))? {
                let has_pause =
                    change.pauses().iter().any(|it| matches!(&it.scope, Scope::Thread { id, .. } if *id == thread.id));
                if !has_pause && !change.all_live().any(|live| live.record().thread.as_ref() == Some(&thread.id)) {
                    change.forget_thread(thread)?;
                }
            }
            Ok(())
        })
    }
}

/// Its terminals go on.
fn abandon(change: &mut Change<'_>, mut turn: Turn, why: &str) -> Result<()> {
    let scope = Scope::Thread { id: turn.thread.clone(), descendants: false };
    let entry = AuditRecord::new(Intervention::Interrupt, process::own_actor(), Some(scope), change.clock().now());
    change.end_turn(&mut turn, TurnState::Interrupted)?;
    change.edit_chat(&turn.thread, |chat| chat.abandoned_turn = Some(turn.id))?;
    change.audit(&AuditRecord { result: Some("abandoned".into()), reason: Some(why.into()), ..entry });
    Ok(())
}
