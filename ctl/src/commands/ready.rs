//! Waiting until a new terminal is ready, for `run` and `restart`.

use std::time::Duration;

use clap::Args;
use termd_proto::v1::{Terminal, TerminalState};

use super::run::announce;
use crate::args;
use crate::calls;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Ready {
    /// Return only once the output matches this regular expression
    #[arg(long, value_name = "RE")]
    pub(super) ready_text: Option<String>,
    /// Return only once it listens on this port
    #[arg(long, value_name = "P", value_parser = clap::value_parser!(u16).range(1..))]
    ready_port: Option<u16>,
    /// How much unpaused time it has to become ready
    #[arg(long, value_name = "D", value_parser = args::duration, default_value = "2m")]
    ready_timeout: Duration,
}

impl Ready {
    /// The terminal once it is ready, if that is asked for.
    pub(super) async fn await_for(self, client: &Client, terminal: Terminal) -> Result<Terminal> {
        if terminal.state() == TerminalState::Held {
            remark!(
                "{} is held: it starts when it is no longer paused by {}",
                terminal.id,
                terminal.pause_tokens.join(" and ")
            );
        }
        if self.ready_text.is_none() && self.ready_port.is_none() {
            return Ok(terminal);
        }
        let ready =
            calls::until_ready(client, &terminal.id, self.ready_text, self.ready_port, self.ready_timeout).await;
        if ready.is_err() {
            // The terminal exists even so, and a script needs its id to stop it.
            announce(client, &terminal)?;
        }
        ready
    }
}
