//! A stop against imaginary processes, with orders that join it and a crash between any two things that it does.

use std::collections::VecDeque;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tests::{id, terms};
use super::{Action, KILL_TIMEOUT, Look, Member, Observation, Signals, Stop, Terms, step};
use crate::time::Uptime;

#[derive(Clone, Debug, Default)]
struct Process {
    /// An index into the processes before it.
    parent: Option<usize>,
    program: String,
    is_shell: bool,
    catches: bool,
    /// How many milliseconds it takes to end after the first signal; `None` if it ignores that.
    cleanup: Option<u64>,
    /// Whether its handler starts a process.
    forks: bool,

    born_late: bool,
    stopped: bool,
    pending: bool,
    hang_up_pending: bool,
    signals_seen: u32,
    signalled_at: Option<u64>,
    /// Whether an ancestor that goes first was still there then.
    signalled_early: bool,
    exits_at: Option<u64>,
    killed_at: Option<u64>,
    gone: bool,
}

#[derive(Debug, Default)]
struct World {
    now: u64,
    processes: Vec<Process>,
    /// All that survives a crash.
    stored: String,
}

enum Next {
    Do(Action),
    Look { frozen: bool },
    Sent(Signals),
}

impl World {
    fn stop(&self) -> Option<Stop> {
        serde_json::from_str(&self.stored).unwrap()
    }

    fn observe(&mut self, observation: Observation<'_>) -> Vec<Action> {
        let (next, actions) = step(self.stop(), observation);
        self.stored = serde_json::to_string(&next).unwrap();
        actions
    }

    fn look(&self, frozen: bool) -> Look {
        let member = |(index, process): (usize, &Process)| Member {
            id: id(index as i32 + 10),
            parent: process.parent.filter(|&parent| !self.processes[parent].gone).map_or(2, |it| it as i32 + 10),
            runs: vec![process.program.clone()],
            is_interactive_shell: process.is_shell,
            goes_first: process.catches && !process.is_shell,
            is_out_of_reach: false,
        };
        let members = self.processes.iter().enumerate().filter(|(_, process)| !process.gone).map(member).collect();
        Look { now: Uptime(self.now), frozen, members }
    }

    /// Lets every process that is not stopped handle its signals.
    fn run(&mut self) {
        for index in 0..self.processes.len() {
            let process = &mut self.processes[index];
            if process.stopped || process.gone {
                continue;
            }
            process.gone = process.hang_up_pending || process.exits_at.is_some_and(|at| at <= self.now);
            if std::mem::take(&mut process.pending) && !process.gone {
                process.signals_seen += 1;
                process.exits_at = process.cleanup.filter(|_| !process.is_shell).map(|time| self.now + time);
                if process.forks && !process.is_shell {
                    self.processes.push(Process { parent: Some(index), born_late: true, ..Process::default() });
                }
            }
        }
    }

    /// Does one thing that no crash can split, and queues what follows from it.
    fn act(&mut self, action: Action, queue: &mut VecDeque<Next>) {
        let now = self.now;
        match action {
            Action::Freeze => {
                self.processes.iter_mut().for_each(|process| process.stopped = true);
                queue.push_back(Next::Look { frozen: true });
            }
            Action::Signal(signals) => {
                for target in &signals.first.1 {
                    let signalled_early = self.has_ancestor_that_goes_first(target.pid as usize - 10);
                    let process = &mut self.processes[target.pid as usize - 10];
                    assert!(process.stopped, "a process was signalled while it ran");
                    process.signalled_early = signalled_early;
                    (process.pending, process.signalled_at) = (true, process.signalled_at.or(Some(now)));
                }
                for shell in &signals.hang_up.1 {
                    self.processes[shell.pid as usize - 10].hang_up_pending = true;
                }
                queue.push_back(Next::Sent(signals));
            }
            Action::Kill(targets) => {
                for target in targets {
                    let process = &mut self.processes[target.pid as usize - 10];
                    (process.gone, process.killed_at) = (true, Some(now));
                }
            }
            Action::Thaw { except } => {
                for (index, process) in self.processes.iter_mut().enumerate() {
                    process.stopped = except.contains(&id(index as i32 + 10));
                }
                self.run();
            }
            Action::Wait { until, exits } => {
                let has_gone = |world: &Self| exits.iter().any(|it| world.processes[it.pid as usize - 10].gone);
                while self.now < until.0 && !has_gone(self) && !self.is_empty() {
                    self.now += 1;
                    self.run();
                }
                queue.push_back(Next::Look { frozen: false });
            }
            Action::Finish => {}
        }
    }

    fn has_ancestor_that_goes_first(&self, index: usize) -> bool {
        let parent = |process: &Process| process.parent.map(|index| &self.processes[index]).filter(|it| !it.gone);
        let mut ancestors = std::iter::successors(parent(&self.processes[index]), |process| parent(process));
        ancestors.any(|process| process.catches && !process.is_shell)
    }

    fn is_empty(&self) -> bool {
        self.processes.iter().all(|process| process.gone)
    }

    /// Drives the stop to its end, and returns the orders that it was given, with their times.
    fn drive(&mut self, first: Terms, joins: &[(usize, Terms)], crashes: &[usize]) -> Vec<(u64, Terms)> {
        self.stored = "null".into();
        self.observe(Observation::Order(&first, Uptime(0)));
        let mut orders = vec![(0, first)];
        let mut queue = VecDeque::from([Next::Do(Action::Freeze)]);
        let mut look = self.look(false);
        for count in 0.. {
            assert!(count < 2000, "the stop never ends");
            for (_, terms) in joins.iter().filter(|(at, _)| *at == count) {
                if self.stop().is_some() {
                    self.observe(Observation::Order(terms, Uptime(self.now)));
                    orders.push((self.now, terms.clone()));
                    // An order ends a wait.
                    for next in &mut queue {
                        if let Next::Do(Action::Wait { until, .. }) = next {
                            *until = Uptime(self.now);
                        }
                    }
                }
            }
            if crashes.contains(&count) {
                queue = self.stop().map(|_| Next::Do(Action::Freeze)).into_iter().collect();
            }
            match queue.pop_front().filter(|_| !self.is_empty()) {
                None => break,
                Some(Next::Do(action)) => self.act(action, &mut queue),
                Some(Next::Look { frozen }) => {
                    look = self.look(frozen);
                    queue.extend(self.observe(Observation::Look(&look)).into_iter().map(Next::Do));
                }
                Some(Next::Sent(signals)) => {
                    queue.extend(self.observe(Observation::Sent(&look, &signals)).into_iter().map(Next::Do));
                }
            }
        }
        orders
    }

    fn descends_from(&self, index: usize, programs: &[String]) -> bool {
        let mut line = std::iter::successors(Some(index), |&index| self.processes[index].parent);
        line.any(|index| programs.contains(&self.processes[index].program))
    }
}

fn processes() -> impl Strategy<Value = Vec<Process>> {
    let traits = (
        any::<prop::sample::Index>(),
        "[a-d]",
        prop::bool::weighted(0.2),
        prop::option::of(0..150u64),
        any::<[bool; 2]>(),
    );
    prop::collection::vec(traits, 1..7).prop_map(|all| {
        let process = |(index, (parent, program, is_shell, cleanup, [catches, forks])): (
            usize,
            (prop::sample::Index, _, _, _, [bool; 2]),
        )| {
            let parent = parent.index(index + 1).checked_sub(1);
            Process { parent, program, is_shell, catches, cleanup, forks, ..Process::default() }
        };
        all.into_iter().enumerate().map(process).collect()
    })
}

fn any_terms() -> impl Strategy<Value = Terms> {
    (0..200u64, prop::collection::vec("[a-d]", 0..3), prop::bool::weighted(0.1)).prop_map(|(grace, spare, force)| {
        let signal = if force { libc::SIGKILL } else { libc::SIGTERM };
        Terms { signal, grace: Duration::from_millis(grace), spare, ..terms(0) }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn a_stop_keeps_its_promises_through_joins_and_crashes(
        processes in processes(),
        first in any_terms(),
        joins in prop::collection::vec((0..25usize, any_terms()), 0..3),
        crashes in prop::collection::vec(0..30usize, 0..5),
    ) {
        let mut world = World { processes, ..World::default() };
        let orders = world.drive(first, &joins, &crashes);
        let mut spared_by_all = orders[0].1.spare.clone();
        spared_by_all.retain(|program| orders.iter().all(|(_, terms)| terms.spare.contains(program)));
        let is_forced = orders.iter().any(|(_, terms)| terms.signal == libc::SIGKILL);
        let least_grace = orders.iter().map(|(_, terms)| terms.grace.as_millis() as u64).min().unwrap();

        for (index, process) in world.processes.iter().enumerate() {
            prop_assert!(process.signals_seen <= 1, "{index} was signalled twice");
            prop_assert!(process.gone || !process.stopped, "{index} was left frozen");
            prop_assert_eq!(!process.gone, world.descends_from(index, &spared_by_all), "{} is spared or not", index);
            prop_assert!(!process.born_late || process.signalled_at.is_none(), "{index} was born late, and signalled");
            let is_premature = process.signalled_early && process.signalled_at < Some(least_grace / 2);
            prop_assert!(!is_premature, "{index} was signalled before its parent had had its time");
            let Some(killed_at) = process.killed_at.filter(|_| !is_forced && !process.born_late) else { continue };
            prop_assert!(process.signalled_at.is_some(), "{index} was killed with no warning");
            let signalled_at = process.signalled_at.unwrap();
            prop_assert!(killed_at >= signalled_at + least_grace, "{index} was killed early");
            for (ordered_at, terms) in &orders {
                let deadline = signalled_at.max(*ordered_at) + terms.grace.as_millis() as u64;
                prop_assert!(killed_at <= deadline, "the deadline of {index} moved later");
            }
        }
        prop_assert!(world.is_empty() || world.stop().is_none());
        prop_assert!(Duration::from_millis(world.now) < KILL_TIMEOUT);
        if let [(_, terms)] = &orders[..] {
            let last_kill = world.processes.iter().filter_map(|process| process.killed_at).max().unwrap_or(0);
            prop_assert!(last_kill <= terms.grace.as_millis() as u64 * 3 / 2);
        }
    }
}
