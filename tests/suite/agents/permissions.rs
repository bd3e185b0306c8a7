//! Answering an agent's permission prompt through its hook.

use serde_json::{Value, json};

use super::wire::*;
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::isolated;

/// Returns the waiting hook and the id of its question.
fn ask(w: &World, command: &str) -> (Background, String) {
    let hook = start_hook(w, "claude --intervene", "PermissionRequest", bash(command));
    let is_its = |question: &Value| text(&question["text"]).ends_with(command);
    let question = until_some("the question", || {
        w.json("thread show s")["questions"].as_array()?.iter().find(|it| is_its(it)).cloned()
    });
    (hook, text(&question["id"]))
}

#[test]
fn an_answer_reaches_the_hook_once_and_is_audited() {
    isolated(|w| {
        prompt(&w, "1");
        for word in ["allow", "deny"] {
            let (hook, question) = ask(&w, "git push");
            w.fails(2, &format!("answer {question} yes"));
            w.ok(&format!("answer {question} {word}"));
            assert_eq!(reply(hook)["hookSpecificOutput"]["decision"]["behavior"], word);
            w.fails(6, &format!("answer {question} allow"));
        }
        assert_eq!(each(&w.json("audit")["entries"], "result"), [json!("allow"), json!("deny")]);
    });
}

#[test]
fn an_interrupt_denies_the_prompt_that_its_turn_waits_at() {
    isolated(|w| {
        prompt(&w, "1");
        let (hook, _) = ask(&w, "git push");
        let mut interrupt = w.background("turn interrupt --thread s --wait 1m");
        assert_eq!(reply(hook)["hookSpecificOutput"]["decision"]["behavior"], "deny");
        let (_hook, next) = ask(&w, "git push --force");
        w.fails(6, &format!("answer {next} allow"));
        assert_eq!(claude(&w, "PostToolBatch", json!({}))["continue"], false);
        assert_eq!(interrupt.code(), 0);
    });
}

#[test]
fn doubt_leaves_the_decision_to_the_agents_dialog() {
    isolated(|w| {
        prompt(&w, "1");
        assert_eq!(reply(start_hook(&w, "claude", "PermissionRequest", bash("old hook line"))), Value::Null);
        assert_eq!(
            reply(start_hook(&w, "claude --intervene --deny-after 1ms", "PermissionRequest", bash("timed out"))),
            Value::Null
        );
        until("the hook's end to be seen", || thread(&w, "s")["question"]["answer_in_agent"] == true);
        assert_eq!(claude(&w, "PermissionRequest", bash(&"x".repeat(70_000))), Value::Null);

        let (earlier, stale) = ask(&w, "first");
        let (later, question) = ask(&w, "second");
        w.fails(6, &format!("answer {stale} allow"));
        w.crash();
        assert_eq!((reply(earlier), reply(later)), (Value::Null, Value::Null));
        w.fails(6, &format!("answer {question} allow"));
    });
}

#[test]
fn a_question_goes_when_its_command_begins() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "s");
        let call = agent.announce("exec $D/nap 600");
        agent.hook("PermissionRequest", call.clone());
        assert_eq!(thread(&w, "s")["status"], "waiting");
        agent.spawn(&call, false);
        until("the question to go", || thread(&w, "s")["status"] == "working");
    });
}

#[test]
fn an_agents_side_can_neither_answer_nor_type_into_an_agent() {
    isolated(|w| {
        prompt(&w, "1");
        let (mut hook, question) = ask(&w, "git push");
        let mut agent = Agent::hosted(&w, Kind::Claude, "other", "agent");
        for line in [format!("answer {question} allow"), "send agent 1".into()] {
            assert_eq!(agent.foreground(&format!("termctl {line}; exit")), 6);
            assert_eq!(agent.foreground(&format!("exec env -i TERMD_HOME=$TERMD_HOME {TERMCTL} {line}")), 6);
            assert_eq!(
                agent.foreground(&format!(
                    "termctl wait $(termctl run -- env -u CLAUDE_CODE_SESSION_ID termctl {line}); exit"
                )),
                6
            );
        }
        assert!(hook.is_waiting());
        w.ok("send agent 1");
    });
}
