//! Noticing a chat that is said to work, and has shown no sign of that for long.

use std::collections::HashMap;
use std::time::Duration;

use termd_core::ids::{ThreadId, TurnId};
use termd_core::time::Moment;
use termd_core::turn::Turn;
use termd_proto::Result;

use super::Events;
use crate::config::Occasion;
use crate::supervisor::state::{Notice, State};
use crate::supervisor::tasks::best_effort;

/// What is known of an open turn's silence.
#[derive(Default)]
struct Silence {
    /// When it was last seen to have a reason.
    excused_at: Moment,
    /// The start of the silence that the user has been told of.
    told_of: Option<Moment>,
}

impl Events {
    /// It looks only while a turn is open, and returns at once unless the user wants to be told.
    pub async fn watch_for_stalls(&self) {
        let config = &self.state.settings().config;
        let mut silences = HashMap::<TurnId, Silence>::new();
        while config.notifies_of(Occasion::Stalled) {
            let open =
                self.state.until(|state| Ok(Some(state.store().open_turns()?).filter(|turns| !turns.is_empty()))).await;
            let (turns, now) = (best_effort(open).unwrap_or_default(), self.state.clock().now());
            silences.retain(|id, _| turns.iter().any(|turn| turn.id == *id));
            let parents: Vec<_> =
                turns.iter().filter_map(|turn| self.state.read().thread(&turn.thread).ok()?.parent).collect();
            for turn in &turns {
                let silence = silences.entry(turn.id).or_default();
                let Some(since) = best_effort(silent_since(&self.state.read(), turn, &parents)).flatten() else {
                    silence.excused_at = now;
                    continue;
                };
                let since = since.max(silence.excused_at);
                if now.since(since) >= config.stalled_after && silence.told_of.replace(since) != Some(since) {
                    self.state.wakeups().add_notice(Notice::Thread(turn.thread.clone(), Occasion::Stalled));
                }
            }
            tokio::time::sleep((config.stalled_after / 10).max(Duration::from_millis(100))).await;
        }
    }
}

/// `None` while it is paused, or waits for a human, a call or a subagent.
fn silent_since(state: &State, turn: &Turn, parents_at_work: &[ThreadId]) -> Result<Option<Moment>> {
    let thread = state.thread(&turn.thread)?;
    let is_paused = state.is_thread_paused(&thread.id)?;
    let chat = thread.chat.unwrap_or_default();
    if is_paused
        || chat.tool.is_some()
        || parents_at_work.contains(&turn.thread)
        || state.store().activity(&turn.thread)?.questions > 0
    {
        return Ok(None);
    }
    Ok(state.store().last_note_at(turn.id)?.max(Some(turn.began_at.max(chat.last_event))))
}
