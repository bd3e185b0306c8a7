//! Which process shows a chat. Each window serves tools to its chats on a port of its own.

use serde_json::json;
use termd_core::Identity;
use termd_core::adoption::Window;
use termd_core::ids::ThreadId;

use super::{Agents, Server};
use crate::process::ports;
use crate::supervisor::tasks::{best_effort, blocking};

const WINDOWS_SERVER: &str = "codex_tui";

impl Server {
    pub(super) async fn port_of_window(&self, thread: &ThreadId) -> Option<u16> {
        let params = json!({ "threadId": thread, "serverName": WINDOWS_SERVER, "detail": "toolsAndAuthOnly" });
        let reply = self.connection.call("mcpServerStatus/list", params).await.ok()?;
        let own = reply["data"].as_array()?.iter().find(|it| it["name"] == WINDOWS_SERVER)?;
        own["httpOrigin"].as_str()?.rsplit(':').next()?.parse().ok()
    }
}

impl Agents {
    pub(super) async fn find_window(&'static self, server: &Server, session: &ThreadId) {
        let Some(port) = server.port_of_window(session).await else { return };
        if self
            .state
            .read()
            .agent(server.agent)
            .and_then(|agent| agent.window_of(session))
            .is_some_and(|it| it.port == port)
        {
            return;
        }
        // A window that has gone may have left its port to a stranger.
        let table = self.state.processes();
        let Some(process) =
            blocking(move || ports::find_listener(port).filter(|it| table.program(it).agent.is_some())).await
        else {
            return;
        };
        let ancestry = self.state.ancestry(process.pid()).await;
        let window = Window {
            session: session.clone(),
            process: process.id,
            port,
            terminal: self.state.read().hosting_terminal(&ancestry),
        };
        self.edit_windows(server.agent, |windows| {
            windows.retain(|old| old.session != window.session && old.process != window.process);
            windows.push(window);
        });
        self.watch_window(server.agent, process.id);
    }

    pub(in crate::supervisor::agents) fn watch_window(&'static self, agent: Identity, window: Identity) {
        tokio::spawn(async move {
            self.state.processes().exited(window).await;
            self.edit_windows(agent, |windows| windows.retain(|it| it.process != window));
        });
    }

    pub(super) fn edit_windows(&'static self, agent: Identity, edit: impl FnOnce(&mut Vec<Window>)) {
        self.state.update_always(|change| {
            let Some(mut agent) = change.agent(agent).cloned() else { return };
            let before = agent.windows.clone();
            edit(&mut agent.windows);
            if agent.windows != before {
                before.iter().chain(&agent.windows).for_each(|window| change.announce_thread(&window.session));
                best_effort(change.put_agent(agent));
                change.afterwards(|| drop(tokio::spawn(self.adoption.find_new())));
            }
        });
    }
}
