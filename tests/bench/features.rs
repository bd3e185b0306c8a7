//! What adoption, history and times cost, each beside a yardstick.

use std::time::Duration;

use crate::harness::World;
use crate::harness::agent::{Agent, Kind};
use crate::*;

pub fn adoption() {
    if !is_isolated("adoption") {
        return;
    }
    let w = World::new();
    let _others: Vec<_> = (0..1000).map(|_| w.bystander()).collect();
    let mut agent = Agent::start(&w, Kind::Codex, "chat");
    (0..20).for_each(|_| agent.background("$D/nap 600; true"));
    assert_eq!(w.live().len(), 20);
    let ps = || {
        let mut ps = w.program("ps");
        ps.arg("-e");
        ps
    };
    compare("ls of 20 adopted, 1,000 others / ps -e", "ms", medians(21, |_| [time(w.command("ls")), time(ps())]), 0.5);
    w.write("event", r#"{"session_id": "other", "hook_event_name": "PostToolUse", "tool_name": "Bash"}"#);
    let hook = || {
        let mut hook = w.command("hook claude");
        hook.stdin(std::fs::File::open(w.dir.join("event")).unwrap());
        hook
    };
    compare(
        "a hook, 1,000 others / daemon status",
        "ms",
        medians(41, |_| [time(hook()), time(w.command("daemon status"))]),
        1.6,
    );
    w.ok("stop --all");

    (0..400).for_each(|_| agent.background("exec $D/nap 600"));
    let entries = cpu_to_stop(&w, 400);
    (0..400).for_each(|_| drop(w.idle("")));
    compare("CPU to stop 400 entries / 400 terminals", "ms", [entries, cpu_to_stop(&w, 400)], 3.0);
}

/// The daemon's milliseconds of CPU for `stop --all`.
fn cpu_to_stop(w: &World, count: usize) -> f64 {
    assert_eq!(w.live().len(), count);
    let (daemon, before) = (w.daemon(), cpu(w.daemon()));
    w.ok("stop --all");
    cpu(daemon) - before
}

pub fn full_log() {
    let w = World::new();
    let line = |n: usize| {
        format!(
            "\x1b[32mGET\x1b[0m /api/items/{} 200 in {} ms, request {n} of one client\n",
            n * 7919 % 1_000_000,
            n % 900
        )
    };
    w.write("text", (0..220_000).map(line).collect::<String>() + "needle\n");
    let (full, empty) = (w.sh("--ready-text needle", "cat $D/text; exec $D/nap 600"), w.idle(""));
    std::thread::sleep(Duration::from_secs(2));
    let logs = |id: &str, flags: &str| time(w.command(&format!("logs {id} {flags}")));
    for flags in ["--tail 100", "--since 1s"] {
        compare(
            &format!("logs {flags}, full log / empty"),
            "ms",
            medians(41, |_| [logs(&full, flags), logs(&empty, flags)]),
            2.0,
        );
    }
    let grep = || {
        let mut grep = w.program("grep");
        // To /dev/null it would stop at the first match.
        grep.args(["-r", "--include=*.log", "needle"]).arg(w.dir.join("state/terminals").join(&full));
        timed(|| assert!(grep.output().unwrap().status.success()))
    };
    let [searched, whole, grep] = medians(15, |_| [logs(&full, "--grep needle"), logs(&full, ""), grep()]);
    compare("logs --grep / logs", "ms", [searched, whole], 1.0);
    compare("logs --grep / GNU grep", "ms", [searched, grep], f64::INFINITY);
    let kib = |ending| {
        w.shell(&format!("cat $D/state/terminals/{full}/*.{ending} | wc -c")).out.trim().parse::<f64>().unwrap()
            / 1024.0
    };
    compare("the index of times / the log", "KiB", [kib("times"), kib("log")], 0.02);
    let attach = |lines| timed(|| w.window(&format!("attach {full} --history {lines}"), 120, 30).shows("needle"));
    compare("attach with 1,000 lines of history / none", "ms", medians(21, |_| [1000, 0].map(attach)), 3.0);
}

/// The daemon's peak memory when it merges one full log, and 64.
pub fn merge() {
    let peak = |terminals: usize| {
        let w = World::new();
        w.write("text", ("x".repeat(79) + "\n").repeat(209_000));
        (0..terminals).for_each(|_| drop(w.ok(&format!("wait {}", w.ok("run --pipe -- cat $D/text")))));
        w.ok("daemon restart");
        time(w.command("logs --all --ended"));
        harness::procs::kib(w.daemon(), "status", "VmHWM") as f64 / 1024.0
    };
    compare("memory for logs of 1 GiB / 16 MiB", "MiB", [peak(64), peak(1)], 2.0);
}
