//! Waiting for a terminal, or at the gate.

use std::time::{Duration, Instant};

use termd_proto::Error;
use termd_proto::v1::{ErrorReason, GateRequest, WaitRequest, WaitResponse};

use super::fields;
use crate::client::Client;
use crate::failure::Result;

/// Runs a waiting call whose own timeout cannot fire while the daemon is away.
pub async fn within<T>(timeout: Option<Duration>, call: impl Future<Output = Result<T>>) -> Result<T> {
    let patience = timeout.map_or(Duration::MAX, |timeout| timeout + Duration::from_secs(2));
    let late = |_| {
        Error::new(ErrorReason::TimedOut, "timed out with no daemon to ask").hint("`termctl daemon start` starts it")
    };
    tokio::time::timeout(patience, call).await.map_err(late)?
}

pub async fn wait(client: &Client, request: WaitRequest, timeout: Option<Duration>) -> Result<WaitResponse> {
    let began = Instant::now();
    // How much of the time was paused is the daemon's knowledge, so after a restart such a timeout begins anew.
    let wall_clock = timeout.filter(|_| !request.timeout_skips_pauses);
    let left = || fields::wire(wall_clock.map(|timeout| timeout.saturating_sub(began.elapsed())).or(timeout));
    within(wall_clock, async {
        call!(client, Patient, terminals.wait(WaitRequest { caller: client.who(), timeout: left(), ..request.clone() }))
    })
    .await
}

pub async fn pass_gate(client: &Client, thread_id: Option<String>, timeout: Option<Duration>) -> Result<()> {
    let began = Instant::now();
    let left = || fields::wire(timeout.map(|timeout| timeout.saturating_sub(began.elapsed())));
    within(timeout, async {
        call!(
            client,
            Patient,
            pauses.gate(GateRequest { caller: client.who(), thread_id: thread_id.clone(), timeout: left() })
        )
    })
    .await
    .map(drop)
}
