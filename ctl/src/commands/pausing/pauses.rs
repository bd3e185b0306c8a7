//! `termctl pauses`.

use std::io::IsTerminal;

use clap::Args;
use termd_proto::v1::ListPausesRequest;

use crate::client::Client;
use crate::failure::Result;
use crate::render::interventions;

#[derive(Args)]
pub struct Pauses {}

impl Pauses {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply = call!(client, Repeat, pauses.list_pauses(ListPausesRequest {}))?;
        if reply.pauses.is_empty() && std::io::stdout().is_terminal() && !client.json {
            remark!("nothing is paused");
        }
        client.show(&reply, || interventions::pauses("", &reply.pauses))
    }
}
