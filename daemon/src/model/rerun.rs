//! Restart policies. Running the command again in the same terminal is a *rerun*; a *restart* makes a new terminal.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use termd_keeper::protocol::Order;
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};

use super::terminal::Terminal;
use super::time::{Moment, PausedTime};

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
    /// Of the present run.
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
    pub fn started(self) -> Self {
        Self { total: self.total.saturating_add(1), over_memory: false, ..self }
    }
}

/// How much of the present run, which has lasted so long, the command was free to work.
pub fn time_running(record: &Terminal, lasted: Duration, now: Moment) -> Duration {
    let paused = record.started.map(|started| record.reruns.paused_time.since(started.at, now));
    lasted.saturating_sub(paused.unwrap_or_default())
}

/// Has the keeper begin the terminal's latest run, after a line in the log that says why.
pub fn order(record: &Terminal, cause: Option<&str>) -> Order {
    /// Leaves the alternate screen without moving the cursor of a program that was not on it.
    const MAIN_SCREEN: &str = "\x1b[?1047l";
    let cause = cause.map_or(String::new(), |cause| format!("{cause}; "));
    let line = format!("[termd: {cause}restart {}]", record.reruns.total);
    let notice = match record.options.pipe {
        true => line + "\n",
        false => format!("{RESET_KITTY_KEYS}{MAIN_SCREEN}{RESET_KITTY_KEYS}{RESET_MODES}{line}\r\n"),
    };
    Order::Again { run: record.reruns.total.into(), notice: notice.into() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ids::TerminalId;
    use crate::model::terminal::Started;

    const ON_FAILURE: Policy = Policy { always: false, most_in_a_row: 1000 };

    #[test]
    fn the_delay_doubles_up_to_its_bound_and_a_stable_run_resets_it() {
        let crash = |reruns: &Reruns| reruns.started().after_run(ON_FAILURE, false, STABLE / 2);
        let crashes: Vec<_> = std::iter::successors(crash(&Reruns::default()), crash).collect();
        let delays: Vec<_> = crashes.iter().map(|reruns| reruns.delay().as_millis()).collect();
        assert_eq!(delays[..10], [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 30_000]);
        assert_eq!((delays.len(), delays[999]), (1000, 30_000));
        assert_eq!(crashes[999].after_run(ON_FAILURE, false, STABLE).unwrap().delay(), FIRST_DELAY);
    }

    #[test]
    fn a_run_is_shortened_by_its_own_pauses_only() {
        let mut record = Terminal::new(TerminalId::random(), Vec::new(), "/".into(), "/".into(), 0);
        for (is_paused, now) in [(true, 20), (false, 50), (true, 60), (false, 100)] {
            record.reruns.paused_time.set_paused(is_paused, Moment(10), Moment(now));
        }
        for (start, now, running) in [(10, 105, 25), (110, 150, 40)] {
            record.started = Some(Started { at: Moment(start), pid: 2, identity: None });
            let lasted = Moment(now).since(Moment(start));
            assert_eq!(time_running(&record, lasted, Moment(now)), Duration::from_millis(running));
        }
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
