//! Random operations against a reference model, with /proc as the judge.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::harness::*;

#[derive(Clone, Debug)]
enum Step {
    NewThread { of: Index, forked: bool },
    Start(Index),
    Pause { scope: u8, of: Index, expires: bool },
    Resume(Index),
    Stop(Index),
    StopThread(Index),
}

#[derive(Clone, Copy)]
enum Scope {
    Terminal(usize),
    Thread(usize),
    All,
}

struct Terminal {
    id: String,
    thread: usize,
    started: bool,
    stopped: bool,
}

struct Model {
    parents: Vec<Option<usize>>,
    terminals: Vec<Terminal>,
    tokens: Vec<(String, Scope)>,
}

impl Model {
    fn covers(&self, scope: Scope, terminal: usize) -> bool {
        match scope {
            Scope::Terminal(index) => index == terminal,
            Scope::Thread(root) => std::iter::successors(Some(self.terminals[terminal].thread), |&it| self.parents[it])
                .any(|it| it == root),
            Scope::All => true,
        }
    }

    fn take(&mut self, w: &World, step: Step) {
        let live: Vec<_> = (0..self.terminals.len()).filter(|&index| !self.terminals[index].stopped).collect();
        let threads = self.parents.len();
        match step {
            Step::NewThread { of, forked } => {
                w.ok(&format!(
                    "thread new t{threads} --{} t{}",
                    if forked { "forked-from" } else { "parent" },
                    of.index(threads)
                ));
                self.parents.push((!forked).then(|| of.index(threads)));
            }
            Step::Start(thread) => {
                let thread = thread.index(threads);
                self.terminals.push(Terminal {
                    id: w.idle(&format!("--thread t{thread}")),
                    thread,
                    started: false,
                    stopped: false,
                });
            }
            Step::Pause { scope, of, expires } => {
                let (scope, words) = match scope {
                    0 => (Scope::All, "--all".into()),
                    1 | 2 if !live.is_empty() => {
                        (Scope::Terminal(*of.get(&live)), self.terminals[*of.get(&live)].id.clone())
                    }
                    _ => (Scope::Thread(of.index(threads)), format!("--thread t{}", of.index(threads))),
                };
                let token = w.ok(&format!("pause {words} {}", if expires { "--ttl 20ms" } else { "" }));
                if expires {
                    until("the expiry", || !w.ok("pauses").contains(&token));
                    // Releasing it again is harmless, and returns only once the expiry's thaw is done.
                    w.ok(&format!("resume {token}"));
                } else {
                    self.tokens.push((token, scope));
                }
            }
            Step::Resume(token) if !self.tokens.is_empty() => {
                drop(w.ok(&format!("resume {}", self.tokens.remove(token.index(self.tokens.len())).0)))
            }
            Step::Stop(terminal) if !live.is_empty() => {
                let terminal = &mut self.terminals[*terminal.get(&live)];
                w.ok(&format!("stop {}", terminal.id));
                terminal.stopped = true;
            }
            Step::StopThread(thread) => {
                w.ok(&format!("stop --thread t{}", thread.index(threads)));
                live.into_iter().for_each(|index| {
                    self.terminals[index].stopped = self.covers(Scope::Thread(thread.index(threads)), index)
                });
            }
            Step::Resume(_) | Step::Stop(_) => {}
        }
    }

    fn check(&mut self, w: &World) {
        let (listing, mut processes) = (w.json("ls --ended"), 0);
        for index in 0..self.terminals.len() {
            let paused = self.tokens.iter().any(|(_, scope)| self.covers(*scope, index));
            let terminal = &mut self.terminals[index];
            terminal.started |= !paused;
            let shown = listing["terminals"].as_array().unwrap().iter().find(|it| it["id"] == *terminal.id).unwrap();
            let expected = match (terminal.stopped, terminal.started, paused) {
                (true, ..) => "stopped",
                (false, false, _) => "held",
                (false, true, true) => "paused",
                (false, true, false) => "running",
            };
            assert_eq!(shown["state"], expected);
            if terminal.started && !terminal.stopped {
                let pid = shown["pid"].as_i64().unwrap() as i32;
                assert_eq!(procs::is_frozen(pid), paused, "{:?}", procs::look(pid));
                processes += 1;
            }
        }
        w.until_naps(processes);
    }
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        2 => (any::<Index>(), prop::bool::weighted(0.3)).prop_map(|(of, forked)| Step::NewThread { of, forked }),
        5 => any::<Index>().prop_map(Step::Start),
        4 => (0..6u8, any::<Index>(), prop::bool::weighted(0.25)).prop_map(|(scope, of, expires)| Step::Pause { scope, of, expires }),
        4 => any::<Index>().prop_map(Step::Resume),
        1 => any::<Index>().prop_map(Step::Stop),
        1 => any::<Index>().prop_map(Step::StopThread),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 10, max_shrink_iters: 30, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn processes_agree_with_a_simple_model_of_the_tokens(steps in prop::collection::vec(step(), 20..30)) {
        let w = World::new();
        w.ok("thread new t0");
        let mut model = Model { parents: vec![None], terminals: Vec::new(), tokens: Vec::new() };
        for step in steps {
            model.take(&w, step);
            model.check(&w);
        }
    }
}
