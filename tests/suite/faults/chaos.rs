//! Services, tabs, agents' commands and daemons, interventions and the board together, while daemons and keepers are killed.
//! Each process has its true owner's name among its arguments, which termd does not go by.
//! `TERMD_CRASH_KILLS` and `TERMD_CRASH_SEED` vary it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use super::crash::{kill_daemons, setting};
use crate::harness::agent::{Agent, Kind};
use crate::harness::window::Window;
use crate::harness::*;
use crate::isolated;

/// Ignores SIGTERM, and counts it in a file that is named after its pid and made when it is ready.
const COUNTER: &str =
    r#"perl -e '$SIG{TERM} = sub { syswrite F, "x" }; open F, ">>$ENV{D}/terms/$$"; sleep 1 while 1' TAG"#;

/// One user, with services under a label and an agent of its own.
struct User<'a> {
    w: &'a World,
    name: String,
    agent: Agent<'a>,
    random: fastrand::Rng,
    services: Vec<String>,
    commands: usize,
    tab: Option<Window>,
}

impl User<'_> {
    /// Its counters of this kind that are ready.
    fn counters(&self, kind: &str) -> Vec<procs::Proc> {
        let is_ready = |it: &procs::Proc| it.name == "perl" && self.w.has(&format!("terms/{}", it.pid));
        procs::marked(&format!("{kind}-of-{}", self.name)).into_iter().filter(is_ready).collect()
    }

    fn counter(&self, kind: &str) -> String {
        COUNTER.replace("TAG", &format!("{kind}-of-{}", self.name))
    }

    fn step(&mut self) {
        let (w, own) = (self.w, format!("--all --label user={}", self.name));
        let thread = format!("--thread {}", self.name);
        match self.random.u8(..14) {
            0..=2 if self.services.len() < 3 => {
                let pipe = if self.random.bool() { "--pipe" } else { "" };
                let flags = format!("--label user={} --restart always --max-restarts 9999 {pipe}", self.name);
                self.services.push(w.sh(&flags, &format!("exec {}", self.counter("service"))));
            }
            3 if self.commands < 2 => {
                self.agent.background(&format!("{}; true", self.counter("command")));
                self.commands += 1;
            }
            10 if self.commands < 2 => {
                // It leaves its parent and its session, and keeps no variable of the agent's.
                self.agent.foreground(&format!("env -i D=$D setsid -f {}", self.counter("command")));
                self.commands += 1;
            }
            11 => self.interrupt(),
            12 | 13 => self.use_tab(),
            4 => self.counters("service").iter().take(1).for_each(|it| {
                procs::signal(it.pid, Signal::SIGKILL);
                until("its death", || procs::is_gone(it.pid));
            }),
            5 if !self.services.is_empty() => self.hold(&own, "service"),
            6 => self.hold(&thread, "command"),
            7 if !self.services.is_empty() => {
                let id = self.services.remove(0);
                w.reaches(&id, "running");
                procs::signal(procs::look(w.pid(&id)).unwrap().parent, Signal::SIGKILL);
                w.ok(&format!("stop {id}"));
            }
            8 => self.services = w.ok(&format!("restart {own}")).lines().map(String::from).collect(),
            _ => {
                w.ok(&format!("stop {own}"));
                w.ok(&format!("stop {thread}"));
                (self.services, self.commands) = (Vec::new(), 0);
                assert_eq!([self.counters("service"), self.counters("command")], [[], []]);
            }
        }
        let counts = || [self.counters("service").len(), self.counters("command").len()];
        until("just what was acknowledged to run", || {
            // A service is run again only by a daemon, and the other users may be waiting too.
            w.ok("ls -q");
            counts() == [self.services.len(), self.commands]
        });
        assert_eq!(self.counters("tab").len(), usize::from(self.tab.is_some()), "another's stop has reached a tab");
        for counter in [self.counters("service"), self.counters("command"), self.counters("tab")].concat() {
            assert_eq!(w.read(&format!("terms/{}", counter.pid)), "", "another's stop has signalled {}", self.name);
            assert!(!procs::is_frozen(counter.pid), "another's pause has reached {}", self.name);
        }
        assert_eq!(w.ok(&format!("ls -q {own}")).lines().collect::<Vec<_>>(), self.services);
        assert_eq!(w.ok(&format!("ls -q {thread}")).lines().count(), self.commands);
    }

    /// It counts only once the agent has confirmed it, and then its turn's commands are gone.
    fn interrupt(&mut self) {
        let line = format!("turn interrupt --thread {} --wait 1ms", self.name);
        until("the order", || finish(&mut self.w.command(&line)).code == 124);
        self.agent.hook("Interrupt", json!({}));
        until("the turn's commands to end", || {
            let is_over = self.w.json(&format!("thread show {}", self.name))["thread"]["interrupting"] == false;
            is_over && self.w.ok(&format!("ls -q --thread {}", self.name)).is_empty()
        });
        assert_eq!(self.counters("command"), []);
        self.commands = 0;
        self.agent.hook("UserPromptSubmit", json!({"prompt": "serve"}));
    }

    /// Opens an editor's tab, or closes it.
    fn use_tab(&mut self) {
        let line = format!("editor-shell -- {}", self.counter("tab"));
        self.tab = self.tab.take().is_none().then(|| self.w.window(&line, 80, 24));
        until("the tab", || self.counters("tab").len() == usize::from(self.tab.is_some()));
    }

    fn hold(&self, scope: &str, kind: &str) {
        let token = self.w.ok(&format!("pause {scope}"));
        assert!(self.counters(kind).iter().all(|it| procs::is_frozen(it.pid)), "a {kind} runs under {token}");
        self.w.ok(&format!("resume {token}"));
        assert!(!self.counters(kind).iter().any(|it| procs::is_frozen(it.pid)), "a {kind} is left frozen");
    }
}

#[test]
fn nothing_is_lost_left_frozen_or_signalled_twice_with_everything_on() {
    isolated(|w| {
        w.write("state/config.toml", "grace = \"100ms\"");
        w.write("terms/none", "");
        let (seed, is_over) = (setting("TERMD_CRASH_SEED", 1), AtomicBool::new(false));
        let users = [Kind::Codex, Kind::Claude, Kind::Codex].into_iter().zip(1..).map(|(kind, index)| {
            let (name, random) = (format!("user{index}"), fastrand::Rng::with_seed(seed + index));
            User {
                w: &w,
                agent: Agent::start(&w, kind, &name),
                name,
                random,
                services: Vec::new(),
                commands: 0,
                tab: None,
            }
        });
        let mut users: Vec<_> = users.collect();
        let mut follower = w.background("logs --all -f --grep nothing");
        let mut board = w.window("top", 120, 40);
        std::thread::scope(|threads| {
            for user in &mut users {
                threads.spawn(|| {
                    while !is_over.load(Ordering::Relaxed) {
                        user.step();
                    }
                });
            }
            threads.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    board.read(Duration::from_millis(100));
                }
            });
            let killer = threads.spawn(|| kill_daemons(&w, seed)).join();
            is_over.store(true, Ordering::Relaxed);
            killer.unwrap();
        });
        assert!(follower.is_waiting());
        w.idle("--name last-of-all");
        board.shows("last-of-all");
        drop(board);
        w.ok("stop --all");
        assert!(users.iter().all(|user| user.counters("service").is_empty() && user.counters("command").is_empty()));
        let counts =
            std::fs::read_dir(w.dir.join("terms")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
        assert_eq!(counts.max(), Some(1), "the most SIGTERMs that one process got");
    });
}
