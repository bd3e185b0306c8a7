//! What each MCP tool does. Replies are short plain text.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};
use termd_proto::v1::{self, ListRequest, ProcessScope, StartRequest, Terminal, TerminalState, WaitRequest};
use termd_proto::{Error, features};
use tokio::sync::Mutex;

use super::cursors::{self, Cursors};
use crate::args;
use crate::calls::{self, fields, logs};
use crate::client::Client;
use crate::failure::{Failure, INCOMPLETE, Result, TIMED_OUT};
use crate::lease::Lease;
use crate::render::{self, interventions, terminals};

/// An agent's command must start no pager and no editor: nobody is there to quit them. With its editor, git takes a
/// message as it stands, and refuses an empty one.
const NO_PAGERS_OR_EDITORS: [(&str, &str); 9] = [
    ("GIT_EDITOR", "true"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("SYSTEMD_PAGER", "cat"),
    ("AWS_PAGER", ""),
];
/// The most output in one reply, which is some four thousand tokens.
const MAX_OUTPUT: usize = 16_000;
/// The lines of a read, and those that come with a start or a wait.
const DEFAULT_LINES: u32 = 100;
const SUMMARY_LINES: u32 = 20;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// After a start or input, the reply waits for this much quiet.
const QUIET: Duration = Duration::from_millis(250);
const MAX_QUIET_WAIT: Duration = Duration::from_secs(2);

/// One process serves one agent.
static CURSORS: LazyLock<Cursors> = LazyLock::new(Cursors::default);

/// The arguments of every tool; the schemas say which takes which.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    command: Option<String>,
    name: Option<String>,
    cwd: Option<String>,
    ready_text: Option<String>,
    ready_port: Option<u16>,
    ready_command: Option<String>,
    auto_port: Option<bool>,
    restart: Option<String>,
    max_restarts: Option<u32>,
    memory_limit: Option<String>,
    stop_signal: Option<String>,
    grace_seconds: Option<f64>,
    env: Option<BTreeMap<String, String>>,
    keep: Option<bool>,
    include_ended: Option<bool>,
    terminal: Option<String>,
    cursor: Option<u64>,
    lines: Option<u32>,
    screen: Option<bool>,
    text: Option<String>,
    enter: Option<bool>,
    keys: Option<Vec<String>>,
    port: Option<u32>,
    idle_seconds: Option<f64>,
    timeout_seconds: Option<f64>,
    question: Option<String>,
}

pub struct Toolbox {
    client: &'static Client,
    any_thread: bool,
    /// Holds the terminals that end with the agent.
    lease: Mutex<Option<Lease>>,
}

fn no_pagers_or_editors() -> impl IntoIterator<Item = (OsString, OsString)> {
    NO_PAGERS_OR_EDITORS.map(|(name, value)| (name.into(), value.into()))
}

fn required(name: &str, value: Option<String>) -> Result<String> {
    Ok(value
        .filter(|value| !value.trim().is_empty())
        .ok_or_else(|| Error::invalid(format!("the argument \"{name}\" is missing or blank")))?)
}

fn seconds(seconds: Option<f64>) -> Result<Option<Duration>> {
    Ok(seconds.map(|seconds| args::duration(&seconds.to_string()).map_err(Error::invalid)).transpose()?)
}

impl Toolbox {
    pub fn new(client: &'static Client, any_thread: bool) -> Self {
        Self { client, any_thread, lease: Mutex::default() }
    }

    pub async fn call(&self, thread: &str, tool: &str, arguments: Map<String, Value>) -> Result<String> {
        let a: Arguments = serde_json::from_value(arguments.into())
            .map_err(|cause| Error::invalid(format!("an argument is wrong: {cause}")))?;
        // A bad timeout is refused here, before anything has been started.
        seconds(a.timeout_seconds)?;
        // The shared connection may date from before a daemon restart, and a call that is not repeated needs a good one.
        let mut client = self.client.acting_as(v1::Caller { thread_id: thread.into(), ..self.client.caller.clone() });
        client.disconnect();
        match tool {
            "start_terminal" => self.start(&mut client, a).await,
            "list_terminals" => list(&client, a).await,
            "ask_human" => self.ask(&client, required("question", a.question.or(a.text))?).await,
            "read_terminal" => read(&client, &any_terminal(&client, &a).await?, a).await,
            "wait_terminal" => wait_for(&client, &any_terminal(&client, &a).await?.id, a).await,
            "send_input" => send(&client, &self.own_terminal_id(&client, &a).await?, a).await,
            "restart_terminal" => restart(&client, self.own_terminal_id(&client, &a).await?, a).await,
            "stop_terminal" => stop(&client, &self.own_terminal_id(&client, &a).await?).await,
            _ => Err(Error::invalid(format!("there is no tool {tool:?}")).into()),
        }
    }

    async fn ask(&self, client: &Client, question: String) -> Result<String> {
        let thread_id = client.caller.thread_id.clone();
        // An agent with no hooks may not have made its thread known yet. One that was closed stays so.
        if call!(
            client,
            Repeat,
            threads.get_brief(v1::GetBriefRequest { thread_id: thread_id.clone(), include_adopted: false })
        )
        .is_err()
        {
            let request =
                v1::PutThreadRequest { caller: client.who(), thread_id: client.thread(), ..Default::default() };
            call!(client, Repeat, threads.put_thread(request.clone()))?;
        }
        Ok(calls::ask(self.client, thread_id, question, true, |_| {}).await?.answer)
    }

    /// The terminal's id, if the agent may change it.
    async fn own_terminal_id(&self, client: &Client, a: &Arguments) -> Result<String> {
        let purpose = if self.any_thread { v1::Purpose::Change } else { v1::Purpose::ChangeOwn };
        calls::resolve_for(client, &required("terminal", a.terminal.clone())?, purpose).await
    }

    async fn start(&self, client: &mut Client, a: Arguments) -> Result<String> {
        let options = run_options(&a)?;
        let mut request = StartRequest {
            command: vec!["/bin/sh".into(), "-c".into(), required("command", a.command)?],
            name: filled(a.name),
            cwd: a.cwd.unwrap_or_default(),
            ready_text: filled(a.ready_text),
            options: Some(options.clone()),
            ..calls::start_request(client, no_pagers_or_editors())
        };
        request.env.extend(a.env.unwrap_or_default());
        if a.keep != Some(true) {
            let mut lease = self.lease.lock().await;
            if lease.as_ref().is_none_or(Lease::has_ended) {
                *lease = Some(Lease::take(self.client).await?);
            }
            request.holder = lease.as_ref().and_then(Lease::holder);
            request.set_process_scope(ProcessScope::Connection);
        }
        let terminal = calls::start(client, request).await?.terminal.unwrap_or_default();
        report_start(client, &terminal, calls::readiness_of_start(&options, &terminal), a.timeout_seconds).await
    }
}

/// Models give an empty string for an argument that they mean to leave out.
fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn run_options(a: &Arguments) -> Result<v1::RunOptions> {
    let restart = filled(a.restart.clone()).map(|policy| args::restart_policy(&policy));
    let restart = restart.transpose().map_err(Error::invalid)?.unwrap_or_default();
    let memory_limit = filled(a.memory_limit.clone()).map(|size| args::bytes(&size));
    let readiness = v1::Readiness {
        text: filled(a.ready_text.clone()),
        port: a.ready_port.filter(|&port| port > 0).map(Into::into),
        command: filled(a.ready_command.clone()),
        timeout: None,
    };
    Ok(v1::RunOptions {
        stop_signal: filled(a.stop_signal.clone()),
        grace: fields::duration(seconds(a.grace_seconds)?),
        restart: restart.into(),
        max_restarts: a.max_restarts.filter(|_| restart != v1::RestartPolicy::Unspecified),
        memory_limit_bytes: memory_limit.transpose().map_err(Error::invalid)?,
        auto_port: a.auto_port == Some(true),
        pipe: false,
        readiness: Some(readiness),
        env_names: a.env.iter().flat_map(BTreeMap::keys).cloned().collect(),
    })
}

async fn restart(client: &Client, id: String, a: Arguments) -> Result<String> {
    client.require(features::SERVICES).await?;
    let request = v1::RestartRequest {
        terminal: id,
        env_source: v1::EnvSource::Original.into(),
        set_env: a.env.iter().flatten().map(|(name, value)| format!("{name}={value}").into()).collect(),
        cwd: filled(a.cwd),
        ..calls::restart_request(calls::start_request(client, no_pagers_or_editors()))
    };
    let terminal = call!(client, Repeat, terminals.restart(request.clone()))?.terminal.unwrap_or_default();
    let readiness = terminal.options.clone().and_then(|options| options.readiness).unwrap_or_default();
    report_start(client, &terminal, readiness, a.timeout_seconds).await
}

/// A new terminal with its first output, once it is ready or quiet.
async fn report_start(
    client: &Client,
    terminal: &Terminal,
    readiness: v1::Readiness,
    timeout_seconds: Option<f64>,
) -> Result<String> {
    let timeout = fields::duration(Some(seconds(timeout_seconds)?.unwrap_or(DEFAULT_TIMEOUT)));
    let terminal = if terminal.state() == TerminalState::Held {
        return Ok(format!("{} is held: the thread is paused, and it starts on resume", terminal.id));
    } else if calls::has_conditions(&readiness) {
        calls::until_ready(client, &terminal.id, v1::Readiness { timeout, ..readiness }).await?
    } else {
        when_quiet(client, &terminal.id).await?
    };
    report(client, &terminal, None, SUMMARY_LINES).await
}

/// The terminal that the arguments name, whoever's it is.
async fn any_terminal(client: &Client, a: &Arguments) -> Result<Terminal> {
    Ok(calls::get(client, &required("terminal", a.terminal.clone())?).await?.terminal.unwrap_or_default())
}

/// The terminal once it has fallen quiet, or has had long enough to.
async fn when_quiet(client: &Client, id: &str) -> Result<Terminal> {
    let request = WaitRequest { terminal: id.into(), idle: fields::duration(Some(QUIET)), ..Default::default() };
    match calls::wait(client, request, Some(MAX_QUIET_WAIT)).await {
        Ok(reply) => Ok(reply.terminal.unwrap_or_default()),
        Err(_) => Ok(calls::get(client, id).await?.terminal.unwrap_or_default()),
    }
}

fn headline(terminal: &Terminal) -> String {
    format!("{} {}", terminals::headline(terminal), terminals::ports(terminal)).trim_end().into()
}

/// The terminal's state, its output after `cursor` or else its last lines, and the next cursor.
async fn report(client: &Client, terminal: &Terminal, cursor: Option<u64>, lines: u32) -> Result<String> {
    let output = logs::read(client, &terminal.id, cursor.unwrap_or(0), cursor.is_none().then_some(lines)).await?;
    CURSORS.note_read(&client.caller.thread_id, &terminal.id, output.next_offset);
    let text = last_part(&output.text, output.dropped_bytes);
    Ok(format!("{}\n{text}\ncursor: {}", headline(terminal), output.next_offset))
}

/// As much of the output as fits a reply, after a line that says how much is missing.
fn last_part(output: &str, dropped_bytes: u64) -> String {
    let cut = output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT));
    let text = Some(output[cut..].trim_end()).filter(|text| !text.is_empty()).unwrap_or("[no output]");
    match cut as u64 + dropped_bytes {
        0 => text.into(),
        omitted => format!("[{omitted} earlier bytes left out]\n{text}"),
    }
}

async fn list(client: &Client, a: Arguments) -> Result<String> {
    let mut listing =
        calls::list(client, ListRequest { include_ended: a.include_ended == Some(true), ..Default::default() }).await?;
    listing.terminals.retain(|terminal| !terminal.state().has_ended() || terminal.thread_id == client.thread());
    let text = render::listing::text(&listing);
    let shown = &text[..text[..text.floor_char_boundary(MAX_OUTPUT)].rfind('\n').map_or(0, |at| at + 1)];
    let left_out = listing.terminals.iter().filter(|terminal| !shown.contains(&terminal.id)).count();
    Ok(if text.is_empty() {
        "no terminals".into()
    } else {
        format!(
            "{shown}{}your thread: {}",
            if left_out > 0 { format!("and {left_out} more\n") } else { String::new() },
            client.caller.thread_id
        )
    })
}

async fn read(client: &Client, terminal: &Terminal, a: Arguments) -> Result<String> {
    if a.screen != Some(true) {
        return report(client, terminal, a.cursor, a.lines.unwrap_or(DEFAULT_LINES)).await;
    }
    let screen = call!(
        client,
        Repeat,
        terminals.get_screen(v1::GetScreenRequest { caller: None, terminal: terminal.id.clone(), history_lines: 0 })
    )?
    .screen
    .unwrap_or_default();
    CURSORS.note_read(&client.caller.thread_id, &terminal.id, screen.offset);
    let text = last_part(screen.lines.join("\n").trim_end(), 0);
    Ok(format!("{}\n{text}\ncursor: {}", headline(terminal), screen.offset))
}

async fn send(client: &Client, id: &str, a: Arguments) -> Result<String> {
    let (mut text, mut keys) = (a.text.unwrap_or_default(), a.keys.unwrap_or_default());
    // A last line end is an Enter: within a paste it would submit nothing.
    if text.ends_with(['\n', '\r']) {
        text.truncate(text.strip_suffix("\r\n").map_or(text.len() - 1, str::len));
        keys.insert(0, "Enter".into());
    }
    if a.enter.unwrap_or(keys.is_empty()) {
        keys.push("Enter".into());
    }
    let before = logs::read(client, id, 0, Some(0)).await?.next_offset;
    // One line is typed, since it may be a command to an editor or a key for a menu.
    let (data, paste) = (text.clone().into_bytes(), text.contains('\n'));
    let request = v1::SendInputRequest { caller: None, terminal: id.into(), data, keys, eof: false, paste };
    let stalled = |_| Error::failed("the program does not read its input; only part of it was sent");
    tokio::time::timeout(DEFAULT_TIMEOUT, async { call!(client, Never, terminals.send_input(request.clone())) })
        .await
        .map_err(stalled)??;
    let terminal = when_quiet(client, id).await?;
    let mut raw = Vec::new();
    let request = v1::ReadLogRequest { terminal: id.into(), from_offset: before, raw: true, ..Default::default() };
    logs::stream(client, request, |piece| raw.extend(piece.data)).await?;
    CURSORS.note_echo(&client.caller.thread_id, id, before + cursors::echo_length(&text, &raw) as u64);
    report(client, &terminal, Some(before), 0).await
}

async fn wait_for(client: &Client, id: &str, a: Arguments) -> Result<String> {
    let (idle, from_offset) =
        (fields::duration(seconds(a.idle_seconds)?), CURSORS.search_from(&client.caller.thread_id, id, a.cursor));
    let (text, port) = (filled(a.text), a.port.filter(|&port| port > 0));
    let request = WaitRequest { terminal: id.into(), text, port, idle, from_offset, ..Default::default() };
    let (verdict, terminal) =
        match calls::wait(client, request, Some(seconds(a.timeout_seconds)?.unwrap_or(DEFAULT_TIMEOUT))).await {
            Ok(reply) => (if reply.satisfied { "" } else { "it ended first\n" }, reply.terminal),
            Err(failure) if failure.code == TIMED_OUT => (
                "timed out; you may wait again. Text counts only in new output\n",
                calls::get(client, id).await?.terminal,
            ),
            Err(failure) => return Err(failure),
        };
    let terminal = terminal.unwrap_or_default();
    let summary = match report(client, &terminal, a.cursor, SUMMARY_LINES).await {
        // termd does not have the output of every adopted command.
        Err(failure) if failure.error.reason == v1::ErrorReason::Refused => headline(&terminal),
        summary => summary?,
    };
    Ok(format!("{verdict}{summary}"))
}

async fn stop(client: &Client, id: &str) -> Result<String> {
    let reply = call!(
        client,
        Repeat,
        terminals.stop(v1::StopRequest { scope: Some(fields::terminal_scope(id)), ..Default::default() })
    )?;
    let text = interventions::outcomes(&reply.outcomes);
    let survived = reply.outcomes.iter().any(|outcome| outcome.result() == v1::StopResult::Survivors);
    if survived { Err(Failure::with_code(Error::failed(text), INCOMPLETE)) } else { Ok(text) }
}
