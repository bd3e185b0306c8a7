//! What people are told when they mistype, and what a listing adds for them.

use crate::harness::*;

fn hint(w: &World, code: i32, line: &str) -> String {
    let error = w.fails(code, line).replace(w.dir.to_str().unwrap(), "~");
    format!("{line}\n  {}\n", error.lines().last().unwrap())
}

#[test]
fn a_mistake_gets_a_hint_at_what_was_meant() {
    let w = World::new();
    w.ok("thread new 3f2b8c1e-77aa --title 'Fix checkout'");
    w.ok("run --name web --thread checkout -- sleep 600");
    w.ok(&format!("run --cwd {} -- sleep 600", w.workspace("docs").display()));
    w.write("shop/build.sh", "true");
    let mistakes = [
        (2, "kill web"),
        (2, "screen web --wide"),
        (2, "send web echo hi"),
        (3, "stop checkout"),
        (3, "logs wbe"),
        (3, "stop :3000"),
        (3, "thread show 3f2b8c1e"),
        (3, "stop --thread 'fix checkout'"),
        (3, "ls --workspace docs"),
        (3, "answer checkout yes"),
        (127, "run A=b true"),
        (127, "run build.sh"),
        (127, "run api -- true"),
    ];
    insta::assert_snapshot!(mistakes.map(|(code, line)| hint(&w, code, line)).concat(), @r"
    kill web
      hint: `termctl stop` stops a terminal, and `termctl signal` sends it a signal
    screen web --wide
      hint: usage: termctl screen <TERMINAL>
    send web echo hi
      hint: put quotes around text of several words
    stop checkout
      hint: that is a thread; its terminals are `--thread checkout`
    logs wbe
      hint: did you mean web, which runs sleep 600?
    stop :3000
      hint: for a port or a pid, try `termctl who --port 3000` or `--pid 3000`
    thread show 3f2b8c1e
      hint: a thread is named by its whole id; did you mean 3f2b8c1e-77aa?
    stop --thread 'fix checkout'
      hint: a thread is named by its whole id; did you mean 3f2b8c1e-77aa?
    ls --workspace docs
      hint: did you mean ~/docs?
    answer checkout yes
      hint: no question is open
    run A=b true
      hint: a variable is set with --env NAME=VALUE
    run build.sh
      hint: for the file in that folder, write ./build.sh
    run api -- true
      hint: a terminal is named with --name api
    ");
}

#[test]
fn a_new_thread_that_is_nearly_an_old_one_is_pointed_out() {
    let w = World::new();
    let remark = |thread: &str| w.exits(0, &format!("run --thread {thread} -- true")).err;
    assert_eq!(["checkout", "checkout", "agent-1", "agent-2"].map(remark), ["", "", "", ""]);
    assert!(remark("chekout").contains("if you meant \"checkout\""));
}

#[test]
fn a_listing_in_a_window_adds_fresh_failures_and_questions_and_one_in_a_pipe_does_not() {
    let w = World::new();
    for (name, script) in [("fixed", "exit 1"), ("fixed", "exit 0"), ("broken", "echo no such table; exit 3")] {
        w.reaches(&w.sh(&format!("--name {name}"), script), "exited");
    }
    w.ok(&format!("stop {}", w.idle("--name stopped")));
    w.ok("thread new auth");
    let _asker = w.background("ask --thread auth 'JWT or sessions?'");
    until("the question", || w.json("thread show auth")["thread"]["status"] == "waiting");
    let mut window = w.window("ls", 80, 24);
    window.shows("JWT or sessions?");
    let shown = window.text();
    assert!(shown.contains("broken exited (3)  no such table") && shown.matches("failed").count() == 1, "{shown}");
    let piped = w.exits(0, "ls");
    assert_eq!(piped.out + &piped.err, "");
}

#[test]
fn a_subagent_is_listed_below_its_parent_whichever_started_first() {
    let w = World::new();
    for thread in ["main", "other", "helper --parent main"] {
        w.ok(&format!("thread new {thread}"));
    }
    for thread in ["helper", "other", "main"] {
        w.idle(&format!("--thread {thread}"));
    }
    let listing = w.ok("ls");
    let headings: Vec<_> = listing.lines().filter(|line| !line.contains('[')).collect();
    assert_eq!(headings, ["shop  ~/shop", "  main", "    helper", "  other"]);
}

#[test]
fn a_restart_can_wait_for_readiness_and_a_bad_pattern_stops_nothing() {
    let w = World::new();
    let id = w.sh("--name web --ready-text up", "mkdir $D/lock && echo up && $D/nap 600");
    w.fails(2, "restart web --ready-text (");
    assert_eq!(w.state(&id), "running");
    assert!(w.fails(1, "restart web --ready-text ^up").contains("File exists"));
}
