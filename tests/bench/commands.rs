//! Whole commands, from exec to exit.

use std::time::Duration;

use crate::harness::World;
use crate::*;

const IDLE_TERMINALS: usize = 500;

pub fn start_stop_list() {
    let w = with_tmux();
    let start = |n| {
        [
            time(w.command(&format!("run --name n{n} -- $D/nap 6000"))),
            time(tmux(&w, &format!("new -d -s n{n} $D/nap 6000"))),
        ]
    };
    let stop = |n| [time(w.command(&format!("stop n{n}"))), time(tmux(&w, &format!("kill-session -t =n{n}")))];
    compare("run / tmux new -d", "ms", medians(61, start), 1.0);
    compare("stop / tmux kill-session", "ms", medians(61, stop), 0.9);

    let empty = memory(&w);
    medians(IDLE_TERMINALS, start);
    bound("PSS per idle terminal", "KiB", (memory(&w) - empty) / IDLE_TERMINALS as f64, 72.0);
    w.ok("ls");
    let count = |key: &str| w.json("daemon status")[key].as_f64().unwrap();
    let scans = count("port_scans");
    compare("ls / tmux ls, 500 terminals", "ms", medians(21, |_| [time(w.command("ls")), time(tmux(&w, "ls"))]), 0.5);
    bound("descriptor scans in those listings", "", count("port_scans") - scans, 0.0);
    bound("screen models of silent terminals", "", count("screen_models"), 0.0);

    let ticks = || supervisors(&w).iter().map(|process| process.cpu_ticks).sum::<u64>();
    std::thread::sleep(Duration::from_secs(2));
    let before = ticks();
    std::thread::sleep(Duration::from_secs(3));
    bound("idle CPU in 3 s, 500 terminals", "ticks", (ticks() - before) as f64, 0.0);
}

pub fn pause() {
    let w = World::new();
    w.ok("thread new t0");
    for n in 1..=100 {
        w.ok(&format!("thread new t{n} --parent t{}", (n - 1) / 4));
        w.idle(&format!("--thread t{n}"));
    }
    let [pause, resume, starts] = medians(15, |_| {
        let starts = (0..10).map(|_| time(w.command("run --thread other -- $D/nap 6000"))).sum();
        w.ok("stop --thread other");
        [time(w.command("pause --thread t0")), time(w.command("resume --thread t0")), starts]
    });
    compare("pause 100 terminals / start 10", "ms", [pause, starts], 1.0);
    compare("resume 100 terminals / start 10", "ms", [resume, starts], 1.0);
}

pub fn hook() {
    let w = World::new();
    w.idle("--thread s");
    w.write("event", r#"{"hook_event_name":"PreToolUse","session_id":"s","turn_id":"1","tool_name":"Bash","tool_input":{"command":"ls"}}"#);
    let round = |_| {
        let mut hook = w.command("hook codex");
        hook.stdin(std::fs::File::open(w.dir.join("event")).unwrap());
        [time(hook), time(w.command("ls"))]
    };
    compare("hook / ls of one terminal", "ms", medians(301, round), 1.2);
}
