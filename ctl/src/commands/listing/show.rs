//! `termctl show`.

use clap::Args;

use crate::args::Target;
use crate::calls;
use crate::client::Client;
use crate::failure::Result;
use crate::render::terminals;

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let detail = calls::get(client, &self.target.terminal).await?;
        client.show(&detail, || terminals::detail(&detail))
    }
}
