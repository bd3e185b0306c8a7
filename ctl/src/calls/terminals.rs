//! Starting, finding and listing terminals.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::fs::Mode;
use termd_proto::features;
use termd_proto::v1::{
    GetRequest, GetResponse, ListRequest, ListResponse, ProcessScope, Purpose, ResolveRequest, RestartRequest,
    RunOptions, StartRequest, StartResponse,
};

use super::fields;
use crate::client::{Client, request_id};
use crate::failure::Result;
use crate::render::{self, listing, terminals};

/// A start with all that a command inherits from this process, and these variables on top.
pub fn start_request(client: &Client, extra: impl IntoIterator<Item = (OsString, OsString)>) -> StartRequest {
    let mut request = StartRequest { caller: client.who(), request_id: request_id(), ..Default::default() };
    for (name, value) in std::env::vars_os()
        .filter(|(name, value)| !name.as_encoded_bytes().contains(&b'=') && !describes_own_window(name, value))
        .chain(extra)
        .collect::<BTreeMap<_, _>>()
    {
        match (name.to_str(), value.to_str()) {
            (Some(name), Some(value)) => {
                request.env.insert(name.into(), value.into());
            }
            _ => request.env_bytes.push([name.into_vec(), value.into_vec()].join(&b'=')),
        }
    }
    let umask = rustix::process::umask(Mode::RWXO);
    rustix::process::umask(umask);
    request.umask = Some(umask.bits() as _);
    request.open_files_limit =
        Some(rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX));
    request.set_process_scope(ProcessScope::Workspace);
    request
}

pub fn with_command(mut request: StartRequest, command: &[OsString]) -> StartRequest {
    match command.iter().map(|word| word.to_str().map(String::from)).collect() {
        Some(words) => request.command = words,
        None => request.command_bytes = command.iter().map(|word| word.clone().into_vec()).collect(),
    }
    request
}

/// These would belie the new pty. A caller with no terminal of its own often has a dumb one.
fn describes_own_window(name: &OsString, value: &OsString) -> bool {
    name == "COLUMNS" || name == "LINES" || name == "TERM" && value == "dumb"
}

pub async fn start(client: &Client, request: StartRequest) -> Result<StartResponse> {
    // 0.1 had `--env` and waiting for a text or a port. It only lacks a memory of them.
    let mut options = request.options.clone().unwrap_or_default();
    let has_check = options.readiness.take().is_some_and(|readiness| readiness.command.is_some());
    if options.pipe {
        client.require(features::SCRIPTS).await?;
    } else if has_check || (RunOptions { env_names: Vec::new(), ..options }) != RunOptions::default() {
        client.require(features::SERVICES).await?;
    }
    call!(client, Repeat, terminals.start(request.clone()))
}

pub async fn get(client: &Client, terminal: &str) -> Result<GetResponse> {
    call!(
        client,
        Repeat,
        terminals.get(GetRequest { caller: client.who(), terminal: terminal.into(), skip_ports: false })
    )
}

/// The id of the terminal that a word means now; a name could mean another by the time that a call is repeated.
pub async fn resolve_id(client: &Client, word: &str) -> Result<String> {
    let terminal = get(client, word).await?.terminal.unwrap_or_default();
    let is_name = !word.trim().starts_with(|letter: char| letter.is_ascii_digit());
    if is_name && !Path::new(&client.caller.cwd).starts_with(&terminal.workspace) {
        aside!(
            "{} is in {}",
            terminals::label(&terminal.id, terminal.name.as_deref()),
            render::path(&terminal.workspace)
        );
    }
    Ok(terminal.id)
}

/// As `resolve_id`, for a call that changes the terminal.
pub async fn resolve_for(client: &Client, word: &str, purpose: Purpose) -> Result<String> {
    let request = ResolveRequest {
        caller: client.who(),
        scope: Some(fields::terminal_scope(word)),
        purpose: purpose.into(),
        previous: false,
    };
    Ok(call!(client, Repeat, terminals.resolve(request.clone()))?.terminal_ids.pop().unwrap_or_default())
}

/// All pages of a listing, in the order in which it is shown.
pub async fn list(client: &Client, request: ListRequest) -> Result<ListResponse> {
    let mut pages = pages!(
        client,
        terminals.list(|page| ListRequest { caller: client.who(), page, include_adopted: true, ..request.clone() })
    )
    .into_iter();
    let mut listing = pages.next().unwrap_or_default();
    for page in pages {
        listing.terminals.extend(page.terminals);
        listing.threads.extend(page.threads);
    }
    listing::sort(&mut listing);
    Ok(listing)
}

/// A request for a restart, with what a start would take from this process.
pub fn restart_request(start: StartRequest) -> RestartRequest {
    let StartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, .. } = start;
    RestartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, ..Default::default() }
}
