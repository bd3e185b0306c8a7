//! `termctl logs`.

use std::io::IsTerminal;

use clap::Args;
use serde::Serialize;
use termd_proto::v1::{ReadLogRequest, ReadLogResponse};

use super::show;
use crate::args::Target;
use crate::client::{Client, Retry};
use crate::failure::Result;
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

/// Some output, as `--json` shows it.
#[derive(Default, Serialize)]
pub struct Excerpt {
    pub text: String,
    pub next_offset: u64,
    pub dropped_bytes: u64,
}

/// Reads to the end of the stream, picking up where it broke off if the daemon restarts.
async fn stream(client: &Client, request: ReadLogRequest, mut each: impl FnMut(ReadLogResponse)) -> Result<()> {
    let retry = if request.follow { Retry::Patient } else { Retry::Repeat };
    let request = ReadLogRequest { caller: client.who(), ..request };
    stream!(client, retry, terminals.read_log(request), |request, piece: ReadLogResponse| {
        (request.terminal, request.from_offset, request.tail_lines) =
            (piece.terminal_id.clone(), piece.next_offset, None);
        each(piece);
    })
}

async fn gather(client: &Client, request: ReadLogRequest) -> Result<Excerpt> {
    let (mut excerpt, mut raw) = (Excerpt::default(), Vec::new());
    let add = |piece: ReadLogResponse| {
        excerpt.text += &piece.text;
        raw.extend(piece.data);
        (excerpt.next_offset, excerpt.dropped_bytes) = (piece.next_offset, excerpt.dropped_bytes + piece.dropped_bytes);
    };
    stream(client, request, add).await?;
    excerpt.text += &String::from_utf8_lossy(&raw);
    Ok(excerpt)
}

pub async fn read(client: &Client, terminal: &str, from_offset: u64, tail_lines: Option<u32>) -> Result<Excerpt> {
    gather(client, ReadLogRequest { terminal: terminal.into(), from_offset, tail_lines, ..Default::default() }).await
}

impl Logs {
    pub async fn run(self, client: &Client) -> Result<u8> {
        let Self { target, follow, tail: tail_lines, from: from_offset, raw } = self;
        let is_watched = !client.json && std::io::stderr().is_terminal();
        let terminal = if is_watched { show::pin(client, &target.terminal).await? } else { target.terminal };
        let request = ReadLogRequest { caller: None, terminal, from_offset, tail_lines, raw, follow };
        if client.json && !follow {
            render::json(&gather(client, request).await?);
            return Ok(0);
        }
        let print = |ReadLogResponse { text, data, next_offset, dropped_bytes, .. }| {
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
            render::print(if raw { data } else { text.into_bytes() });
        };
        stream(client, request, print).await.map(|()| 0)
    }
}
