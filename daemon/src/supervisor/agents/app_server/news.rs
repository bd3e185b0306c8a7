//! What the server tells: the ends of turns, dialogs, commands' output and chats' names. Anything odd is passed over.

use std::sync::Arc;

use serde_json::Value;
use termd_core::ids::ThreadId;
use termd_core::thread::{Channel, Question, Thread};
use termd_core::{Holder, limits};
use termd_proto::Result;
use termd_proto::limits::TITLE_WIDTH;
use termd_proto::text::fit;
use termd_proto::v1::TurnState;

use super::dialogs::{dialog_of, items};
use super::{Agents, Server, transcript};

impl Agents {
    pub(super) fn take_news(&'static self, server: &Arc<Server>, message: &Value) -> Result<()> {
        let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
        if method == "thread/started" {
            self.note_new_chat(server, &params["thread"]);
        }
        let Some(thread) = params["threadId"].as_str().map(|id| ThreadId(id.into())) else { return Ok(()) };
        if !self.state.read().agent(server.agent).is_some_and(|agent| agent.threads.contains(&thread)) {
            return Ok(());
        }
        match method {
            _ if !message["id"].is_null() => self.take_request(server, &thread, method, message),
            "turn/completed" => self.take_turn_end(&thread, &params["turn"]),
            "serverRequest/resolved" => self.take_resolution(server, &thread, params["requestId"].to_string()),
            "thread/name/updated" => self.rename(&thread, params["threadName"].as_str()),
            _ => {
                self.take_item(server, &thread, method, params);
                Ok(())
            }
        }
    }

    /// A window that opens another chat has left its last.
    fn note_new_chat(&'static self, server: &Arc<Server>, thread: &Value) {
        let is_chat = thread["ephemeral"] == false && thread["parentThreadId"].is_null();
        let Some(id) = thread["id"].as_str().filter(|_| is_chat).map(|id| ThreadId(id.into())) else { return };
        let server = server.clone();
        tokio::spawn(async move {
            let port = server.port_of_window(&id).await;
            self.edit_windows(server.agent, |windows| windows.retain(|it| it.session == id || Some(it.port) != port));
        });
    }

    pub(super) fn take_turn_end(&self, thread: &ThreadId, turn: &Value) -> Result<()> {
        let (state, failure) = match turn["status"].as_str() {
            Some("completed") => (TurnState::Completed, None),
            Some("interrupted") => (TurnState::Interrupted, None),
            Some("failed") => (TurnState::Interrupted, Some(turn["error"]["message"].as_str().unwrap_or_default())),
            _ => return Ok(()),
        };
        // The model's provider may have sent the reason as JSON.
        let nested: Value = serde_json::from_str(failure.unwrap_or_default()).unwrap_or_default();
        self.state.update_or_defer(|change| match change.store().open_turn(thread)?.and_then(|open| open.key) {
            Some(key) if turn["id"] == key => {
                self.threads.end_agents_turn(change, thread, state, nested["error"]["message"].as_str().or(failure))
            }
            _ => Ok(()),
        })
    }

    fn rename(&self, id: &ThreadId, name: Option<&str>) -> Result<()> {
        let Some(name) = name.filter(|name| !name.trim().is_empty()) else { return Ok(()) };
        self.state
            .update(|change| change.put_thread(&Thread { title: Some(fit(name, TITLE_WIDTH)), ..change.thread(id)? }))
    }

    fn take_request(&self, server: &Server, thread: &ThreadId, method: &str, message: &Value) -> Result<()> {
        let patch = server.followed.lock().get(thread).and_then(|followed| followed.patch.clone());
        let Some((mut text, mut dialog)) = dialog_of(method, &message["params"], patch) else { return Ok(()) };
        dialog.is_permission &= text.len() <= limits::PROMPTED_COMMAND;
        dialog.channel = Some(Channel::Server(message["id"].to_string()));
        text.truncate(text.floor_char_boundary(limits::PROMPTED_COMMAND));
        self.state.update(|change| {
            // A hook may have reported it before termd subscribed, and the server repeats it to each subscriber.
            let is_same =
                |it: &Question| it.in_agent && (it.dialog.channel.is_none() || it.dialog.channel == dialog.channel);
            match change.store().open_questions_of(thread)?.into_iter().find(is_same) {
                Some(old) if old.text == text => change.put_question(&Question { dialog, ..old }),
                old => {
                    old.map(|old| self.threads.withdraw(change, old)).transpose()?;
                    self.threads
                        .open_dialog(change, thread, text, Some(Holder::Process(server.agent)), dialog)
                        .map(drop)
                }
            }
        })
    }

    fn take_resolution(&self, server: &Server, thread: &ThreadId, request: String) -> Result<()> {
        if let Some(answerer) = server.answers.lock().remove(&request) {
            let _ = answerer.send(());
        }
        let channel = Some(Channel::Server(request));
        self.state
            .update_or_defer(|change| self.threads.withdraw_all(change, thread, |it| it.dialog.channel == channel))
    }

    fn take_item(&'static self, server: &Server, thread: &ThreadId, method: &str, params: &Value) {
        let item = &params["item"];
        let Some(id) = item["id"].as_str().or(params["itemId"].as_str()).filter(|id| id.len() <= limits::ID.0) else {
            return;
        };
        let call = (server.agent, id.to_owned());
        match (method, item["type"].as_str()) {
            ("item/started", Some("commandExecution")) => {
                let path = server.followed.lock().get(thread).and_then(|followed| followed.transcript.clone());
                self.adoption.hear_start(call, thread, path.map(|path| transcript::first_output(path, id.into())));
            }
            ("item/commandExecution/outputDelta", _) => {
                self.adoption.hear_output(call, thread, params["delta"].as_str().unwrap_or_default())
            }
            ("item/completed", Some("commandExecution")) => {
                let status = item["exitCode"].as_u64().and_then(|code| u8::try_from(code).ok());
                self.adoption.hear_end(call, thread, item["aggregatedOutput"].as_str(), status);
            }
            ("item/started", Some("fileChange")) => {
                let paths: Vec<_> = items(&item["changes"]).filter_map(|change| change["path"].as_str()).collect();
                if let Some(followed) = server.followed.lock().get_mut(thread) {
                    followed.patch = Some((id.into(), paths.join(", ")));
                }
            }
            _ => {}
        }
    }
}
