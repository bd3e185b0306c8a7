//! `termctl show`.

use std::path::Path;

use clap::Args;
use termd_proto::v1::{GetRequest, GetResponse};

use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;
use crate::render;
use crate::render::terminals;

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

pub async fn get(client: &Client, terminal: &str) -> Result<GetResponse> {
    call!(client, Repeat, terminals.get(GetRequest { caller: client.who(), terminal: terminal.into() }))
}

/// The id of the terminal that a word means now; a name could mean another by the time that a call is repeated.
pub async fn pin(client: &Client, word: &str) -> Result<String> {
    let terminal = get(client, word).await?.terminal.unwrap_or_default();
    let is_name = !word.trim().starts_with(|letter: char| letter.is_ascii_digit());
    if is_name && !Path::new(&client.caller.cwd).starts_with(&terminal.workspace) {
        aside!(
            "{} is in {}",
            terminals::label(&terminal.id, terminal.name.as_deref()),
            render::path(&terminal.workspace)
        );
    }
    Ok(terminal.id)
}

impl Show {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let detail = get(client, &self.target.terminal).await?;
        client.show(&detail, || terminals::detail(&detail))
    }
}
