//! The requests of Start and Restart, as orders.

use termd_core::{ids, limits};
use termd_output::text::pattern;
use termd_proto::v1::{EnvSource, ErrorReason, NameConflict, ProcessScope, RestartRequest, StartRequest};
use termd_proto::{Error, Result};

use super::{options, parse};
use crate::process::confinement;
use crate::process::inheritance::{EnvironmentSource, Renewal};
use crate::supervisor::lifecycle::{RestartOrder, StartOrder};
use crate::supervisor::naming::ScopeName;

pub fn start(peer: i32, r: StartRequest) -> Result<StartOrder> {
    let (shared, on_name_conflict) = (r.process_scope() == ProcessScope::Workspace, r.on_name_conflict());
    let holder = parse::holder(peer, r.holder)?;
    match (shared, &holder) {
        (false, None) => Err(Error::invalid("a terminal of connection scope needs a holder; nothing was started")
            .hint(
                "set holder to a lease from HoldLease or to a pid, or set process_scope to PROCESS_SCOPE_WORKSPACE",
            ))?,
        (true, Some(_)) => {
            Err(Error::invalid("a terminal of workspace scope has no holder").hint("leave out one of the two"))?
        }
        _ => {}
    }
    if on_name_conflict != NameConflict::Unspecified && r.name.is_none() {
        Err(Error::invalid("reusing or replacing a terminal needs a name").hint("give one"))?;
    }
    r.ready_text.as_deref().map(pattern::compile).transpose()?;
    let inheritance =
        parse::inheritance(r.env, r.env_bytes, r.umask, r.open_files_limit)?.on_daemons_if(r.on_daemons_env);
    let mut options = options::parse(r.options)?;
    options.pinned.retain(|name| inheritance.environment.contains_key(name));
    if !r.streams_socket.is_empty() && (options.pipe == r.for_editor || on_name_conflict == NameConflict::Reuse) {
        Err(Error::invalid("only a new terminal with pipes can take the caller's streams")
            .hint("leave out --reuse or --attach"))?;
    }
    let size = r.size.map(parse::size).transpose()?;
    Ok(StartOrder {
        command: parse::command(r.command, r.command_bytes)?,
        cwd: parse::path("cwd", parse::filled(r.cwd), r.cwd_bytes)?,
        workspace: parse::path("workspace", r.workspace, r.workspace_bytes)?,
        thread: parse::thread(r.thread_id)?,
        name: r.name.as_deref().map(ids::parse_name).transpose()?,
        labels: parse::labels(r.labels)?,
        size: size.unwrap_or_default(),
        pixels: parse::pixels(r.pixels, size),
        expects_window: r.window_follows,
        streams_socket: parse::path("socket", parse::filled(r.streams_socket), Vec::new())?,
        timeout: parse::duration(r.timeout)?,
        holder,
        no_queue: r.no_queue,
        is_for_editor: r.for_editor,
        on_name_conflict,
        request_id: parse::request_id(r.request_id)?,
        inheritance,
        options,
    })
}

/// What the caller must be told if its command is to be more confined than itself. One that can put that right is sent off to.
pub fn confinement(peer: i32, can_replace_daemon: bool) -> Result<Option<String>> {
    match confinement::beyond(peer) {
        Some(excess) if excess.is_curable && can_replace_daemon => {
            Err(Error::new(ErrorReason::Confined, excess.description))
        }
        excess => {
            Ok(excess.map(|it| format!("{}. So does this command; `termctl doctor` has the remedy", it.description)))
        }
    }
}

pub fn restart(r: RestartRequest) -> Result<RestartOrder> {
    let source = match r.env_source() {
        EnvSource::Unspecified => EnvironmentSource::Caller,
        EnvSource::Both => EnvironmentSource::Both,
        EnvSource::Original => EnvironmentSource::Original,
    };
    let scope = match parse::scope(r.scope)? {
        Some(_) if !r.terminal.is_empty() => {
            Err(Error::invalid("a restart has a terminal or a scope, not both").hint("leave out one of the two"))?
        }
        None if !r.lost || !r.terminal.is_empty() => Some(ScopeName::Terminals(vec![r.terminal])),
        scope => scope,
    };
    r.ready_text.as_deref().map(pattern::compile).transpose()?;
    limits::PINNED.check("list of variables", r.set_env.len())?;
    let renewal = Renewal {
        source,
        caller: parse::inheritance(r.env, r.env_bytes, r.umask, r.open_files_limit)?.on_daemons_if(r.on_daemons_env),
        new_variables: parse::environment(<_>::default(), r.set_env)?,
    };
    Ok(RestartOrder {
        can_replace_daemon: r.can_replace_daemon,
        scope,
        filter: parse::filter(r.filter)?,
        lost: r.lost,
        cwd: parse::path("cwd", r.cwd, r.cwd_bytes)?,
        readiness: options::readiness(r.readiness)?,
        renewal,
        request_id: parse::request_id(r.request_id)?,
    })
}
