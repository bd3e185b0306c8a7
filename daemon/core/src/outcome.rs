//! What a stop did.

use std::collections::BTreeSet;
use std::time::Duration;

use termd_proto::json::word;
use termd_proto::v1::{Fate, StopMethod, StopResult};

use super::freeze::Missed;
use super::ids::TerminalId;
use super::terminal::{EndReason, Exit, Life, Terminal};
use super::time::Moment;

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// `None` for a tree that termd did not start.
    pub terminal: Option<TerminalId>,
    pub name: Option<String>,
    pub attempted: bool,
    /// Whether a signal reached at least one process.
    pub delivered: bool,
    pub method: StopMethod,
    pub result: StopResult,
    /// Whether the kernel confirmed that no process is left.
    pub verified: bool,
    pub elapsed: Duration,
    pub processes: Vec<ProcessOutcome>,
}

#[derive(Clone, Debug)]
pub struct ProcessOutcome {
    pub pid: i32,
    pub command: String,
    pub fate: Fate,
    /// Why it was spared or survived.
    pub reason: Option<String>,
}

impl From<Missed> for ProcessOutcome {
    fn from(Missed { pid, command, reason }: Missed) -> Self {
        Self { pid, command, fate: Fate::Survived, reason: Some(reason) }
    }
}

impl Outcome {
    /// The outcome for a terminal that nothing has been done to.
    pub fn untouched(record: &Terminal) -> Self {
        Self {
            terminal: Some(record.id.clone()),
            name: record.name.clone(),
            method: if record.cgroup.is_some() { StopMethod::Cgroup } else { StopMethod::Tree },
            result: StopResult::AlreadyEnded,
            verified: record.remains().verified,
            ..Self::default()
        }
    }

    /// The outcome of a stop that was asked for at that time, and was over before this daemon could follow it.
    pub fn of_earlier_stop(record: &Terminal, asked_at: Moment) -> Self {
        match record.life() {
            Life::Ended { exit, reason, at }
                if at >= asked_at && !matches!(reason, EndReason::Exit | EndReason::Lost) =>
            {
                let forced = record.forced() || exit == Some(Exit::Signal(libc::SIGKILL));
                let result = if forced { StopResult::Forced } else { StopResult::Graceful };
                Self {
                    attempted: true,
                    delivered: true,
                    result,
                    elapsed: at.since(asked_at),
                    ..Self::untouched(record)
                }
            }
            Life::Ended { .. } => Self::untouched(record),
            Life::Held | Life::Running | Life::Restarting { .. } | Life::Lingering { .. } => {
                let result = if record.stop().is_some() { StopResult::Survivors } else { StopResult::Graceful };
                Self { attempted: true, delivered: true, result, ..Self::untouched(record) }
            }
        }
    }
}

/// The results in a few words, for the audit trail.
pub fn summary(outcomes: &[Outcome]) -> String {
    let results: BTreeSet<_> = outcomes.iter().map(|outcome| outcome.result).collect();
    if results.is_empty() { "nothing to stop".into() } else { results.iter().map(word).collect::<Vec<_>>().join(", ") }
}
