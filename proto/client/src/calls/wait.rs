//! Waiting for a terminal, or at the gate.

use std::time::{Duration, Instant};

use termd_proto::Error;
use termd_proto::v1::{ErrorReason, GateRequest, WaitRequest, WaitResponse};

use super::fields;
use crate::{Client, Result, call};

/// The daemon enforces a call's timeout. This ends the call a little later if no daemon is there to do so.
pub async fn with_timeout<T>(timeout: Option<Duration>, call: impl Future<Output = Result<T>>) -> Result<T> {
    let limit = timeout.map_or(Duration::MAX, |timeout| timeout + Duration::from_secs(2));
    let late = |_| {
        Error::new(ErrorReason::TimedOut, "timed out with no daemon to ask").hint("`termctl daemon start` starts it")
    };
    tokio::time::timeout(limit, call).await.map_err(late)?
}

pub async fn wait(client: &Client, request: WaitRequest, timeout: Option<Duration>) -> Result<WaitResponse> {
    let began = Instant::now();
    // Only the daemon knows how long the terminal was paused, so its restart resets a timeout that skips pauses.
    let wall_clock = timeout.filter(|_| !request.timeout_skips_pauses);
    let left = || fields::duration(wall_clock.map(|timeout| timeout.saturating_sub(began.elapsed())).or(timeout));
    with_timeout(wall_clock, async {
        call!(
            client,
            AwaitDaemon,
            terminals.wait(WaitRequest { caller: client.who(), timeout: left(), ..request.clone() })
        )
    })
    .await
}

pub async fn pass_gate(
    client: &Client,
    thread_id: Option<String>,
    timeout: Option<Duration>,
    or_interrupted: bool,
) -> Result<()> {
    let began = Instant::now();
    let left = || fields::duration(timeout.map(|timeout| timeout.saturating_sub(began.elapsed())));
    with_timeout(timeout, async {
        call!(
            client,
            AwaitDaemon,
            pauses.gate(GateRequest {
                caller: client.who(),
                thread_id: thread_id.clone(),
                timeout: left(),
                only_ask: false,
                or_interrupted
            })
        )
    })
    .await
    .map(drop)
}

/// The pauses that cover a thread, in words; `None` if there is none.
pub async fn pauses_of(client: &Client, thread_id: &str) -> Result<Option<String>> {
    let request = GateRequest {
        caller: client.who(),
        thread_id: Some(thread_id.into()),
        timeout: None,
        only_ask: true,
        or_interrupted: false,
    };
    Ok(call!(client, Repeat, pauses.gate(request.clone()))?.paused_by)
}
