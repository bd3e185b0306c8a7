//! `termctl events`.

use clap::Args;
use termd_client::{Client, Result, calls};
use termd_proto::json::word;
use termd_proto::text::{count, inert};
use termd_proto::v1::{EventKind, WatchEventsResponse as Event};
use termd_render::{interventions, show, terminals, threads};

use crate::args::Scope;

#[derive(Args)]
pub struct Events {
    #[command(flatten)]
    scope: Scope,
    /// Go on after this sequence number, with no snapshot unless it is too old
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
}

impl Events {
    pub async fn run(self, client: &Client) -> Result<u8> {
        calls::follow_events(client, self.scope.message(), self.from, |event| {
            let _ = show(&event, || describe(&event));
        })
        .await
    }
}

fn describe(event: &Event) -> String {
    let snapshot = (event.kind() == EventKind::Snapshot)
        .then(|| format!("{}, {}", count(event.terminals.len(), "terminal"), count(event.threads.len(), "thread")));
    let terminals = event
        .terminal
        .iter()
        .chain(&event.terminals)
        .map(|it| terminals::row(it).into_iter().filter(|cell| !cell.is_empty()).collect::<Vec<_>>().join("  "));
    let threads = event.thread.iter().map(|it| threads::heading(it, &[]));
    let pauses = event
        .pause
        .iter()
        .chain(&event.pauses)
        .map(|it| format!("{}  {}", it.token, interventions::scope(it.scope.as_ref())));
    let questions = event
        .question
        .iter()
        .chain(&event.questions)
        .map(|it| threads::question(it) + if it.open { "" } else { " (closed)" });
    let lines: Vec<_> = snapshot
        .into_iter()
        .chain(terminals)
        .chain(threads)
        .chain(pauses)
        .chain(questions)
        .map(|line| inert(&line).into_owned())
        .collect();
    format!("{} {}  {}\n", event.sequence, word(event.kind()), lines.join("\n  "))
}
