//! The `notify` setting.

use serde_json::{Value, json};

use super::wire::*;
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{LISTENER, isolated};

fn notifying(script: &str) -> World {
    let w = World::new();
    let script = script.replace("$D", w.dir.to_str().unwrap());
    w.write("state/config.toml", format!("notify = [\"sh\", \"-c\", {script:?}]"));
    w.ok("thread new t");
    w
}

fn notices(w: &World) -> Vec<Value> {
    w.read("notices").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_question_and_a_failure_that_nobody_saw_arrive_as_data() {
    let w = notifying("cat >> $D/notices");
    w.exits(1, "run --attach -- false");
    w.fails(1, "run --ready-text up -- false");
    w.ok("run -- true");
    w.ok(&format!("stop {}", w.idle("")));
    let failed = w.sh("", "echo oops; exit 3");
    until("the failure", || notices(&w).len() == 1);
    let _asker = w.background("ask --thread t 'Ship $(touch pwned)?'");
    until("the question", || notices(&w).len() == 2);
    let [failure, question] = &notices(&w)[..] else { unreachable!() };
    assert_eq!((text(&failure["terminal"]["id"]), text(&failure["terminal"]["preview"])), (failed, "oops".into()));
    assert_eq!(question["question"]["text"], "Ship $(touch pwned)?");
    assert_eq!(question["summary"], "shop · t asks: Ship $(touch pwned)?");
}

fn notify_on(w: &World, settings: &str) {
    w.write("state/config.toml", format!("notify = ['sh', '-c', 'cat >> {}/notices']\n{settings}", w.dir.display()));
}

fn last_summary(w: &World, count: usize) -> String {
    until("a notice", || notices(w).len() == count);
    text(&notices(w)[count - 1]["summary"])
}

#[test]
fn a_turn_that_finishes_fails_or_stalls_is_told_once() {
    isolated(|w| {
        notify_on(&w, "notify_on = ['turn_done', 'turn_failed', 'stalled']\nstalled_after = '1s'");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        assert_eq!(last_summary(&w, 1), "shop · serve has stalled: nothing for 1s");
        agent.hook("PreToolUse", bash("make"));
        (0..5).for_each(|_| nothing_happens());
        agent.hook("Stop", json!({"last_assistant_message": "Built."}));
        assert_eq!(last_summary(&w, 2), "shop · serve has finished: Built.");
        agent.hook("PreToolUse", bash("make"));
        agent.hook("StopFailure", json!({"last_assistant_message": "No credit"}));
        assert_eq!(last_summary(&w, 3), "shop · serve has failed: No credit");
    });
}

#[test]
fn a_turn_that_ends_with_no_message_is_not_given_the_last_ones() {
    isolated(|w| {
        notify_on(&w, "notify_on = ['turn_done']");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.hook("Stop", json!({"last_assistant_message": "Built."}));
        assert_eq!(last_summary(&w, 1), "shop · serve has finished: Built.");
        agent.hook("PreToolUse", bash("make"));
        agent.hook("Stop", json!({}));
        assert_eq!(last_summary(&w, 2), "shop · serve has finished");
    });
}

#[test]
fn an_entry_that_dies_after_its_call_is_a_failure_and_one_that_was_stopped_is_none() {
    isolated(|w| {
        notify_on(&w, "");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.foreground("exit 1");
        agent.background("exec $D/nap 601");
        w.ok(&format!("stop {}", until_some("the entry", || w.live().pop_first())));
        agent.background(&format!("echo listening; exec {LISTENER}"));
        let entry = until_some("the entry", || w.live().pop_first());
        w.ok(&format!("wait {entry} --text port"));
        until("its port", || w.terminal(&entry)["ports"] != json!([]));
        procs::signal(w.pid(&entry), nix::sys::signal::Signal::SIGKILL);
        let summary = last_summary(&w, 1);
        assert!(
            summary.starts_with("shop · serve: echo listening") && summary.contains("termd did not stop it"),
            "{summary}"
        );
    });
}

#[test]
fn a_burst_is_bounded_and_a_program_that_hangs_is_killed() {
    let w = notifying("cat >> $D/notices; $D/nap 600; true");
    (0..12).for_each(|_| drop(w.ok("run -- false")));
    let _asker = w.background("ask --thread t Still?");
    until("the question", || w.read("notices").contains("Still?"));
    assert_eq!((w.until_naps(6).len(), notices(&w).len()), (6, 6));
    w.until_naps(0);
}
