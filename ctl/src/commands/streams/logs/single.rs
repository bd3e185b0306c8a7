//! All the output of one terminal, as text or as bytes.

use std::io::IsTerminal;

use termd_client::calls::logs::{self, Excerpt};
use termd_client::{Client, Result};
use termd_proto::v1::{ReadLogRequest, ReadLogResponse};
use termd_render::{self as render, print, remark, wants_json};

use crate::commands::streams::resolve::resolve_id;

pub async fn show(client: &Client, mut request: ReadLogRequest) -> Result<u8> {
    if !wants_json() && std::io::stderr().is_terminal() {
        request.terminal = resolve_id(client, &request.terminal).await?;
    }
    let raw = request.raw;
    if wants_json() && !request.follow {
        render::json(&logs::gather(client, request).await?);
        return Ok(0);
    }
    let show = |ReadLogResponse { text, data, next_offset, dropped_bytes, .. }| {
        if wants_json() {
            return render::json(&Excerpt { text: text + &String::from_utf8_lossy(&data), next_offset, dropped_bytes });
        }
        if dropped_bytes > 0 {
            remark!("termctl: {dropped_bytes} bytes here are no longer in the log");
        }
        print(if raw { data } else { text.into_bytes() });
    };
    logs::stream(client, request, show).await.map(|()| 0)
}
