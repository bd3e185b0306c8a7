//! Keeping the server in step with the state: which chats termd subscribes to, and whose results it has held back.
//!
//! A subscriber keeps a chat loaded. So termd follows one only during a turn, or while its window is there and a command runs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;
use termd_core::ids::{ThreadId, TurnId};
use termd_proto::Result;
use tokio::time::Instant;

use super::connection::CallError;
use super::{Agents, Server, open_turns_of};
use crate::supervisor::tasks::best_effort;

/// The wait before a turn in doubt is looked at again. It doubles each time.
const FIRST_RETRY: Duration = Duration::from_millis(250);

/// The server has neither said that a turn is over, nor promised to.
#[derive(Clone, Copy)]
struct Doubt {
    retry_at: Instant,
    wait: Duration,
}

impl Doubt {
    fn after(last: Option<Self>) -> Self {
        let wait = last.map_or(FIRST_RETRY, |last| last.wait * 2);
        Self { retry_at: Instant::now() + wait, wait }
    }
}

#[derive(Default)]
pub(super) struct Followed {
    pub is_subscribed: bool,
    /// The turn in which it was last looked at.
    turn: Option<TurnId>,
    doubt: Option<Doubt>,
    /// The server's own record of the chat.
    pub transcript: Option<PathBuf>,
    /// The id and the files of the latest patch, which a request to approve it does not repeat.
    pub patch: Option<(String, String)>,
    /// Whether this connection has had its results held back.
    has_asked_to_hold: bool,
}

impl Followed {
    fn needs_a_look(&self, turn: Option<TurnId>) -> bool {
        turn.is_some() && self.turn != turn || self.doubt.is_some_and(|doubt| doubt.retry_at <= Instant::now())
    }
}

impl Agents {
    pub(in crate::supervisor::agents) async fn keep_in_step(&'static self, server: &Server) {
        let _turn = server.take_turn().await;
        let wanted = best_effort(self.wanted(server)).unwrap_or_default();
        for (thread, &turn) in &wanted {
            if server.followed.lock().get(thread).is_none_or(|followed| followed.needs_a_look(turn)) {
                self.follow(server, thread, turn).await;
            }
            best_effort(self.hold_if_paused(server, thread, turn.is_some()).await);
        }
        let ordered = best_effort(self.state.read().store().threads_with_orders()).unwrap_or_default();
        for (thread, chat) in ordered.into_iter().filter_map(|thread| Some((thread.id, thread.chat?))) {
            if chat.results_held_by == Some(server.agent)
                && !self.state.read().is_thread_paused(&thread).unwrap_or(true)
            {
                best_effort(self.release_results(server, &thread).await);
            }
            if let Some(undo) = chat.undo.filter(|_| chat.process == Some(server.agent)) {
                best_effort(self.settle_undo(server, &thread, undo).await);
            }
        }
        let unwanted: Vec<_> = server.followed.lock().extract_if(|thread, _| !wanted.contains_key(thread)).collect();
        for (thread, _) in unwanted.into_iter().filter(|(_, followed)| followed.is_subscribed) {
            let _ = server.connection.call("thread/unsubscribe", json!({ "threadId": thread })).await;
            self.adoption.hear_no_more(server.agent, Some(&thread));
        }
    }

    /// The threads to follow, each with its open turn.
    fn wanted(&self, server: &Server) -> Result<HashMap<ThreadId, Option<TurnId>>> {
        let mut with_commands = self.adoption.threads_with_commands(server.agent);
        let state = self.state.read();
        let has_window = |thread: &ThreadId| {
            state.agent(server.agent).is_some_and(|agent| agent.window_of(&state.session_of(thread)).is_some())
        };
        with_commands.retain(has_window);
        let turns = open_turns_of(&state, server.agent)?.into_iter();
        Ok(with_commands
            .into_iter()
            .map(|thread| (thread, None))
            .chain(turns.map(|turn| (turn.thread, Some(turn.id))))
            .collect())
    }

    async fn follow(&'static self, server: &Server, thread: &ThreadId, turn: Option<TurnId>) {
        let (last_turn, doubt) = server.edit_followed(thread, |it| (std::mem::replace(&mut it.turn, turn), it.doubt));
        let is_subscribed = server.follows(thread) && doubt.is_none() || server.subscribe(thread).await;
        let is_running = self.catch_up(server, thread).await;
        let is_in_doubt = turn.is_some() && !(is_subscribed && is_running);
        let doubt = is_in_doubt.then(|| Doubt::after(doubt.filter(|_| last_turn == turn)));
        server.edit_followed(thread, |it| it.doubt = doubt);
        if self.state.read().agent(server.agent).is_some_and(|agent| agent.sessions.contains(thread)) {
            self.find_window(server, thread).await;
        }
    }

    /// Ends the thread's open turn if the server says that it is over. Returns whether it says that a turn is running.
    pub(super) async fn catch_up(&self, server: &Server, thread: &ThreadId) -> bool {
        let Some(turn) = server.turns(thread, 1).await.and_then(|turns| turns.into_iter().next()) else { return false };
        // It lists a turn so from the moment that it stops until it has recorded how, even one that has failed.
        let is_unrecorded = turn["status"] == "interrupted" && turn["completedAt"].is_null();
        if !is_unrecorded {
            best_effort(self.take_turn_end(thread, &turn));
        }
        turn["status"] == "inProgress"
    }

    /// Without this, a frozen command's call returns at its time limit, and the next model call goes out.
    async fn hold_if_paused(&self, server: &Server, thread: &ThreadId, is_working: bool) -> Result<()> {
        if !is_working
            || !self.state.read().is_thread_paused(thread)?
            || server.followed.lock().get(thread).is_none_or(|it| it.has_asked_to_hold)
        {
            return Ok(());
        }
        let note = |holder| {
            self.state.update_or_defer(|change| change.edit_chat(thread, |chat| chat.results_held_by = holder))
        };
        let may_hold_already =
            self.state.read().chat(thread)?.is_some_and(|chat| chat.results_held_by == Some(server.agent));
        server.edit_followed(thread, |it| it.has_asked_to_hold = true);
        note(Some(server.agent))?;
        match server.connection.call("thread/increment_elicitation", json!({ "threadId": thread })).await {
            Ok(reply) if may_hold_already && reply["count"].as_u64() > Some(1) => drop(server.give_back(thread).await),
            Err(CallError::Refused(_)) if !may_hold_already => note(None)?,
            _ => {}
        }
        Ok(())
    }

    /// The server's count outlives this daemon, so the order stays until the server has answered.
    async fn release_results(&self, server: &Server, thread: &ThreadId) -> Result<()> {
        if let Err(CallError::Silent) = server.give_back(thread).await {
            return Ok(());
        }
        if let Some(followed) = server.followed.lock().get_mut(thread) {
            followed.has_asked_to_hold = false;
        }
        self.state.update_or_defer(|change| change.edit_chat(thread, |chat| chat.results_held_by = None))
    }
}

impl Server {
    fn edit_followed<T>(&self, thread: &ThreadId, edit: impl FnOnce(&mut Followed) -> T) -> T {
        edit(self.followed.lock().entry(thread.clone()).or_default())
    }

    /// Returns whether the server has confirmed it.
    async fn subscribe(&self, thread: &ThreadId) -> bool {
        // Resuming a chat that is not loaded would load it.
        let read = self.connection.call("thread/read", json!({ "threadId": thread })).await.unwrap_or_default();
        if read["thread"]["status"]["type"].as_str().is_none_or(|status| status == "notLoaded") {
            return false;
        }
        self.edit_followed(thread, |it| it.transcript = read["thread"]["path"].as_str().map(PathBuf::from));
        let resumed = self.connection.call("thread/resume", json!({ "threadId": thread, "excludeTurns": true })).await;
        self.edit_followed(thread, |it| it.is_subscribed |= !matches!(resumed, Err(CallError::Refused(_))));
        resumed.is_ok()
    }

    /// Returns when a turn in doubt is to be looked at again, and never if there is none.
    pub(super) async fn retry_is_due(&self) {
        let earliest = self.followed.lock().values().filter_map(|it| Some(it.doubt?.retry_at)).min();
        match earliest {
            Some(at) => tokio::time::sleep_until(at).await,
            None => std::future::pending().await,
        }
    }

    async fn give_back(&self, thread: &ThreadId) -> Result<(), CallError> {
        self.connection.call("thread/decrement_elicitation", json!({ "threadId": thread })).await.map(drop)
    }
}
