//! `termctl wait`.

use std::time::{Duration, Instant};

use clap::Args;
use termd_proto::Error;
use termd_proto::v1::{ErrorReason, Terminal, WaitRequest, WaitResponse};

use super::show;
use crate::args::{self, Target};
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals::{headline, state};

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

/// Runs a waiting call whose own timeout cannot fire while the daemon is away.
pub async fn within<T>(timeout: Option<Duration>, call: impl Future<Output = Result<T>>) -> Result<T> {
    let patience = timeout.map_or(Duration::MAX, |timeout| timeout + Duration::from_secs(2));
    let late = |_| {
        Error::new(ErrorReason::TimedOut, "timed out with no daemon to ask").hint("`termctl daemon start` starts it")
    };
    tokio::time::timeout(patience, call).await.map_err(late)?
}

pub async fn wait(client: &Client, request: WaitRequest, timeout: Option<Duration>) -> Result<WaitResponse> {
    let began = Instant::now();
    // How much of the time was paused is the daemon's knowledge, so after a restart such a timeout begins anew.
    let wall_clock = timeout.filter(|_| !request.timeout_skips_pauses);
    let left = || args::wire(wall_clock.map(|timeout| timeout.saturating_sub(began.elapsed())).or(timeout));
    within(wall_clock, async {
        call!(client, Patient, terminals.wait(WaitRequest { caller: client.who(), timeout: left(), ..request.clone() }))
    })
    .await
}

/// The code that the command exited with, as a shell would give it.
pub fn exit_status(terminal: &Terminal) -> Result<u8> {
    let unknown = || {
        Error::failed(format!("{} is {}, and has no exit status", terminal.id, state(terminal)))
            .hint("its command never ran, or its keeper vanished")
    };
    Ok(terminal.exit_status.ok_or_else(unknown)? as u8)
}

impl Wait {
    pub(super) fn is_for_exit(&self) -> bool {
        self.text.is_none() && self.port.is_none() && self.idle.is_none()
    }

    pub async fn run(self, client: &Client) -> Result<u8> {
        let for_exit = self.is_for_exit();
        let Self { target, text, port, idle, from, timeout } = self;
        let request = WaitRequest {
            terminal: within(timeout, show::pin(client, &target.terminal)).await?,
            text,
            port,
            idle: args::wire(idle),
            from_offset: from,
            ..Default::default()
        };
        let WaitResponse { terminal, satisfied } = wait(client, request, timeout).await?;
        let terminal = terminal.unwrap_or_default();
        client.show_as("terminal", &terminal, String::new)?;
        match (for_exit, satisfied) {
            (true, _) => exit_status(&terminal).inspect(|&status| {
                if status != 0 && !client.json {
                    aside!("{}", headline(&terminal));
                }
            }),
            (false, true) => Ok(0),
            (false, false) => Err(Error::failed(format!("{} {} first", terminal.id, state(&terminal)))
                .hint(format!("`termctl logs {}` shows its output", terminal.id)))?,
        }
    }
}
