//! All the output of one terminal, as text or as bytes.

use std::io::IsTerminal;

use termd_proto::v1::{ReadLogRequest, ReadLogResponse};

use crate::calls;
use crate::calls::logs::{self, Excerpt};
use crate::client::Client;
use crate::failure::Result;
use crate::print::print;
use crate::render;

pub async fn show(client: &Client, mut request: ReadLogRequest) -> Result<u8> {
    if !client.json && std::io::stderr().is_terminal() {
        request.terminal = calls::resolve_id(client, &request.terminal).await?;
    }
    let raw = request.raw;
    if client.json && !request.follow {
        render::json(&logs::gather(client, request).await?);
        return Ok(0);
    }
    let show = |ReadLogResponse { text, data, next_offset, dropped_bytes, .. }| {
        if client.json {
            return render::json(&Excerpt { text: text + &String::from_utf8_lossy(&data), next_offset, dropped_bytes });
        }
        if dropped_bytes > 0 {
            remark!("termctl: {dropped_bytes} bytes here are no longer in the log");
        }
        print(if raw { data } else { text.into_bytes() });
    };
    logs::stream(client, request, show).await.map(|()| 0)
}
