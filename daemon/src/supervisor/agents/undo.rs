//! Taking turns out of an agent's own history.

use termd_core::chat::{Chat, Undo};
use termd_core::ids::ThreadId;
use termd_core::limits::LISTED;
use termd_core::turn::{Note, Turn};
use termd_proto::text::{and_more, fit};
use termd_proto::{Error, Result};

use super::Agents;
use super::app_server::Server;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::State;
use crate::supervisor::threads::Undone;

impl Agents {
    pub async fn undo(&'static self, caller: Caller, id: ThreadId, wanted: usize) -> Result<Undone> {
        let Some(chat) = self.state.read().chat(&id)? else {
            return self.threads.undo_turns(&caller, &id, wanted).await;
        };
        let actor = self.naming.locate(&caller).await.actor();
        let server = self.server_of(&id);
        let _turn = if let Some(server) = &server { Some(server.take_turn().await) } else { None };
        let turns = self.threads.turns_to_undo(&self.state.read(), &id, wanted)?;
        let Some(server) = &server else {
            return Err(refusal(&self.state.read(), &chat, &turns, "termd cannot cut this agent's history")?);
        };
        if splits_a_turn(&self.state.read(), &id, wanted)? {
            let error = refusal(&self.state.read(), &chat, &turns, "the agent would forget the turn before too")?;
            return Err(error.hint(format!("to undo that as well, ask for {}", wanted + 1)));
        }
        let mut keys: Vec<_> = turns.iter().map(|turn| turn.key.clone()).collect();
        keys.dedup();
        let known = server.latest_turns(&id, keys.len()).await;
        if known.is_none() || known != keys.into_iter().collect() {
            return Err(refusal(
                &self.state.read(),
                &chat,
                &turns,
                "the agent does not confirm that these are its last turns",
            )?);
        }
        let undo = Undo { turns: turns.iter().map(|turn| turn.id).collect(), actor };
        self.state.update(|change| change.edit_chat(&id, |chat| chat.undo = Some(undo.clone())))?;
        let problem = server.revert(&id, turns.last().and_then(|turn| turn.key.as_ref())).await.err();
        match self.settle_undo(server, &id, undo).await? {
            Some(undone) => Ok(undone),
            None => Err(refusal(
                &self.state.read(),
                &chat,
                &turns,
                &problem.unwrap_or("the agent still has those turns".into()),
            )?),
        }
    }

    /// Hides the turns if the agent no longer has them. If it does not say, the order stays until it does.
    pub(super) async fn settle_undo(&self, server: &Server, id: &ThreadId, undo: Undo) -> Result<Option<Undone>> {
        let turns = undo
            .turns
            .iter()
            .filter_map(|&turn| self.state.read().store().turn(turn).transpose())
            .collect::<Result<Vec<_>>>()?;
        let silent = || {
            Error::failed("the agent has not said whether it has cut its history")
                .hint("`termctl turn ls` shows the result once it has")
        };
        let remaining = server.latest_turns(id, turns.len() + LISTED).await.ok_or_else(silent)?;
        let is_cut = !turns.iter().flat_map(|turn| &turn.key).any(|key| remaining.contains(key));
        self.adoption.find_new().await;
        self.state.update_or_defer(|change| {
            change.edit_chat(id, |chat| (chat.undo, chat.failure) = (None, chat.failure.take().filter(|_| !is_cut)))?;
            is_cut.then(|| self.threads.hide_turns(change, id, turns, undo.actor)).transpose()
        })
    }
}

/// A prompt that comes while the hooks for a turn's end run joins that turn in the agent, which can only cut all of it.
fn splits_a_turn(state: &State, id: &ThreadId, wanted: usize) -> Result<bool> {
    let turns = state.store().latest_turns(id, wanted + 1)?;
    Ok(match turns.get(wanted.saturating_sub(1)..) {
        Some([oldest, before]) => oldest.key.is_some() && oldest.key == before.key,
        _ => false,
    })
}

/// The error says what those turns did, so that the user can take it back by hand.
fn refusal(state: &State, chat: &Chat, turns: &[Turn], problem: &str) -> Result<Error> {
    let mut notes = Vec::new();
    for turn in turns.iter().rev() {
        notes.extend(state.store().notes(turn.id)?.into_iter().filter(Note::is_external));
    }
    let list: String = notes.iter().take(LISTED).map(|note| format!("\n  {}", fit(&note.text, 160))).collect();
    let effects = if notes.is_empty() {
        String::new()
    } else {
        format!("\nthose turns did this:{list}{}", and_more("\n  ", notes.len(), LISTED))
    };
    let command = termd_agents::profile(&chat.agent).and_then(|profile| profile.control.undo_command.as_ref());
    let hint = command
        .map_or("take them back in the agent's own window".into(), |command| format!("in the agent, use {command}"));
    Ok(Error::refused(format!("{problem}; nothing was undone{effects}")).hint(hint))
}
