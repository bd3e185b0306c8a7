//! Waiting until a new terminal is ready, for `run` and `restart`.

use std::time::Duration;

use termd_proto::Error;
use termd_proto::v1::{Terminal, WaitRequest};

use super::{logs, wait};
use crate::client::Client;
use crate::failure::{Failure, Result, TIMED_OUT};
use crate::render::terminals::state;

/// How much output is shown of a command that never became ready.
const LAST_LINES: u32 = 20;

/// Waits until a terminal is ready. If it never is, the error holds its last output.
pub async fn until_ready(
    client: &Client,
    id: &str,
    text: Option<String>,
    port: Option<u16>,
    timeout: Duration,
) -> Result<Terminal> {
    let request = WaitRequest {
        terminal: id.into(),
        text,
        port: port.map(Into::into),
        timeout_skips_pauses: true,
        stop_at_failure: true,
        ..Default::default()
    };
    let (problem, code) = match wait::wait(client, request, Some(timeout)).await {
        Ok(reply) if reply.satisfied => return Ok(reply.terminal.unwrap_or_default()),
        Ok(reply) => (format!("{} before it was ready", state(&reply.terminal.unwrap_or_default())), 1),
        Err(failure) if failure.code == TIMED_OUT => {
            (format!("is not ready after {timeout:?}, and is left running"), TIMED_OUT)
        }
        Err(failure) => return Err(failure),
    };
    let output = logs::read(client, id, 0, Some(LAST_LINES)).await?.text;
    let output: String = output.lines().map(|line| format!("\n  {}", line.replace('\t', "    "))).collect();
    Err(Failure::with_code(
        Error::failed(format!("{id} {problem}{output}")).hint(format!("`termctl logs {id}` shows all its output")),
        code,
    ))
}
