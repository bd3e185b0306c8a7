//! `termctl signal`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::SignalRequest;
use termd_render::show;

use crate::args::Target;

#[derive(Args)]
pub struct Signal {
    #[command(flatten)]
    target: Target,
    /// A name, such as INT or HUP
    #[arg(value_name = "SIG")]
    signal: String,
}

impl Signal {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = SignalRequest { caller: client.who(), terminal: self.target.terminal, signal: self.signal };
        show(&call!(client, Never, terminals.signal(request.clone()))?, String::new)
    }
}
