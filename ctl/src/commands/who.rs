//! `termctl who`.

use clap::Args;
use termd_proto::v1::FindOwnerRequest;

use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Who {
    /// A listening TCP port
    #[arg(long, value_name = "P")]
    port: Option<u32>,
    /// A process
    #[arg(long)]
    pid: Option<u32>,
}

impl Who {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let owner = call!(client, Repeat, terminals.find_owner(FindOwnerRequest { pid: self.pid, port: self.port }))?;
        client.show(&owner, || owner.terminal.iter().map(terminals::summary).collect())
    }
}
