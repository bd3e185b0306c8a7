//! `termctl show`.

use clap::Args;
use termd_proto::v1::{GetRequest, GetResponse};

use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals;

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

pub async fn get(client: &Client, terminal: &str) -> Result<GetResponse> {
    call!(client, Repeat, terminals.get(GetRequest { caller: client.who(), terminal: terminal.into() }))
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let detail = get(client, &self.target.terminal).await?;
        client.show(&detail, || terminals::detail(&detail))
    }
}
