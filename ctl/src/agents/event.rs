//! Reading an agent's hook event. It is the agent's own format, so whatever is unknown or odd is passed over.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use termd_proto::text::fit;
use termd_proto::v1::{Observation, ObserveRequest};

/// The daemon's own limits on a prompt and on an id.
const MAX_TEXT: usize = 1 << 20;
const MAX_ID: usize = 256;
/// A title is the start of the first prompt, and a tool's note the start of what it acts on.
const TITLE_WIDTH: usize = 48;
const MAX_SUBJECT: usize = 2000;
const MAX_COMMAND: usize = 4096;
const SHELL_TOOLS: [&str; 5] = ["Bash", "Monitor", "exec_command", "shell", "shell_command"];
const PATCH_TOOLS: [&str; 5] = ["apply_patch", "Edit", "MultiEdit", "NotebookEdit", "Write"];

/// A field that cannot be read is null, so that a tool's input cannot keep its call from being held. Agents do send half
/// of a surrogate pair, where they have cut a text.
pub(super) fn parse(input: &[u8]) -> serde_json::Result<Value> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(input)?;
    let read = |field: &RawValue| serde_json::from_str(field.get()).unwrap_or(Value::Null);
    Ok(fields.into_iter().map(|(name, field)| (name, read(field))).collect())
}

/// What an event means for its thread; `None` for one that termd does not know.
pub(super) fn translate(event: &Value) -> Option<ObserveRequest> {
    let field = |name: &str| event[name].as_str().filter(|text| !text.trim().is_empty());
    let id = |name: &str| field(name).filter(|id| id.len() <= MAX_ID && !id.contains('\0')).map(String::from);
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
    let title = title
        .and_then(|title| title.trim().lines().next())
        .map(|line| fit(&line[..line.floor_char_boundary(8 * TITLE_WIDTH)], TITLE_WIDTH));
    let is_shell = field("tool_name").is_some_and(|tool| SHELL_TOOLS.contains(&tool));
    let command = ["command", "cmd"].iter().find_map(|key| event["tool_input"][key].as_str()).filter(|_| is_shell);
    Some(ObserveRequest {
        call_id: id("tool_use_id").filter(|_| command.is_some()),
        command: command.map(|command| command[..command.floor_char_boundary(MAX_COMMAND)].into()),
        succeeds_last_session: observation == Observation::SessionStarted && field("source") == Some("clear"),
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
    subject.map_or(tool.into(), |subject| format!("{tool}: {}", &subject[..subject.floor_char_boundary(MAX_SUBJECT)]))
}

/// Panics unless the input is ignored, or makes a request that the daemon would accept.
#[cfg(any(test, feature = "fuzz"))]
pub fn check_hook_input(input: &[u8]) {
    let Some(request) = parse(input).ok().and_then(|event| translate(&event)) else { return };
    for id in request.parent_id.iter().chain(&request.turn_key).chain([&request.thread_id]) {
        assert!(!id.trim().is_empty() && id.len() <= MAX_ID && !id.contains('\0'));
    }
    assert!(request.title.unwrap_or_default().len() <= 4096 && request.text.len() <= MAX_TEXT);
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
            check_hook_input(event.to_string().as_bytes());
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
