//! Waiting until a new terminal is ready, and saying why it is not.

use std::time::Duration;

use termd_proto::Error;
use termd_proto::v1::{FindOwnerRequest, Terminal, WaitRequest};

use super::{logs, terminals, wait};
use crate::client::Client;
use crate::failure::{Failure, Result, TIMED_OUT};
use crate::render::path;
use crate::render::terminals::{label, ports, state};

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
    let hint = explain_port(client, id, port).await.unwrap_or(format!("`termctl logs {id}` shows all its output"));
    Err(Failure::with_code(Error::failed(format!("{id} {problem}{output}")).hint(hint), code))
}

/// Why a terminal does not listen on the port, if termd knows.
async fn explain_port(client: &Client, id: &str, port: Option<u16>) -> Option<String> {
    let port = u32::from(port?);
    let owner = call!(client, Repeat, terminals.find_owner(FindOwnerRequest { pid: None, port: Some(port) }));
    match owner.ok().and_then(|reply| reply.terminal) {
        Some(owner) if owner.id == id => None,
        Some(owner) => Some(format!(
            "port {port} is taken by {} in {}",
            label(&owner.id, owner.name.as_deref()),
            path(&owner.workspace)
        )),
        None => {
            let own = ports(&terminals::get(client, id).await.ok()?.terminal?);
            (!own.is_empty()).then(|| format!("it listens on {own}, not on :{port}"))
        }
    }
}
