//! Filters narrow a scope, and never widen one.

use serde_json::json;

use crate::harness::*;

#[test]
fn no_match_changes_nothing() {
    let w = World::new();
    let id = w.idle("--thread t --label job=7");
    for filter in ["--label job=8", "--label job=7 --older-than 1h", "--idle 1h"] {
        for verb in ["stop", "pause", "restart", "logs"] {
            w.ok(&format!("{verb} --thread t {filter}"));
            w.fails(2, &format!("{verb} {filter}"));
        }
        assert_eq!(w.ok(&format!("ls -q {filter}")), "");
        assert_eq!(w.shell(&format!("TERMD_THREAD=t termctl stop {filter}")).code, 0);
        w.exits(9, &format!("pause --all {filter} -- sh -c 'exit 9'"));
    }
    w.fails(2, "stop --all --label job=8 --label job=7");
    assert_eq!((w.state(&id), w.naps().len(), w.ok("audit")), ("running".into(), 1, String::new()));
}

#[test]
fn a_filter_picks_the_terminals_that_match_now_and_no_thread() {
    let w = World::new();
    let [job, other] = ["7", "8"].map(|job| w.idle(&format!("--thread t --label job={job}")));
    let paused = w.json("pause --thread t --label job=7");
    assert_eq!((&paused["terminal_ids"], &paused["thread_ids"]), (&json!([job]), &json!([])));
    assert!(procs::is_frozen(w.pid(&job)) && !procs::is_frozen(w.pid(&other)));
    assert_eq!(w.state(&w.idle("--thread t --label job=7")), "running");
    w.ok(&format!("resume {}", text(&paused["token"])));
    assert_eq!(w.ok("restart --all --label job=7").lines().count(), 2);
    w.ok("stop --all --label job=7 --older-than 0");
    assert_eq!((w.live(), w.naps().len()), ([other].into(), 1));
}

#[test]
fn paused_time_is_not_idle_time_even_across_a_crash() {
    let w = World::new();
    let paused = w.sh("--ready-text once", "echo once; exec $D/nap 600");
    let token = w.ok(&format!("pause {paused}"));
    let [_, quiet] =
        ["while echo more; do sleep .05; done", "echo once; exec $D/nap 600"].map(|script| w.sh("", script));
    until("one to be idle", || w.ok("ls -q --idle 3s") == quiet);
    w.ok(&format!("resume {token}"));
    w.crash();
    assert_eq!(w.ok("ls -q --idle 3s"), quiet);
}
