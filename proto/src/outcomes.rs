//! What a stop did, for people. termctl says it in the same words on every system.

use crate::json::word;
use crate::text::{aligned, count, fit};
use crate::v1::{Fate, Outcome, ProcessOutcome, StopResult};

/// The exit code of a stop or a pause that did not reach every process.
pub const INCOMPLETE: u8 = 5;
pub const SURVIVORS: &str =
    "error: the stop did not reach every process\nhint: end the survivors as their owner, then stop it again";

/// A line for each, of at most so many columns.
pub fn processes(processes: &[ProcessOutcome], columns: usize) -> String {
    let row = |process: &ProcessOutcome| {
        let reason = process.reason.as_ref().map_or(String::new(), |reason| format!("({reason})"));
        vec![process.pid.to_string(), word(process.fate()), fit(&reason, 100), fit(&process.command, 200)]
    };
    aligned("  ", &processes.iter().map(row).collect::<Vec<_>>()).iter().map(|line| fit(line, columns) + "\n").collect()
}

pub fn describe(outcome: &Outcome, columns: usize) -> String {
    let subject = outcome.terminal_id.as_ref().map_or("the tree".into(), |id| format!("[{id}]"));
    let name = outcome.terminal_name.as_ref().map_or(String::new(), |name| format!(" ({})", fit(name, 24)));
    let with = |fate| outcome.processes.iter().filter(|process| process.fate() == fate).count();
    let proof = match with(Fate::Spared) {
        _ if outcome.verified => "no process is left".into(),
        0 => "no process can be found (best effort)".into(),
        spared => format!("{} spared", count(spared, "process")),
    };
    let verdict = match outcome.result() {
        StopResult::Graceful => format!("stopped in {} ms; {proof}", outcome.elapsed_ms),
        StopResult::Forced => format!("stopped with SIGKILL after {} ms; {proof}", outcome.elapsed_ms),
        StopResult::AlreadyEnded => "had already ended".into(),
        StopResult::Survivors => format!("is not stopped: {} survived", count(with(Fate::Survived), "process")),
        StopResult::Planned if outcome.attempted => "is being stopped".into(),
        StopResult::Planned => "would be stopped".into(),
        StopResult::Unspecified => "ended in a way that this termctl does not know".into(),
    };
    format!("{subject} {verdict}{name}\n{}", processes(&outcome.processes, columns))
}
