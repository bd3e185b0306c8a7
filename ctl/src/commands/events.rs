//! `termctl events`.

use clap::Args;
use termd_proto::Error;
use termd_proto::json::word;
use termd_proto::text::{count, inert};
use termd_proto::v1::{self, EventKind, WatchEventsRequest, WatchEventsResponse as Event};

use crate::args::Scope;
use crate::client::{Client, Retry};
use crate::failure::Result;
use crate::render::{interventions, terminals, threads};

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
        follow(client, self.scope.message(), self.from, |event| {
            let _ = client.show(&event, || describe(&event));
        })
        .await
    }
}

/// Passes on every event, across daemon restarts. It returns only to fail.
pub async fn follow(
    client: &Client,
    scope: Option<v1::Scope>,
    from_sequence: Option<u64>,
    mut each: impl FnMut(Event),
) -> Result<u8> {
    let request = WatchEventsRequest { caller: client.who(), scope, from_sequence };
    stream!(client, Retry::Patient, daemon.watch_events(request), |request, event: Event| {
        // Half a snapshot is nothing to go on from; 0 asks for a resync.
        let is_partial = event.more || event.kind() == EventKind::Resync;
        request.from_sequence = Some(if is_partial { 0 } else { event.sequence });
        each(event);
    })?;
    Err(Error::failed("the daemon ended the stream of events").hint("run this again").into())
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
