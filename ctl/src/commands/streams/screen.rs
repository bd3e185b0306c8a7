//! `termctl screen`.

use clap::Args;
use termd_client::{Client, Result, call};
use termd_proto::v1::GetScreenRequest;
use termd_render::show;

use crate::args::Target;

#[derive(Args)]
pub struct Screen {
    #[command(flatten)]
    target: Target,
}

impl Screen {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let request = GetScreenRequest { caller: client.who(), terminal: self.target.terminal, history_lines: 0 };
        let screen = call!(client, Repeat, terminals.get_screen(request.clone()))?.screen.unwrap_or_default();
        show(&screen, || screen.lines.iter().map(|line| format!("{line}\n")).collect())
    }
}
