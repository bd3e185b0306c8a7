//! Stops, pauses and the audit trail.

use termd_proto::json::word;
use termd_proto::outcomes::{self, INCOMPLETE};
use termd_proto::text::fit;
use termd_proto::v1::{Actor, AuditEntry, Outcome, Pause, ProcessOutcome, Scope, StopResult};

use super::{age, columns, path, span, whole_table};
use crate::remark;

pub fn processes(processes: &[ProcessOutcome]) -> String {
    outcomes::processes(processes, columns())
}

pub fn outcomes(outcomes: &[Outcome]) -> String {
    outcomes.iter().map(|outcome| outcomes::describe(outcome, columns())).collect()
}

/// The exit code for these outcomes, with an error if something survived.
pub fn report_survivors(outcomes: &[Outcome]) -> u8 {
    if !outcomes.iter().any(|outcome| outcome.result() == StopResult::Survivors) {
        return 0;
    }
    remark!("{}", outcomes::SURVIVORS);
    INCOMPLETE
}

pub fn report_skipped(ids: &[String]) {
    ids.iter().for_each(|id| remark!("[{id}] is skipped: this command runs in it"));
}

pub fn scope(scope: Option<&Scope>) -> String {
    match scope {
        None => String::new(),
        Some(Scope { thread_id: Some(id), no_descendants, .. }) => {
            format!("thread {}{}", fit(id, 40), if *no_descendants { " alone" } else { "" })
        }
        Some(Scope { workspace: Some(folder), .. }) => format!("workspace {}", path(folder)),
        Some(Scope { repo: Some(folder), .. }) => format!("repository {}", path(folder)),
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
