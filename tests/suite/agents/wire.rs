//! Sending hook events as an agent would. The test's own process is the agent, and its session is `s`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::*;

pub fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_use_id": command, "tool_input": {"command": command}})
}

/// `words` are the agent's name and any flags.
pub fn start_hook(w: &World, words: &str, name: &str, event: Value) -> Background {
    send_event(w.background(&format!("hook {words}")), name, event)
}

/// Starts a hook, and returns once it has said that a pause holds it.
#[track_caller]
pub fn held_hook(w: &World, words: &str, name: &str, event: Value) -> Background {
    let said = tempfile::NamedTempFile::new_in(&w.dir).unwrap();
    let mut command = w.command(&format!("hook {words}"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(said.reopen().unwrap());
    let hook = send_event(Background(command.spawn().unwrap()), name, event);
    until("the hook to be held", || std::fs::read_to_string(&said).unwrap().contains("this call is held"));
    hook
}

fn send_event(mut hook: Background, name: &str, mut event: Value) -> Background {
    event["hook_event_name"] = json!(name);
    event.as_object_mut().unwrap().entry("session_id").or_insert(json!("s"));
    hook.0.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    hook
}

/// What a hook that exits 0 has printed, or null.
#[track_caller]
pub fn reply(mut hook: Background) -> Value {
    assert_eq!(hook.code(), 0);
    serde_json::from_str(&hook.output()).unwrap_or_default()
}

#[track_caller]
pub fn claude(w: &World, name: &str, event: Value) -> Value {
    reply(start_hook(w, "claude --intervene", name, event))
}

pub fn prompt(w: &World, id: &str) -> Value {
    claude(w, "UserPromptSubmit", json!({"prompt": "work", "prompt_id": id}))
}

pub fn thread(w: &World, id: &str) -> Value {
    w.json(&format!("thread show {id}"))["thread"].take()
}
