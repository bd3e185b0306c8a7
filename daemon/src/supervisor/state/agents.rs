//! The agents that hooks have reported, and the terminals that they run in.

use std::sync::Arc;

use termd_core::Identity;
use termd_core::adoption::{Agent, Call};
use termd_core::ids::{TerminalId, ThreadId};
use termd_proto::Result;

use super::{Change, State};

impl State {
    pub fn agents(&self) -> &Arc<Vec<Agent>> {
        &self.agents
    }

    pub fn agent(&self, process: Identity) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.process == process)
    }

    /// The newest agent that has reported this thread.
    pub fn agent_of(&self, thread: &ThreadId) -> Option<&Agent> {
        self.agents.iter().rfind(|agent| agent.threads.contains(thread))
    }

    /// These terminals, and after them the entries that a stop of them ends too.
    pub fn with_guests(&self, mut ids: Vec<TerminalId>, shared_too: bool) -> Vec<TerminalId> {
        let guests = self.all_live().filter(|live| {
            let mut hosts = live.record.host().into_iter().chain(live.record.keepers_terminal().filter(|_| shared_too));
            hosts.any(|host| ids.contains(host)) && !ids.contains(live.id())
        });
        let guests: Vec<_> = guests.map(|live| live.id().clone()).collect();
        ids.extend(guests);
        ids
    }
}

impl Change<'_> {
    pub fn put_agent(&mut self, agent: Agent) -> Result<()> {
        self.state.store.put_agent(&agent)?;
        let agents = self.agents_mut();
        match agents.iter_mut().find(|old| old.process == agent.process) {
            Some(old) => *old = agent,
            None => agents.push(agent),
        }
        Ok(())
    }

    pub fn forget_agent(&mut self, process: Identity) -> Result<()> {
        self.state.store.delete_agent(process)?;
        self.agents_mut().retain(|agent| agent.process != process);
        Ok(())
    }

    pub fn put_call(&mut self, call: &Call) -> Result<()> {
        self.state.store.put_call(call)
    }

    pub fn forget_call(&mut self, call: &Call) -> Result<()> {
        self.state.store.delete_call(call)
    }

    fn agents_mut(&mut self) -> &mut Vec<Agent> {
        let before = self.state.agents.clone();
        self.undo.push(Box::new(move |state| state.agents = before));
        Arc::make_mut(&mut self.state.agents)
    }
}
