//! `run --pipe`.

use nix::sys::signal::Signal;

use crate::harness::*;

const PIPED: &str = "termctl run --pipe --attach --";

#[test]
fn with_no_pty_the_log_has_the_bytes_and_all_else_is_the_same() {
    let w = World::new();
    let id = w.sh(
        "--pipe --ready-text c",
        r"[ -t 0 -o -t 1 -o -t 2 ] || printf 'a\0\n'; echo b >&2; cat; echo c; setsid $D/nap 600 & wait",
    );
    assert_eq!(w.ok(&format!("logs {id} --raw")), "a\0\nb\nc");
    for line in ["attach {}", "send {} x", "screen {}", "resize {} 80x24"] {
        assert!(w.fails(6, &line.replace("{}", &id)).contains("--pipe"));
    }
    let nap = w.until_naps(1)[0].pid;
    w.ok(&format!("pause {id}"));
    w.crash();
    assert!(procs::is_frozen(nap));
    w.ok(&format!("stop {id}"));
    assert_eq!(w.workload(), []);
}

#[test]
fn attached_it_behaves_in_a_pipeline_as_the_bare_command_does() {
    let w = World::new();
    w.write("shop/lines", "one\ntwo\n");
    for script in [
        "RUN sh -c 'echo out; echo err >&2; exit 3'",
        "seq 400000 | RUN cat | (sleep .3; cksum)",
        "(RUN sh -c 'read first; echo got $first'; cat) <lines",
        "(RUN yes; echo $? >&2) | head -1",
        r#"(RUN perl -e '$SIG{PIPE} = "IGNORE"; 1 while syswrite STDOUT, "y\n"; exit 5'; echo $? >&2) | head -1"#,
        "echo $(RUN sh -c '(sleep .5; echo late) & echo early')",
        "RUN sh -c 'kill $$' 2>/dev/null",
        "RUN sh -c 'for n in 1 2 3; do echo out; echo err >&2; done' 2>&1",
        "RUN sh -c '(until [ -e $D/over ]; do echo more; sleep .01; done) &' >/dev/null 2>&1; touch $D/over; sleep .2; rm $D/over",
    ] {
        let [bare, piped] = ["env", PIPED].map(|run| w.shell(&format!("{}; exit $?", script.replace("RUN", run))));
        assert_eq!((piped.code, piped.out), (bare.code, bare.out), "{script}");
        assert_eq!(piped.err, bare.err.replace("Terminated\n", ""), "{script}");
    }
    assert_eq!(w.shell(&format!("{PIPED} no-such-program")).code, 127);
    assert_eq!(w.shell("ls -A $D/state | grep '^[.]'").out, "");
}

#[test]
fn a_slow_reader_slows_the_program_and_needs_no_daemon() {
    let w = World::new();
    let mut reader = w.background("run --pipe --attach --name flood -- sh -c 'seq 3000000; touch $D/done'");
    until("the first output", || finish(&mut w.command("logs flood --tail 1")).out.len() > 1);
    w.crash();
    assert!(reader.is_waiting() && !w.has("done"));
    assert_eq!((reader.output().lines().count(), reader.code()), (3_000_000, 0));
}

#[test]
fn signals_reach_the_command_and_it_outlives_a_client_that_is_killed() {
    let w = World::new();
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let script = "trap 'exit 7' TERM; while echo tick; do sleep .02; done";
        let mut client = w.background(&format!("run --pipe --attach --name {signal} -- sh -c {}", quote(script)));
        let ticks = || finish(&mut w.command(&format!("logs {signal}"))).out.len();
        until("a tick", || ticks() > 10);
        procs::signal(client.0.id() as i32, signal);
        assert_eq!(client.code(), if signal == Signal::SIGTERM { 7 } else { -1 });
        let before = ticks();
        until("more ticks", || signal == Signal::SIGTERM || ticks() > before + 20);
    }
}

#[test]
fn a_restart_policy_keeps_the_pipes() {
    let w = World::new();
    let done =
        w.exits(1, "run --pipe --attach --name job --restart on-failure --max-restarts 1 -- sh -c 'echo try; exit 1'");
    assert_eq!(
        (done.out, w.ok("logs job --raw")),
        ("try\ntry\n".into(), "try\n[termd: exit 1; restart 1]\ntry".into())
    );
}

#[test]
fn a_command_that_is_cancelled_while_it_is_held_never_runs() {
    let w = World::new();
    let token = w.ok("pause --all");
    let mut client = w.background("run --pipe --attach -- touch $D/ran");
    until("the start to be held", || w.live().len() == 1);
    procs::signal(client.0.id() as i32, Signal::SIGTERM);
    assert_eq!(client.code(), 143);
    w.ok(&format!("resume {token}"));
    assert!(w.live().is_empty() && !w.has("ran"));
}
