//! `termctl pauses`.

use std::io::IsTerminal;

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::ListPausesRequest;
use termd_render::{interventions, remark, show, wants_json};

#[derive(Args)]
pub struct Pauses {}

impl Pauses {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let reply = call!(client, Repeat, pauses.list_pauses(ListPausesRequest {}))?;
        if reply.pauses.is_empty() && std::io::stdout().is_terminal() && !wants_json() {
            remark!("nothing is paused");
        }
        show(&reply, || interventions::pauses("", &reply.pauses))
    }
}
