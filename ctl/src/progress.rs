//! Saying what a long wait is for, and what it sees.

use std::convert::Infallible;
use std::io::IsTerminal;
use std::time::Duration;

use termd_client::{Client, Result};
use termd_proto::text::inert;
use termd_proto::v1::{ExplainWaitRequest, ListRequest, RunOptions, Scope, TerminalState};
use termd_render::remark;
use termd_render::terminals::label;

const FIRST_AFTER: Duration = Duration::from_secs(2);
/// The time to the next look doubles up to this.
const SLOWEST: Duration = Duration::from_secs(16);

/// Where nobody watches, only what will probably keep the wait from ending is said.
pub async fn of_conditions<T>(
    client: &Client,
    terminal: &str,
    options: &RunOptions,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let request =
        ExplainWaitRequest { caller: client.who(), terminal: terminal.into(), options: Some(options.clone()) };
    let look = async || {
        let reply = client.running().await.ok()??.terminals().explain_wait(request.clone()).await.ok()?.into_inner();
        (reply.suspicious || std::io::stderr().is_terminal()).then_some(reply.text)
    };
    beside(work, look).await
}

/// For a call that stops the terminals of a scope before it starts others.
pub async fn of_stops<T>(client: &Client, scope: Option<Scope>, work: impl Future<Output = Result<T>>) -> Result<T> {
    if scope.is_none() || !std::io::stderr().is_terminal() {
        return work.await;
    }
    let request = ListRequest { caller: client.who(), scope, ..Default::default() };
    let look = async || {
        let listed = client.running().await.ok()??.terminals().list(request.clone()).await.ok()?.into_inner().terminals;
        let stopping = listed.iter().filter(|terminal| terminal.state() == TerminalState::Stopping);
        let labels: Vec<_> = stopping.map(|terminal| label(&terminal.id, terminal.name.as_deref())).collect();
        (!labels.is_empty())
            .then(|| format!("waiting for {} to end; SIGKILL follows after the grace period", labels.join(", ")))
    };
    beside(work, look).await
}

async fn beside<T>(work: impl Future<Output = T>, look: impl AsyncFn() -> Option<String>) -> T {
    tokio::select! {
        biased;
        done = work => done,
        never = report_changes(look) => match never {},
    }
}

async fn report_changes(look: impl AsyncFn() -> Option<String>) -> Infallible {
    let (mut delay, mut said) = (FIRST_AFTER, String::new());
    loop {
        tokio::time::sleep(delay).await;
        if let Some(text) = look().await.filter(|text| *text != said) {
            remark!("{}", inert(&text));
            said = text;
        }
        delay = SLOWEST.min(delay * 2);
    }
}
