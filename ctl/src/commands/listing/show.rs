//! `termctl show`.

use clap::Args;
use termd_client::{Client, Result, calls};
use termd_render::{show, terminals};

use crate::args::Target;

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let detail = calls::get(client, &self.target.terminal).await?;
        show(&detail, || terminals::detail(&detail))
    }
}
