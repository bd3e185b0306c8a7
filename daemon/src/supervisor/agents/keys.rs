//! Interrupting an agent that runs in a termd terminal, as its user would.

use std::time::Duration;

use termd_core::turn::Turn;
use termd_proto::Result;

use super::Agents;
use super::interrupt::is_open;
use crate::supervisor::state::State;

/// Typing waits behind a paste that the program does not read.
const TIMEOUT: Duration = Duration::from_secs(1);

impl Agents {
    /// A paused terminal takes no keys.
    pub(super) async fn interrupt_by_escape_once_resumed(&self, turn: &Turn) -> Result<()> {
        let may_go_on = |state: &State| Ok(!is_open(state, turn)? || !state.is_thread_paused(&turn.thread)?);
        self.state.until(|state| may_go_on(state).map(|may| may.then_some(()))).await?;
        let terminal = self.state.read().terminal_showing(&turn.thread).cloned();
        if let Some(terminal) = terminal {
            self.state.settled(&terminal).await;
        }
        self.interrupt_by_escape(turn).await.map(drop)
    }

    /// Returns whether Escape has been pressed. That ends the turn of the chat on the screen, and no subagent's alone.
    pub(super) async fn interrupt_by_escape(&self, turn: &Turn) -> Result<bool> {
        let (agent, handle) = {
            let state = self.state.read();
            let chat = state
                .chat(&turn.thread)?
                .filter(|chat| termd_agents::profile(&chat.agent).is_some_and(|it| it.control.escape_interrupts));
            let Some(agent) = chat.and_then(|chat| state.agent(chat.process?)) else { return Ok(false) };
            let terminal = agent.own_terminal().filter(|terminal| state.chat_in(terminal) == Some(&turn.thread));
            let Some(live) = terminal.and_then(|id| state.live(id)) else { return Ok(false) };
            (agent.process, live.handle().clone())
        };
        if !self.windows.has_keyboard(&handle, agent).await {
            return Ok(false);
        }
        let is_first = self.state.update_or_defer(|change| {
            let (is_working, mut is_first) = (change.is_interrupting(&turn.thread)?, false);
            change.edit_chat(&turn.thread, |chat| {
                if let Some(interrupt) = chat.interrupt.as_mut().filter(|it| is_working && it.turn == turn.id) {
                    is_first = !std::mem::replace(&mut interrupt.has_pressed_escape, true);
                }
            })?;
            Ok(is_first)
        })?;
        Ok(is_first
            && matches!(
                tokio::time::timeout(TIMEOUT, self.windows.type_into(&handle, b"\x1b".into())).await,
                Ok(Ok(_))
            ))
    }
}
