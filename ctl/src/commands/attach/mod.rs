//! `attach`, and the foreground half of `run --attach`.

mod detach;
mod session;

use std::io::IsTerminal;

use clap::Args;
use session::{Exit, attach};
use termd_proto::v1::{AttachOpen, EndReason, Terminal, TerminalState};

use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals::{label, state};
use crate::tty;

#[derive(Args)]
pub struct Attach {
    #[command(flatten)]
    target: Target,
    /// Only watch: type nothing, and leave its size alone
    #[arg(long, short)]
    read_only: bool,
}

impl Attach {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let open = AttachOpen { terminal: self.target.terminal, read_only: self.read_only, ..Default::default() };
        let (exit, terminal) = attach(client, open).await?;
        if let Exit::Ended = exit {
            remark!("[{}: {}]", terminal.id, state(&terminal));
        }
        Ok(if let Exit::Signalled(signal) = exit { tty::status_of(signal) } else { 0 })
    }
}

/// Shows all of a terminal's output, and returns its command's status. One that was `reused` is repainted instead.
pub async fn foreground(client: &'static Client, terminal: String, reused: bool) -> Result<u8> {
    let from_offset = (!reused || !std::io::stdout().is_terminal()).then_some(0);
    match attach(client, AttachOpen { terminal, from_offset, lossless: true, ..Default::default() }).await? {
        (Exit::Detached, _) => Ok(0),
        (Exit::Signalled(signal), _) => Ok(tty::status_of(signal)),
        (Exit::Ended, terminal) => {
            if let Some(why) = why_stopped(&terminal) {
                remark!("termctl: {} {why}", label(&terminal.id, terminal.name.as_deref()));
            }
            super::wait::exit_status(&terminal)
        }
    }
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
