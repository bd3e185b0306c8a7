//! What a pause or a stop of terminals has yet to do to agents, and what it cannot do.

use std::time::Duration;

use termd_agents::Program;
use termd_core::ids::{TerminalId, ThreadId};
use termd_core::outcome::Outcome;
use termd_core::pause::Pause;
use termd_core::thread::Thread;
use termd_core::turn::Turn;
use termd_proto::Result;

use super::Agents;
use crate::supervisor::state::State;

/// How long the chats of a stopped terminal get to end their turns.
const STOP_WAIT: Duration = Duration::from_secs(5);

/// Where a pause is less than whole.
#[derive(Default)]
pub struct Doubts {
    /// The frozen commands that their agents will give up on.
    pub timed: Vec<TerminalId>,
    /// The working threads whose hooks were set up to hold only tool calls.
    pub outdated: Vec<ThreadId>,
}

fn working_chats(state: &State) -> Result<Vec<(Turn, Thread)>> {
    let mut chats = Vec::new();
    for turn in state.store().open_turns()? {
        let thread = state.thread(&turn.thread)?;
        chats.extend(thread.chat.is_some().then_some((turn, thread)));
    }
    Ok(chats)
}

impl Agents {
    /// Waits until the agents' servers hold what the pauses cover.
    pub async fn settle_servers(&'static self) {
        let servers: Vec<_> = self.servers.lock().values().flatten().cloned().collect();
        for server in servers {
            self.keep_in_step(&server).await;
        }
    }

    pub async fn complete_pause(&'static self, pause: &Pause) -> Result<Doubts> {
        self.settle_servers().await;
        let (awaited, mut doubts) = (self.adoption.awaited_entries(), Doubts::default());
        let state = self.state.read();
        for (_, thread) in working_chats(&state)? {
            let chat = thread.chat.clone().unwrap_or_default();
            let command =
                awaited.get(&thread.id).and_then(|id| state.live(id)).filter(|_| chat.results_held_by.is_none());
            let frozen = command.filter(|live| state.pauses_of(live.record()).iter().any(|it| it.token == pause.token));
            doubts.timed.extend(frozen.map(|live| live.id().clone()));
            if !chat.holds_model_calls && pause.covers(&state.thread_place(&thread)?) {
                doubts.outdated.push(thread.id);
            }
        }
        Ok(doubts)
    }

    /// Waits for the chats of stopped windows to end their turns. Returns those that go on, or may have been shown there.
    pub async fn complete_stop(&'static self, outcomes: &[Outcome]) -> Result<Vec<ThreadId>> {
        if !self.state.read().agents().iter().any(|agent| agent.is_shared) {
            return Ok(Vec::new());
        }
        let commands = outcomes.iter().flat_map(|outcome| &outcome.processes);
        let stopped_agents: Vec<_> =
            commands.filter_map(|it| Program::of("", None, std::slice::from_ref(&it.command)).agent).collect();
        let may_have_been_shown = |state: &State, thread: &Thread| {
            let (chat, session) = (thread.chat.as_ref(), &state.session_of(&thread.id));
            let server = chat.and_then(|chat| state.agent(chat.process?)).filter(|agent| agent.is_shared);
            chat.is_some_and(|chat| {
                stopped_agents.iter().any(|agent| *agent == chat.agent)
                    && server.is_some_and(|it| it.window_of(session).is_none() || chat.interrupt.is_some())
            })
        };
        let doubtful = || {
            let state = self.state.read();
            working_chats(&state).map(|chats| {
                chats
                    .into_iter()
                    .filter(|(_, thread)| may_have_been_shown(&state, thread))
                    .map(|(turn, _)| turn)
                    .collect::<Vec<_>>()
            })
        };
        let _ = self.await_confirmation(&doubtful()?, Some(STOP_WAIT), "").await;
        Ok(doubtful()?.into_iter().map(|turn| turn.thread).collect())
    }
}
