//! Whose a process is, where only the tag can tell or a guess would be wrong.

use serde_json::json;

use super::entries::{entries, id};
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::isolated;

/// A daemon that keeps nothing of the call but what the kernel hands down.
const ERASED: &str = "env -i setsid -f $D/nap 600 >/dev/null 2>&1";

#[test]
fn a_daemon_that_erases_its_environment_is_its_calls_entry() {
    isolated(|w| {
        let stranger = w.bystander();
        let (mut one, mut two) = (Agent::start(&w, Kind::Claude, "one"), Agent::start(&w, Kind::Codex, "two"));
        one.foreground(ERASED);
        let first = w.until_naps(1)[0].pid;
        two.foreground(ERASED);
        w.until_naps(2);
        let found = entries(&w, 2);
        assert_eq!(each(&json!(found), "thread_id"), [json!("one"), json!("two")]);
        assert_eq!(found[0]["command"], json!([ERASED]));
        w.ok("stop --thread two");
        assert_eq!(w.naps().iter().map(|nap| nap.pid).collect::<Vec<_>>(), [first]);
        assert!(!procs::is_gone(stranger.0.id() as i32));
    });
}

#[test]
fn a_daemon_that_began_while_termd_was_down_is_found_by_the_next() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        let call = agent.announce(ERASED);
        w.crash();
        agent.spawn(&call, true);
        w.until_naps(1);
        assert_eq!(entries(&w, 1)[0]["command"], json!([ERASED]));
    });
}

#[test]
fn another_instance_adopts_nothing_by_this_ones_tag() {
    isolated(|w| {
        let other = World::new();
        let (mut agent, _other_agent) =
            (Agent::start(&w, Kind::Claude, "chat"), Agent::start(&other, Kind::Claude, "chat"));
        agent.foreground(ERASED);
        entries(&w, 1);
        other.ok("stop --all");
        assert_eq!((other.live().len(), w.naps().len()), (0, 1));
    });
}

#[test]
fn what_termd_starts_for_an_agent_has_no_tag() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.foreground(
            "grep locks /proc/self/limits > $D/command; termctl daemon restart; termctl run --name own -- $D/nap 600",
        );
        let limit_of = |pid: &str| w.shell(&format!("grep locks /proc/{pid}/limits")).out;
        assert_ne!(w.read("command"), limit_of("self"));
        assert_eq!(
            [w.pid("own"), w.daemon()].map(|pid| limit_of(&pid.to_string())),
            [limit_of("self"), limit_of("self")]
        );
    });
}

#[test]
fn two_calls_that_log_to_one_file_are_two_entries() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        (0..2).for_each(|_| _ = agent.foreground("nohup $D/nap 600 > $D/dev.log 2>&1 &"));
        w.until_naps(2);
        w.ok(&format!("stop {}", id(&entries(&w, 2)[0])));
        assert_eq!(w.naps().len(), 1);
    });
}

#[test]
fn a_server_is_never_listed_as_a_call_that_waits_for_permission() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.subagent = Some("pusher".into());
        let push = agent.announce("git push origin main");
        agent.hook("PermissionRequest", push);
        agent.subagent = Some("server".into());
        agent.foreground(ERASED);
        w.until_naps(1);
        let entry = &entries(&w, 1)[0];
        assert_eq!(entry["thread_id"], "chat");
        assert!(text(&entry["command"][0]).ends_with("/nap 600"), "{entry}");
    });
}

#[test]
fn a_headless_browser_is_a_part_of_its_entry_and_a_desktop_one_is_the_users() {
    isolated(|w| {
        w.shell("ln -s $(command -v perl) $D/chromium");
        let browser =
            |flags| format!("setsid $D/chromium -e 'system \"$ENV{{D}}/nap\", 600' -- {flags} >/dev/null 2>&1 &");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.foreground(&browser("--new-window"));
        let users = w.until_naps(1)[0].pid;
        agent.foreground(&browser("--headless=new"));
        w.until_naps(2);
        entries(&w, 1);
        w.ok("stop --thread chat");
        assert_eq!(w.naps().iter().map(|nap| nap.pid).collect::<Vec<_>>(), [users]);
    });
}

#[test]
fn a_headless_browser_that_is_seen_in_the_middle_of_its_exec_is_still_a_part_of_its_entry() {
    isolated(|w| {
        w.shell("ln -s $(readlink -f /bin/sh) $D/chromium");
        w.write("again", "[ -e $D/go ] || exec $D/chromium $D/again --headless; $D/nap 600; true");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("for _ in 1 2 3 4; do $D/chromium $D/again --headless & done; wait");
        (0..10).for_each(|_| drop(w.ok("ls")));
        w.write("go", "");
        w.until_naps(4);
        w.ok("stop --thread chat");
        assert_eq!(w.naps(), []);
    });
}

#[test]
fn a_helper_that_is_seen_in_the_middle_of_its_exec_is_no_part_of_an_open_call() {
    isolated(|w| {
        w.write("again", "[ -e $D/go ] || exec sh $D/again; exec $D/nap 600");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.announce("make");
        (0..4).for_each(|_| agent.start_helper("exec sh $D/again"));
        (0..10).for_each(|_| drop(w.ok("ls")));
        w.write("go", "");
        w.until_naps(4);
        w.ok("stop --thread chat");
        assert_eq!(w.naps().len(), 4);
    });
}

#[test]
fn an_entry_that_becomes_a_desktop_program_ends() {
    isolated(|w| {
        w.shell("ln -s $(command -v perl) $D/chromium; mkfifo $D/go");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("read line < $D/go && exec $D/chromium -e 'system \"$ENV{D}/nap\", 600'");
        entries(&w, 1);
        w.shell("echo > $D/go");
        w.until_naps(1);
        w.ok("stop --all");
        entries(&w, 0);
        assert_eq!(w.naps().len(), 1);
    });
}

#[test]
fn with_two_agents_variables_the_callers_thread_is_the_inner_agents() {
    isolated(|mut w| {
        let mut outer = Agent::start(&w, Kind::Codex, "outer");
        outer.background("exec $D/nap 600");
        drop(outer);
        w.env.insert("CODEX_THREAD_ID", "outer".into());
        let mut inner = Agent::start(&w, Kind::Claude, "inner");
        inner.background("exec $D/nap 600");
        w.until_naps(2);
        assert_eq!(inner.foreground("termctl stop; exit"), 0);
        assert_eq!(entries(&w, 1)[0]["thread_id"], "outer");
    });
}

#[test]
fn an_agent_that_a_call_runs_is_paused_and_stopped_with_that_call() {
    isolated(|w| {
        let mut outer = Agent::start(&w, Kind::Claude, "outer");
        w.write("event", r#"{"hook_event_name": "UserPromptSubmit", "session_id": "inner", "prompt": "work"}"#);
        w.write("work", "termctl hook codex < $D/event; termctl resume $(termctl pause --all); termctl stop --all");
        outer.background(r#"exec perl -e 'system "sh", "$ENV{D}/work"; exec "$ENV{D}/nap", 600'"#);
        let inner = w.until_naps(1)[0].pid;
        assert_eq!(w.json("thread show inner")["thread"]["status"], "working");
        assert_eq!(w.json(&format!("who --pid {inner}"))["terminal"]["thread_id"], "outer");
        w.ok("pause --thread outer");
        assert!(procs::is_frozen(w.naps()[0].pid));
        w.ok("stop --thread outer");
        assert_eq!(w.naps(), []);
    });
}

#[test]
fn a_key_agent_does_not_hide_its_calls_other_daemons() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        w.shell("ln -s $(command -v perl) $D/gpg-agent");
        let key_agent = r#"setsid -f $D/gpg-agent -e 'open F, ">$ENV{D}/up"; sleep 600'"#;
        agent.foreground(&format!("{key_agent}; until [ -e $D/up ]; do sleep 0.05; done; {ERASED}"));
        w.until_naps(1);
        entries(&w, 1);
        w.ok("stop --all");
        assert_eq!(w.naps(), []);
    });
}

#[test]
fn an_entry_is_in_the_workspace_of_the_checkout_that_it_runs_in() {
    isolated(|w| {
        let blog = w.workspace("blog");
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("cd $D/blog && $D/nap 600; true");
        agent.foreground("cd / && setsid -f $D/nap 600");
        w.until_naps(2);
        let found = entries(&w, 2);
        let workspace_of =
            |start| found.iter().find(|it| text(&it["command"][0]).starts_with(start)).unwrap()["workspace"].clone();
        assert_eq!(["cd $D/blog", "cd / "].map(workspace_of), [json!(blog), json!(w.dir.join("shop"))]);
    });
}
