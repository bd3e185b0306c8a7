//! From the API's fields to checked values.

use std::collections::BTreeMap;
use std::time::Duration;

use termd_core::OsText;
use termd_core::filter::Filter;
use termd_core::ids::{LeaseId, ThreadId};
use termd_core::limits::{self, Limit};
use termd_core::page::Page;
use termd_core::terminal::Size;
use termd_core::window::Pixels;
use termd_proto::units::MAX_DURATION;
use termd_proto::{Error, Result, v1};
use tonic::Request;

use super::peer::PeerInfo;
use crate::process::inheritance::{self, Environment, Inheritance};
use crate::supervisor::HolderName;
use crate::supervisor::naming::{Caller, ScopeName};

/// A request's message, and the pid of the process that sent it.
pub fn open<T>(request: Request<T>) -> (T, i32) {
    let peer = request.extensions().get::<PeerInfo>().map_or(0, |peer| peer.pid);
    (request.into_inner(), peer)
}

pub fn caller(pid: i32, caller: Option<v1::Caller>) -> Result<Caller> {
    let v1::Caller { cwd, workspace, thread_id, cwd_bytes, workspace_bytes, only_own, for_agent, for_model } =
        caller.unwrap_or_default();
    let cwd = path("caller's cwd", filled(cwd), cwd_bytes)?;
    if cwd.as_ref().is_some_and(|cwd| cwd.path().is_relative()) {
        return Err(Error::invalid("the caller's cwd is relative").hint("give an absolute path"));
    }
    let inherited_workspace = path("caller's workspace", filled(workspace), workspace_bytes)?;
    Ok(Caller { pid, cwd, inherited_workspace, thread: thread(filled(thread_id))?, only_own, for_agent, for_model })
}

/// The text, unless it is blank.
pub fn filled(text: String) -> Option<String> {
    Some(text).filter(|text| !text.trim().is_empty())
}

pub fn thread(id: Option<String>) -> Result<Option<ThreadId>> {
    id.map(ThreadId::parse).transpose()
}

pub fn text(what: &str, limit: Limit, text: Option<String>) -> Result<Option<String>> {
    limit.check(what, text.as_ref().map_or(0, String::len)).map(|()| text)
}

pub fn request_id(id: String) -> Result<Option<String>> {
    text("request id", limits::ID, filled(id))
}

pub fn list(what: &str, items: Vec<String>) -> Result<Vec<String>> {
    limits::LIST.check(&format!("list of {what}s"), items.len())?;
    items.iter().try_for_each(|item| limits::LINE.check(what, item.len())).map(|()| items)
}

pub fn labels(labels: BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
    limits::LIST.check("list of labels", labels.len())?;
    for (key, value) in &labels {
        limits::ID.check("label's key", key.len()).and(limits::LINE.check("label's value", value.len()))?;
        if key.is_empty() {
            return Err(Error::invalid("a label has no key").hint("write it as KEY=VALUE"));
        }
    }
    Ok(labels)
}

fn os_text(what: &str, bytes: Vec<u8>) -> Result<OsText> {
    if bytes.contains(&0) {
        return Err(Error::invalid(format!("the {what} holds a NUL byte")).hint("no program can be given one"));
    }
    Ok(OsText(bytes))
}

/// A path from its string field or, where that cannot hold it, its byte field.
pub fn path(what: &str, text: Option<String>, bytes: Vec<u8>) -> Result<Option<OsText>> {
    let Some(bytes) = (!bytes.is_empty()).then_some(bytes).or(text.map(String::into_bytes)) else { return Ok(None) };
    if bytes.trim_ascii().is_empty() {
        return Err(Error::invalid(format!("the {what} is blank")).hint("check that the variable that holds it is set"));
    }
    limits::LINE.check(what, bytes.len())?;
    os_text(what, bytes).map(Some)
}

pub fn command(words: Vec<String>, bytes: Vec<Vec<u8>>) -> Result<Vec<OsText>> {
    let words = if bytes.is_empty() { words.into_iter().map(String::into_bytes).collect() } else { bytes };
    limits::COMMAND.check("command", words.iter().map(|word| word.len() + 1).sum())?;
    words.into_iter().map(|word| os_text("command", word)).collect()
}

pub fn inheritance(
    env: BTreeMap<String, String>,
    raw: Vec<Vec<u8>>,
    umask: Option<u32>,
    open_files: Option<u64>,
) -> Result<Inheritance> {
    Ok(Inheritance {
        environment: environment(env, raw)?,
        umask: umask.unwrap_or(0o022) & 0o777,
        open_files: open_files.unwrap_or(1024).max(8),
        limits: None,
    })
}

/// Variables from a map, and from entries that read `NAME=VALUE`.
pub fn environment(env: BTreeMap<String, String>, raw: Vec<Vec<u8>>) -> Result<Environment> {
    let named = env.into_iter().map(|(name, value)| (OsText(name.into()), OsText(value.into())));
    let pairs: Vec<_> = named.chain(raw.iter().map(|entry| inheritance::split_entry(entry))).collect();
    limits::ENVIRONMENT
        .check("environment", pairs.iter().map(|(name, value)| name.0.len() + value.0.len() + 2).sum())?;
    let checked = pairs.into_iter().map(|(name, value)| match name.0.is_empty() || name.0.contains(&b'=') {
        true => Err(Error::invalid("an environment variable has no name, or a \"=\" in its name")
            .hint("write it as NAME=VALUE")),
        false => Ok((os_text("environment", name.0)?, os_text("environment", value.0)?)),
    });
    checked.collect()
}

/// The scope, or `None` if it is empty.
pub fn scope(scope: Option<v1::Scope>) -> Result<Option<ScopeName>> {
    let v1::Scope { terminals, thread_id, no_descendants, workspace, all, workspace_bytes, repo, repo_bytes } =
        scope.unwrap_or_default();
    limits::SCOPE.check("scope", terminals.len())?;
    if no_descendants && thread_id.is_none() {
        return Err(Error::invalid("no_descendants needs a thread").hint("name one with thread_id"));
    }
    let parts = [
        (!terminals.is_empty()).then_some(ScopeName::Terminals(terminals)),
        thread(thread_id)?.map(|id| ScopeName::Thread { id, descendants: !no_descendants }),
        path("workspace", workspace, workspace_bytes)?.map(ScopeName::Workspace),
        path("repository", repo, repo_bytes)?.map(ScopeName::Repo),
        all.then_some(ScopeName::All),
    ];
    let mut parts = parts.into_iter().flatten();
    match (parts.next(), parts.next()) {
        (only, None) => Ok(only),
        (_, Some(_)) => Err(bad_scope("of several kinds")),
    }
}

/// The scope of a call that changes things, which must not be left to a default.
pub fn explicit_scope(named: Option<v1::Scope>) -> Result<ScopeName> {
    scope(named)?.ok_or_else(|| bad_scope("empty"))
}

pub fn filter(filter: Option<v1::Filter>) -> Result<Filter> {
    let filter = filter.unwrap_or_default();
    Ok(Filter {
        labels: labels(filter.labels)?,
        idle: duration(filter.idle)?,
        older_than: duration(filter.older_than)?,
        orphaned: filter.orphaned,
    })
}

fn bad_scope(problem: &str) -> Error {
    Error::invalid(format!("the scope is {problem}; nothing was changed"))
        .hint("give terminals, a thread, a workspace, a repository or all")
}

pub fn holder(peer: i32, holder: Option<v1::Holder>) -> Result<Option<HolderName>> {
    match holder.unwrap_or_default() {
        v1::Holder { lease_id: None, pid: None } => Ok(None),
        v1::Holder { lease_id: Some(id), pid: None } => Ok(Some(HolderName::Lease(LeaseId(id)))),
        v1::Holder { lease_id: None, pid: Some(0 | 1) } => {
            Err(Error::invalid("an owner's pid must be above 1").hint("name the owner itself"))
        }
        v1::Holder { lease_id: None, pid: Some(number) } => Ok(Some(HolderName::Pid(pid(peer, number)?))),
        v1::Holder { .. } => Err(Error::invalid("a holder is a lease or a pid, not both").hint("set one of them")),
    }
}

/// A pid of the caller's, as the daemon knows that process.
pub fn pid(peer: i32, pid: u32) -> Result<i32> {
    let number =
        i32::try_from(pid).map_err(|_| Error::invalid(format!("{pid} cannot be a pid")).hint("check the number"))?;
    crate::process::translate(peer, number).ok_or_else(|| {
        Error::not_found(format!("termd finds no process {pid} in the caller's pid namespace; nothing was changed"))
            .hint("run this where the daemon runs, outside the container or sandbox")
    })
}

pub fn port(port: u32) -> Result<u16> {
    let port = u16::try_from(port).ok().filter(|&port| port > 0);
    port.ok_or_else(|| Error::invalid("that cannot be a port").hint("give a number from 1 to 65535"))
}

pub fn duration(duration: Option<prost_types::Duration>) -> Result<Option<Duration>> {
    let check = |duration| Duration::try_from(duration).ok().filter(|duration| *duration <= MAX_DURATION);
    let wrong = || Error::invalid("a duration is negative, or longer than a century").hint("check its unit");
    duration.map(|duration| check(duration).ok_or_else(wrong)).transpose()
}

pub fn size(v1::Size { cols, rows }: v1::Size) -> Result<Size> {
    let sides = 1..=limits::MAX_SIDE;
    if !sides.contains(&cols) || !sides.contains(&rows) {
        return Err(Error::invalid(format!("{cols}x{rows} cannot be a size"))
            .hint(format!("each side is from 1 to {}", sides.end())));
    }
    Ok(Size { cols: cols as u16, rows: rows as u16 })
}

/// `None` unless a window knows both its sides in pixels.
pub fn pixels(pixels: Option<v1::Pixels>, of: Option<Size>) -> Option<Pixels> {
    let side = |pixels: u32| u16::try_from(pixels).ok().filter(|&pixels| pixels > 0);
    Some(Pixels { width: side(pixels?.width)?, height: side(pixels?.height)?, of: of? })
}

pub fn history(lines: u32) -> Result<usize> {
    limits::HISTORY.check("history", lines as usize).map(|()| lines as usize)
}

pub fn page(page: Option<v1::Page>) -> Result<Page> {
    let v1::Page { size, token } = page.unwrap_or_default();
    let wrong = |_| Error::invalid("that is not a page token").hint("pass the next_page_token of the previous reply");
    let after = if token.is_empty() { 0 } else { token.parse().map_err(wrong)? };
    Ok(Page { after, size: if size == 0 { limits::PAGE_ITEMS } else { limits::PAGE_ITEMS.min(size as usize) } })
}
