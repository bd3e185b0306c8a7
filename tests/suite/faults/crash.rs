//! Kills the daemon at random moments under a mixed load. `TERMD_CRASH_KILLS` and `TERMD_CRASH_SEED` vary it.

use std::time::Duration;

use nix::sys::signal::Signal;

use crate::harness::*;

/// Ignores SIGTERM and counts it in `$D/ID.terms`, beside a `nap` that a stop can spare and whose pid it prints.
const COUNTING: &str = r#"$D/nap 600 & exec perl -e '$|=1; $file = "$ENV{D}/$ENV{TERMD_TERMINAL}.terms";
    $SIG{TERM} = sub { open F, ">>$file"; print F "x"; close F }; print "ready $ARGV[0]\n"; sleep 1 while 1' $!"#;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

pub fn kill_daemons(w: &World, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for round in 1..=setting("TERMD_CRASH_KILLS", 25) {
        // Found among the processes, so that it is also caught while it starts and recovers.
        // Its children have its name too until they are executed, but lead no session.
        let is_daemon = |process: &procs::Proc| process.name == "termd" && process.session == process.pid;
        let daemon = until_some("a daemon", || w.processes().into_iter().rfind(is_daemon));
        // termctl gives up on a call that 20 daemons in a row have dropped at once, as all may on a busy machine.
        let lifetime = if round % 12 == 0 { 2000 } else { random.u64(..150) };
        std::thread::sleep(Duration::from_millis(lifetime));
        if w.processes().iter().any(|process| process.pid == daemon.pid && is_daemon(process)) {
            procs::signal(daemon.pid, Signal::SIGKILL);
        }
        until("its death", || procs::is_gone(daemon.pid));
    }
}

/// One user of the daemon, who remembers all that it was told and checks it after each step.
struct Worker<'a> {
    w: &'a World,
    thread: String,
    random: fastrand::Rng,
    /// Long-lived terminals, each with the tag that its command appends to `$D/ran` once.
    servers: Vec<(String, String)>,
    /// Short ones, each with how many lines it prints; it exits with that number modulo 100.
    jobs: Vec<(String, u32)>,
    tokens: Vec<String>,
    started: usize,
}

impl Worker<'_> {
    fn step(&mut self) {
        let (w, flags) = (self.w, format!("--thread {}", self.thread));
        match self.random.u8(..13) {
            0..=2 if self.servers.len() < 4 => {
                self.started += 1;
                let tag = format!("{}-{}.", self.thread, self.started);
                let stubborn = if self.random.bool() { "trap '' TERM;" } else { "" };
                self.servers.push((
                    w.sh(&flags, &format!("echo {tag} >> $D/ran; {stubborn} setsid sh -c 'sleep 600; : {tag}' & wait")),
                    tag,
                ));
            }
            3 | 4 => {
                let lines = self.random.u32(1..5000);
                self.jobs.push((w.sh(&flags, &format!("seq {lines}; exit {}", lines % 100)), lines));
            }
            5 => self.tokens.push(w.ok(&format!("pause {flags}"))),
            6 | 7 => self.tokens.pop().into_iter().for_each(|token| drop(w.ok(&format!("resume {token}")))),
            8..=10 if self.tokens.is_empty() => self.end_a_counter(),
            _ if self.servers.is_empty() => {}
            _ => {
                let (id, tag) = self.servers.swap_remove(self.random.usize(..self.servers.len()));
                let no_wait = self.random.bool();
                w.ok(&format!("stop {id} --grace 30ms {}", if no_wait { "--no-wait" } else { "" }));
                if no_wait {
                    w.reaches(&id, "stopped");
                }
                assert_eq!((w.state(&id), self.processes(&tag)), ("stopped".into(), vec![]));
                assert!(w.read("ran").matches(&tag).count() <= 1, "{tag} ran twice");
            }
        }
        self.check();
    }

    /// Has a terminal end in one of the ways that take several steps, and counts the signals that it got.
    fn end_a_counter(&mut self) {
        let (w, way) = (self.w, self.random.u8(..5));
        let owner = w.bystander();
        let flags = match way {
            0 => "--timeout 400ms".into(),
            1 => format!("--owner-pid {} --ready-text ready", owner.0.id()),
            _ => "--ready-text ready".into(),
        };
        let id = w.sh(&format!("--thread {} {flags}", self.thread), COUNTING);
        match way {
            0 | 1 => drop(owner),
            2 => {
                let successor = w.ok(&format!("restart {id} --ready-text ready"));
                assert_eq!(w.state(&successor), "running");
                w.ok(&format!("stop {successor} --force"));
            }
            3 => {
                let nap = w.ok(&format!("logs {id}")).trim_start_matches("ready ").parse().unwrap();
                until("the nap", || procs::look(nap).is_some_and(|it| it.name == "nap"));
                w.ok(&format!("stop {id} --spare nap"));
                assert!(!procs::is_gone(nap) && !procs::is_frozen(nap));
                w.ok(&format!("stop {id}"));
            }
            _ => {
                w.ok(&format!("stop {id} --spare nap --grace 1h --no-wait"));
                until("the first signal", || w.has(&format!("{id}.terms")));
                w.ok(&format!("stop {id} --no-wait"));
            }
        }
        w.reaches(&id, "stopped");
        assert_eq!(w.terminal(&id)["end_reason"], ["timeout", "lease", "stop"][usize::from(way).min(2)]);
        // On a busy machine the handler may not have been run, or even installed, before SIGKILL.
        assert!(w.read(&format!("{id}.terms")).len() <= 1, "{id} got SIGTERM twice, in way {way}");
        assert_eq!(procs::marked(&format!("TERMD_TERMINAL={id}")), []);
    }

    fn processes(&self, tag: &str) -> Vec<procs::Proc> {
        procs::marked(tag).into_iter().filter(|process| process.name == "sh").collect()
    }

    fn check(&mut self) {
        let (w, paused) = (self.w, !self.tokens.is_empty());
        let brief = w.json(&format!("thread show {}", self.thread));
        assert_eq!(each(&brief["pauses"], "token"), self.tokens);
        for (id, tag) in &self.servers {
            if !paused {
                until("a server to come up", || self.processes(tag).len() >= 2);
                assert_eq!((w.state(id), w.read("ran").matches(tag).count()), ("running".into(), 1));
            }
            // The parent of a vfork waits in state D for its stopped child.
            assert!(
                self.processes(tag)
                    .iter()
                    .all(|it| procs::is_frozen(it.pid) == paused || it.state == 'D' || procs::is_gone(it.pid)),
                "{tag}"
            );
        }
        for (id, lines) in self.jobs.extract_if(.., |_| !paused) {
            w.exits(lines as i32 % 100, &format!("wait {id}"));
            assert!(w.ok(&format!("logs {id}")).lines().eq((1..=lines).map(|number| number.to_string())));
        }
    }
}

#[test]
fn nothing_acknowledged_is_lost_whenever_the_daemon_is_killed() {
    let (w, seed) = (World::with_config("grace = \"100ms\""), setting("TERMD_CRASH_SEED", 1));
    let threads = [0, 1, 2].map(|index| w.ok(&format!("thread new {}-{index}", w.dir.file_name().unwrap().display())));
    std::thread::scope(|scope| {
        let killer = scope.spawn(|| kill_daemons(&w, seed));
        let killer = std::sync::Arc::new(killer);
        let workers = threads.iter().zip(1..).map(|(thread, index)| {
            let (random, killer) = (fastrand::Rng::with_seed(seed + index), killer.clone());
            let mut worker = Worker {
                w: &w,
                thread: thread.clone(),
                random,
                servers: vec![],
                jobs: vec![],
                tokens: vec![],
                started: 0,
            };
            scope.spawn(move || {
                while !killer.is_finished() {
                    worker.step();
                }
                worker.tokens.drain(..).for_each(|token| drop(worker.w.ok(&format!("resume {token}"))));
                worker.check();
                worker.servers.into_iter().map(|(id, _)| id)
            })
        });
        let expected = workers.collect::<Vec<_>>().into_iter().flat_map(|worker| worker.join().unwrap()).collect();
        until("no terminal but those acknowledged", || w.live() == expected);
    });
    assert!(!w.ok("ls --ended").contains(" lost "));
    w.ok("stop --all --force");
    w.ok("daemon stop");
    until("no keeper or process to be left", || w.processes().is_empty());
}
