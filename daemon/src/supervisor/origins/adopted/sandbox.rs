//! Recognising a caller in an agent's sandbox. Whatever it had termd start would run outside, with no prompt.

use termd_core::ids::ThreadId;

use super::Adoption;
use crate::process;
use crate::supervisor::tasks::blocking;

#[derive(Clone)]
pub struct Sandboxed {
    /// The thread that it was run for, by the kernel's word and not the request's.
    pub thread: Option<ThreadId>,
}

impl Adoption {
    /// Whether it is worth asking [`Self::sandbox_of`]. This does not wait.
    pub fn may_be_sandboxed(&self, pid: i32) -> bool {
        !self.state.settings().config.allow_sandboxed && process::foreign_pids(pid).is_some()
    }

    /// This holds even where the settings let a sandbox make any call.
    pub async fn is_sandboxed(&'static self, pid: i32) -> bool {
        process::foreign_pids(pid).is_some() && self.sandbox_of(pid).await.is_some()
    }

    pub async fn sandbox_of(&'static self, pid: i32) -> Option<Sandboxed> {
        self.find_new().await;
        let (ancestry, table) = (self.state.ancestry(pid).await, self.state.processes());
        let agent = ancestry.line.iter().map(|process| process.id).find(|&id| self.state.read().agent(id).is_some());
        // An agent that is itself in a container has its hooks and its MCP server there with it.
        let is_apart =
            move || agent.is_some_and(|agent| process::foreign_pids(agent.pid) != process::foreign_pids(pid));
        let (markers, is_apart) = blocking(move || (table.markers(pid), is_apart())).await;
        let state = self.state.read();
        let entry = state.owner_of(&ancestry).and_then(|id| Some(state.live(&id)?.record().adopted()?.trace.clone()));
        (is_apart || !markers.threads.is_empty())
            .then(|| Sandboxed { thread: entry.and_then(|trace| trace.thread).or(markers.threads.first().cloned()) })
    }
}
