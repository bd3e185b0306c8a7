//! The profiles that no real agent is run for: Cursor's, and the one that the manual has a user write.

use serde_json::{Value, json};

use super::wire::{reply, start_hook, thread};
use crate::harness::*;
use crate::isolated;

fn cursor(w: &World, route: &str, name: &str, mut event: Value) -> Background {
    event["conversation_id"] = json!("c");
    (event["cwd"], event["workspace_roots"]) = (json!(""), json!([w.workspace("shop")]));
    start_hook(w, route, name, event)
}

#[test]
fn cursors_events_count_once_by_either_route_and_a_pause_holds_both() {
    isolated(|w| {
        let call = |id| json!({"tool_name": "Shell", "tool_use_id": id, "tool_input": {"command": "make"}});
        for (name, event) in [("beforeSubmitPrompt", json!({"prompt": "Build it"})), ("preToolUse", call("one"))] {
            for route in ["claude", "cursor"] {
                reply(cursor(&w, route, name, event.clone()));
            }
        }
        let brief = w.json("thread show c");
        assert_eq!(
            (&brief["thread"]["agent"], &brief["thread"]["workspace"]),
            (&json!("cursor"), &json!(w.workspace("shop")))
        );
        assert_eq!(each(&brief["turns"], "prompt"), ["Build it"]);
        assert_eq!(each(&brief["turns"][0]["notes"], "text"), ["Shell: make"]);

        let token = w.ok("pause --thread c");
        let mut held = ["claude", "cursor"].map(|route| cursor(&w, route, "preToolUse", call("two")));
        let mut denied = cursor(&w, "claude --deny-after 100ms", "preToolUse", call("three"));
        assert_eq!(denied.code(), 2);
        assert!(denied.output().contains(r#""permission":"deny""#));
        assert!(held.iter_mut().all(Background::is_waiting));
        w.ok(&format!("resume {token}"));
        assert_eq!(held.map(reply), [Value::Null, Value::Null]);

        assert!(w.fails(124, "turn interrupt --thread c --wait 100ms").contains("its tool calls are refused"));
        reply(cursor(&w, "cursor", "stop", json!({"status": "completed"})));
        assert_eq!(thread(&w, "c")["status"], "idle");
    });
}

fn manuals_profile() -> &'static str {
    include_str!("../../../docs/profiles.md").split("```toml\n").nth(1).unwrap().split("```").next().unwrap()
}

fn write_profile(w: &World, name: &str, text: &str) {
    w.write(&format!("state/agents/{name}.toml"), text);
}

#[test]
fn the_manuals_profile_is_set_up_recorded_explained_and_obeyed() {
    isolated(|w| {
        w.ok("daemon start");
        write_profile(&w, "acme", manuals_profile());
        w.ok("integrate acme");
        let settings: Value = serde_json::from_str(&w.read(".acme/hooks.json")).unwrap();
        let send = |name: &str, mut event: Value| {
            (event["event"], event["chat"]) = (json!(name), json!("a"));
            let hook = text(&settings["hooks"][name][0]["command"]);
            w.shell(&format!("echo {} | TERMD_RECORD=$D/events {hook}", quote(&event.to_string()))).code
        };
        assert_eq!(send("prompt", json!({"text": "Build it"})), 0);
        assert_eq!(send("before_tool", json!({"tool": "shell", "input": {"command": "make"}})), 0);
        assert_eq!((&thread(&w, "a")["agent"], &thread(&w, "a")["tool"]), (&json!("acme"), &json!("shell: make")));

        let events = w.json("agents explain acme $D/events")["events"].take();
        assert_eq!(each(&events, "means"), ["prompted", "tool_starting"]);
        assert_eq!(
            each(&w.json("agents explain claude $D/events")["events"], "ignored"),
            ["fields.event finds no name"; 2]
        );
        let acme =
            w.json("agents")["agents"].as_array().unwrap().iter().find(|it| it["name"] == "acme").unwrap().clone();
        assert_eq!((&acme["integrated"], &acme["can"]), (&json!(true), &json!(["adopt", "pause"])));
        assert!(acme["last_report_at"].is_string());

        // A typo neither lets a call through nor keeps the hooks in the file.
        write_profile(&w, "acme", &format!("{}x =", manuals_profile()));
        w.ok("pause --thread a");
        let held = r#"echo '{"event": "before_tool", "chat": "a"}' | termctl hook acme --deny-after 100ms"#;
        assert_eq!(w.shell(held).code, 2);
        write_profile(&w, "acme", &manuals_profile().replace("after_tool", "post_tool"));
        w.ok("integrate acme");
        assert!(!w.read(".acme/hooks.json").contains("after_tool"));
        write_profile(&w, "acme", "x =");
        w.ok("integrate acme --remove");
        assert!(!w.has(".acme/hooks.json"));
    });
}

#[test]
fn an_error_in_geminis_transcript_ends_no_turn_and_explains_one_that_is_cut_short() {
    isolated(|w| {
        let gemini = |name, mut event: Value| {
            event["transcript_path"] = json!(w.dir.join("chat.jsonl"));
            reply(start_hook(&w, "gemini", name, event));
        };
        gemini("BeforeAgent", json!({"prompt": "work"}));
        w.write("chat.jsonl", "{\"type\": \"error\", \"content\": \"no credit\"}\n");
        (0..4).for_each(|_| nothing_happens());
        assert_eq!(thread(&w, "s")["status"], "working");
        gemini("AfterAgent", json!({"prompt_response": "[no response text]"}));
        until("the failure", || thread(&w, "s")["failure"] == "no credit");
    });
}

#[test]
fn a_wrong_profile_names_its_line_and_the_built_in_one_still_holds_a_call() {
    isolated(|w| {
        write_profile(&w, "claude", "title = \"Mine\"\nevnets = []\n");
        for line in ["agents", "integrate claude"] {
            assert!(w.fails(2, line).contains("claude.toml, line 2: unknown field `evnets`"), "{line}");
        }
        assert!(w.exits(1, "doctor").out.contains("claude.toml, line 2"));
        w.ok("pause --all");
        assert_eq!(start_hook(&w, "claude --deny-after 100ms", "PreToolUse", super::wire::bash("make")).code(), 2);
    });
}
