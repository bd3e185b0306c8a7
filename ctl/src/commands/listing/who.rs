//! `termctl who`.

use clap::Args;
use termd_proto::v1::FindOwnerRequest;

use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Who {
    /// The same as --port
    #[arg(value_name = "PORT", value_parser = bare_port)]
    bare_port: Option<u32>,
    /// A listening TCP port
    #[arg(long, value_name = "P")]
    port: Option<u32>,
    /// A process
    #[arg(long)]
    pid: Option<u32>,
}

/// Accepts `:3000` too, which is how `ls` shows a port.
fn bare_port(text: &str) -> Result<u32, &'static str> {
    text.trim_start_matches(':').parse().map_err(|_| "a port is a number")
}

impl Who {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let owner = call!(
            client,
            Repeat,
            terminals.find_owner(FindOwnerRequest { pid: self.pid, port: self.port.or(self.bare_port) })
        )?;
        client.show(&owner, || owner.terminal.iter().map(terminals::summary).collect())
    }
}
