//! `termctl run`.

mod piped;
pub(super) mod ready;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use clap::Args;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result};
use termd_proto::text::inert;
use termd_proto::v1::{NameConflict, ProcessScope, RestartPolicy, RunOptions, StartRequest, Terminal};
use termd_render::{aside, remark, show_as, wants_json};
use termd_ui::tty;

use crate::commands::streams::attach;
use crate::{args, progress};
use piped::Lender;
use ready::Ready;

#[derive(Args)]
#[command(after_help = "Examples:
  termctl run --name web --ready-port 5173 -- npm run dev
  termctl run --thread checkout -- sh -c 'make && make test'
  termctl run --name api --auto-port --restart on-failure -- uvicorn app:app --port {port}
  termctl run --attach")]
pub struct Run {
    /// A name for it, unique among the workspace's live terminals
    #[arg(long, short, value_name = "N")]
    name: Option<String>,
    /// A label to find it by
    #[arg(long, value_name = "K=V", value_parser = args::pair)]
    label: Vec<(String, String)>,
    /// The thread that owns it, created if need be [default: the caller's]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
    /// The workspace that owns it [default: the repository around the cwd]
    #[arg(long, value_name = "DIR")]
    workspace: Option<OsString>,
    /// The folder to start in, which also decides the default workspace
    #[arg(long, value_name = "DIR")]
    cwd: Option<std::path::PathBuf>,
    /// A variable on top of the caller's environment
    #[arg(long, value_name = "K=V")]
    env: Vec<OsString>,
    /// The size of its pty [default: 120x30]
    #[arg(long, value_name = "COLSxROWS", value_parser = args::size)]
    size: Option<termd_proto::v1::Size>,
    /// Stop it after this much unpaused time
    #[arg(long, value_name = "D", value_parser = args::duration)]
    timeout: Option<Duration>,
    /// Stop it when this process ends
    #[arg(long, value_name = "PID")]
    owner_pid: Option<u32>,
    /// In a paused scope, fail rather than wait for the resume
    #[arg(long)]
    no_queue: bool,
    /// If the name is in use by the same command, return that terminal
    #[arg(long, requires = "name", conflicts_with = "replace")]
    reuse: bool,
    /// If the name is in use in the same thread, stop that terminal first
    #[arg(long, requires = "name")]
    replace: bool,
    /// The first signal of every stop of it [default: TERM]
    #[arg(long, value_name = "SIG")]
    stop_signal: Option<String>,
    /// The time between that signal and SIGKILL [default: 5s]
    #[arg(long, value_name = "D", value_parser = args::duration)]
    grace: Option<Duration>,
    /// Run the command again when it exits, under the same id and log
    #[arg(long, value_name = "on-failure|always", value_parser = args::restart_policy)]
    restart: Option<RestartPolicy>,
    /// Give up after this many restarts in a row; ten seconds of running reset the count [default: 10]
    #[arg(long, value_name = "N", requires = "restart")]
    max_restarts: Option<u32>,
    /// Stop it when its processes together use more than this, such as 2GiB
    #[arg(long, value_name = "SIZE", value_parser = args::bytes)]
    memory_limit: Option<u64>,
    /// Pick a free port, set PORT, replace {port} in the arguments, and wait until it is listened on
    #[arg(long)]
    auto_port: bool,
    /// No pty: its input is empty, and its output goes to the log unchanged. With --attach it has your streams too
    #[arg(long, conflicts_with = "size")]
    pipe: bool,
    #[command(flatten)]
    ready: Ready,
    /// Stay attached, and exit as the command does
    #[arg(long)]
    pub attach: bool,
    #[command(flatten)]
    flags: attach::AttachFlags,
    /// The program and its arguments; termctl's own flags go before it [default: $SHELL]
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn announce(terminal: &Terminal) -> Result<u8> {
    show_as("terminal", terminal, || format!("{}\n", terminal.id))
}

impl Run {
    pub async fn run(self: Box<Self>, client: &'static Client) -> Result<u8> {
        let mut request = self.request(client)?;
        let lender = if self.pipe && self.attach { Some(Lender::listen(client).await?) } else { None };
        request.streams_socket = lender.as_ref().map(Lender::path).unwrap_or_default();
        let options = request.options.clone().unwrap_or_default();
        let replaced = self.name.as_deref().filter(|_| self.replace && !self.flags.quiet).map(fields::terminal_scope);
        let reply = progress::of_stops(client, replaced, calls::start(client, request)).await?;
        if let Some(confinement) = &reply.confinement {
            remark!("{confinement}");
        }
        reply.notes.iter().filter(|_| !self.flags.quiet).for_each(|note| remark!("{}", inert(note)));
        if let Some((new, similar)) = self.thread.zip(reply.similar_thread_id).filter(|_| !self.flags.quiet) {
            remark!("thread \"{}\" is new; if you meant \"{}\", give that whole id", inert(&new), inert(&similar));
        }
        let mut terminal = reply.terminal.unwrap_or_default();
        if let Err(failure) = ready::await_readiness(client, &mut terminal, options, self.flags.quiet).await {
            // The terminal exists even so, and a script needs its id to stop it.
            return announce(&terminal).and(Err(failure));
        }
        if let Some(lender) = lender {
            return lender.follow(client, terminal, self.flags.quiet).await;
        } else if self.attach {
            return attach::foreground(client, terminal.id, self.reuse, self.flags).await;
        }
        announce(&terminal)?;
        if self.command.is_empty() && !wants_json() {
            aside!("`termctl attach {}` opens this shell", terminal.id);
        }
        Ok(0)
    }

    fn request(&self, client: &Client) -> Result<StartRequest> {
        let variables = self.env.iter().map(args::variable).collect::<Result<Vec<_>>>()?;
        let options = RunOptions {
            stop_signal: self.stop_signal.clone(),
            grace: fields::duration(self.grace),
            restart: self.restart.unwrap_or_default().into(),
            max_restarts: self.max_restarts,
            memory_limit_bytes: self.memory_limit,
            auto_port: self.auto_port,
            pipe: self.pipe,
            readiness: self.ready.message(),
            env_names: variables.iter().map(|(name, _)| name.to_string_lossy().into()).collect(),
        };
        let mut request = calls::with_command(calls::start_request(client, variables), &self.command);
        request.cwd_bytes = self.cwd.clone().unwrap_or_default().into_os_string().into_vec();
        (request.workspace, request.workspace_bytes) = fields::folder(&self.workspace);
        if self.owner_pid.is_some() {
            request.set_process_scope(ProcessScope::Connection);
        }
        if self.reuse || self.replace {
            request.set_on_name_conflict(if self.reuse { NameConflict::Reuse } else { NameConflict::Replace });
        }
        Ok(StartRequest {
            thread_id: self.thread.clone(),
            name: self.name.clone(),
            labels: self.label.iter().cloned().collect(),
            size: self.size.or_else(|| self.attach.then(tty::size).flatten()),
            pixels: tty::pixels().filter(|_| self.attach && self.size.is_none()),
            window_follows: self.attach
                && !self.pipe
                && std::io::stdin().is_terminal()
                && std::io::stdout().is_terminal(),
            timeout: fields::duration(self.timeout),
            holder: fields::owner(self.owner_pid),
            no_queue: self.no_queue,
            ready_text: self.ready.ready_text.clone(),
            options: Some(options),
            ..request
        })
    }
}
