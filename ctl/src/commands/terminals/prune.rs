//! `termctl prune`.

use std::time::Duration;

use clap::Args;
use termd_client::calls::fields;
use termd_client::{Client, Result, call};
use termd_proto::v1::PruneRequest;
use termd_render::show;

use super::rm::removed;
use crate::args;

#[derive(Args)]
pub struct Prune {
    /// Only those that ended at least this long ago
    #[arg(long, value_name = "D", value_parser = args::duration)]
    older_than: Option<Duration>,
}

impl Prune {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply =
            call!(client, Repeat, terminals.prune(PruneRequest { older_than: fields::duration(self.older_than) }))?;
        show(&reply, || removed(&reply.removed_terminal_ids))
    }
}
