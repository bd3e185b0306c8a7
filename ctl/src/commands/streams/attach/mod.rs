//! `attach`, and the foreground half of `run --attach`.

mod detach;
mod session;
mod shortcut;
mod window_changes;

use std::io::IsTerminal;

use clap::Args;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result, call, request_id};
use termd_proto::v1::{AttachOpen, EndReason, RestartPolicy, StopRequest, Terminal, TerminalState};
use termd_render::remark;
use termd_render::terminals::{label, state};
use termd_ui::tty;
use tokio::signal::unix::SignalKind;

use crate::args::Target;
use session::{Exit, attach};

#[derive(Args)]
pub struct Attach {
    #[command(flatten)]
    target: Target,
    /// Only watch: type nothing, and leave its size alone
    #[arg(long, short)]
    read_only: bool,
    /// First put this many lines from above the screen in this window's scrollback [default: 1000]
    #[arg(long, value_name = "N")]
    history: Option<u32>,
    #[command(flatten)]
    flags: AttachFlags,
}

const DEFAULT_HISTORY: u32 = 1000;

// For an editor, in whose tab termctl is not to be noticed.
#[derive(Args, Clone, Copy)]
pub struct AttachFlags {
    /// While attached, give Ctrl-] to the program like any other key
    #[arg(long)]
    pub no_detach_key: bool,
    /// While attached, print nothing of termctl's own but errors
    #[arg(long, short)]
    pub quiet: bool,
}

impl Attach {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let (terminal, history_lines) = (self.target.terminal, self.history.unwrap_or(DEFAULT_HISTORY));
        let open = AttachOpen { terminal, read_only: self.read_only, history_lines, ..Default::default() };
        let (exit, terminal) = attach(client, open, self.flags).await?;
        if matches!(exit, Exit::Ended) && !self.flags.quiet {
            remark!("[{}: {}]", terminal.id, state(&terminal));
        }
        Ok(if let Exit::Signalled(signal) = exit { tty::status_of(signal) } else { 0 })
    }
}

/// Shows all of a terminal's output, and returns its command's status. One that was `reused` is repainted instead.
pub async fn foreground(client: &'static Client, terminal: String, reused: bool, flags: AttachFlags) -> Result<u8> {
    let from_offset = (!reused || !std::io::stdout().is_terminal()).then_some(0);
    let open = AttachOpen {
        terminal: terminal.clone(),
        from_offset,
        lossless: true,
        history_lines: DEFAULT_HISTORY,
        ..Default::default()
    };
    match attach(client, open, flags).await? {
        (Exit::Detached, _) => Ok(0),
        (Exit::Signalled(signal), _)
            if signal == SignalKind::pipe()
                && !reused
                && calls::get(client, &terminal).await?.terminal.is_some_and(|it| !runs_once(&it)) =>
        {
            stop_unread(client, &terminal).await.map(|()| tty::status_of(signal))
        }
        (Exit::Signalled(signal), _) => Ok(tty::status_of(signal)),
        (Exit::Ended, terminal) => report_end(&terminal, flags.quiet),
    }
}

pub fn runs_once(terminal: &Terminal) -> bool {
    terminal.options.as_ref().is_none_or(|options| options.restart() == RestartPolicy::Unspecified)
}

/// Stops a command whose reader has gone, and that would otherwise be run again for ever.
pub async fn stop_unread(client: &Client, terminal: &str) -> Result<()> {
    let scope = Some(fields::terminal_scope(terminal));
    let request = StopRequest { scope, request_id: request_id(), ..Default::default() };
    call!(client, Repeat, terminals.stop(request.clone())).map(drop)
}

/// Returns the command's status.
pub fn report_end(terminal: &Terminal, quiet: bool) -> Result<u8> {
    // Nobody asked for these ends, so they count as errors.
    let reasons = [terminal.stop_reason(), terminal.end_reason()];
    let is_error = reasons.iter().any(|reason| matches!(reason, EndReason::Timeout | EndReason::Memory));
    if let Some(why) = why_stopped(terminal).filter(|_| !quiet || is_error) {
        remark!("termctl: {} {why}", label(&terminal.id, terminal.name.as_deref()));
    }
    super::wait::exit_status(terminal)
}

/// Why a command ended, if that was not by itself. Its exit status alone does not tell.
fn why_stopped(terminal: &Terminal) -> Option<&'static str> {
    let is_being_stopped = terminal.state() == TerminalState::Stopping;
    match if is_being_stopped { terminal.stop_reason() } else { terminal.end_reason() } {
        EndReason::Timeout => Some("timed out, and was stopped"),
        EndReason::Stop => Some("was stopped on request; `termctl audit` shows by whom"),
        EndReason::Lease => Some("was stopped because its owner ended"),
        EndReason::Interrupt => Some("was stopped because its turn was interrupted"),
        EndReason::Memory => Some("passed its memory limit, and was stopped"),
        EndReason::Lost => Some("was lost: its keeper vanished"),
        EndReason::Unspecified if is_being_stopped => Some("is being stopped"),
        EndReason::Exit | EndReason::Unspecified => None,
    }
}
