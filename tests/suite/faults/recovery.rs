//! What becomes of terminals when the daemon, a keeper or the machine goes away.

use nix::sys::signal::Signal;

use crate::harness::*;

#[test]
fn output_and_status_are_kept_while_there_is_no_daemon() {
    let w = World::new();
    let id = w.sh("--thread t", "until [ -e $D/go ]; do sleep .02; done; seq 100000; touch $D/done; exit 5");
    w.crash();
    w.write("go", "");
    until("the program to finish unattended", || w.has("done"));
    w.exits(5, &format!("wait {id}"));
    assert_eq!(w.ok(&format!("logs {id}")).lines().count(), 100_000);
    assert_eq!(w.terminal(&id)["thread_id"], "t");
}

#[test]
fn a_held_start_keeps_its_environment_across_a_crash() {
    let w = World::new();
    let token = w.ok("pause --all");
    let id = w.sh("--env X=it", "echo got-$X");
    w.crash();
    assert_eq!(w.state(&id), "held");
    w.ok(&format!("resume {token}"));
    w.printed(&id, "got-it");
}

#[test]
fn a_stop_goes_on_after_a_crash_with_no_second_signal() {
    let w = World::new();
    let id = w.sh("", "trap 'echo >> $D/terms' TERM; while :; do $D/nap 600; done");
    w.until_naps(1);
    w.ok(&format!("stop {id} --grace 2s --no-wait"));
    until("the signal", || w.has("terms"));
    w.crash();
    w.reaches(&id, "stopped");
    assert_eq!((w.read("terms"), w.workload()), ("\n".into(), vec![]));
    until("the audit entry", || w.json("audit")["entries"][0]["result"] != "pending");
}

#[test]
fn what_a_killed_keeper_leaves_stays_listed_and_stoppable() {
    let w = World::new();
    let (plain, leaky) = (w.idle(""), w.sh("", "setsid $D/nap 600 & wait"));
    w.until_naps(2);
    for id in [&plain, &leaky] {
        procs::signal(procs::look(w.pid(id)).unwrap().parent, Signal::SIGKILL);
    }
    w.reaches(&plain, "lost");
    w.fails(125, &format!("wait {plain}"));
    w.reaches(&leaky, "lingering");
    w.crash();
    let outcome = w.json(&format!("stop {leaky}"))["outcomes"][0].take();
    assert_eq!((&outcome["verified"], w.workload()), (&(w.containment() == "cgroup").into(), vec![]));
}

#[test]
fn services_whose_keepers_were_killed_are_found_again_by_each_new_daemon() {
    let w = World::new();
    let ids: Vec<_> = (0..8).map(|_| w.idle("--pipe --restart always")).collect();
    w.until_naps(ids.len());
    for id in &ids {
        procs::signal(procs::look(w.pid(id)).unwrap().parent, Signal::SIGKILL);
        w.reaches(id, "lingering");
    }
    for _ in 0..30 {
        w.ok("daemon restart");
        assert_eq!(w.ok("ls -q").lines().collect::<Vec<_>>(), ids);
    }
    w.ok("stop --all");
    assert_eq!(w.naps(), []);
}

#[test]
fn a_reused_pid_or_a_record_from_another_boot_is_lost_and_nobody_is_signalled() {
    if !crate::is_linux() {
        return;
    }
    for rebooted in [false, true] {
        let w = World::new();
        let id = w.idle("");
        let command = procs::look(w.pid(&id)).unwrap();
        w.crash();
        procs::signal(command.parent, Signal::SIGKILL);
        w.until_naps(0);
        // Start times are in hundredths of a second, and a real reuse of a pid takes longer than that.
        nothing_happens();
        let mut stranger = w.bystander();
        let db = rusqlite::Connection::open(w.dir.join("state/termd.db")).unwrap();
        let sql = "UPDATE terminals SET record = json_set(record, '$.started.pid', ?1, '$.started.identity.pid', ?1,
                   '$.stop', json('{\"reason\":\"stop\",\"signal\":15,\"deadline\":0,\"spare\":[],\"signalled\":false}'))";
        db.execute(sql, [stranger.0.id()]).unwrap();
        if rebooted {
            let start = std::fs::read_to_string(format!("/proc/{}/stat", stranger.0.id()))
                .unwrap()
                .split(' ')
                .nth(21)
                .unwrap()
                .parse::<i64>()
                .unwrap();
            let sql = "UPDATE terminals SET record = json_set(record, '$.boot', 1, '$.started.identity.boot', 1, '$.started.identity.start', ?)";
            db.execute(sql, [start]).unwrap();
        }
        drop(db);
        assert_eq!(w.state(&id), "lost");
        assert_eq!(w.json(&format!("stop {id}"))["outcomes"][0]["delivered"], false);
        assert!(stranger.is_waiting());
    }
}

#[test]
fn a_daemon_started_inside_a_terminal_is_no_member_of_it() {
    let w = World::new();
    let host = w.sh("", "until [ -e $D/go ]; do sleep .02; done; termctl ls; termd; echo status $?; sleep 600");
    w.crash();
    w.write("go", "");
    until("the autostart", || finish(&mut w.command("daemon status")).code == 0);
    w.printed(&host, "status 6");
    let (daemon, other) = (w.daemon(), w.idle(""));
    w.ok(&format!("stop {host}"));
    assert_eq!((w.state(&host), w.state(&other), w.daemon()), ("stopped".into(), "running".into(), daemon));
}

#[test]
fn an_upgrade_in_place_keeps_the_same_processes() {
    let w = World::new();
    let install =
        format!("mkdir -p $D/bin; rm -f $D/bin/*; cd $(dirname {TERMCTL}); cp termd termd-keeper termctl $D/bin");
    let old = w.shell(&format!("({install}); $D/bin/termctl run -- cat")).out;
    let (pid, daemon) = (w.pid(&old), w.daemon());
    assert_eq!(w.shell(&format!("({install}); $D/bin/termctl run -- true && $D/bin/termctl daemon restart")).code, 0);
    assert!(w.daemon() != daemon && w.pid(&old) == pid);
    w.ok(&format!("send {old} still-here --enter --eof"));
    w.ok(&format!("wait {old}"));
    assert_eq!(w.ok(&format!("logs {old}")), "still-here\nstill-here");
}

#[test]
fn a_stop_that_is_repeated_after_a_crash_reports_all_its_terminals_and_is_audited_once() {
    let w = World::new();
    let ids = [w.idle("--thread k"), w.sh("--thread k --ready-text deaf", "trap '' TERM; echo deaf; $D/nap 600")];
    let mut stop = w.background("--json stop --thread k --grace 10m");
    w.reaches(&ids[0], "stopped");
    w.crash();
    let later = w.idle("--thread k");
    assert!(stop.is_waiting());
    w.ok(&format!("stop --force {}", ids[1]));
    let outcomes = serde_json::from_str::<serde_json::Value>(&stop.output()).unwrap()["outcomes"].take();
    assert_eq!(each(&outcomes, "terminal_id"), ids);
    assert_eq!(each(&outcomes, "result"), ["graceful", "forced"]);
    assert_eq!(
        (w.state(&later), each(&w.json(&format!("audit {}", ids[0]))["entries"], "action").len()),
        ("running".into(), 1)
    );
}

#[test]
fn a_wait_by_name_stays_with_its_terminal_across_a_restart() {
    let w = World::new();
    let first = w.sh("--name job", "until [ -e $D/go ]; do sleep 0.05; done; exit 7");
    let mut wait = w.background("wait job");
    assert!(wait.is_waiting());
    procs::signal(wait.0.id() as i32, Signal::SIGSTOP);
    w.ok("daemon restart");
    w.write("go", "");
    w.reaches(&first, "exited");
    w.sh("--name job", "exit 0");
    procs::signal(wait.0.id() as i32, Signal::SIGCONT);
    assert_eq!(wait.code(), 7);
}

#[test]
fn starts_go_on_when_the_template_of_keepers_or_its_standby_is_killed_or_suspended() {
    let w = World::new();
    let first = w.idle("");
    for (index, signal) in [(0, Signal::SIGKILL), (0, Signal::SIGSTOP), (1, Signal::SIGKILL), (1, Signal::SIGSTOP)] {
        until("a template and its standby", || w.template_and_standby().len() == 2);
        let victim = w.template_and_standby()[index];
        w.fails(2, &format!("kill-tree {victim}"));
        procs::signal(victim, signal);
        // A standby can serve one start without its template.
        assert_eq!([w.state(&w.idle("")), w.state(&w.idle("")), w.state(&first)], ["running"; 3]);
        assert!(procs::is_gone(victim) || !procs::is_frozen(victim));
    }
    w.ok("stop --all");
    w.ok("daemon stop");
    until("nothing to be left", || w.processes().is_empty());
}

#[test]
fn a_tree_that_is_frozen_when_the_daemon_dies_is_thawed_by_the_next() {
    let w = World::new();
    let tree =
        Background(w.program("sh").args(["-c", &format!("exec > $D/said; {}", crate::COUNTER)]).spawn().unwrap());
    until("it is ready", || w.read("said").contains("ready"));
    let pid = tree.0.id() as i32;
    let killing = w.background(&format!("kill-tree {pid} --grace 10m"));
    until("the stop is under way", || w.has("terms"));
    drop(killing);
    // The daemon does the same for a moment at each step.
    procs::signal(pid, nix::sys::signal::Signal::SIGSTOP);
    until("it is frozen", || procs::is_frozen(pid));
    w.crash();
    w.ok("ls");
    until("it is thawed", || !procs::is_frozen(pid));
}
