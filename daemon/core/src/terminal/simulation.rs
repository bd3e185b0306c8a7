//! A terminal's whole life against an imaginary keeper, with reruns, stops, a killed keeper and crashes of the daemon.
//! Only the stored record survives a crash: orders and reports that were on their way are lost.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::TerminalEvent::*;
use super::*;
use crate::freeze::Observation;
use crate::ids::TerminalId;
use crate::options::Options;
use crate::rerun::Policy;
use crate::stop::Terms;
use crate::time::{Now, Uptime};

const MOST_IN_A_ROW: u32 = 3;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The daemon does the next thing that the record asks for.
    Daemon,
    /// The keeper reads its order, and reports.
    Keeper,
    CommandExits(i32),
    Stop,
    KillKeeper,
    Crash,
}

#[derive(Default)]
struct World {
    stored: String,
    ticks: u64,
    /// How the keeper's present run stands, if it has begun one.
    run: Option<RunReport>,
    runs_begun: u32,
    is_keeper_dead: bool,
    /// The run that the keeper has been told to begin, and has not read of yet.
    order: Option<u64>,
    unread_reports: Vec<RunReport>,
    /// How many reruns had been decided on when the first stop came.
    reruns_at_stop: Option<u32>,
}

fn terminal(policy: Option<Policy>) -> Terminal {
    let spec = Spec::new(TerminalId::random(), Vec::new(), "/".into(), "/".into(), 0);
    Terminal::held(Spec { options: Options { rerun: policy, ..Options::default() }, ..spec })
}

fn at(milliseconds: u64) -> Now {
    Now { date: Moment(milliseconds as i64), uptime: Uptime(milliseconds) }
}

fn started(run: u64, now: Now) -> RunReport {
    RunReport { run, started: Some(Started { at: now.date, pid: 2, identity: None }), ..RunReport::default() }
}

impl World {
    fn record(&self) -> Terminal {
        serde_json::from_str(&self.stored).unwrap()
    }

    fn apply(&mut self, event: TerminalEvent<'_>) -> Effects {
        let (before, mut record) = (self.record(), self.record());
        self.ticks += 1;
        let effects = record.apply(event, at(self.ticks));
        assert!(before.life.ended_at().is_none() || record == before, "an ended terminal changed");
        self.stored = serde_json::to_string(&record).unwrap();
        effects
    }

    fn exit(&mut self, exit: Exit) {
        if let Some(run) = self.run.as_mut().filter(|run| run.exit.is_none() && !self.is_keeper_dead) {
            run.exit = Some((exit, Duration::ZERO));
            self.unread_reports.push(*run);
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Daemon => self.drive(),
            Step::Keeper if self.is_keeper_dead => {}
            Step::Keeper => {
                if let Some(run) = self.order.take().filter(|&run| self.run.is_none_or(|last| run > last.run)) {
                    assert!(self.run.is_none_or(|last| last.exit.is_some()), "two runs at once");
                    (self.run, self.runs_begun) = (Some(started(run, at(self.ticks))), self.runs_begun + 1);
                }
                self.unread_reports.extend(self.run);
            }
            Step::CommandExits(code) => self.exit(Exit::Code(code)),
            Step::Stop if self.record().life.ended_at().is_some() => {}
            Step::Stop => {
                self.reruns_at_stop = self.reruns_at_stop.or(Some(self.record().reruns.total));
                self.apply(StopOrdered(&Terms::new(EndReason::Stop, libc::SIGTERM, Duration::ZERO)));
            }
            Step::KillKeeper => self.is_keeper_dead = true,
            Step::Crash => (self.order, self.unread_reports) = (None, self.run.into_iter().collect()),
        }
    }

    fn drive(&mut self) {
        let (record, emptied) = (self.record(), Emptied { at: Moment(0), remains: Remains::default() });
        if !self.unread_reports.is_empty() {
            let report = self.unread_reports.remove(0);
            self.apply(Reported(report));
        } else if self.is_keeper_dead {
            self.apply(KeeperVanished { left_processes: false });
            self.apply(emptied);
        } else {
            match record.life {
                Life::Held => self.order = Some(record.reruns.total.into()),
                Life::Running if record.stop.is_some() => self.exit(Exit::Signal(libc::SIGTERM)),
                Life::Running | Life::Ended { .. } => {}
                Life::Restarting { due: None, .. } => drop(self.apply(RunCleared)),
                Life::Restarting { .. } => {
                    assert!(self.apply(RerunDue { log_end: crate::offset::Offset::START, cwd: None }).rerun.is_some())
                }
                Life::Lingering { .. } => drop(self.apply(emptied)),
            }
        }
    }
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        40 => Just(Step::Daemon),
        15 => Just(Step::Keeper),
        15 => (0..3).prop_map(Step::CommandExits),
        6 => Just(Step::Crash),
        1 => Just(Step::Stop),
        1 => Just(Step::KillKeeper),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

    #[test]
    fn every_run_is_counted_once_and_none_follows_a_stop(always: bool, steps in prop::collection::vec(step(), 0..70)) {
        let record = terminal(Some(Policy { always, most_in_a_row: MOST_IN_A_ROW }));
        let mut world = World { stored: serde_json::to_string(&record).unwrap(), ..World::default() };
        let mut failures = [Step::Daemon, Step::Keeper, Step::Daemon, Step::CommandExits(1), Step::Daemon, Step::Daemon, Step::Daemon].into_iter().cycle().take(500);
        steps.into_iter().for_each(|step| world.take(step));
        while world.record().life.ended_at().is_none() {
            world.take(failures.next().expect("the terminal never ends"));
            while !world.unread_reports.is_empty() {
                world.take(Step::Daemon);
            }
        }
        let record = world.record();
        let Life::Ended { exit, reason, .. } = record.life else { unreachable!() };
        prop_assert!(record.stop.is_none() && record.reruns.total <= MOST_IN_A_ROW);
        prop_assert!(world.reruns_at_stop.is_none_or(|total| total == record.reruns.total));
        if world.is_keeper_dead {
            prop_assert!(reason == EndReason::Stop || (reason == EndReason::Lost) == exit.is_none());
        } else {
            prop_assert_eq!(world.runs_begun, record.reruns.total + 1);
            prop_assert_eq!(exit, world.run.unwrap().exit.map(|(exit, _)| exit));
            prop_assert_eq!(reason, if world.reruns_at_stop.is_some() { EndReason::Stop } else { EndReason::Exit });
        }
    }
}

/// Freezes the terminal from the first time to the second.
fn pause(record: &mut Terminal, from: u64, to: Option<u64>, last_output: i64) {
    let mut observe = |observation, is_covered, now| {
        record.apply(FreezeObserved { observation, is_covered, last_output: Some(Moment(last_output)) }, at(now));
    };
    observe(Observation::Suspended(Vec::new()), true, from);
    observe(Observation::Frozen(Vec::new()), true, from);
    if let Some(to) = to {
        observe(Observation::Tokens, false, to);
        observe(Observation::Thawed, false, to);
    }
}

#[test]
fn a_run_is_shortened_by_its_own_pauses_only() {
    let mut record = terminal(Some(Policy { always: true, most_in_a_row: 1 }));
    record.apply(Reported(started(0, at(10))), at(10));
    pause(&mut record, 20, Some(50), 10);
    pause(&mut record, 60, Some(100), 10);
    record = serde_json::from_value(serde_json::json!(record)).unwrap();
    assert_eq!(record.time_up(Duration::from_millis(95), Moment(105)), Duration::from_millis(25));
    record.started = started(1, at(110)).started;
    assert_eq!(record.time_up(Duration::from_millis(40), Moment(150)), Duration::from_millis(40));
}

#[test]
fn idle_time_leaves_out_the_pauses_since_the_last_output() {
    let idle = |ms| crate::filter::Filter { idle: Some(Duration::from_millis(ms)), ..Default::default() };
    let idle_for = |record: &Terminal, output, now| {
        (0..1000).take_while(|&ms| idle(ms).matches(record, Some(Moment(output)), Moment(now))).last()
    };
    let mut record = terminal(None);
    pause(&mut record, 20, Some(50), 10);
    pause(&mut record, 60, Some(100), 10);
    assert_eq!((idle_for(&record, 10, 105), idle_for(&record, 101, 105)), (Some(25), Some(4)));
    pause(&mut record, 110, None, 101);
    assert_eq!(idle_for(&record, 101, 500), Some(9));
    assert!(!idle(0).matches(&record, None, Moment(9)));
}

#[test]
fn what_a_stop_spares_is_frozen_anew() {
    let mut record = terminal(None);
    pause(&mut record, 1, None, 0);
    let look = crate::stop::Look { now: Uptime(2), frozen: true, members: Vec::new() };
    record.apply(StopObserved { observation: crate::stop::Observation::Look(&look), last_output: None }, at(2));
    let effects =
        record.apply(FreezeObserved { observation: Observation::Tokens, is_covered: true, last_output: None }, at(3));
    assert_eq!((record.freeze, effects.freeze), (Freeze::Thawed, Some(crate::freeze::Action::FindSuspended)));
}
