//! Fetching what the terminal on show looks like.

use termd_client::{Client, Result, Retry, call, calls, stream};
use termd_proto::text::fit;
use termd_proto::v1::{self, Size, WatchScreenResponse};
use tokio::sync::watch;

use crate::tty;

/// A terminal that cannot be resized is shown at the size it has.
pub(super) async fn resize(client: &'static Client, terminal: &str, size: Size) {
    let request = v1::ResizeRequest { caller: None, terminal: terminal.into(), size: Some(size) };
    let _ = call!(client, Repeat, terminals.resize(request.clone()));
}

pub(super) async fn watch_screen(
    client: &'static Client,
    terminal: String,
    size: Size,
    window_answers: Vec<u8>,
    frames: watch::Sender<WatchScreenResponse>,
) -> Result<()> {
    resize(client, &terminal, size).await;
    let request = v1::WatchScreenRequest { caller: None, terminal, max_cols: size.cols, window_answers };
    let mut clipboard = Vec::new();
    stream!(client, Retry::AwaitDaemon, terminals.watch_screen(request), |_, frame: WatchScreenResponse| {
        // A write may go on in the next frame, and nothing may be drawn in the middle of it.
        clipboard.extend(&frame.clipboard_writes);
        if clipboard.ends_with(b"\x07") || clipboard.ends_with(b"\x1b\\") || clipboard.ends_with(b"\x18") {
            let _ = tty::write(&std::mem::take(&mut clipboard));
        }
        frames.send_replace(frame);
    })
}

/// A terminal with no pty, such as an agent's own server, shows the end of its log.
pub(super) async fn watch_log(
    client: &Client,
    terminal: String,
    size: Size,
    frames: watch::Sender<WatchScreenResponse>,
) -> Result<()> {
    let mut lines = Vec::new();
    let request = v1::ReadLogRequest { terminal, tail_lines: Some(size.rows), follow: true, ..Default::default() };
    calls::logs::stream(client, request, |piece| {
        lines.extend(piece.text.lines().map(|line| fit(&line.replace('\t', " "), size.cols as usize)));
        lines.drain(..lines.len().saturating_sub(size.rows as usize));
        let screen = Some(v1::Screen { lines: lines.clone(), ..Default::default() });
        frames.send_replace(WatchScreenResponse { screen, input_modes: "\x1b[?25l".into(), ..Default::default() });
    })
    .await
}
