//! What outlives an agent, and the features of a terminal on an entry.

use nix::sys::signal::Signal;
use serde_json::json;

use super::entries::{entries, frozen_naps, id};
use super::wire::thread;
use crate::harness::agent::{Agent, Kind};
use crate::harness::*;
use crate::{SLOW_SERVER, isolated};

#[test]
fn one_command_stops_what_departed_agents_left_and_nothing_else() {
    isolated(|w| {
        let (mut gone, mut busy) = (Agent::start(&w, Kind::Claude, "gone"), Agent::start(&w, Kind::Claude, "busy"));
        gone.start_helper("exec $D/nap 600");
        gone.foreground("nohup $D/nap 600 &");
        busy.start_helper("exec $D/nap 600");
        busy.background("exec $D/nap 600");
        let own = w.idle("");
        w.until_naps(5);
        assert_eq!(each(&json!(entries(&w, 2)), "orphaned"), [json!(null), json!(null)]);
        drop(gone);
        until("the leftovers", || w.ok("ls -q --orphaned").lines().count() == 2);
        w.window("ls", 120, 30).shows("termctl stop --all --orphaned");
        w.ok("stop --all --orphaned");
        assert_eq!((w.naps().len(), w.live()), (3, [own, id(&entries(&w, 1)[0])].into()));
    });
}

/// The agent runs below `reaper`, which takes in its orphans. The last of them is a hook.
fn outlive_the_agent(w: &World, reaper: &str, event: &str) {
    let mut agent = Agent::hosted_by(w, Kind::Claude, "chat", "agent", reaper);
    agent.foreground("nohup $D/nap 600 &");
    w.until_naps(1);
    let entry = id(&entries(w, 1)[0]);
    agent.start_late_hook(event);
    agent.exit();
    until("the leftovers", || w.ok("ls -q --orphaned").lines().count() == 2);
    w.write("late", "");
    until("the hook to end", || w.ok("ls -q --orphaned") == entry);

    let chat = thread(w, "chat");
    assert_eq!((&chat["status"], &chat["agent_gone"]), (&json!("idle"), &json!(true)));
    w.ok("stop --all --orphaned");
    assert_eq!(w.naps().len(), 0);
}

#[test]
fn a_hook_that_outlives_its_agent_does_not_make_the_keeper_one() {
    isolated(|w| outlive_the_agent(&w, "", "SessionEnd"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_hook_that_outlives_its_agent_begins_no_turn_below_any_reaper() {
    isolated(|w| {
        let (prctl, reap) = (nix::libc::SYS_prctl, nix::libc::PR_SET_CHILD_SUBREAPER);
        w.write("reaper.pl", format!("syscall({prctl}, {reap}, 1); fork or exec @ARGV; 1 while wait > 0"));
        outlive_the_agent(&w, "perl $D/reaper.pl", "UserPromptSubmit");
    });
}

#[test]
fn a_kept_entry_outlives_its_host_and_is_no_leftover() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.foreground("nohup $D/nap 600 &");
        w.until_naps(1);
        let entry = id(&entries(&w, 1)[0]);
        w.ok(&format!("set {entry} --keep"));
        let token = w.ok("pause agent");
        assert_eq!(frozen_naps(&w), 0);
        w.ok(&format!("resume {token}"));
        w.ok("stop agent");
        assert_eq!((w.naps().len(), w.live(), w.ok("ls -q --orphaned")), (1, [entry].into(), String::new()));
    });
}

#[test]
fn a_paused_entry_that_is_continued_is_frozen_again() {
    isolated(|w| {
        let mut agent = Agent::start(&w, Kind::Claude, "chat");
        agent.background("exec $D/nap 600");
        let nap = w.until_naps(1)[0].pid;
        w.ok("pause --thread chat");
        procs::signal(nap, Signal::SIGCONT);
        until("it to be frozen again", || procs::is_frozen(nap));
    });
}

#[test]
fn an_entry_cleans_up_while_its_host_is_paused() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent");
        agent.background(&format!("exec {SLOW_SERVER}"));
        let entry = id(&entries(&w, 1)[0]);
        w.printed(&entry, "ready");
        w.ok("pause agent");
        w.ok(&format!("stop {entry} --grace 1m"));
        assert!(w.has("clean") && procs::is_frozen(w.pid("agent")));
    });
}

#[test]
fn an_agents_commands_count_towards_its_terminals_memory_limit() {
    isolated(|w| {
        let mut agent = Agent::hosted(&w, Kind::Claude, "chat", "agent --memory-limit 64MiB");
        agent.background("until [ -e $D/go ]; do sleep 0.05; done; exec perl -e '$x = q(x) x (100 << 20); sleep 600'");
        w.write("go", "");
        w.reaches("agent", "stopped");
        until("its command to end", || w.workload().is_empty());
    });
}

#[test]
fn a_file_of_the_users_is_read_in_place_from_where_it_stood() {
    isolated(|w| {
        w.write("old.log", "ready yesterday\n");
        w.shell("mkfifo $D/go");
        let mut agent = Agent::start(&w, Kind::Codex, "chat");
        agent.background("exec >> $D/old.log; read line < $D/go; echo hunter$((1 + 1)); exec $D/nap 600");
        let entry = id(&entries(&w, 1)[0]);
        until("its file to be found", || w.shell(&format!("termctl logs {entry}")).code == 0);
        w.shell("echo > $D/go");
        w.printed(&entry, "hunter2");
        assert_eq!((w.ok(&format!("logs {entry}")), w.ok("ls -q --idle 1ms")), ("hunter2".into(), String::new()));
        w.ok(&format!("stop {entry}"));
        assert!(w.terminal(&entry)["last_output_at"].is_string());
        assert_eq!(w.shell("grep -rl hunter2 $D/state").out, "");
    });
}
