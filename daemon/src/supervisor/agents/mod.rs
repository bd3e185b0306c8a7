//! Acting on real agents. Each intervention is stored with its chat before it is acted on, and counts only once the
//! agent has confirmed it.
//!
//! There are three ways in: the agent's next hook, which `threads` answers; its app-server; and keys to its terminal.
//! The confirmation comes by a hook, from that server, or from the agent's own record of the chat.

mod answer;
pub(super) mod app_server;
mod callers;
mod close;
mod interrupt;
mod keys;
mod pause;
mod transcript;
mod undo;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::Identity;
use termd_core::chat::Chat;
use termd_core::ids::{QuestionId, ThreadId, TurnId};
use termd_core::time::Moment;
use termd_proto::Result;
use termd_proto::v1::Observation;

use super::naming::{Caller, Naming};
use super::origins::adopted::Adoption;
use super::state::SharedState;
use super::stop::Stops;
use super::tasks::{best_effort, blocking};
use super::threads::{Observed, Threads, Verdict};
use super::windows::Windows;
use app_server::Server;

pub use pause::Doubts;

pub struct Agents {
    state: &'static SharedState,
    naming: &'static Naming,
    adoption: &'static Adoption,
    stops: &'static Stops,
    windows: &'static Windows,
    threads: &'static Threads,
    /// The shared servers that are connected. `None` while a connection is being made.
    servers: Mutex<HashMap<Identity, Option<Arc<Server>>>>,
    /// The task that carries out each interrupt.
    drivers: Mutex<HashMap<TurnId, interrupt::Progress>>,
}

impl Agents {
    pub(super) fn new(
        state: &'static SharedState,
        naming: &'static Naming,
        adoption: &'static Adoption,
        stops: &'static Stops,
        windows: &'static Windows,
        threads: &'static Threads,
    ) -> Self {
        Self { state, naming, adoption, stops, windows, threads, servers: Mutex::default(), drivers: Mutex::default() }
    }

    /// Goes on with the last daemon's orders. Whatever waited for an answer from it has gone.
    pub(super) async fn recover(&'static self) -> Result<()> {
        self.state.update_or_defer(|change| self.threads.cut_channels(change, |_| true))?;
        let agents = self.state.read().agents().clone();
        for agent in agents.iter().filter(|agent| !agent.has_gone) {
            if agent.profile.is_none() {
                best_effort(self.recognise(agent.process, &agent.threads).await);
            }
            agent.windows.iter().for_each(|window| self.watch_window(agent.process, window.process));
            self.connect(agent.process);
        }
        let turns = self.state.read().store().open_turns()?;
        turns.iter().try_for_each(|turn| self.follow_transcript(&turn.thread))?;
        tokio::spawn(self.carry_out_orders());
        Ok(())
    }

    /// Release 0.2 did not record which agent a thread's is. Its program tells.
    async fn recognise(&self, process: Identity, threads: &[ThreadId]) -> Result<()> {
        let table = self.state.processes();
        let Some(agent) = blocking(move || table.program(&table.current(process)?).agent).await else { return Ok(()) };
        self.state.update_or_defer(|change| {
            for mut thread in change.store().threads_among(&threads.iter().cloned().collect())? {
                thread.chat.get_or_insert(Chat {
                    agent: agent.to_string(),
                    process: Some(process),
                    last_event: change.clock().now(),
                    ..Chat::default()
                });
                change.put_thread(&thread)?;
            }
            Ok(())
        })
    }

    /// Takes a hook's event, unless the hook only asks. Returns what it is to do, and any question that it is to wait for.
    pub async fn observe(
        &'static self,
        caller: &Caller,
        mut event: Observed,
        only_asks: bool,
    ) -> Result<(Verdict, Option<QuestionId>)> {
        let mut question = None;
        if !only_asks {
            if matches!(event.observation, Observation::SessionStarted | Observation::Prompted) {
                blocking(termd_agents::reload).await;
            }
            event.server_has_dialogs = event.observation == Observation::PermissionRequested
                && self.server_of(&event.thread).is_some_and(|server| server.follows(&event.thread));
            question = self.threads.observe(caller, event.clone()).await?;
            if event.transcript.is_some() {
                self.follow_transcript(&event.thread)?;
            }
            let agent = self.state.read().agent_of(&event.thread).map(|agent| agent.process);
            if let Some(agent) = agent.filter(|_| event.control_socket.is_some()) {
                self.connect(agent);
            }
        }
        Ok((self.threads.judge(caller, &event).await?, question))
    }

    /// When each kind of agent last reported.
    pub fn last_reports(&self) -> Result<Vec<(String, Moment)>> {
        self.state.read().store().last_reports()
    }

    fn server_of(&self, thread: &ThreadId) -> Option<Arc<Server>> {
        let agent = self.state.read().chat(thread).ok()??.process?;
        self.servers.lock().get(&agent)?.clone()
    }

    /// Whoever stores an order need not know this room. It never returns.
    async fn carry_out_orders(&'static self) {
        let mut changes = self.state.wakeups().changes();
        loop {
            let threads = best_effort(self.state.read().store().threads_with_orders()).unwrap_or_default();
            for (id, chat) in threads.into_iter().filter_map(|thread| Some((thread.id, thread.chat?))) {
                if let Some(interrupt) = &chat.interrupt {
                    self.drive(&id, interrupt);
                }
                best_effort(self.close_if_at_rest(&id, &chat));
                best_effort(self.drop_orders_to_a_dead_server(&id, &chat));
            }
            let _ = changes.changed().await;
        }
    }

    fn drop_orders_to_a_dead_server(&self, id: &ThreadId, chat: &Chat) -> Result<()> {
        let is_dead = |process| !self.state.read().is_alive(&termd_core::Holder::Process(process));
        if chat.results_held_by.is_some_and(is_dead) || chat.undo.is_some() && chat.process.is_none_or(is_dead) {
            self.state.update_or_defer(|change| {
                change.edit_chat(id, |chat| (chat.results_held_by, chat.undo) = (None, None))
            })?;
        }
        Ok(())
    }
}
