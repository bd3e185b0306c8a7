//! What a thread says of its agent, and the words that name it.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::wire::*;
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::isolated;

#[test]
fn a_thread_has_its_call_its_question_its_failure_and_its_new_name() {
    isolated(|w| {
        prompt(&w, "1");
        let began = thread(&w, "s")["status_since"].take();
        claude(&w, "PreToolUse", bash("npm test"));
        assert_eq!((&thread(&w, "s")["tool"], &thread(&w, "s")["status_since"]), (&json!("Bash: npm test"), &began));
        let questions = json!([{"question": "Which database?", "options": [{"label": "pg"}, {"label": "sqlite"}]}]);
        claude(
            &w,
            "PermissionRequest",
            json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}}),
        );
        assert!(w.ok("thread ls").contains("Which database?  [pg | sqlite] (answer it in the agent)"));
        assert_ne!(thread(&w, "s")["status_since"], began);
        claude(&w, "Stop", json!({"last_assistant_message": "Tests done."}));

        claude(&w, "UserPromptSubmit", json!({"prompt": "more", "session_title": "Checkout"}));
        claude(&w, "StopFailure", json!({"last_assistant_message": "Credit balance is too low"}));
        let failed = thread(&w, "s");
        let facts = ["status", "title", "failure", "preview", "tool"].map(|key| failed[key].clone());
        assert_eq!(json!(facts), json!(["idle", "Checkout", "Credit balance is too low", null, null]));
        prompt(&w, "3");
        assert_eq!(thread(&w, "s")["failure"], Value::Null);
    });
}

#[test]
fn an_agents_terminal_is_listed_as_its_chat_until_the_agent_has_gone() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.hook("PermissionRequest", bash("git push"));
        assert!(w.ok("ls").contains("serve (waiting)") && w.ok("tabs").contains("[serve ?]"));
        w.ok("pause agent");
        assert_eq!((&thread(&w, "chat")["paused"], &thread(&w, "chat")["agent_gone"]), (&json!(true), &json!(false)));
        w.ok("stop agent");
        until("the mark", || thread(&w, "chat")["agent_gone"] == true);
    });
}

#[test]
fn a_handle_or_the_start_of_an_agents_id_names_a_thread_and_makes_none() {
    isolated(|w| {
        let ids = ["01a2ca1a-7456-7321-b77e-79c7bf5f85cb", "01a2ca1a-75c3-74d2-823b-a555e7b2761d"];
        ids.iter().for_each(|id| drop(claude(&w, "SessionStart", json!({"session_id": id}))));
        let handle = text(&thread(&w, "01a2ca1a-75")["handle"]);
        assert!(w.ok("thread ls").contains(&handle) && w.fails(4, "stop --thread 01a2ca1a").contains(&handle));
        assert_eq!(w.terminal(&w.idle(&format!("--thread {handle}")))["thread_id"], ids[1]);
        assert_eq!(w.ok(&format!("thread new {handle}")), ids[1]);
        let by_variable = w.shell(&format!("TERMD_THREAD={handle} termctl run -- true")).out;
        assert_eq!(w.terminal(by_variable.trim())["thread_id"], ids[1]);
        w.fails(3, "run --thread @1234567 -- true");
        w.ok("thread new a-hosts-own-thread");
        w.fails(3, "stop --thread a-hosts-own");
        assert_eq!(thread(&w, "a-hosts-own…")["id"], "a-hosts-own-thread");
    });
}

#[test]
fn the_failure_of_a_turn_is_recorded_by_a_daemon_that_takes_a_second() {
    isolated(|w| {
        reply(start_hook(&w, "claude", "UserPromptSubmit", json!({"prompt": "work"})));
        let daemon = w.daemon();
        procs::signal(daemon, Signal::SIGSTOP);
        let hook = start_hook(&w, "claude", "StopFailure", json!({}));
        std::thread::sleep(std::time::Duration::from_secs(1));
        procs::signal(daemon, Signal::SIGCONT);
        reply(hook);
        assert_eq!(thread(&w, "s")["status"], "idle");
    });
}
