//! A freeze against imaginary processes, with tokens that come and go and a crash between any two things that it does.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn id(pid: usize) -> Identity {
    Identity { boot: 1, pid: pid as i32, start: 1 }
}

#[derive(Clone, Debug)]
enum Happening {
    /// The driver stores one state, or signals one process.
    Work,
    Cover(bool),
    Crash,
    /// Something continues the first process, and the keeper reports that.
    Continued,
}

#[derive(Debug)]
enum Next {
    Observe(Observation),
    /// An action, and how many processes it has dealt with.
    Do(Action, usize),
}

#[derive(Debug)]
struct World {
    stopped: Vec<bool>,
    covered: bool,
    /// All that survives a crash.
    stored: String,
    next: Option<Next>,
}

impl World {
    fn freeze(&self) -> Freeze {
        serde_json::from_str(&self.stored).unwrap()
    }

    fn observe(&mut self, observation: Observation) -> Option<Action> {
        let (freeze, action) = step(self.freeze(), observation, self.covered);
        self.stored = serde_json::to_string(&freeze).unwrap();
        action
    }

    fn work(&mut self) {
        self.next = match self.next.take().unwrap_or(Next::Observe(Observation::Tokens)) {
            Next::Observe(observation) => self.observe(observation).map(|action| Next::Do(action, 0)),
            Next::Do(Action::FindSuspended, _) => {
                let stopped = (0..self.stopped.len()).filter(|&index| self.stopped[index]).map(id);
                Some(Next::Observe(Observation::Suspended(stopped.collect())))
            }
            Next::Do(action, index) if index < self.stopped.len() => {
                if action == Action::Freeze || !self.freeze().suspended().contains(&id(index)) {
                    self.stopped[index] = action == Action::Freeze;
                }
                Some(Next::Do(action, index + 1))
            }
            Next::Do(Action::Freeze, _) => Some(Next::Observe(Observation::Frozen(Vec::new()))),
            Next::Do(Action::Thaw, _) => Some(Next::Observe(Observation::Thawed)),
        };
    }

    fn undergo(&mut self, happening: Happening) {
        match happening {
            Happening::Work => self.work(),
            Happening::Cover(covered) => self.covered = covered,
            Happening::Crash => {
                self.next = None;
                self.observe(Observation::Disturbed);
            }
            Happening::Continued => {
                self.stopped[0] = false;
                self.observe(Observation::Disturbed);
            }
        }
    }
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        12 => Just(Happening::Work),
        3 => any::<bool>().prop_map(Happening::Cover),
        1 => Just(Happening::Crash),
        1 => Just(Happening::Continued),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn nothing_runs_under_a_token_and_nothing_stays_frozen_without_one(
        others in prop::collection::vec(any::<bool>(), 0..3),
        happenings in prop::collection::vec(happening(), 0..80),
    ) {
        let suspended_before = [vec![false], others].concat();
        let stored = serde_json::to_string(&Freeze::Thawed).unwrap();
        let mut world = World { stopped: suspended_before.clone(), covered: false, stored, next: None };
        for happening in happenings.into_iter().chain(std::iter::repeat_n(Happening::Work, 20)) {
            world.undergo(happening);
            match world.freeze() {
                Freeze::Frozen { .. } => prop_assert!(!world.stopped.contains(&false)),
                Freeze::Thawed => prop_assert_eq!(&world.stopped, &suspended_before),
                _ => {}
            }
        }
        prop_assert!(world.freeze().is_settled(world.covered));
    }
}

#[test]
fn a_freeze_that_is_done_again_does_not_take_its_own_work_for_somebody_elses() {
    let (first, _) = step(Freeze::Thawed, Observation::Suspended(vec![id(1)]), true);
    let (first, _) = step(first, Observation::Suspended(vec![id(1), id(2)]), true);
    let (disturbed, _) = step(first, Observation::Disturbed, true);
    let (again, action) = step(disturbed, Observation::Tokens, true);
    let (again, _) = step(again, Observation::Suspended(vec![id(3)]), true);
    assert_eq!((again.suspended(), action), (&[id(1), id(2)][..], Some(Action::Freeze)));
}
