//! Restarts, replacements and reruns: what calls them off, and whose readiness counts.

use crate::harness::{World, free_port, until};
use crate::{COUNTER, LISTENER};

#[test]
fn a_restart_takes_nothing_from_its_callers_environment_unless_asked() {
    let mut w = World::new();
    w.env.insert("MODE", "dev".into());
    w.sh("--name web --ready-text ]", "echo [$MODE$TOKEN]; exec $D/nap 600");
    w.env.extend([("MODE", "prod".into()), ("TOKEN", "!".into())]);
    for (flag, printed) in [("", "[dev]"), ("--update-env", "[prod!]")] {
        assert_eq!(w.ok(&format!("logs {}", w.ok(&format!("restart web {flag}")))), printed);
    }
}

#[test]
fn a_command_that_its_timeout_stops_never_passes_and_one_that_was_over_keeps_its_status() {
    let w = World::new();
    w.exits(124, "run --pipe --attach --timeout 1s -- sh -c 'trap \"exit 0\" TERM; $D/nap 600 & wait'");
    let over = w.sh("--timeout 2s", "$D/nap 600 & exit 3");
    w.reaches(&over, "stopped");
    w.exits(3, &format!("wait {over}"));
}

#[test]
fn any_stop_calls_off_a_replacement() {
    for stop in ["web", "--workspace .", "--all --label job=7"] {
        let w = World::new();
        let old = w.sh("--name web --label job=7 --grace 10m --ready-text ready", COUNTER);
        let mut replacing = w.background("run --name web --replace -- $D/nap 600");
        w.reaches(&old, "stopping");
        w.ok(&format!("stop {stop} --force"));
        assert_eq!((replacing.code(), w.workload().len()), (6, 0), "{stop}");
    }
}

#[test]
fn a_filtered_stop_calls_off_the_restart_of_what_has_ended_already() {
    let w = World::new();
    let quick = w.idle("--label job=7");
    w.sh("--label job=7 --grace 10m --ready-text ready", COUNTER);
    let mut restarting = w.background("restart --workspace .");
    w.reaches(&quick, "stopped");
    w.ok("stop --all --label job=7 --force");
    assert_eq!((restarting.code(), w.workload().len()), (6, 0));
}

#[test]
fn neither_an_earlier_runs_text_nor_termds_own_line_makes_a_run_ready() {
    let w = World::new();
    let flags = "--name web --reuse --restart on-failure --max-restarts 100 --ready-text 'listening|restart'";
    let command = "-- sh -c 'mkdir $D/once || exec $D/nap 600; echo listening; until test -e $D/crash; do sleep .05; done; exit 1'";
    w.ok(&format!("run {flags} {command}"));
    w.write("crash", "");
    w.until_naps(1);
    w.exits(124, &format!("run {flags} --ready-timeout 500ms {command}"));
}

#[test]
fn a_slow_crash_loop_ends_unless_its_runs_become_ready() {
    let w = World::new();
    let run = |text: &str| {
        let flags = format!("--restart always --max-restarts 1 --ready-text {text} --ready-timeout 0s");
        crate::harness::finish(
            &mut w
                .command(&format!("run {flags} -- sh -c 'mkdir $D/{text} 2>/dev/null && exit 1; echo up; sleep 10.2'")),
        )
        .out
        .trim()
        .to_owned()
    };
    let (never, ready) = (run("never"), run("up"));
    w.reaches(&never, "exited");
    assert_eq!(w.terminal(&never)["restarts"], 1);
    until("the count is reset", || w.terminal(&ready)["restarts"] == 2);
}

#[test]
fn a_policy_that_gives_up_leaves_nothing() {
    let w = World::new();
    let id = w.sh("--restart on-failure --max-restarts 1", "$D/nap 600 & exit 1");
    w.reaches(&id, "exited");
    w.exits(1, &format!("wait {id}"));
    assert_eq!(w.naps(), []);
}

#[test]
fn a_command_that_would_run_for_ever_ends_with_its_reader() {
    let w = World::new();
    for pipe in ["--pipe", ""] {
        let done =
            w.shell(&format!("termctl run {pipe} --attach --restart always --max-restarts 9999 -- yes | head -n 1"));
        assert_eq!((done.out.trim(), w.live().len()), ("y", 0), "{pipe}");
    }
}

#[test]
fn a_wait_says_what_it_sees() {
    let w = World::new();
    w.idle("--auto-port --ready-cmd 'test {port} = $PORT'");
    w.window("run --ready-cmd no-such-check -- $D/nap 600", 200, 24).shows("a program in it is not found");
    w.write("server.sh", LISTENER);
    w.window(&format!("run --ready-port {} -- sh $D/server.sh", free_port()), 200, 24).shows("it listens on :");
    w.sh("--name deaf --grace 10m --ready-text ready", COUNTER);
    w.window("wait deaf --text never", 200, 24).shows("to print /never/; its last line is: ready");
    w.window("restart deaf", 200, 24).shows("deaf to end");
}

#[test]
fn each_new_run_follows_the_link_to_its_folder_again() {
    let w = World::new();
    let deploy = |release: &str| {
        w.write(&format!("{release}/version"), format!("{release}\n"));
        assert_eq!(w.shell(&format!("ln -sfn {release} $D/current")).code, 0);
    };
    deploy("one");
    let run = "termctl run --restart always --ready-text . -- sh -c 'cat version; exec $D/nap 600'";
    let first = w.shell(&format!("cd $D/current && {run}")).out;
    deploy("two");
    let second = w.ok(&format!("restart {first}"));
    assert_eq!(w.ok(&format!("logs {second}")), "two");
    deploy("three");
    w.ok(&format!("signal {second} TERM"));
    w.printed(&second, "three");
    assert_eq!(w.terminal(&second)["workspace"], w.dir.join("three").to_str().unwrap());
}
