//! Stops, pauses and the audit trail.

use termd_proto::json::word;
use termd_proto::text::{count, fit};
use termd_proto::v1::{Actor, AuditEntry, Fate, Outcome, Pause, ProcessOutcome, Scope, StopResult};

use super::{age, path, span, table, whole_table};
use crate::failure::INCOMPLETE;

pub fn processes(processes: &[ProcessOutcome]) -> String {
    let row = |process: &ProcessOutcome| {
        let reason = process.reason.as_ref().map_or(String::new(), |reason| format!("({reason})"));
        vec![process.pid.to_string(), word(process.fate()), fit(&reason, 100), fit(&process.command, 200)]
    };
    table("  ", &processes.iter().map(row).collect::<Vec<_>>()).concat()
}

pub fn outcomes(outcomes: &[Outcome]) -> String {
    let one = |outcome: &Outcome| {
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
        format!("{subject} {verdict}{name}\n{}", processes(&outcome.processes))
    };
    outcomes.iter().map(one).collect()
}

/// The exit code for these outcomes, with an error if something survived.
pub fn exit_code(outcomes: &[Outcome]) -> u8 {
    if !outcomes.iter().any(|outcome| outcome.result() == StopResult::Survivors) {
        return 0;
    }
    remark!("error: the stop did not reach every process\nhint: end the survivors as their owner, then stop it again");
    INCOMPLETE
}

pub fn skipped(ids: &[String]) {
    ids.iter().for_each(|id| remark!("[{id}] is skipped: this command runs in it"));
}

pub fn scope(scope: Option<&Scope>) -> String {
    match scope {
        None => String::new(),
        Some(Scope { thread_id: Some(id), no_descendants, .. }) => {
            format!("thread {}{}", fit(id, 40), if *no_descendants { " alone" } else { "" })
        }
        Some(Scope { workspace: Some(folder), .. }) => format!("workspace {}", path(folder)),
        Some(Scope { all: true, .. }) => "everything".into(),
        Some(Scope { terminals, .. }) => fit(&terminals.join(" "), 40),
    }
}

fn actor(actor: Option<&Actor>) -> String {
    let Some(Actor { pid, program, parent_program }) = actor else { return String::new() };
    fit(
        &format!(
            "by {program} {pid}{}",
            parent_program.as_ref().map_or(String::new(), |parent| format!(" from {parent}"))
        ),
        60,
    )
}

pub fn pauses(indent: &str, pauses: &[Pause]) -> String {
    let row = |pause: &Pause| {
        let ties = [
            pause.question_id.as_ref().map(|id| format!("until {id} is answered")),
            pause
                .holder
                .as_ref()
                .map(|it| it.pid.map_or("while its holder lives".into(), |pid| format!("while {pid} lives"))),
            pause.expires_at.map(|at| format!("for {} more", span(at.seconds - jiff::Timestamp::now().as_second()))),
        ];
        let ties = ties.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let (since, reason) =
            (format!("{} ago", age(pause.created_at.as_ref())), fit(pause.reason.as_deref().unwrap_or_default(), 200));
        vec![pause.token.clone(), scope(pause.scope.as_ref()), since, actor(pause.actor.as_ref()), ties, reason]
    };
    whole_table(indent, &pauses.iter().map(row).collect::<Vec<_>>())
}

pub fn audit(indent: &str, entries: &[AuditEntry]) -> String {
    let row = |entry: &AuditEntry| {
        let at = entry
            .at
            .and_then(|at| jiff::Timestamp::from_second(at.seconds).ok())
            .map_or(String::new(), |at| at.to_string());
        let reason = fit(entry.reason.as_deref().unwrap_or_default(), 200);
        vec![
            at,
            word(entry.action()),
            scope(entry.scope.as_ref()),
            fit(&entry.result.replace('_', " "), 60),
            entry.token.clone().unwrap_or_default(),
            actor(entry.actor.as_ref()),
            reason,
        ]
    };
    whole_table(indent, &entries.iter().map(row).collect::<Vec<_>>())
}
