//! Restart policies. Running the command again in the same terminal is a *rerun*; a *restart* makes a new terminal.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::offset::Offset;
use super::time::PausedTime;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(30);
/// A run that lasts this long, not counting pauses, is no part of a crash loop.
const STABLE: Duration = Duration::from_secs(10);
pub const DEFAULT_MOST_IN_A_ROW: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Whether a command that succeeds is run again too.
    pub always: bool,
    pub most_in_a_row: u32,
}

/// How far a terminal has got with its policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reruns {
    /// How many there have been. This is also the number of the present run, counted from 0.
    pub total: u32,
    /// How many were decided on since the last stable run.
    pub in_a_row: u32,
    /// A stop has put an end to them.
    pub cancelled: bool,
    /// The present run passed its memory limit, and so has failed whatever its exit status.
    pub over_memory: bool,
    /// Whether the present run has passed its readiness check. This is found out only where it would reset the count.
    pub was_ready: bool,
    /// Where termd's line about the present run begins in the log. The run's own output follows that line.
    pub notice_at: Offset,
    /// Time spent paused during the present run.
    #[serde(skip_serializing_if = "PausedTime::is_none")]
    pub paused_time: PausedTime,
}

impl Reruns {
    /// The state after a run that lasted so long, if the policy wants another.
    pub fn after_run(self, policy: Policy, succeeded: bool, lasted: Duration) -> Option<Self> {
        let in_a_row = if lasted >= STABLE { 0 } else { self.in_a_row };
        let is_wanted = policy.always || !succeeded || self.over_memory;
        (is_wanted && !self.cancelled && in_a_row < policy.most_in_a_row)
            .then_some(Self { in_a_row: in_a_row + 1, ..self })
    }

    /// How long the rerun that has been decided on waits.
    pub fn delay(self) -> Duration {
        FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.in_a_row.saturating_sub(1))).min(MAX_DELAY)
    }

    /// The state as that rerun starts.
    pub fn started(self, notice_at: Offset) -> Self {
        Self { total: self.total.saturating_add(1), over_memory: false, was_ready: false, notice_at, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ON_FAILURE: Policy = Policy { always: false, most_in_a_row: 1000 };

    #[test]
    fn the_delay_doubles_up_to_its_bound_and_a_stable_run_resets_it() {
        let crash = |reruns: &Reruns| reruns.started(Offset::START).after_run(ON_FAILURE, false, STABLE / 2);
        let crashes: Vec<_> = std::iter::successors(crash(&Reruns::default()), crash).collect();
        let delays: Vec<_> = crashes.iter().map(|reruns| reruns.delay().as_millis()).collect();
        assert_eq!(delays[..10], [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000]);
        assert_eq!((delays.len(), delays[999]), (1000, 30_000));
        assert_eq!(crashes[999].after_run(ON_FAILURE, false, STABLE).unwrap().delay(), FIRST_DELAY);
    }

    #[test]
    fn success_ends_it_unless_the_policy_is_always_or_the_memory_ran_over() {
        let goes_on = |reruns: Reruns, policy| reruns.after_run(policy, true, Duration::ZERO).is_some();
        let always = Policy { always: true, ..ON_FAILURE };
        assert!(!goes_on(Reruns::default(), ON_FAILURE));
        assert!(goes_on(Reruns::default(), always));
        assert!(goes_on(Reruns { over_memory: true, ..Reruns::default() }, ON_FAILURE));
        assert!(!goes_on(Reruns { cancelled: true, ..Reruns::default() }, always));
    }
}
