//! `attach`, and the foreground half of `run --attach`.

mod detach;
mod session;

use std::io::IsTerminal;

use clap::Args;
use session::{Exit, attach};
use termd_proto::v1::AttachOpen;

use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals::state;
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
        if let Exit::Over = exit {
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
        (Exit::Over, terminal) => super::wait::exit_status(&terminal),
    }
}
