//! Restart policies.

use nix::sys::signal::Signal;

use crate::harness::*;

/// Counts its runs in `$D/runs`, and has this run's number in `$n`.
const COUNT: &str = "echo >> $D/runs; n=$(wc -l < $D/runs); echo run-$n;";

fn runs(w: &World) -> usize {
    w.read("runs").len()
}

/// A terminal that is in a delay of 1.6 s before its sixth run, which stays up.
fn in_a_long_delay(w: &World, flags: &str) -> String {
    let id =
        w.sh(&format!("--restart on-failure {flags}"), &format!("{COUNT} [ $n -gt 5 ] && exec $D/nap 600; exit 3"));
    until("the fifth run to end", || runs(w) == 5 && w.terminal(&id)["exit_code"] == 3);
    id
}

#[test]
fn a_failed_command_runs_again_in_the_same_terminal_after_its_leftovers_are_stopped() {
    let w = World::new();
    let script = format!("{COUNT} [ $n = 3 ] && exec $D/nap 600; stty -echo; printf half; setsid $D/nap 600 & exit 1");
    let mut window =
        w.window(&format!("run --name web --attach --restart on-failure -- sh -c {}", quote(&script)), 80, 24);
    window.shows("run-3");
    let lines = "run-1\nhalf\n[termd: exit 1; restart 1]\nrun-2\nhalf\n[termd: exit 1; restart 2]\nrun-3";
    assert_eq!(w.ok("logs web"), lines);
    assert_eq!(w.until_naps(1)[0].pid, w.pid("web"));
    assert!(w.ok("ls").contains("running, 2 restarts"));
    w.ok("send web echoed");
    window.shows("echoed");
    assert_eq!(w.json("stop web")["outcomes"][0]["verified"], w.containment() != "scan");
    nothing_happens();
    assert_eq!((runs(&w), w.state("web"), w.workload()), (3, "stopped".into(), vec![]));
}

#[test]
fn wait_gives_the_last_status_after_the_last_run() {
    let w = World::new();
    let id = w.sh("--restart always --max-restarts 2", &format!("{COUNT} exit $((n - 1))"));
    w.exits(2, &format!("wait {id}"));
    w.reaches(&id, "exited");
    assert_eq!((runs(&w), w.terminal(&id)["restarts"].as_u64()), (3, Some(2)));
    w.ok(&format!("wait {}", w.sh("--restart on-failure", COUNT)));
    w.exits(1, &format!("wait {}", w.sh("--restart always --max-restarts 0", &format!("{COUNT} false"))));
    assert_eq!(runs(&w), 5);
}

#[test]
fn a_command_that_succeeds_and_leaves_children_runs_again_only_when_they_have_gone() {
    let w = World::new();
    let id = w.sh("--restart always", &format!("{COUNT} $D/nap 600 &"));
    w.reaches(&id, "lingering");
    nothing_happens();
    assert_eq!(runs(&w), 1);
    procs::signal(w.until_naps(1)[0].pid, Signal::SIGKILL);
    until("the second run", || runs(&w) == 2);
}

#[test]
fn a_stop_during_the_delay_ends_it_with_the_last_status() {
    let w = World::new();
    let id = in_a_long_delay(&w, "");
    assert_eq!(w.json(&format!("stop {id} --grace 10m"))["outcomes"][0]["result"], "graceful");
    assert_eq!(w.state(&id), "stopped");
    assert_eq!(w.terminal(&id)["exit_code"], 3);
    until("its keeper to go", || w.processes().len() == 1 + w.template_and_standby().len());
}

#[test]
fn a_pause_holds_the_next_run_even_across_a_crash() {
    let w = World::new();
    let id = in_a_long_delay(&w, "");
    let token = w.ok(&format!("pause {id}"));
    w.crash();
    assert_eq!(w.state(&id), "paused");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(runs(&w), 5);
    w.ok(&format!("resume {token}"));
    w.until_naps(1);
    assert_eq!((runs(&w), w.terminal(&id)["restarts"].as_u64()), (6, Some(5)));
}

#[test]
fn no_run_is_lost_or_doubled_whenever_the_daemon_dies() {
    let w = World::new();
    let id = w.sh("--restart on-failure --max-restarts 4", &format!("{COUNT} $D/nap 600 & exit 7"));
    let mut random = fastrand::Rng::with_seed(3);
    while w.state(&id) != "exited" {
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..120)));
        w.crash();
    }
    w.exits(7, &format!("wait {id}"));
    assert_eq!((runs(&w), w.naps().len()), (5, 0));
}

#[test]
fn the_timeout_and_the_owner_cover_all_runs() {
    let w = World::new();
    let timed = w.sh("--restart always --max-restarts 1000 --timeout 1s", "$D/nap .1");
    w.reaches(&timed, "stopped");
    assert_eq!(w.terminal(&timed)["end_reason"], "timeout");

    let owner = w.bystander();
    let owned = in_a_long_delay(&w, &format!("--owner-pid {}", owner.0.id()));
    drop(owner);
    w.reaches(&owned, "stopped");
    assert_eq!(w.terminal(&owned)["end_reason"], "lease");
}

#[test]
fn a_program_that_is_missing_at_a_rerun_is_one_more_failure() {
    let w = World::new();
    w.write("shop/once", "#!/bin/sh\nmv once away; exit 1\n");
    w.shell("chmod +x once");
    let id = w.ok("run --restart on-failure -- ./once");
    w.printed(&id, "[termd: cannot execute ./once: No such file");
    w.shell("printf '#!/bin/sh\\necho back\\n' > away; mv away once");
    w.ok(&format!("wait {id}"));
    w.printed(&id, "back");
}

#[test]
fn passing_the_memory_limit_is_a_failure_even_if_the_command_then_exits_0() {
    let w = World::new();
    let hog = r#"perl -e '$SIG{TERM} = sub { exit }; $block = "x" x (80 << 20); sleep 600'"#;
    let id = w.sh("--restart on-failure --max-restarts 1 --memory-limit 50MiB", &format!("{COUNT} exec {hog}"));
    w.reaches(&id, "stopped");
    assert_eq!((runs(&w), text(&w.terminal(&id)["end_reason"])), (2, "memory".into()));
    w.printed(&id, "over its memory limit; restart 1");
}
