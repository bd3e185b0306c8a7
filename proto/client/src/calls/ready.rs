//! Waiting until a new terminal is ready.

use termd_proto::Error;
use termd_proto::v1::{AwaitReadyRequest, AwaitReadyResponse};

use super::logs;
use crate::{Client, Failure, Result, TIMED_OUT, call};

/// How much output is shown of a command that never became ready.
const LAST_LINES: u32 = 20;

/// If the terminal never becomes ready, the error holds its last output.
pub async fn until_ready(client: &Client, request: AwaitReadyRequest) -> Result<AwaitReadyResponse> {
    let mut reply = call!(client, AwaitDaemon, terminals.await_ready(request.clone()))?;
    let Some(not_ready) = reply.not_ready.take() else { return Ok(reply) };
    let output = logs::read(client, &request.terminal, 0, Some(LAST_LINES)).await?.text;
    let output: String = output.lines().map(|line| format!("\n  {}", line.replace('\t', "    "))).collect();
    let error = Error::failed(format!("{}{output}", not_ready.problem)).hint(not_ready.hint);
    Err(Failure::with_code(error, if not_ready.timed_out { TIMED_OUT } else { 1 }))
}
