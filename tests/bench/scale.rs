//! Many terminals at once, and many one after another.

use std::io::{BufRead, BufReader};

use termd_proto::Connection;
use termd_proto::v1::{ProcessScope, Scope, StartRequest, StopRequest};

use crate::harness::{World, procs, until};
use crate::*;

const WORKSPACES: usize = 50;
const GRACE_MS: f64 = 5000.0;

/// For so many terminals, watched by 50 clients: the time to start, list and stop them, and their memory.
fn crowd(terminals: usize) -> [f64; 4] {
    let w = World::new();
    w.ok("daemon start");
    let empty = memory(&w);
    let mut watchers: Vec<_> = (0..WORKSPACES).map(|_| w.background("--json events")).collect();
    let readers: Vec<_> = (watchers.iter_mut())
        .map(|watcher| {
            let mut lines = BufReader::new(watcher.0.stdout.take().unwrap()).lines().map_while(Result::ok);
            lines.next();
            std::thread::spawn(move || {
                lines.filter(|line| line.contains(r#""state":"stopped""#)).take(terminals).count()
            })
        })
        .collect();
    // One in ten ignores SIGTERM, so the stop takes a whole grace period.
    let start = |n: usize| {
        let script = if n.is_multiple_of(10) { "trap '' TERM; exec $D/nap 600" } else { "exec $D/nap 600" };
        w.sh(&format!("--cwd {}", w.workspace(&format!("w{}", n % WORKSPACES)).display()), script);
    };
    let started = timed(|| (0..terminals).for_each(start));
    w.until_naps(terminals);
    let ([listed], used) = (medians(11, |_| [time(w.command("ls"))]), memory(&w) - empty);
    let stopped = time(w.command("stop --all"));
    assert_eq!(w.naps(), []);
    until("every watcher to see every end", || readers.iter().all(std::thread::JoinHandle::is_finished));
    assert!(readers.into_iter().all(|reader| reader.join().unwrap() == terminals));
    [started, listed, used / 1024.0, stopped]
}

pub fn thousand_terminals() {
    let (many, few) = (crowd(1000), crowd(100));
    for (index, (measure, unit)) in [("start", "ms"), ("list", "ms"), ("memory of", "MiB")].into_iter().enumerate() {
        compare(&format!("{measure} 1,000 / 100, with 50 watchers"), unit, [many[index], few[index]], 10.0);
    }
    compare("stop --all of 1,000 / one grace period", "ms", [many[3], GRACE_MS], 1.1);
}

/// 20,000 starts and stops, with the daemon's holdings after the last quarter beside those before it.
pub fn soak() {
    let w = World::new();
    w.ok("daemon start");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let api = runtime.block_on(Connection::open(&w.dir.join("state/termd.sock"))).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut churn = async |cycles: usize| {
        for _ in 0..cycles {
            let command = if random.bool() { vec!["/bin/cat"] } else { vec!["/bin/sh", "-c", "echo up; cat"] };
            let (command, process_scope) =
                (command.into_iter().map(String::from).collect(), ProcessScope::Workspace.into());
            let started = api
                .terminals()
                .start(StartRequest { command, cwd: "/".into(), process_scope, ..Default::default() })
                .await;
            let scope = Some(Scope {
                terminals: vec![started.unwrap().into_inner().terminal.unwrap().id],
                ..Default::default()
            });
            api.terminals().stop(StopRequest { scope, ..Default::default() }).await.unwrap();
        }
    };
    let number = |script: &str| w.shell(script).out.split_whitespace().next().unwrap().parse::<f64>().unwrap();
    let [before, after] = [15_000, 5000].map(|cycles| {
        runtime.block_on(churn(cycles));
        std::thread::sleep(std::time::Duration::from_secs(3));
        let kernel = number("cat /proc/sys/kernel/pty/nr") + number("find ${TERMD_CGROUP:-$D/shop} -type d | wc -l");
        [procs::descriptors(w.daemon()) as f64, kernel, memory(&w) / 1024.0, number("du -sk $D/state") / 1024.0]
    });
    for (index, (measure, unit)) in
        [("descriptors", ""), ("ptys and cgroups", ""), ("memory", "MiB"), ("disk", "MiB")].into_iter().enumerate()
    {
        compare(&format!("{measure} after 20,000 cycles / 15,000"), unit, [after[index], before[index]], 1.1);
    }
}
