//! `attach`, and the foreground half of `run --attach`.

mod detach;
mod session;

use std::io::IsTerminal;
use std::time::Duration;

use clap::Args;
use session::{Exit, attach};
use termd_proto::v1::{AttachOpen, EndReason, Terminal, TerminalState};

use crate::args::Target;
use crate::calls;
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals::{label, state};
use crate::tty::{self, ExitSignals};

/// How long a stop that has ended the command gets to finish: the default grace period, and then SIGKILL.
const STOP_WAIT: Duration = Duration::from_secs(10);
const STOP_POLL: Duration = Duration::from_millis(20);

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
            let mut exit_signals = ExitSignals::catch()?;
            let ended = tokio::select! {
                ended = tokio::time::timeout(STOP_WAIT, after_stop(client, &terminal)) => ended.ok().flatten(),
                _ = exit_signals.next() => None,
            };
            if let Some(why) = why_stopped(ended.as_ref().unwrap_or(&terminal)) {
                remark!("termctl: {} {why}", label(&terminal.id, terminal.name.as_deref()));
            }
            super::wait::exit_status(&terminal)
        }
    }
}

/// The terminal once it is no longer being stopped. The daemon gives the reason only when its last process has gone.
async fn after_stop(client: &Client, terminal: &Terminal) -> Option<Terminal> {
    let mut terminal = terminal.clone();
    while terminal.state() == TerminalState::Stopping {
        tokio::time::sleep(STOP_POLL).await;
        client.running().await.ok()??;
        terminal = calls::get(client, &terminal.id).await.ok()?.terminal?;
    }
    Some(terminal)
}

/// Why a command ended, if that was not by itself. Its exit status alone does not tell.
fn why_stopped(terminal: &Terminal) -> Option<&'static str> {
    match terminal.end_reason() {
        EndReason::Timeout => Some("timed out, and was stopped"),
        EndReason::Stop => Some("was stopped on request; `termctl audit` shows by whom"),
        EndReason::Lease => Some("was stopped because its owner ended"),
        EndReason::Interrupt => Some("was stopped because its turn was interrupted"),
        EndReason::Lost => Some("was lost: its keeper vanished"),
        EndReason::Unspecified if terminal.state() == TerminalState::Stopping => Some("is being stopped"),
        EndReason::Exit | EndReason::Unspecified => None,
    }
}
