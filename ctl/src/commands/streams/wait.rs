//! `termctl wait`.

use std::time::Duration;

use clap::Args;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result};
use termd_proto::Error;
use termd_proto::v1::{Origin, Readiness, RunOptions, Terminal, WaitRequest, WaitResponse};
use termd_render::terminals::{headline, state};
use termd_render::{aside, show_as, wants_json};

use super::resolve::resolve_id;
use crate::args::{self, Target};
use crate::progress;

#[derive(Args)]
#[command(after_help = "With no condition, it waits for the command's exit, and exits as that did.

Examples:
  termctl wait build
  termctl wait web --port 5173 --timeout 30s")]
pub struct Wait {
    #[command(flatten)]
    target: Target,
    /// Until the output, earlier output included, matches this regular expression
    #[arg(long, value_name = "RE")]
    text: Option<String>,
    /// Until it listens on this port
    #[arg(long, value_name = "P")]
    port: Option<u32>,
    /// Until it has printed nothing for this long
    #[arg(long, value_name = "D", value_parser = args::duration)]
    idle: Option<Duration>,
    /// Search the output from this byte offset
    #[arg(long, value_name = "OFFSET", default_value_t)]
    from: u64,
    /// Give up after this long, with exit code 124
    #[arg(long, value_name = "D", value_parser = args::duration)]
    timeout: Option<Duration>,
}

/// The code that the command exited with, as a shell would give it. One that a limit has stopped never passes.
pub fn exit_status(terminal: &Terminal) -> Result<u8> {
    let unknown = || {
        Error::failed(format!("{} is {}, and has no exit status", terminal.id, state(terminal))).hint(
            match terminal.origin() {
                Origin::Adopted => "an agent ran it, and only the agent learns the status",
                Origin::Started | Origin::Unspecified => "its command never ran, or its keeper vanished",
            },
        )
    };
    Ok(terminal.wait_status.ok_or_else(unknown)? as u8)
}

impl Wait {
    pub fn is_for_exit(&self) -> bool {
        self.text.is_none() && self.port.is_none() && self.idle.is_none()
    }

    pub async fn run(self, client: &Client) -> Result<u8> {
        let for_exit = self.is_for_exit();
        let Self { target, text, port, idle, from, timeout } = self;
        let request = WaitRequest {
            terminal: calls::with_timeout(timeout, resolve_id(client, &target.terminal)).await?,
            text,
            port,
            idle: fields::duration(idle),
            from_offset: from,
            ..Default::default()
        };
        let readiness = Readiness { text: request.text.clone(), port, ..Default::default() };
        let (id, options) = (request.terminal.clone(), RunOptions { readiness: Some(readiness), ..Default::default() });
        let waiting = calls::wait(client, request, timeout);
        let WaitResponse { terminal, satisfied } = progress::of_conditions(client, &id, &options, waiting).await?;
        let terminal = terminal.unwrap_or_default();
        show_as("terminal", &terminal, String::new)?;
        match (for_exit, satisfied) {
            (true, _) => exit_status(&terminal).inspect(|&status| {
                if status != 0 && !wants_json() {
                    aside!("{}", headline(&terminal));
                }
            }),
            (false, true) => Ok(0),
            (false, false) => Err(Error::failed(format!("{} {} first", terminal.id, state(&terminal)))
                .hint(format!("`termctl logs {}` shows its output", terminal.id)))?,
        }
    }
}
