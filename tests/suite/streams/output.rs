//! Logs and waits.

use crate::harness::*;

#[test]
fn every_byte_comes_before_the_status_under_load() {
    let w = World::new();
    let expected: String = (1..=20_000).map(|number| format!("{number}\n")).collect();
    let check = || {
        let id = w.sh("", "seq 20000; exit 7");
        w.exits(7, &format!("wait {id}"));
        assert!(w.exits(0, &format!("logs {id}")).out == expected);
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (0..50).for_each(|_| check())))));
}

#[test]
fn logs_are_plain_or_raw_and_can_be_read_in_parts() {
    let w = World::new();
    let id = w.sh("", r"printf '\033[31mone\033[0m\n10%%\r100%%\nthree\nprompt> '");
    w.ok(&format!("wait {id}"));
    assert_eq!(w.exits(0, &format!("logs {id}")).out, "one\n100%\nthree\nprompt> ");
    assert!(w.ok(&format!("logs {id} --raw")).starts_with("\x1b[31mone\x1b[0m\r\n10%\r100%\r\n"));
    assert_eq!(w.ok(&format!("logs {id} --tail 2")), "three\nprompt>");
    let rest = w.json(&format!("logs {id} --from 24"));
    assert_eq!(rest, serde_json::json!({"text": "three\nprompt> ", "next_offset": 39, "dropped_bytes": 0}));
}

#[test]
fn a_follower_gets_each_line_once_across_a_restart_and_a_crash() {
    let w = World::new();
    let id = w.sh("", "for n in 1 2 3; do echo line $n; until [ -e $D/go$n ]; do sleep .02; done; done; printf end");
    let mut follower = w.window(&format!("logs -f {id}"), 80, 24);
    follower.shows("line 1");
    w.ok("daemon restart");
    w.write("go1", "");
    follower.shows("line 2");
    w.crash();
    for name in ["go2", "go3"] {
        w.write(name, "");
    }
    follower.shows("end");
    assert_eq!((follower.process.code(), follower.text()), (0, "line 1\r\nline 2\r\nline 3\r\nend".into()));
}

#[test]
fn a_flood_ties_neither_the_keeper_nor_the_command_to_a_core() {
    if !crate::is_linux() {
        return;
    }
    let w = World::new();
    let command = w.pid(&w.sh("--ready-text done", "head -c 4000000 /dev/zero | tr '\\0' x; echo done; cat"));
    let cores = |pid: i32| w.shell(&format!("grep Cpus_allowed_list /proc/{pid}/status")).out;
    let keeper = procs::look(command).unwrap().parent;
    assert_eq!([cores(keeper), cores(command)], [(); 2].map(|()| cores(std::process::id() as i32)));
}

#[test]
fn a_flood_stays_within_its_cap_and_disturbs_nobody() {
    for flood in ["yes", "yes | tr -d '\\n'", "printf '\\033]0;'; yes"] {
        let w = World::with_config("log_limit = \"256KiB\"");
        let id = w.sh("", &format!("({flood}) | head -c 6000000; touch $D/done; $D/nap 600"));
        let _stalled = w.background(&format!("logs -f --raw {id}"));
        w.exits(3, &format!("wait {}", w.sh("", "exit 3")));
        w.until_naps(1);
        let log = w.json(&format!("logs {id} --raw"));
        let (kept, dropped) = (text(&log["text"]).len() as u64, log["dropped_bytes"].as_u64().unwrap());
        assert!(kept <= 256 << 10 && dropped > 5_000_000 && kept + dropped == log["next_offset"], "{kept} {dropped}");
        assert_eq!(w.json(&format!("screen {id}"))["lines"].as_array().unwrap().len(), 30);
        w.ok(&format!("stop {id}"));
    }
}

#[test]
fn waits_match_plain_text_across_reads_and_say_why_they_failed() {
    let w = World::new();
    let id = w.sh("", r"printf 'rea\033[1m'; sleep .2; printf 'dy\n'; $D/nap 600");
    w.ok(&format!("wait {id} --text ^ready$"));
    w.ok(&format!("wait {id} --idle 100ms"));
    w.fails(124, &format!("wait {id} --text ready --from 12 --timeout 100ms"));
    w.fails(124, &format!("wait {id} --timeout 100ms"));
    w.fails(125, "wait no-such-name");
    w.fails(3, "wait no-such-name --text x");
    w.ok(&format!("signal {id} TERM"));
    w.exits(143, &format!("wait {id}"));
    w.fails(1, &format!("wait {id} --text never"));
}

#[test]
fn retention_forgets_only_what_has_ended() {
    let w = World::new();
    for thread in ["paused", "unused"] {
        w.ok(&format!("thread new {thread}"));
    }
    w.ok("pause --thread paused");
    let live = w.idle("--thread busy");
    w.reaches(&w.sh("", "echo bye"), "exited");
    w.write("state/config.toml", "keep_ended = \"1ms\"\nkeep_threads = \"1ms\"");
    w.ok("daemon restart");
    until("the sweep", || {
        w.ok("ls --ended -q") == live && each(&w.json("thread ls")["threads"], "id") == ["paused", "busy"]
    });
}

#[test]
fn the_total_log_limit_costs_the_oldest_ended_logs() {
    let w = World::with_config("total_log_limit = \"100KiB\"");
    let [old, new] = [(); 2].map(|()| {
        let id = w.sh("", "seq 10000");
        w.reaches(&id, "exited");
        id
    });
    until("the sweep", || w.json(&format!("logs {old}"))["text"] == "");
    assert_eq!(w.json(&format!("logs {old}"))["dropped_bytes"], 58_894);
    assert!(w.ok(&format!("logs {new}")).ends_with("10000"));
}

#[test]
fn escapes_after_the_last_line_do_not_count_towards_a_tail() {
    let w = World::new();
    let id = w.sh("", r"printf 'a\nb\nc\n\033[0m'");
    w.ok(&format!("wait {id}"));
    assert_eq!(w.ok(&format!("logs {id} --tail 2")), "b\nc");
}
