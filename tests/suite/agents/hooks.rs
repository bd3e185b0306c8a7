//! Agents' hooks and set-up, by their wire formats.

use std::io::Write;

use serde_json::{Value, json};

use super::wire::{held_hook, start_hook};
use crate::harness::*;

fn hook(w: &World, flags: &str, name: &str, mut event: Value) -> Background {
    event["unknown"] = json!([1]);
    start_hook(w, &format!("codex {flags}"), name, event)
}

#[track_caller]
fn status_after(w: &World, name: &str, event: Value) -> String {
    let mut hook = hook(w, "", name, event);
    assert_eq!((hook.code(), hook.output()), (0, String::new()));
    text(&w.json("thread show s")["thread"]["status"])
}

#[test]
fn a_missed_event_never_wedges_a_thread_and_the_end_of_a_session_stops_nothing() {
    crate::isolated(|w| {
        assert_eq!(status_after(&w, "PermissionRequest", json!({"tool_name": "Bash"})), "waiting");
        w.fails(6, &format!("answer {} yes", w.json("thread show s")["questions"][0]["id"]));
        assert_eq!(status_after(&w, "UserPromptSubmit", json!({"prompt": "again", "turn_id": "2"})), "working");
        let id = w.idle("--thread s");
        assert_eq!(status_after(&w, "SomeFutureEvent", json!({})), "working");
        assert_eq!(status_after(&w, "SessionEnd", json!({"reason": "clear"})), "idle");
        assert_eq!(status_after(&w, "Stop", json!({})), "idle");
        assert_eq!(w.state(&id), "running");
    });
}

#[test]
fn a_paused_subagent_is_held_and_denied_before_its_hook_would_time_out() {
    crate::isolated(|w| {
        status_after(&w, "SessionStart", json!({}));
        let token = w.ok("pause --thread s");
        let call = json!({"agent_id": "a", "tool_name": "Bash"});
        assert_eq!(hook(&w, "--deny-after 50ms", "PreToolUse", call.clone()).code(), 2);
        let mut held = held_hook(&w, "codex", "PreToolUse", call);
        assert!(held.is_waiting());
        w.ok(&format!("resume {token}"));
        assert_eq!(held.code(), 0);
        let said: Value = serde_json::from_str(&held.output()).unwrap();
        assert_eq!(said, json!({"systemMessage": format!("termd held this call: paused by {token}")}));
    });
}

#[test]
fn a_paused_threads_call_is_denied_even_if_its_input_cannot_be_read() {
    crate::isolated(|w| {
        status_after(&w, "SessionStart", json!({}));
        w.ok("pause --thread s");
        for input in [r#""cut \ud83d""#.to_owned(), "[".repeat(500) + &"]".repeat(500)] {
            let mut hook = w.background("hook codex --deny-after 100ms");
            let event = format!(r#"{{"hook_event_name": "PreToolUse", "session_id": "s", "tool_input": {input}}}"#);
            hook.0.stdin.take().unwrap().write_all(event.as_bytes()).unwrap();
            assert_eq!(hook.code(), 2);
        }
    });
}

#[test]
fn a_broken_termd_lets_the_agent_go_on() {
    crate::isolated(|w| {
        w.write("state/config.toml", "grace = [");
        assert_eq!(hook(&w, "", "PreToolUse", json!({})).code(), 0);
        assert_eq!([w.shell("echo nonsense | termctl hook claude").code, w.shell("termctl hook nobody").code], [1, 1]);
    });
}

#[test]
fn integrate_is_idempotent_undoes_itself_and_refuses_what_it_cannot_parse() {
    crate::isolated(|w| {
        let config = "# mine\r\nmodel = \"x\"\r\n\r\n[mcp_servers.other]\r\ncommand = \"o\"\r\n";
        w.write(".codex/config.toml", config);
        w.write(".codex/hooks.json", "{ broken");
        w.fails(1, "integrate codex");
        std::fs::remove_file(w.dir.join(".codex/hooks.json")).unwrap();
        w.ok("integrate codex --dry-run");
        assert_eq!(w.read(".codex/config.toml"), config);
        assert!(w.ok("integrate codex").contains("/hooks"));
        assert!(w.read(".codex/config.toml").starts_with(config) && w.read(".codex/hooks.json").contains("hook codex"));
        assert_eq!(w.json("integrate codex")["changed_files"], json!([]));
        w.ok("integrate codex --remove");
        assert_eq!((w.read(".codex/config.toml"), w.has(".codex/hooks.json")), (config.into(), false));
    });
}
