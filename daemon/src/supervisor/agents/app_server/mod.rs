//! Codex's app-server, which runs the chats of all its windows. It is experimental, so nothing relies on it: where it is
//! absent or different, the hooks alone act.

mod connection;
pub(in crate::supervisor) mod dialogs;
mod following;
mod news;
pub(in crate::supervisor) mod transcript;
mod windows;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use termd_core::ids::ThreadId;
use termd_core::thread::{Channel, Question};
use termd_core::turn::Turn;
use termd_core::{Holder, Identity};
use termd_proto::text::fit;
use tokio::sync::{mpsc, oneshot};

use super::Agents;
use crate::supervisor::state::State;
use crate::supervisor::tasks::best_effort;
use connection::{CallError, Connection, TIMEOUT};
use following::Followed;

/// Any other name would replace the window's in the User-Agent of the chats' model requests.
const CLIENT_NAME: &str = "codex_app_server_daemon";
const UNWANTED: [&str; 5] = [
    "item/agentMessage/delta",
    "item/reasoning/textDelta",
    "item/reasoning/summaryTextDelta",
    "turn/diff/updated",
    "thread/tokenUsage/updated",
];
const RECONNECT: Duration = Duration::from_secs(1);
/// Cutting a history ends the session and loads it again.
const REVERT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    agent: Identity,
    connection: Connection,
    followed: Mutex<HashMap<ThreadId, Followed>>,
    /// Who waits for the server to confirm the answer to each of its requests.
    answers: Mutex<HashMap<String, oneshot::Sender<()>>>,
    /// This is locked by whoever changes what the server holds, follows or remembers.
    turn: tokio::sync::Mutex<()>,
}

impl Server {
    async fn open(agent: Identity, path: String) -> Option<(Arc<Self>, mpsc::Receiver<Value>)> {
        let (connection, news) = tokio::time::timeout(TIMEOUT, Connection::open(path, agent.pid)).await.ok()??;
        let client = json!({ "name": CLIENT_NAME, "title": "termd", "version": env!("CARGO_PKG_VERSION") });
        let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": UNWANTED });
        connection.call("initialize", json!({ "clientInfo": client, "capabilities": capabilities })).await.ok()?;
        connection.send(json!({ "method": "initialized" }));
        let (followed, answers, turn) = Default::default();
        Some((Arc::new(Self { agent, connection, followed, answers, turn }), news))
    }

    pub async fn take_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.turn.lock().await
    }

    pub fn follows(&self, thread: &ThreadId) -> bool {
        self.followed.lock().get(thread).is_some_and(|followed| followed.is_subscribed)
    }

    /// The latest comes first.
    async fn turns(&self, thread: &ThreadId, most: usize) -> Option<Vec<Value>> {
        let params = json!({ "threadId": thread, "limit": most, "itemsView": "notLoaded" });
        self.connection.call("thread/turns/list", params).await.ok()?["data"].as_array().cloned()
    }

    pub async fn latest_turns(&self, thread: &ThreadId, most: usize) -> Option<Vec<String>> {
        self.turns(thread, most).await?.iter().map(|turn| Some(turn["id"].as_str()?.to_owned())).collect()
    }

    pub async fn revert(&self, thread: &ThreadId, first: Option<&String>) -> Result<(), String> {
        match self
            .connection
            .call_within(REVERT_TIMEOUT, "thread/revert", json!({ "threadId": thread, "beforeTurnId": first }))
            .await
        {
            Ok(_) => Ok(()),
            Err(CallError::Refused(why)) => Err(format!("the agent refused: {}", fit(&why, 200))),
            Err(CallError::Silent) => Err("the agent did not answer".into()),
        }
    }

    /// Returns whether the server has closed the dialog.
    pub async fn answer(&self, request: &str, allows: bool) -> bool {
        let (sender, resolved) = oneshot::channel();
        self.answers.lock().insert(request.into(), sender);
        let id: Value = serde_json::from_str(request).unwrap_or_default();
        self.connection.send(json!({ "id": id, "result": { "decision": if allows { "accept" } else { "decline" } } }));
        let is_resolved = matches!(tokio::time::timeout(TIMEOUT, resolved).await, Ok(Ok(())));
        self.answers.lock().remove(request);
        is_resolved
    }
}

fn open_turns_of(state: &State, agent: Identity) -> termd_proto::Result<Vec<Turn>> {
    let mut turns = state.store().open_turns()?;
    turns.retain(|turn| turn.holder == Some(Holder::Process(agent)));
    Ok(turns)
}

impl Agents {
    /// Connects to an agent's server, if it has one and is not connected.
    pub(super) fn connect(&'static self, agent: Identity) {
        let Some(path) = self.state.read().agent(agent).and_then(|agent| agent.control_socket.clone()) else { return };
        if self.servers.lock().contains_key(&agent) {
            return;
        }
        self.servers.lock().insert(agent, None);
        tokio::spawn(async move {
            loop {
                self.use_connection(agent, path.clone()).await;
                if self.give_up_if_idle(agent) {
                    return;
                }
                tokio::time::sleep(RECONNECT).await;
            }
        });
    }

    /// Returns when no connection could be made, or it is lost.
    async fn use_connection(&'static self, agent: Identity, path: String) {
        if let Some((server, news)) = Server::open(agent, path).await {
            self.servers.lock().insert(agent, Some(server.clone()));
            self.serve(&server, news).await;
            self.servers.lock().insert(agent, None);
            self.adoption.hear_no_more(agent, None);
            let is_its = |question: &Question| {
                question.holder == Some(Holder::Process(agent))
                    && matches!(question.dialog.channel, Some(Channel::Server(_)))
            };
            best_effort(self.state.update_or_defer(|change| self.threads.cut_channels(change, is_its)));
        }
    }

    /// Between turns the next hook connects again. During one there may be no next hook, since a failure fires none.
    fn give_up_if_idle(&self, agent: Identity) -> bool {
        let mut servers = self.servers.lock();
        let is_idle = best_effort(open_turns_of(&self.state.read(), agent)).is_none_or(|turns| turns.is_empty());
        if is_idle {
            servers.remove(&agent);
        }
        is_idle
    }

    /// Returns when the connection is lost.
    async fn serve(&'static self, server: &Arc<Server>, mut news: mpsc::Receiver<Value>) {
        let listen = async {
            while let Some(message) = news.recv().await {
                best_effort(self.take_news(server, &message));
            }
        };
        let act = async {
            let mut changes = self.state.wakeups().changes();
            loop {
                self.keep_in_step(server).await;
                tokio::select! { _ = changes.changed() => {}, () = server.retry_is_due() => {} }
            }
        };
        tokio::select! { () = listen => {}, () = act => {} }
    }

    /// Returns whether the server has taken the order. It refuses one for any turn but the present.
    pub(super) async fn interrupt_by_server(&self, turn: &Turn) -> bool {
        let (Some(server), Some(key)) = (self.server_of(&turn.thread), &turn.key) else { return false };
        let is_taken =
            server.connection.call("turn/interrupt", json!({ "threadId": turn.thread, "turnId": key })).await.is_ok();
        self.catch_up(&server, &turn.thread).await;
        is_taken
    }
}
