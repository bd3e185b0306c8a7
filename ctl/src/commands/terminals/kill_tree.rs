//! `termctl kill-tree`.

use std::time::Duration;

use clap::Args;
use termd_client::calls::fields;
use termd_client::{Client, Result, call};
use termd_proto::v1::KillTreeRequest;
use termd_render::{interventions, show};

use crate::args;

#[derive(Args)]
pub struct KillTree {
    /// The root: its descendants go too, and its process group if it leads one
    pid: u32,
    /// The time between SIGTERM and SIGKILL [default: 5s]
    #[arg(long, value_name = "D", value_parser = args::duration)]
    grace: Option<Duration>,
    /// Signal every process together, rather than parents first
    #[arg(long)]
    at_once: bool,
    /// Only show what would be stopped
    #[arg(long)]
    dry_run: bool,
}

impl KillTree {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = KillTreeRequest {
            pid: self.pid,
            grace: fields::duration(self.grace),
            at_once: self.at_once,
            dry_run: self.dry_run,
        };
        let reply = call!(client, Never, terminals.kill_tree(request))?;
        show(&reply, || interventions::outcomes(&reply.outcomes))?;
        Ok(interventions::report_survivors(&reply.outcomes))
    }
}
