//! Many terminals at once, and many one after another.

use std::io::{BufRead, BufReader};
use std::thread::JoinHandle;

use termd_proto::Connection;
use termd_proto::v1::{ProcessScope, Scope, StartRequest, StopRequest};

use crate::harness::{Background, World, procs, until};
use crate::*;

const WORKSPACES: usize = 50;
const GRACE_MS: f64 = 5000.0;

/// A daemon that 50 clients watch, and that is to get so many terminals.
struct Crowd {
    _watchers: Vec<Background>,
    /// Each counts the ends that one watcher has seen.
    readers: Vec<JoinHandle<usize>>,
    w: World,
    terminals: usize,
    empty_memory: f64,
}

impl Crowd {
    fn new(terminals: usize) -> Self {
        let w = World::new();
        w.ok("daemon start");
        let empty_memory = memory(&w);
        let mut watchers: Vec<_> = (0..WORKSPACES).map(|_| w.background("--json events")).collect();
        let count_ends = |watcher: &mut Background| {
            let mut lines = BufReader::new(watcher.0.stdout.take().unwrap()).lines().map_while(Result::ok);
            lines.next();
            std::thread::spawn(move || {
                lines.filter(|line| line.contains(r#""state":"stopped""#)).take(terminals).count()
            })
        };
        let readers = watchers.iter_mut().map(count_ends).collect();
        Self { _watchers: watchers, readers, w, terminals, empty_memory }
    }

    /// One in ten ignores SIGTERM, so a stop takes a whole grace period.
    fn start(&self, n: usize) -> f64 {
        let script = if n.is_multiple_of(10) { "trap '' TERM; exec $D/nap 600" } else { "exec $D/nap 600" };
        let flags = format!("--cwd {}", self.w.workspace(&format!("w{}", n % WORKSPACES)).display());
        timed(|| drop(self.w.sh(&flags, script)))
    }

    fn mebibytes(&self) -> f64 {
        self.w.until_naps(self.terminals);
        (memory(&self.w) - self.empty_memory) / 1024.0
    }

    fn stop(self, flags: &str) -> f64 {
        let stopped = time(self.w.command(&format!("stop --all {flags}")));
        assert_eq!(self.w.naps(), []);
        until("every watcher to see every end", || self.readers.iter().all(JoinHandle::is_finished));
        assert!(self.readers.into_iter().all(|reader| reader.join().unwrap() == self.terminals));
        stopped
    }
}

/// One daemon gets 1,000 terminals, in turns with ten that get 100 each.
pub fn thousand_terminals() {
    let (many, mut few, mut starts) = (Crowd::new(1000), Crowd::new(100), [0.0; 2]);
    for n in 0..1000 {
        if n > 0 && n % 100 == 0 {
            few.stop("--grace 0s");
            few = Crowd::new(100);
        }
        // Whichever goes second finds the machine still busy with the first.
        for side in [n % 2, 1 - n % 2] {
            starts[side] += [&many, &few][side].start(n);
        }
    }
    compare("start 1,000 / 100, with 50 watchers", "ms", [starts[0], starts[1] / 10.0], 10.0);
    let crowds = [&many, &few];
    let listed = medians(11, |_| crowds.map(|crowd| time(crowd.w.command("ls"))));
    compare("list 1,000 / 100, with 50 watchers", "ms", listed, 10.0);
    compare("memory of 1,000 / 100, with 50 watchers", "MiB", crowds.map(Crowd::mebibytes), 10.0);
    few.stop("--grace 0s");
    compare("stop --all of 1,000 / one grace period", "ms", [many.stop(""), GRACE_MS], 1.1);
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
