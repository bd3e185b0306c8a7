//! Which chat makes a call to termd's MCP server, where the agent does not tell the server.

use termd_core::ids::ThreadId;
use termd_proto::Result;

use super::Agents;
use crate::supervisor::naming::Caller;

impl Agents {
    /// The one thread of the agent above the caller that is calling this tool, or else its one session at work.
    pub async fn find_chat(&self, caller: &Caller, tool: &str) -> Result<Option<ThreadId>> {
        let ancestry = self.state.ancestry(caller.pid).await;
        let state = self.state.read();
        let Some(agent) = ancestry.line.iter().find_map(|process| state.agent(process.id)) else { return Ok(None) };
        let server = agent.profile.as_deref().and_then(termd_agents::profile).and_then(|profile| profile.mcp.as_ref());
        if server.is_none_or(|server| server.thread_meta.is_some() || server.call_meta.is_some()) {
            return Ok(None);
        }
        let (mut calling, mut sessions) = (Vec::new(), Vec::new());
        for id in &agent.threads {
            if state.store().open_turn(id)?.is_some() {
                // The agent puts the server's name before the tool's.
                let is_this = |line: String| line.split(':').next().is_some_and(|name| name.ends_with(tool));
                calling.extend(state.chat(id)?.and_then(|chat| chat.tool).is_some_and(is_this).then_some(id));
                sessions.extend(agent.sessions.contains(id).then_some(id));
            }
        }
        Ok([calling, sessions].into_iter().find(|found| found.len() == 1).map(|found| found[0].clone()))
    }
}
