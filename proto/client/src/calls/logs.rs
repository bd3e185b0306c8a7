//! Reading a terminal's output.

use serde::Serialize;
use termd_proto::v1::{ReadLogRequest, ReadLogResponse};

use crate::{Client, Result, Retry, stream};

/// Some output, as `--json` shows it.
#[derive(Default, Serialize)]
pub struct Excerpt {
    pub text: String,
    pub next_offset: u64,
    pub dropped_bytes: u64,
}

/// Reads to the end of the stream, picking up where it broke off if the daemon restarts.
pub async fn stream(client: &Client, request: ReadLogRequest, mut each: impl FnMut(ReadLogResponse)) -> Result<()> {
    let retry = if request.follow { Retry::AwaitDaemon } else { Retry::Repeat };
    let request = ReadLogRequest { caller: client.who(), ..request };
    stream!(client, retry, terminals.read_log(request), |request, piece: ReadLogResponse| {
        (request.terminal, request.from_offset, request.tail_lines) =
            (piece.terminal_id.clone(), piece.next_offset, None);
        each(piece);
    })
}

pub async fn gather(client: &Client, request: ReadLogRequest) -> Result<Excerpt> {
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
