//! The screen as lines of text, once or whenever it changes.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::{Result, v1};

use super::live::Handle;
use super::resolve::Access;
use super::{Caller, Outbox, Supervisor, blocking};

/// The least time between two frames.
const FRAME: Duration = Duration::from_millis(8);

impl Supervisor {
    pub async fn screen(&self, caller: &Caller, terminal: &str) -> Result<v1::Screen> {
        Ok(read(self.find(caller, terminal, Access::Read)?, None).await.screen.unwrap_or_default())
    }

    pub fn watch_screen(
        &self,
        caller: &Caller,
        terminal: &str,
        max_cols: usize,
        outbox: Outbox<v1::WatchScreenResponse>,
    ) -> Result<()> {
        let handle = self.find(caller, terminal, Access::Read)?;
        tokio::spawn(async move {
            // A frame is made only when there is room for it, so a slow client gets the latest and no backlog.
            while let Ok(room) = outbox.reserve().await {
                let shown = handle.now();
                room.send(Ok(read(handle.clone(), Some(max_cols)).await));
                if shown.has_ended() {
                    return;
                }
                tokio::time::sleep(FRAME).await;
                tokio::select! {
                    _ = handle.until(|pulse| (pulse.log_end, pulse.size) != (shown.log_end, shown.size)) => {}
                    () = outbox.closed() => return,
                }
            }
        });
        Ok(())
    }
}

/// The screen now; if `styled`, with SGR sequences and at most that wide.
pub(super) async fn read(handle: Arc<Handle>, styled: Option<usize>) -> v1::WatchScreenResponse {
    blocking(move || {
        let mut replay = handle.replay.lock();
        replay.at(handle.log_end(), handle.now().size, |screen, offset| {
            let (cursor_row, cursor_col) = screen.cursor();
            v1::WatchScreenResponse {
                screen: Some(v1::Screen { lines: screen.lines(styled), cursor_row, cursor_col, offset: offset.0 }),
                input_modes: screen.modes.input_sequences(),
                wants_mouse: screen.modes.wants_mouse(),
            }
        })
    })
    .await
}
