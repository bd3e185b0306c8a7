//! Interrupts, pauses and undo, through hooks alone.

use std::io::Write;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::entries::{entries, id};
use super::wire::*;
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{LISTENER, isolated};

#[test]
fn an_interrupt_outlives_the_daemon_and_is_claimed_only_once_a_hook_has_ended_the_turn() {
    isolated(|w| {
        prompt(&w, "1");
        claude(&w, "SubagentStart", json!({"agent_id": "a"}));
        assert!(w.fails(124, "turn interrupt --thread s --wait 1ms").contains("still working"));
        w.crash();
        assert_eq!((&thread(&w, "s")["status"], &thread(&w, "s")["interrupting"]), (&json!("working"), &json!(true)));
        for _ in 0..2 {
            let said = claude(&w, "PreToolUse", bash("ls"));
            assert_eq!(
                (&said["continue"], &said["hookSpecificOutput"]["permissionDecision"]),
                (&json!(false), &json!("deny"))
            );
        }
        assert_eq!(["s", "a"].map(|id| thread(&w, id)["status"].take()), [json!("idle"), json!("working")]);
        assert_eq!(claude(&w, "PostToolBatch", json!({"agent_id": "a"}))["continue"], false);
        let news = json!({"prompt": "<task-notification><task-id>a</task-id>", "prompt_id": "2"});
        assert_eq!(claude(&w, "UserPromptSubmit", news)["continue"], false);
        assert_eq!(["s", "a"].map(|id| thread(&w, id)["status"].take()), [json!("idle"), json!("idle")]);
    });
}

#[test]
fn an_interrupt_never_hits_a_later_turn() {
    isolated(|w| {
        prompt(&w, "1");
        w.fails(124, "turn interrupt --thread s --wait 1ms");
        assert_eq!((prompt(&w, "2"), claude(&w, "PreToolUse", bash("ls"))), (Value::Null, Value::Null));
        assert_eq!(thread(&w, "s")["status"], "working");
    });
}

#[test]
fn a_hook_that_cannot_end_a_turn_refuses_its_calls_until_it_ends() {
    isolated(|w| {
        reply(start_hook(&w, "codex", "UserPromptSubmit", json!({"prompt": "work"})));
        let mut interrupt = w.background("turn interrupt --thread s --wait 1m");
        until("the order", || thread(&w, "s")["interrupting"] == true);
        assert_eq!(start_hook(&w, "codex", "PreToolUse", bash("ls")).code(), 2);
        assert!(interrupt.is_waiting());
        reply(start_hook(&w, "codex", "Stop", json!({})));
        assert_eq!(interrupt.code(), 0);
        assert_eq!(w.json("turn ls --thread s")["turns"][0]["state"], "interrupted");
    });
}

#[test]
fn a_thread_closes_once_its_turn_has_ended_and_only_a_prompt_opens_it() {
    isolated(|w| {
        prompt(&w, "1");
        w.fails(124, "thread close s --wait 1ms");
        assert_eq!(thread(&w, "s")["status"], "working");
        claude(&w, "PostToolUse", bash("ls"));
        until("the close", || thread(&w, "s")["status"] == "closed");
        claude(&w, "SessionStart", json!({"source": "resume"}));
        assert_eq!(claude(&w, "UserPromptSubmit", json!({"prompt": "<task-notification>"}))["continue"], false);
        assert_eq!(thread(&w, "s")["status"], "closed");
        prompt(&w, "2");
        assert_eq!(thread(&w, "s")["status"], "working");
    });
}

#[test]
fn a_pause_holds_every_step_before_a_model_call_and_an_interrupt_gets_through_it() {
    isolated(|w| {
        prompt(&w, "1");
        let token = w.ok("pause --thread s");
        let mut held =
            ["PostToolUse", "PostToolUseFailure", "PostToolBatch"].map(|name| held_hook(&w, "claude", name, json!({})));
        assert!(held.iter_mut().all(Background::is_waiting));
        w.ok("turn interrupt --thread s");
        let mut next =
            held_hook(&w, "claude --intervene", "UserPromptSubmit", json!({"prompt": "more", "prompt_id": "2"}));
        assert!(next.is_waiting());
        w.ok(&format!("resume {token}"));
        assert_eq!(reply(next)["continue"], Value::Null);
    });
}

#[test]
fn a_pause_names_what_it_cannot_hold() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        let call = agent.announce("exec $D/nap 600");
        agent.spawn(&call, false);
        w.until_naps(1);
        let paused = w.json("pause --thread chat");
        assert_eq!(
            (&paused["timed_terminal_ids"], &paused["outdated_thread_ids"]),
            (&json!([id(&entries(&w, 1)[0])]), &json!(["chat"]))
        );
    });
}

#[test]
fn a_pause_can_leave_servers_running() {
    let w = World::new();
    let (server, other) = (w.sh("--thread t --ready-text port", LISTENER), w.idle("--thread t"));
    assert_eq!(w.json("pause --thread t --keep-servers")["kept_terminal_ids"], json!([server]));
    assert_eq!([&server, &other].map(|id| procs::is_frozen(w.pid(id))), [false, true]);
    let successor = w.ok(&format!("restart {server}"));
    assert_eq!((w.state(&successor), procs::is_frozen(w.pid(&successor))), ("running".into(), false));
}

#[test]
fn with_no_daemon_only_a_pause_in_force_holds_and_only_whom_it_covers() {
    isolated(|w| {
        let (blog, owner) = (w.workspace("blog"), w.bystander());
        ["s", "free", "owned"].iter().for_each(|id| drop(claude(&w, "SessionStart", json!({"session_id": id}))));
        w.ok("pause --thread s");
        w.ok("pause --workspace $D/blog");
        w.ok(&format!("pause --thread owned --owner-pid {}", owner.0.id()));
        w.ok("daemon stop");
        w.write("state/config.toml", "grase = 1");
        drop(owner);
        let code = |event| start_hook(&w, "claude --deny-after 1ms", "PreToolUse", event).code();
        let held = [json!({"agent_id": "new"}), json!({"session_id": "new", "cwd": blog})];
        let free = ["free", "owned", "new"].map(|id| json!({"session_id": id}));
        assert_eq!((held.map(code), free.map(code)), ([2; 2], [0; 3]));
        w.write("state/config.toml", "");
    });
}

#[test]
fn an_event_of_any_size_is_held() {
    isolated(|w| {
        prompt(&w, "1");
        w.ok("pause --all");
        let mut hook = w.background("hook claude --deny-after 1ms");
        let mut input = hook.0.stdin.take().unwrap();
        input.write_all("\u{feff}{\"tool_input\": {\"content\": \"".as_bytes()).unwrap();
        (0..66).for_each(|_| input.write_all(&vec![b'x'; 1 << 20]).unwrap());
        input.write_all(br#""}, "hook_event_name": "PreToolUse", "session_id": "s"}"#).unwrap();
        assert_eq!(hook.code(), 2);
    });
}

#[test]
fn an_undo_that_the_agent_cannot_make_is_refused_with_what_the_turn_did() {
    isolated(|w| {
        prompt(&w, "1");
        claude(&w, "PreToolUse", bash("rm -rf build"));
        claude(&w, "Stop", json!({}));
        let refusal = w.fails(6, "turn undo --thread s");
        assert!(refusal.contains("rm -rf build") && refusal.contains("/rewind"), "{refusal}");
        assert_eq!(thread(&w, "s")["turn_count"], 1);
    });
}

#[test]
fn the_model_is_told_once_of_a_command_that_a_human_stopped() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "s");
        agent.background("exec $D/nap 600 # its own");
        agent.foreground("termctl stop; exit");
        agent.background("exec $D/nap 600");
        w.until_naps(1);
        w.ok("stop --thread s");
        let told = text(&claude(&w, "PreToolUse", bash("ls"))["hookSpecificOutput"]["additionalContext"]);
        assert!(told.ends_with(r#"asked to: "exec $D/nap 600""#), "{told}");
        assert_eq!(claude(&w, "PostToolUse", bash("ls")), Value::Null);
    });
}

#[test]
fn a_held_call_goes_on_when_its_pause_ends_with_no_daemon() {
    isolated(|w| {
        prompt(&w, "1");
        let owner = w.bystander();
        w.ok(&format!("pause --thread s --owner-pid {}", owner.0.id()));
        let mut hook = held_hook(&w, "claude", "PreToolUse", bash("ls"));
        let daemon = w.daemon();
        procs::signal(daemon, Signal::SIGSTOP);
        drop(owner);
        assert_eq!(hook.code(), 0);
        procs::signal(daemon, Signal::SIGCONT);
    });
}

#[test]
fn a_turn_that_a_hook_ends_at_its_time_limit_is_over() {
    isolated(|w| {
        prompt(&w, "1");
        w.ok("pause --thread s");
        let said = reply(start_hook(&w, "claude --intervene --deny-after 50ms", "PostToolUse", json!({})));
        assert_eq!((&said["continue"], &thread(&w, "s")["status"]), (&json!(false), &json!("idle")));
    });
}

#[test]
fn only_the_agent_confirms_an_interrupt() {
    isolated(|w| {
        let agent = w.bystander();
        let holder = format!("--owner-pid {}", agent.0.id());
        prompt(&w, "1");
        claude(&w, "Stop", json!({}));
        w.ok(&format!("turn begin --thread s {holder} work"));
        let mut interrupt = w.background("--json turn interrupt --thread s --wait 1m");
        until("the order", || thread(&w, "s")["interrupting"] == true);
        w.fails(6, "turn end --thread s");
        drop(agent);
        assert_eq!(interrupt.code(), 0);
        let reply: Value = serde_json::from_str(&interrupt.output()).unwrap();
        assert_eq!((&reply["confirmed_by"], &reply["restored"]), (&Value::Null, &Value::Null));
    });
}

#[test]
fn a_subagent_that_begins_after_an_interrupt_does_no_work() {
    isolated(|w| {
        prompt(&w, "1");
        w.exits(124, "turn interrupt --thread s --wait 1ms");
        assert_eq!(claude(&w, "PreToolUse", bash("ls"))["continue"], false);
        let first_call = |subagent: &str| {
            claude(&w, "SubagentStart", json!({"agent_id": subagent}));
            claude(&w, "PreToolUse", json!({"agent_id": subagent, "tool_name": "Read"}))["continue"].take()
        };
        assert_eq!((first_call("late"), &thread(&w, "late")["status"]), (json!(false), &json!("idle")));
        prompt(&w, "2");
        assert_eq!(first_call("next"), Value::Null);
        claude(&w, "SessionEnd", json!({}));
        assert_eq!(thread(&w, "next")["status"], "idle");
    });
}
