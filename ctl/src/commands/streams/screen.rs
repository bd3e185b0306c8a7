//! `termctl screen`.

use clap::Args;
use termd_proto::v1::GetScreenRequest;

use crate::args::Target;
use crate::client::Client;
use crate::failure::Result;

#[derive(Args)]
pub struct Screen {
    #[command(flatten)]
    target: Target,
}

impl Screen {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = GetScreenRequest { caller: client.who(), terminal: self.target.terminal, history_lines: 0 };
        let screen = call!(client, Repeat, terminals.get_screen(request.clone()))?.screen.unwrap_or_default();
        client.show(&screen, || screen.lines.iter().map(|line| format!("{line}\n")).collect())
    }
}
