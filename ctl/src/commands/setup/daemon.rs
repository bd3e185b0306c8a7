//! `termctl daemon`.

use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use termd_proto::json::word;
use termd_proto::text::count;
use termd_proto::v1::{GetStatusRequest, GetStatusResponse, ShutdownRequest, ShutdownResponse};
use termd_proto::{Error, VERSION};

use crate::client::{Client, Retry};
use crate::failure::{Failure, NO_DAEMON, Result};
use crate::launch;
use crate::render::{self, interventions};

/// How long a daemon gets to report its status, or to release its lock.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Args)]
pub struct Daemon {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Show the running daemon, or exit 7
    Status,
    /// Start the daemon, unless it runs
    Start,
    /// Stop the daemon; terminals go on
    Stop {
        /// Stop every terminal first
        #[arg(long)]
        terminals: bool,
    },
    /// Replace the daemon, keeping every terminal; this is also how to upgrade
    Restart,
}

/// The status of the daemon, if one runs.
pub async fn status(client: &Client) -> Result<Option<GetStatusResponse>> {
    // A daemon that is just dying still accepts a connection.
    for _ in 0..5 {
        let Some(connection) = client.running().await? else { break };
        let silent = |_| {
            Error::failed("the daemon does not answer")
                .hint("it may be suspended or overloaded; terminals do not depend on it")
        };
        match tokio::time::timeout(TIMEOUT, connection.daemon().get_status(GetStatusRequest {}))
            .await
            .map_err(silent)?
        {
            Ok(status) => return Ok(Some(status.into_inner())),
            Err(status) => client.recover(status, Retry::Repeat).await?,
        }
    }
    Ok(None)
}

/// Ends the daemon, if one runs, and returns once it has let go of the lock.
pub async fn shut_down(client: &Client, stop_terminals: bool) -> Result<Option<ShutdownResponse>> {
    let Some(old) = status(client).await? else { return Ok(None) };
    let reply = call!(client, Never, daemon.shutdown(ShutdownRequest { stop_terminals }))?;
    client.disconnect();
    let began = Instant::now();
    // Another client may have started a successor already, which then has the lock.
    let lives = || {
        rustix::process::Pid::from_raw(old.pid as i32)
            .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
    };
    while client.paths.is_locked() && lives() {
        if began.elapsed() > TIMEOUT {
            Err(Error::failed(format!("the daemon, pid {}, has not ended", old.pid))
                .hint("killing it harms no terminal"))?;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(Some(reply))
}

impl Daemon {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let absent = |hint: &str| Failure::with_code(Error::failed("no daemon is running").hint(hint), NO_DAEMON);
        let status = match self.verb {
            Verb::Status => status(client)
                .await?
                .ok_or_else(|| absent("`termctl daemon start` starts it, as does any other command"))?,
            Verb::Start => call!(client, Repeat, daemon.get_status(GetStatusRequest {}))?,
            Verb::Restart => {
                // Check first, so that a bad configuration leaves the running daemon alone.
                launch::check(&client.paths).await?;
                shut_down(client, false).await?;
                call!(client, Repeat, daemon.get_status(GetStatusRequest {}))?
            }
            Verb::Stop { terminals } => {
                let Some(reply) = shut_down(client, terminals).await? else {
                    let nothing = || client.show(&ShutdownResponse::default(), || "no daemon is running\n".into());
                    return if terminals {
                        Err(absent("`termctl stop --all` starts one, and stops any terminals that it finds"))
                    } else {
                        nothing()
                    };
                };
                let left = count(reply.live_terminals as usize, "terminal");
                let left = if reply.live_terminals > 0 {
                    format!("; {left} left running, which the next daemon takes over")
                } else {
                    String::new()
                };
                client.show(&reply, || {
                    format!("{}the daemon is stopped{left}\n", interventions::outcomes(&reply.outcomes))
                })?;
                return Ok(interventions::report_survivors(&reply.outcomes));
            }
        };
        if status.version != VERSION {
            remark!(
                "the daemon is {} and termctl is {VERSION}; `termctl daemon restart` runs the one beside termctl",
                status.version
            );
        }
        client.show(&status, || {
            let (terminals, containment) =
                (count(status.live_terminals as usize, "live terminal"), word(status.containment()));
            format!(
                "termd {}, pid {}: {terminals}, {containment} containment, on {}\n",
                status.version,
                status.pid,
                render::path(&status.socket)
            )
        })
    }
}
