//! Recognising a caller in an agent's sandbox. Whatever it had termd start would run outside, with no prompt.

use super::Adoption;
use crate::model::ids::ThreadId;
use crate::process::{self, census};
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

    pub async fn sandbox_of(&'static self, pid: i32) -> Option<Sandboxed> {
        self.look().await;
        let (markers, line) =
            blocking(move || (census::markers(pid), process::ancestry(pid).collect::<Vec<_>>())).await;
        let state = self.state.read();
        // An agent that is itself in a container has its hooks and its MCP server there with it.
        let agent = line.iter().find(|process| state.agent(process.id).is_some());
        let is_apart = agent.is_some_and(|agent| process::foreign_pids(agent.pid()) != process::foreign_pids(pid));
        let entry = state.owner_of(pid).and_then(|id| Some(state.live(&id)?.record().adopted.as_ref()?.trace.clone()));
        (is_apart || !markers.threads.is_empty())
            .then(|| Sandboxed { thread: entry.map(|trace| trace.thread).or(markers.threads.first().cloned()) })
    }
}
