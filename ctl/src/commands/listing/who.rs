//! `termctl who`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::FindOwnerRequest;
use termd_render::{show, terminals};

use crate::args;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Who {
    /// The same as --port
    #[arg(value_name = "PORT", value_parser = args::port)]
    bare_port: Option<u32>,
    /// A TCP port that something listens on, or a bound UDP port
    #[arg(long, value_name = "P")]
    port: Option<u32>,
    /// A process
    #[arg(long)]
    pid: Option<u32>,
}

impl Who {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let owner = call!(
            client,
            Repeat,
            terminals.find_owner(FindOwnerRequest { pid: self.pid, port: self.port.or(self.bare_port) })
        )?;
        show(&owner, || owner.terminal.iter().map(terminals::summary).collect())
    }
}
