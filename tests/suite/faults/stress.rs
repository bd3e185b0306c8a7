//! Stops, pauses and starts while something else is suspended, hung, deleted or far too large.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::harness::*;
use crate::{COUNTER, skip};

#[test]
fn a_mount_that_does_not_answer_holds_up_only_those_who_use_it() {
    let w = World::new();
    // Nobody reads the device, so every request to the mount waits for as long as the holder lives.
    let mount =
        "mkdir $D/hung; exec 3<>/dev/fuse && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung $D/hung";
    if w.shell("test -w /dev/fuse && unshare -m true").code != 0 {
        return skip("a test that needs FUSE");
    }
    let script = format!("{mount}; termctl daemon start; touch $D/mounted; exec sleep 600");
    let holder = Background(w.program("unshare").args(["-m", "sh", "-c", &script]).spawn().unwrap());
    until("the mount", || w.has("mounted"));
    let other = w.idle("--name other");

    let lines = ["run --env PATH=$D/hung:/bin -- true", "run --cwd $D/hung/x -- true", "stop --workspace $D/hung/x"];
    let mut stuck = lines.map(|line| w.background(line));
    assert!(stuck.iter_mut().all(Background::is_waiting));
    w.ok(&format!("resume {}", w.ok("pause other")));
    w.ok(&format!("stop {}", w.idle("")));
    assert!(stuck.iter_mut().all(Background::is_running));
    assert_eq!(stuck.each_mut().map(Background::code), [1, 1, 1]);
    assert!(w.fails(1, lines[1]).contains("does not answer"));
    assert_eq!(w.live(), [other].into());
    drop(holder);
}

#[test]
fn a_suspended_keeper_hides_nothing_from_the_next_daemon() {
    let w = World::new();
    let id = w.idle("");
    let nap = w.naps().remove(0);
    procs::signal(nap.parent, Signal::SIGSTOP);
    w.crash();
    w.ok(&format!("pause {id}"));
    assert!(procs::is_frozen(nap.pid));
    procs::signal(nap.parent, Signal::SIGSTOP);
    assert_eq!(w.json(&format!("stop {id}"))["outcomes"][0]["result"], "graceful");
    assert_eq!(w.naps(), []);
}

#[test]
fn a_port_is_found_while_others_list_and_other_sockets_come_and_go() {
    let w = World::new();
    w.ok("daemon start");
    let churn = r#"while (1) { $s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1"); select undef, undef, undef, .003 }"#;
    let _churn = Background(w.program("perl").args(["-MIO::Socket::INET", "-e", churn]).spawn().unwrap());
    std::thread::scope(|scope| {
        let starts = scope.spawn(|| {
            for _ in 0..8 {
                let port = free_port();
                let server =
                    format!(r#"$s = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1:{port}"); sleep 600"#);
                let id = w.ok(&format!(
                    "run --ready-port {port} --ready-timeout 30s -- perl -MIO::Socket::INET -e {}",
                    quote(&server)
                ));
                assert_eq!(w.json(&format!("who --port {port}"))["terminal"]["id"], id);
            }
        });
        while !starts.is_finished() {
            w.live();
        }
    });
}

#[test]
fn a_restart_that_a_stop_called_off_stays_so_after_a_crash() {
    let w = World::with_config("grace = \"2s\"");
    let id = w.sh("--name web --ready-text ready", COUNTER);
    let mut restart = w.background("restart web");
    until("the restart's stop", || w.has("terms"));
    w.ok(&format!("stop {id} --no-wait"));
    w.crash();
    assert_eq!(restart.code(), 6);
    w.reaches(&id, "stopped");
    assert_eq!((w.live().len(), w.read("terms")), (0, "x".into()));
}

#[test]
fn a_stop_that_joined_another_still_takes_what_that_spared_after_a_crash() {
    let w = World::new();
    let id = w.sh("--ready-text ready", &format!("$D/nap 600 & {COUNTER}"));
    w.until_naps(1);
    w.ok(&format!("stop {id} --spare nap --grace 2s --no-wait"));
    until("the first stop", || w.has("terms"));
    w.ok(&format!("stop {id} --grace 1h --no-wait"));
    w.crash();
    w.reaches(&id, "stopped");
    assert_eq!((w.workload(), w.read("terms")), (vec![], "x".into()));
}

#[test]
fn a_timeout_signals_once_however_often_the_daemon_restarts() {
    let w = World::with_config("grace = \"3s\"");
    let id = w.sh("--timeout 3s", COUNTER);
    until("the timeout", || w.has("terms"));
    // If each restart began a new grace period, this would never end.
    until("the stop", || {
        w.ok("daemon restart");
        w.state(&id) == "stopped"
    });
    assert_eq!((w.read("terms"), &w.terminal(&id)["end_reason"]), ("x".into(), &json!("timeout")));
    assert_eq!(each(&w.json("audit")["entries"], "action"), ["stop"]);
}

#[test]
fn the_gate_opens_only_once_input_is_taken_again() {
    let w = World::new();
    let id = w.sh("--thread t", "for i in $(seq 60); do $D/nap 600 & done; cat");
    w.until_naps(60);
    for _ in 0..4 {
        let token = w.ok("pause --thread t");
        let script = format!("termctl gate --thread t && termctl send {id} x");
        let mut typist = Background(w.program("sh").args(["-c", &script]).spawn().unwrap());
        assert!(typist.is_waiting());
        w.ok(&format!("resume {token}"));
        assert_eq!(typist.code(), 0);
    }
}

#[test]
fn setting_the_wall_clock_moves_no_deadline() {
    if !crate::is_linux() {
        return;
    }
    // Retention does go by the date.
    let w = World::with_config("keep_ended = \"36500d\"");
    if w.shell("faketime -f +0 true").code != 0 {
        return skip("a test that needs faketime");
    }
    w.write("clock", "+0");
    let started = w.shell(
        "FAKETIME_TIMESTAMP_FILE=$D/clock FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 \
         LD_PRELOAD=$(faketime -m -f +0 printenv LD_PRELOAD) termd --detach",
    );
    assert_eq!(started.code, 0, "{started:?}");
    let (timed, paused, stopping) = (w.idle("--timeout 1h"), w.idle(""), w.sh("--ready-text ready", COUNTER));
    w.ok(&format!("pause {paused} --ttl 1h"));
    w.ok(&format!("stop {stopping} --grace 1h --no-wait"));

    w.write("clock", "+400d");
    w.ok(&format!("stop {stopping} --grace 2h --no-wait"));
    w.ok(&format!("resume {}", w.ok(&format!("pause {timed}"))));
    let times = each(&w.json("audit")["entries"], "at");
    assert_ne!(text(&times[0])[..4], text(&times[4])[..4], "the daemon's clock did not move");
    nothing_happens();
    assert_eq!([&timed, &paused, &stopping].map(|id| w.state(id)), ["running", "paused", "stopping"]);

    let (timed, paused) = (w.idle("--timeout 1s"), w.idle(""));
    w.ok(&format!("pause {paused} --ttl 1s"));
    w.ok(&format!("stop {stopping} --grace 1s --no-wait"));
    w.write("clock", "-400d");
    for (id, state) in [(timed, "stopped"), (paused, "running"), (stopping, "stopped")] {
        w.reaches(&id, state);
    }
}

#[test]
fn terminals_outlive_their_database_and_none_stays_frozen_without_a_token() {
    let w = World::new();
    let (running, paused) = (w.idle("--thread t --size 50x9"), w.idle("--thread u"));
    let pid = w.pid(&paused);
    w.ok("pause --thread u");
    let held = w.sh("--thread u", "touch $D/ran");
    w.ok("daemon stop");
    w.shell("rm $D/state/termd.db*");

    assert_eq!([&running, &paused, &held].map(|id| w.state(id)), ["running", "paused", "held"]);
    let found = w.terminal(&running);
    assert_eq!(
        (&found["thread_id"], &found["command"][1], &found["size"]["cols"]),
        (&json!("t"), &json!("600"), &json!(50))
    );
    assert!(procs::is_frozen(pid) && !w.has("ran"));
    w.ok("resume --all --force");
    until("the thaw and the start", || !procs::is_frozen(pid) && w.has("ran"));
    w.ok("stop --all");
    assert_eq!(w.workload(), []);
}

#[test]
fn a_deleted_folder_of_terminals_is_made_again() {
    let w = World::new();
    let old = w.idle("");
    std::fs::remove_dir_all(w.dir.join("state/terminals")).unwrap();
    w.printed(&w.sh("", "echo again"), "again");
    w.ok(&format!("stop {old}"));
    assert_eq!(w.naps(), []);
}

#[test]
fn many_large_screens_are_read_in_bounded_memory() {
    if !crate::is_linux() {
        return;
    }
    let w = World::new();
    let flood = r#"perl -e 'print "e\xcc\x81", "\e[65535b" x 3000, "end"; close STDOUT; sleep 600'"#;
    let ids: Vec<_> = (0..6).map(|_| w.sh("--size 1000x1000", flood)).collect();
    ids.iter().for_each(|id| until("the flood", || w.ok(&format!("logs --raw {id}")).ends_with("end")));
    let mut looks: Vec<_> = ids.iter().cycle().take(24).map(|id| w.background(&format!("screen {id}"))).collect();
    for look in &mut looks {
        look.output();
        assert_eq!(look.code(), 0);
    }
    assert!(procs::kib(w.daemon(), "status", "VmHWM") < 320 << 10);
}

#[test]
fn slow_screens_delay_no_stop_and_no_pause() {
    let w = World::new();
    let id = w.sh("", r"printf '\033]0;up\007'; exec $D/nap 600");
    until("the daemon to have read the output", || w.terminal(&id)["title"] == "up");
    // Whoever opens this log waits until the test opens it too.
    let log = termd_keeper::log::segment_path(&w.dir.join("state/terminals").join(&id), 0);
    std::fs::remove_file(&log).unwrap();
    assert_eq!(w.shell(&format!("mkfifo {}", log.display())).code, 0);
    let mut looks = [(); 24].map(|()| w.background(&format!("screen {id}")));
    assert!(looks[0].is_waiting());
    let other = w.idle("");
    w.ok(&format!("pause {other}"));
    w.ok(&format!("stop {other}"));
    assert!(looks.iter_mut().all(Background::is_running));
    let _release = std::fs::File::options().read(true).write(true).open(&log).unwrap();
    std::fs::remove_file(&log).unwrap();
}

#[test]
fn a_turn_and_a_thread_take_only_so_many_notes() {
    let w = World::new();
    w.write("note", "x".repeat(256 << 10));
    w.ok("thread new t");
    let fill = "termctl turn begin --thread t go && while termctl turn note --kind reasoning --thread t - < $D/note; do echo added; done";
    for _ in 0..5 {
        let done = w.shell(fill);
        assert!(done.err.contains("limit of 8 MiB") && done.out.matches("added").count() == 31, "{done:?}");
        w.ok("turn end --thread t");
    }
    assert_eq!(w.json("thread show t")["thread"]["turn_count"], 4);
}

#[test]
fn a_pause_of_everything_names_the_threads_at_work_and_only_the_latest_idle_ones() {
    let w = World::new();
    w.idle("--thread busy");
    w.ok("daemon stop");
    let db = rusqlite::Connection::open(w.dir.join("state/termd.db")).unwrap();
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
                INSERT INTO threads (sequence, id, title, workspace, parent_id, forked_from_id, permissions, closed, context_revision, preview, used_at)
 SELECT NULL, 'old' || i, NULL, x'2f', NULL, NULL, '[]', 0, 0, NULL,
                (SELECT max(used_at) FROM threads) + i FROM n";
    db.execute_batch(fill).unwrap();
    drop(db);
    let threads = w.json("pause --all")["thread_ids"].take();
    assert_eq!((threads.as_array().unwrap().len(), &threads[0]), (101, &json!("busy")));
    w.exits(124, "gate --thread old1 --timeout 50ms");
}

#[test]
fn hints_name_every_namesake_and_only_what_restart_can_do() {
    let w = World::new();
    let ids =
        ["a b", "c"].map(|name| w.idle(&format!("--name web --cwd {}", quote(w.workspace(name).to_str().unwrap()))));
    let error = w.fails(3, "stop web");
    assert!(ids.iter().all(|id| error.contains(id)), "{error}");

    std::fs::remove_dir_all(w.dir.join("a b")).unwrap();
    let error = w.fails(2, &format!("restart {}", ids[0]));
    assert_eq!(w.state(&ids[0]), "running");
    assert_eq!(w.shell(error.split('`').nth(1).unwrap()).code, 0);
    w.ok(&format!("restart {}", ids[0]));
}
