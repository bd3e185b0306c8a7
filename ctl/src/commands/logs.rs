//! `termctl logs`.

use std::io::IsTerminal;

use clap::Args;
use termd_proto::v1::{ReadLogRequest, ReadLogResponse};

use crate::args::Target;
use crate::calls;
use crate::calls::logs::{self, Excerpt};
use crate::client::Client;
use crate::failure::Result;
use crate::print::print;
use crate::render;

#[derive(Args)]
pub struct Logs {
    #[command(flatten)]
    target: Target,
    /// Go on until the terminal ends
    #[arg(long, short)]
    follow: bool,
    /// Only the last N lines
    #[arg(long, short = 'n', value_name = "N")]
    tail: Option<u32>,
    /// Begin at this byte offset, such as an earlier next_offset
    #[arg(long, value_name = "OFFSET", default_value_t)]
    from: u64,
    /// The pty's bytes, escapes and all
    #[arg(long)]
    raw: bool,
}

impl Logs {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let Self { target, follow, tail: tail_lines, from: from_offset, raw } = self;
        let is_interactive = !client.json && std::io::stderr().is_terminal();
        let terminal =
            if is_interactive { calls::resolve_id(client, &target.terminal).await? } else { target.terminal };
        let request = ReadLogRequest { caller: None, terminal, from_offset, tail_lines, raw, follow };
        if client.json && !follow {
            render::json(&logs::gather(client, request).await?);
            return Ok(0);
        }
        let show = |ReadLogResponse { text, data, next_offset, dropped_bytes, .. }| {
            if client.json {
                return render::json(&Excerpt {
                    text: text + &String::from_utf8_lossy(&data),
                    next_offset,
                    dropped_bytes,
                });
            }
            if dropped_bytes > 0 {
                remark!("termctl: {dropped_bytes} bytes here are no longer in the log");
            }
            print(if raw { data } else { text.into_bytes() });
        };
        logs::stream(client, request, show).await.map(|()| 0)
    }
}
