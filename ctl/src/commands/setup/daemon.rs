//! `termctl daemon`.

use std::os::unix::process::CommandExt;

use clap::{Args, Subcommand};
use termd_client::{Client, Failure, NO_DAEMON, Result, call, launch};
use termd_proto::json::word;
use termd_proto::text::count;
use termd_proto::v1::{GetStatusRequest, ShutdownResponse};
use termd_proto::{Error, VERSION};
use termd_render::{self as render, interventions, remark, show};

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
    /// Replace the daemon, keeping every terminal
    Restart,
    /// Become the daemon, for a service where only termctl has a path that lasts
    #[command(hide = true)]
    Run,
}

impl Daemon {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let absent = |hint: &str| Failure::with_code(Error::failed("no daemon is running").hint(hint), NO_DAEMON);
        let status = match self.verb {
            Verb::Status => client
                .daemon_status()
                .await?
                .ok_or_else(|| absent("`termctl daemon start` starts it, as does any other command"))?,
            Verb::Start => {
                client.start_daemon().await?;
                call!(client, Repeat, daemon.get_status(GetStatusRequest {}))?
            }
            Verb::Restart => {
                client.restart_daemon().await?;
                call!(client, Repeat, daemon.get_status(GetStatusRequest {}))?
            }
            Verb::Run => return Err(std::process::Command::new(launch::sibling("termd")?).exec().into()),
            Verb::Stop { terminals } => {
                let Some(reply) = client.shut_down_daemon(terminals).await? else {
                    let nothing = || show(&ShutdownResponse::default(), || "no daemon is running\n".into());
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
                show(&reply, || format!("{}the daemon is stopped{left}\n", interventions::outcomes(&reply.outcomes)))?;
                return Ok(interventions::report_survivors(&reply.outcomes));
            }
        };
        if status.version != VERSION {
            remark!(
                "the daemon is {} and termctl is {VERSION}; `termctl daemon restart` runs the one beside termctl",
                status.version
            );
        }
        show(&status, || {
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
