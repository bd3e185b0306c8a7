//! Starting, finding and listing terminals.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use rustix::fs::Mode;
use termd_proto::v1::{
    ErrorReason, GetRequest, GetResponse, ListRequest, ListResponse, ProcessScope, Purpose, ResolveRequest,
    RestartRequest, RestartResponse, StartRequest, StartResponse, Terminal,
};

use super::fields;
use crate::{Client, Result, call, pages, request_id};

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

/// A daemon that is more confined than this process makes way for one that is not, where it can.
pub async fn start(client: &Client, mut request: StartRequest) -> Result<StartResponse> {
    if client.is_forwarded().await? {
        let pinned = request.options.as_ref().map_or(&[][..], |options| &options.env_names);
        keep_only(pinned, &mut request.env, &mut request.env_bytes);
        request.on_daemons_env = true;
    }
    request.can_replace_daemon = !request.on_daemons_env;
    let confined = match call!(client, Repeat, terminals.start(request.clone())) {
        Err(failure) if failure.error.reason == ErrorReason::Confined => failure.error.message,
        reply => return reply,
    };
    let note = replace_daemon(client, &confined).await;
    request.can_replace_daemon = false;
    let mut reply = call!(client, Repeat, terminals.start(request.clone()))?;
    reply.notes.extend(note);
    Ok(reply)
}

/// Restarts a daemon that is more confined than this process, and returns what to tell the user if that has worked.
async fn replace_daemon(client: &Client, confined: &str) -> Option<String> {
    client.restart_daemon().await.ok().map(|_| format!("{confined}, so it was restarted; every terminal goes on"))
}

/// What may go to another machine: the variables that were set on purpose, and the kind of this window.
fn keep_only(pinned: &[String], text: &mut BTreeMap<String, String>, bytes: &mut Vec<Vec<u8>>) {
    let is_kept = |name: &str| name == "TERM" || pinned.iter().any(|pinned| pinned == name);
    text.retain(|name, _| is_kept(name));
    bytes.retain(|entry| String::from_utf8_lossy(entry).split_once('=').is_some_and(|(name, _)| is_kept(name)));
}

pub async fn restart(client: &Client, mut request: RestartRequest) -> Result<RestartResponse> {
    if client.is_forwarded().await? {
        keep_only(&[], &mut request.env, &mut request.env_bytes);
        request.on_daemons_env = true;
    }
    request.can_replace_daemon = !request.on_daemons_env;
    let confined = match call!(client, Repeat, terminals.restart(request.clone())) {
        Err(failure) if failure.error.reason == ErrorReason::Confined => failure.error.message,
        reply => return reply,
    };
    let note = replace_daemon(client, &confined).await;
    request.can_replace_daemon = false;
    let mut reply = call!(client, Repeat, terminals.restart(request.clone()))?;
    reply.notes.extend(note);
    Ok(reply)
}

pub async fn get(client: &Client, terminal: &str) -> Result<GetResponse> {
    call!(
        client,
        Repeat,
        terminals.get(GetRequest { caller: client.who(), terminal: terminal.into(), skip_ports: false })
    )
}

/// The id of the terminal that a word means now.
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
        listing.orphaned_memory_bytes += page.orphaned_memory_bytes;
    }
    sort(&mut listing);
    Ok(listing)
}

/// A request for a restart, with what a start would take from this process.
pub fn restart_request(start: StartRequest) -> RestartRequest {
    let StartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, .. } = start;
    RestartRequest { caller, env, env_bytes, umask, open_files_limit, request_id, ..Default::default() }
}

/// Terminals by workspace, the caller's first, and by thread within it.
fn sort(listing: &mut ListResponse) {
    let mut rank = HashMap::new();
    for terminal in &listing.terminals {
        let next = rank.len() + 1;
        rank.entry(terminal.thread_id.clone()).or_insert(if terminal.thread_id.is_some() { next } else { 0 });
    }
    let is_other = |terminal: &Terminal| Some(&terminal.workspace) != listing.current_workspace.as_ref();
    // Moving a terminal costs more than looking at it.
    if !listing.terminals.iter().map(|it| (is_other(it), &it.workspace, rank[&it.thread_id])).is_sorted() {
        listing.terminals.sort_by_cached_key(|it| (is_other(it), it.workspace.clone(), rank[&it.thread_id]));
    }
}
