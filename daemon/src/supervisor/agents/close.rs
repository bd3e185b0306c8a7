//! Closing a thread once its agents have ended their turns.

use std::time::Duration;

use termd_core::chat::Chat;
use termd_core::ids::ThreadId;
use termd_core::pause::Scope;
use termd_core::turn::Turn;
use termd_proto::Result;

use super::Agents;
use crate::supervisor::naming::Caller;
use crate::supervisor::state::Ancestry;
use crate::supervisor::stop::Stopped;

impl Agents {
    pub async fn close(&'static self, caller: Caller, id: ThreadId, wait: Option<Duration>) -> Result<Stopped> {
        let actor = self.naming.locate(&caller).await.actor();
        let turns = self.state.update_or_defer(|change| {
            // A host's own thread may have an agent's below it.
            let mut turns: Vec<Turn> = Vec::new();
            for thread in change.threads_in(&tree(&id))?.into_iter().filter(|thread| thread.chat.is_some()) {
                if !turns.iter().any(|turn| turn.thread == thread.id) {
                    turns.extend(change.order_interrupt(&thread.id, &actor)?);
                }
            }
            Ok(turns)
        })?;
        // Only a chat can keep the order.
        let is_chat = self.state.read().chat(&id)?.is_some();
        let afterwards =
            if is_chat { ", and the thread is closed then" } else { ", and then the thread can be closed" };
        let mut outcomes = match self.await_confirmation(&turns, wait, afterwards).await {
            Ok(outcomes) => outcomes,
            Err(unconfirmed) => {
                self.state.update_or_defer(|change| change.edit_chat(&id, |chat| chat.closer = Some(actor)))?;
                return Err(unconfirmed);
            }
        };
        let closed = self.threads.close(caller, id).await?;
        outcomes.extend(closed.outcomes);
        Ok(Stopped { outcomes, ..closed })
    }

    /// Finishes a close whose caller has given up waiting.
    pub(super) fn close_if_at_rest(&self, id: &ThreadId, chat: &Chat) -> Result<()> {
        let Some(actor) = chat.closer.clone() else { return Ok(()) };
        self.state.update_or_defer(|change| {
            if change.threads_in(&tree(id))?.iter().flat_map(|thread| &thread.chat).all(|chat| chat.interrupt.is_none())
            {
                self.threads.close_tree(change, tree(id), actor, &Ancestry::default())?;
            }
            Ok(())
        })
    }
}

fn tree(id: &ThreadId) -> Scope {
    Scope::Thread { id: id.clone(), descendants: true }
}
