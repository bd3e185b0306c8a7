//! Waiting until a new terminal is ready, for `run` and `restart`.

use std::time::Duration;

use clap::Args;
use termd_proto::v1::{Readiness, Terminal, TerminalState};

use crate::args;
use crate::calls::{self, fields};
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Ready {
    /// Return only once the output matches this regular expression
    #[arg(long, value_name = "RE")]
    pub ready_text: Option<String>,
    /// Return only once it listens on this port
    #[arg(long, value_name = "P", value_parser = clap::value_parser!(u16).range(1..))]
    ready_port: Option<u16>,
    /// Return only once this command line exits 0, in the terminal's cwd and environment
    #[arg(long, value_name = "CMD")]
    pub ready_cmd: Option<String>,
    /// How much unpaused time it has to become ready [default: 2m]
    #[arg(long, value_name = "D", value_parser = args::duration)]
    ready_timeout: Option<Duration>,
}

impl Ready {
    /// `None` if none of the flags was given.
    pub fn message(&self) -> Option<Readiness> {
        let readiness = Readiness {
            text: self.ready_text.clone(),
            port: self.ready_port.map(Into::into),
            command: self.ready_cmd.clone(),
            timeout: fields::duration(self.ready_timeout),
        };
        Some(readiness).filter(|readiness| *readiness != Readiness::default())
    }
}

/// Waits until a new terminal is ready, if there is anything to wait for, and brings its description up to date.
pub async fn await_readiness(
    client: &Client,
    terminal: &mut Terminal,
    readiness: Readiness,
    quiet: bool,
) -> Result<()> {
    if terminal.state() == TerminalState::Held && !quiet {
        let tokens = terminal.pause_tokens.join(" and ");
        remark!("{} is held: it starts when it is no longer paused by {tokens}", terminal.id);
    }
    if calls::has_conditions(&readiness) {
        *terminal = calls::until_ready(client, &terminal.id, readiness).await?;
    }
    if let Some(port) = terminal.assigned_port.filter(|_| !client.json && !quiet) {
        aside!("{} has port {port}", terminal.id);
    }
    Ok(())
}
