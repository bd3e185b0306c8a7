//! Waiting until a new terminal is ready, for `run` and `restart`.

use std::time::Duration;

use clap::Args;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result};
use termd_proto::v1::{AwaitReadyRequest, Readiness, RunOptions, Terminal, TerminalState};
use termd_render::{aside, remark, wants_json};

use crate::{args, progress};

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

/// Waits until a new terminal is ready, and brings its description up to date. `options` are those that were asked for.
pub async fn await_readiness(client: &Client, terminal: &mut Terminal, options: RunOptions, quiet: bool) -> Result<()> {
    if terminal.state() == TerminalState::Held && !quiet {
        let tokens = terminal.pause_tokens.join(" and ");
        remark!("{} is held: it starts when it is no longer paused by {tokens}", terminal.id);
    }
    // Most starts ask for nothing, and save the call.
    if options.readiness.is_some() || options.auto_port {
        let request =
            AwaitReadyRequest { terminal: terminal.id.clone(), options: Some(options.clone()), ..Default::default() };
        let waiting = calls::until_ready(client, request);
        let ready =
            if quiet { waiting.await } else { progress::of_conditions(client, &terminal.id, &options, waiting).await };
        *terminal = ready?.terminal.unwrap_or_default();
    }
    if let Some(port) = terminal.assigned_port.filter(|_| !wants_json() && !quiet) {
        aside!("{} has port {port}", terminal.id);
    }
    Ok(())
}
