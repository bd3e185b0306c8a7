//! Waiting until a new terminal is ready, and saying why it is not.

use std::time::Duration;

use termd_proto::Error;
use termd_proto::text::inert;
use termd_proto::v1::{ErrorReason, FindOwnerRequest, Readiness, RunOptions, Terminal, WaitRequest};

use super::{logs, terminals, wait};
use crate::client::Client;
use crate::failure::{Failure, Result, TIMED_OUT};
use crate::render::path;
use crate::render::terminals::{label, ports, state};

/// How much output is shown of a command that never became ready.
const LAST_LINES: u32 = 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// What to wait for after a start that asked for this. Only the daemon knows an assigned port.
pub fn readiness_of_start(options: &RunOptions, terminal: &Terminal) -> Readiness {
    let asked = options.readiness.clone().unwrap_or_default();
    let assigned = terminal.assigned_port.filter(|_| options.auto_port && asked.command.is_none());
    Readiness { port: asked.port.or(assigned), ..asked }
}

pub fn has_conditions(readiness: &Readiness) -> bool {
    readiness.text.is_some() || readiness.port.is_some() || readiness.command.is_some()
}

/// Waits until a terminal is ready. If it never is, the error holds its last output.
pub async fn until_ready(client: &Client, id: &str, readiness: Readiness) -> Result<Terminal> {
    let Readiness { text, port, command, timeout } = readiness;
    let timeout = timeout.and_then(|timeout| timeout.try_into().ok()).unwrap_or(DEFAULT_TIMEOUT);
    let request = WaitRequest {
        terminal: id.into(),
        text,
        port,
        command,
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
async fn explain_port(client: &Client, id: &str, port: Option<u32>) -> Option<String> {
    let port = port?;
    let failure = match call!(client, Repeat, terminals.find_owner(FindOwnerRequest { pid: None, port: Some(port) })) {
        Ok(reply) => {
            let owner = reply.terminal.filter(|owner| owner.id != id)?;
            let (owner, workspace) = (label(&owner.id, owner.name.as_deref()), path(&owner.workspace));
            return Some(format!("port {port} is taken by {owner} in {workspace}"));
        }
        Err(failure) => failure,
    };
    if failure.error.reason == ErrorReason::NotFound
        && let Some((_, listener)) = failure.error.message.split_once("; ")
    {
        let way_out = "if that opens the port for the command, as a container engine does, wait with --ready-cmd";
        return Some(format!("port {port} is open, but not in {id}: {}; {way_out}", inert(listener)));
    }
    let own = ports(&terminals::get(client, id).await.ok()?.terminal?);
    (!own.is_empty()).then(|| format!("it listens on {own}, not on :{port}"))
}
