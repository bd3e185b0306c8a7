//! Stopping terminals and other process trees, and what the outcome says.

use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::*;
use crate::{LISTENER, SLOW_SERVER, hopper};

/// Stops the terminal, checks that /proc has nothing left of it, and returns the outcome.
#[track_caller]
fn stop(w: &World, id: &str, grace: &str) -> Value {
    let outcome = w.json(&format!("stop {id} --grace {grace}"))["outcomes"][0].take();
    assert_eq!(w.workload(), []);
    assert_eq!(outcome["verified"], w.containment() != "scan");
    assert_eq!(outcome["method"], if w.containment() == "cgroup" { "cgroup" } else { "tree" });
    assert_eq!(
        (&outcome["attempted"], &outcome["delivered"], w.state(id)),
        (&true.into(), &true.into(), "stopped".into())
    );
    outcome
}

#[test]
fn stop_reaches_background_and_setsid_children() {
    let w = World::new();
    let id = w.sh("", "$D/nap 600 & setsid $D/nap 600 & wait");
    w.until_naps(2);
    let outcome = stop(&w, &id, "10m");
    assert_eq!(outcome["result"], "graceful");
    assert_eq!(each(&outcome["processes"], "fate"), ["exited"; 3]);
}

#[test]
fn stop_reaches_a_double_forked_daemon_or_says_that_it_cannot_be_sure() {
    let w = World::new();
    let id = w.sh("", "(env -i setsid -f $D/nap 600 <&- >&- 2>&-); $D/nap 600");
    w.until_naps(2);
    if w.containment() == "scan" {
        assert_eq!(w.json(&format!("stop {id}"))["outcomes"][0]["verified"], false);
    } else {
        stop(&w, &id, "10m");
    }
}

#[test]
fn stop_catches_a_process_that_keeps_forking_a_successor() {
    let w = World::new();
    let id = hopper(&w);
    until("the first hops", || w.read("hops").len() > 2);
    assert_eq!(stop(&w, &id, "50ms")["result"], "forced");
    let hops = w.read("hops");
    nothing_happens();
    assert_eq!(w.read("hops"), hops);
}

#[test]
fn what_ignores_term_is_killed_and_reported_so() {
    let w = World::new();
    let id = w.sh("", "trap '' TERM HUP; $D/nap 600 & wait");
    w.until_naps(1);
    let outcome = stop(&w, &id, "100ms");
    assert_eq!((&outcome["result"], each(&outcome["processes"], "fate")), (&"forced".into(), vec!["killed".into(); 2]));
    assert_eq!(w.terminal(&id)["exit_signal"], "SIGKILL");
}

#[test]
fn a_server_under_a_wrapper_shell_finishes_its_cleanup() {
    let w = World::new();
    let id = w.sh("", &format!("{SLOW_SERVER}; true"));
    w.printed(&id, "ready");
    assert_eq!(stop(&w, &id, "10m")["result"], "graceful");
    assert!(w.has("clean"));
}

#[test]
fn a_stop_completes_when_its_caller_is_killed() {
    let w = World::new();
    let id = w.ok("run -- bash -c 'trap \"sleep 1; touch $D/clean; exit\" TERM; $D/nap 600'");
    w.until_naps(1);
    let caller = w.background(&format!("stop {id} --grace 10m"));
    w.until_naps(0);
    drop(caller);
    w.reaches(&id, "stopped");
    assert!(w.has("clean") && w.workload().is_empty());
}

#[test]
fn an_interactive_shell_is_hung_up_once_its_jobs_have_cleaned_up() {
    let w = World::new();
    let id = w.ok("run -- bash --norc -i");
    w.write("server", SLOW_SERVER);
    w.ok(&format!("send {id} --enter '$D/nap 600 & sh $D/server'"));
    w.printed(&id, "ready");
    assert_eq!(stop(&w, &id, "50s")["result"], "graceful");
    assert!(w.has("clean"));
}

#[test]
fn a_stopped_shell_does_not_go_on_to_its_next_command() {
    let w = World::new();
    for line in ["$D/nap 600; echo > $D/next", "while true; do $D/nap 600; done"].repeat(3) {
        let id = w.ok("run -- bash --norc -i");
        w.ok(&format!("send {id} --enter '{line}'"));
        w.until_naps(1);
        assert_eq!((&stop(&w, &id, "50s")["result"], w.has("next")), (&"graceful".into(), false));
    }
}

#[test]
fn a_shells_spared_job_lives_on() {
    let w = World::new();
    let id = w.ok("run -- bash --norc -i");
    w.ok(&format!("send {id} --enter '$D/nap 600 &'"));
    let job = w.until_naps(1)[0].pid;
    assert_eq!(
        each(&w.json(&format!("stop {id} --spare nap --grace 50s"))["outcomes"][0]["processes"], "fate"),
        ["exited", "spared"]
    );
    nothing_happens();
    assert_eq!((w.state(&id), w.workload().iter().map(|it| it.pid).collect()), ("lingering".into(), vec![job]));
}

#[test]
fn a_stop_that_joins_a_sparing_one_still_takes_everything() {
    let w = World::new();
    let id = w.sh("", "$D/nap 600 & trap '' TERM; cat");
    w.until_naps(1);
    until("the trap", || w.workload().iter().any(|process| process.name == "cat"));
    w.ok(&format!("stop {id} --spare nap --grace 10m --no-wait"));
    assert_eq!(each(&stop(&w, &id, "0s")["processes"], "fate").len(), 3);
}

#[test]
fn a_stop_has_the_last_word_over_a_restart_and_two_restarts_make_one_successor() {
    let w = World::new();
    let id = w.sh("", "trap 'until [ -e $D/go ]; do sleep .02; done; exit' TERM; $D/nap 600 & wait");
    w.until_naps(1);
    let mut restart = w.background(&format!("restart {id}"));
    w.reaches(&id, "stopping");
    w.fails(6, &format!("restart {id}"));
    w.ok("stop --all --force");
    assert_eq!((restart.code(), w.live().len(), w.workload()), (6, 0, vec![]));
}

#[test]
fn a_keeper_killed_during_a_stop_costs_the_proof_but_not_the_processes() {
    let w = World::new();
    let id = w.sh("", "trap '' TERM; (setsid env -i $D/nap 600 &); trap - TERM; exec $D/nap 600");
    w.until_naps(2);
    let keeper = procs::look(w.pid(&id)).unwrap().parent;
    if w.containment() != "scan" {
        w.ok(&format!("stop {id} --grace 10m --no-wait"));
        w.until_naps(1);
    }
    procs::signal(keeper, Signal::SIGKILL);
    until("the keeper's death", || procs::is_gone(keeper));
    for _ in 0..2 {
        assert_eq!(w.json(&format!("stop {id} --force"))["outcomes"][0]["verified"], w.containment() == "cgroup");
    }
    assert!(w.naps().is_empty() || w.containment() == "scan");
}

#[test]
fn a_lingering_terminal_has_exited_and_can_be_stopped() {
    let w = World::new();
    let id = w.sh("", "nohup $D/nap 600 >/dev/null & echo done");
    w.ok(&format!("wait {id}"));
    w.until_naps(1);
    assert_eq!(w.state(&id), "lingering");
    stop(&w, &id, "10m");
}

#[test]
fn a_suspended_member_is_continued_so_that_it_can_end() {
    let w = World::new();
    let id = w.sh("", "$D/nap 600 & wait");
    procs::signal(w.until_naps(1)[0].pid, Signal::SIGSTOP);
    assert_eq!(stop(&w, &id, "50s")["result"], "graceful");
}

#[test]
fn the_port_is_free_when_stop_returns() {
    let w = World::new();
    let id = w.sh("--ready-text 'port \\d+'", &format!("setsid {LISTENER} & wait"));
    let port = w.terminal(&id)["ports"][0].as_u64().unwrap() as u16;
    assert!(std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    stop(&w, &id, "10m");
    std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
}

#[test]
fn concurrent_stops_join_with_one_signal_and_force_ends_the_wait() {
    let w = World::new();
    let id = w.sh("", "trap 'echo >> $D/terms' TERM; echo ready; while :; do $D/nap 600; done");
    w.until_naps(1);
    let mut callers: Vec<_> = (0..3).map(|_| w.background(&format!("--json stop {id} --grace 10m"))).collect();
    until("all three to be recorded", || each(&w.json("audit")["entries"], "result") == ["pending"; 3]);
    until("the signal", || w.has("terms"));
    w.ok(&format!("stop {id} --force"));
    assert!(callers.iter_mut().all(|caller| caller.code() == 0 && caller.output().contains("\"forced\"")));
    assert_eq!(w.read("terms"), "\n");
}

#[test]
fn a_scopes_terminals_stop_in_parallel() {
    let w = World::new();
    // None of them ends before all of them have had the signal.
    let script =
        "trap 'echo >> $D/terms; until [ $(wc -l < $D/terms) = 4 ]; do sleep .02; done; exit' TERM; $D/nap 600 & wait";
    (0..4).for_each(|_| drop(w.sh("", script)));
    w.until_naps(4);
    assert_eq!(each(&w.json("stop --all --grace 50s")["outcomes"], "result"), ["graceful"; 4]);
}

#[test]
fn a_shared_server_shows_in_a_dry_run_and_can_be_spared() {
    for (config, flag) in [("", "--spare agent"), ("spare = [\"agent\"]", "")] {
        let w = World::with_config(config);
        std::os::unix::fs::symlink("/bin/sh", w.dir.join("agent")).unwrap();
        let id = w.sh("", "setsid -f $D/agent -c '$D/nap 600; true'; $D/nap 601");
        w.until_naps(2);
        let plan = w.json(&format!("stop {id} --dry-run"))["outcomes"][0].take();
        assert!(plan["result"] == "planned" && plan["processes"].to_string().contains("agent") && w.naps().len() == 2);

        let outcome = w.json(&format!("stop {id} {flag}"))["outcomes"][0].take();
        assert_eq!(each(&outcome["processes"], "fate").iter().filter(|fate| *fate == "spared").count(), 2);
        assert_eq!((w.state(&id), w.workload().len()), ("lingering".into(), 2));
        assert!(!procs::is_frozen(w.naps()[0].pid));
        stop(&w, &id, "0s --no-default-spare");
    }
}

#[test]
fn another_first_signal_and_a_timeout_are_honoured() {
    let w = World::new();
    let id = w.idle("");
    w.fails(2, &format!("stop {id} --signal NOPE"));
    w.ok(&format!("stop {id} --signal int"));
    assert_eq!(w.terminal(&id)["exit_signal"], "SIGINT");
    let id = w.idle("--timeout 100ms");
    w.reaches(&id, "stopped");
    assert_eq!((&w.terminal(&id)["end_reason"], w.naps().len()), (&"timeout".into(), 0));
}

#[test]
fn a_caller_inside_the_scope_is_skipped() {
    let w = World::new();
    let other = w.idle("--thread t");
    let caller = w.sh("--thread t", "termctl --json stop > $D/reply");
    w.ok(&format!("wait {caller}"));
    let reply: Value = serde_json::from_str(&w.read("reply")).unwrap();
    assert_eq!(
        (each(&reply["outcomes"], "terminal_id"), &reply["skipped_terminal_ids"][0]),
        (vec![other.into()], &caller.into())
    );
}

#[test]
fn a_slow_stop_says_on_a_tty_what_it_waits_for() {
    let w = World::new();
    let id = w.sh("", "trap '' TERM; exec $D/nap 600");
    let pid = w.until_naps(1)[0].pid;
    w.window(&format!("stop {id} --grace 10m"), 100, 30).shows(&format!("for 1 process: {pid}"));
}

#[test]
fn kill_tree_takes_descendants_and_the_group_and_nothing_else() {
    let w = World::new();
    let mut bystander = w.bystander();
    let script = "($D/nap 600 &); setsid $D/nap 600 & (trap '' TERM; $D/nap 600) & wait";
    let mut tree = Background(w.program("sh").args(["-c", script]).process_group(0).spawn().unwrap());
    w.until_naps(3);
    let outcome = w.json(&format!("kill-tree {} --grace 100ms", tree.0.id()))["outcomes"][0].take();
    assert_eq!((&outcome["method"], &outcome["result"], w.naps()), (&"process_group".into(), &"forced".into(), vec![]));
    tree.code();
    let again = w.json(&format!("kill-tree {}", tree.0.id()))["outcomes"][0].take();
    assert_eq!((&again["attempted"], &again["delivered"]), (&true.into(), &false.into()));
    assert!(bystander.is_waiting());
}

#[test]
fn kill_tree_refuses_the_callers_ancestors_and_termd() {
    let w = World::new();
    let keeper = procs::look(w.pid(&w.idle(""))).unwrap().parent;
    for pid in [w.daemon(), keeper] {
        assert!(w.fails(2, &format!("kill-tree {pid}")).contains("part of termd"));
    }
    assert_eq!(w.shell("termctl kill-tree $$; echo $?").out, "2\n");
    assert_eq!(w.naps().len(), 1);
}
