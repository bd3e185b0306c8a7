//! One hook event of an agent. Whatever goes wrong here, the agent goes on working: only a pause holds it.

use std::io::Read;
use std::time::Duration;

use clap::Args;
use serde_json::Value;
use termd_proto::Error;
use termd_proto::text::fit;
use termd_proto::v1::{Caller, Observation, ObserveRequest};

use super::{Agent, calls};
use crate::args;
use crate::client::Client;
use crate::commands::pause::pass_gate;
use crate::failure::{Result, TIMED_OUT};

/// Both agents take this exit code as a refusal of the tool call, and standard error as its reason.
const DENY: u8 = 2;
/// How long the daemon gets to record an event. Agents give the end of a session only a second.
const PATIENCE: Duration = Duration::from_secs(3);
const LAST_PATIENCE: Duration = Duration::from_millis(700);
const MAX_EVENT: u64 = 64 << 20;
const MAX_TEXT: usize = 1 << 20;
const PATCH_TOOLS: [&str; 5] = ["apply_patch", "Edit", "MultiEdit", "NotebookEdit", "Write"];

#[derive(Args)]
pub struct Hook {
    /// Whose event it is
    agent: Agent,
    /// Deny a tool call that has been held this long; an agent lets it through when the hook times out
    #[arg(long, value_name = "D", value_parser = args::duration, default_value = "590s")]
    deny_after: Duration,
}

impl Hook {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let mut input = Vec::new();
        std::io::stdin().take(MAX_EVENT).read_to_end(&mut input)?;
        let unreadable = |cause| {
            Error::failed(format!("the hook's input is not JSON: {cause}")).hint("this command is for an agent to run")
        };
        let event: Value = serde_json::from_slice(&input).map_err(unreadable)?;
        let Some(mut request) = translate(&event) else { return Ok(0) };

        let mut caller = Caller { thread_id: String::new(), ..client.caller.clone() };
        if let Some(cwd) = event["cwd"].as_str().filter(|cwd| cwd.starts_with('/')) {
            (caller.cwd, caller.cwd_bytes) = (cwd.into(), Vec::new());
        }
        let client = client.acting_as(caller);
        request.caller = client.who();
        request.holder = args::owner(Some(std::os::unix::process::parent_id()).filter(|&pid| pid > 1));
        let patience = if request.observation() == Observation::Interrupted { LAST_PATIENCE } else { PATIENCE };
        let observed =
            tokio::time::timeout(patience, async { call!(client, Repeat, threads.observe(request.clone())) }).await;
        // An event that could not be recorded, on a full disk say, must not slip past a pause.
        let may_be_paused = match observed {
            Ok(Ok(reply)) => reply.paused,
            Ok(Err(failure)) => {
                remark!("termd: {}", failure.text);
                client.paths.is_locked()
            }
            Err(_) => false,
        };
        if request.observation() != Observation::ToolStarting {
            return Ok(0);
        }
        if self.agent == Agent::Claude
            && event["tool_name"].as_str().is_some_and(|tool| tool.starts_with("mcp__termd__"))
            && let Some(call) = event["tool_use_id"].as_str()
            && let Err(cause) = calls::announce(&client.paths, call, &request.thread_id)
        {
            remark!("termd: cannot note which thread makes this call: {cause}");
        }
        if !may_be_paused {
            return Ok(0);
        }
        match pass_gate(&client, Some(request.thread_id), Some(self.deny_after)).await {
            Err(failure) if failure.code == TIMED_OUT => {
                let reason = failure.text.lines().next().unwrap_or_default().trim_start_matches("error: ");
                remark!("termd: a human has paused this thread ({reason}). Do no more work until it is resumed.");
                Ok(DENY)
            }
            _ => Ok(0),
        }
    }
}

/// What an event means for its thread; `None` for one that termd does not know.
fn translate(event: &Value) -> Option<ObserveRequest> {
    let field = |name: &str| event[name].as_str().filter(|text| !text.trim().is_empty());
    let id = |name: &str| field(name).filter(|id| id.len() <= 256).map(String::from);
    let (session, subagent) = (id("session_id")?, id("agent_id"));
    let (observation, text, title) = match field("hook_event_name")? {
        "SessionStart" => (Observation::SessionStarted, None, None),
        "UserPromptSubmit" => (Observation::Prompted, field("prompt").map(String::from), field("prompt")),
        "SubagentStart" if subagent.is_some() => (Observation::Prompted, None, field("agent_type")),
        "PreToolUse" => (Observation::ToolStarting, Some(tool_call(event)), None),
        "PermissionRequest" => {
            (Observation::PermissionRequested, Some(format!("May it use {}", tool_call(event))), None)
        }
        "PostToolUse" | "PostToolUseFailure" => (Observation::ToolFinished, None, None),
        "SubagentStop" if subagent.is_none() => return None,
        "Stop" | "SubagentStop" => (Observation::TurnFinished, field("last_assistant_message").map(String::from), None),
        "Interrupt" | "StopFailure" | "SessionEnd" => (Observation::Interrupted, None, None),
        _ => return None,
    };
    let mut text = text.unwrap_or_default();
    text.truncate(text.floor_char_boundary(MAX_TEXT));
    let title =
        title.and_then(|title| title.trim().lines().next()).map(|line| fit(&line[..line.floor_char_boundary(400)], 48));
    Some(ObserveRequest {
        parent_id: subagent.is_some().then(|| session.clone()),
        thread_id: subagent.unwrap_or(session),
        observation: observation.into(),
        text,
        turn_key: id("turn_id").or(id("prompt_id")),
        title,
        patches: field("tool_name").is_some_and(|tool| PATCH_TOOLS.contains(&tool)),
        ..Default::default()
    })
}

/// The tool and what it acts on. Its whole input may be a file's content, or something typed at a prompt.
fn tool_call(event: &Value) -> String {
    let subject = ["command", "cmd", "file_path", "notebook_path", "path", "pattern", "url", "description"]
        .iter()
        .find_map(|key| event["tool_input"][key].as_str());
    let tool = event["tool_name"].as_str().unwrap_or("a tool");
    subject.map_or(tool.into(), |subject| format!("{tool}: {}", &subject[..subject.floor_char_boundary(2000)]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn value() -> impl Strategy<Value = Value> {
        let words =
            "SessionStart|UserPromptSubmit|SubagentStart|PreToolUse|PermissionRequest|SubagentStop|Stop|SessionEnd";
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<i64>().prop_map(Value::from),
            words.prop_map(Value::from),
            "(?s).{0,600}".prop_map(Value::from)
        ];
        let keys = "hook_event_name|session_id|agent_id|prompt|tool_name|tool_input|command|turn_id";
        leaf.prop_recursive(2, 24, 12, move |inner| {
            prop::collection::btree_map(keys, inner, 0..12).prop_map(|map| json!(map))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_event_is_ignored_or_fits_the_daemons_limits(event in value()) {
            if let Some(request) = translate(&event) {
                prop_assert!(!request.thread_id.trim().is_empty() && request.thread_id.len() <= 256);
                prop_assert!(request.title.unwrap_or_default().len() <= 4096 && request.turn_key.unwrap_or_default().len() <= 256);
            }
        }
    }

    #[test]
    fn a_subagents_event_belongs_to_a_child_of_the_session() {
        let event = json!({"hook_event_name": "PreToolUse", "session_id": "s", "agent_id": "a", "tool_name": "Edit", "tool_input": {"file_path": "x.rs", "new_string": "secret"}});
        let request = translate(&event).unwrap();
        assert_eq!(
            (&*request.thread_id, request.parent_id.as_deref(), &*request.text, request.patches),
            ("a", Some("s"), "Edit: x.rs", true)
        );
    }
}
