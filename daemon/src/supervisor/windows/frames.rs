//! The screen as lines of text, once or whenever it changes.

use std::sync::Arc;
use std::time::Duration;

use termd_core::offset::Offset;
use termd_output::escapes::filter::Filter;
use termd_output::log::Cursor;
use termd_proto::Result;

use super::Windows;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// The least time between two frames.
const FRAME_TIME: Duration = Duration::from_millis(8);
/// A client that is further behind misses the clipboard writes in what it skips.
const MAX_LAG: u64 = 1 << 20;

/// A screen at one moment.
pub struct Frame {
    pub lines: Vec<String>,
    /// Its row and column.
    pub cursor: (u32, u32),
    pub offset: Offset,
    /// The sequences that set the keyboard, mouse and cursor modes that the program wants.
    pub input_modes: String,
    pub wants_mouse: bool,
    pub is_alternate: bool,
    pub kitty_flags: u16,
    /// The program's writes to the clipboard since the last frame.
    pub clipboard: Vec<u8>,
}

pub struct Watch {
    pub terminal: String,
    pub max_cols: usize,
    /// What the client's window supports, in its own words; empty if the client has not asked it.
    pub window_answers: Vec<u8>,
}

impl Windows {
    /// Returns the screen. If `history` is above 0, it also returns that many earlier rows and the screen's own, styled.
    pub async fn screen(&self, caller: &Caller, terminal: &str, history: usize) -> Result<(Frame, Vec<String>)> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Read).await?;
        handle.check_has_pty()?;
        let styled = self.screens.read_with_history(&handle, history, |screen, _, rows| {
            rows.into_iter().map(|row| row.text).chain(screen.lines(Some(usize::MAX))).collect()
        });
        let styled = if history > 0 { styled.await } else { Vec::new() };
        Ok((self.frame(&handle, None).await, styled))
    }

    pub async fn watch_screen(&'static self, caller: &Caller, watch: Watch, outbox: Outbox<Frame>) -> Result<()> {
        let handle = self.naming.handle_to_read(caller, &watch.terminal, Access::Read).await?;
        handle.check_has_pty()?;
        if !watch.window_answers.is_empty() {
            self.note_window(&handle, &watch.window_answers);
        }
        let attending = self.state.wakeups().attendance.attend(handle.id());
        let (mut cursor, mut filter) = (Cursor::new(handle.folder(), handle.log_end()), Filter::default());
        tokio::spawn(async move {
            let _attending = attending;
            // A frame is made only when there is room for it, so a slow client gets the latest and no backlog.
            while let Ok(room) = outbox.reserve().await {
                let shown = handle.now();
                let mut frame = self.frame(&handle, Some(watch.max_cols)).await;
                if shown.log_end.since(cursor.offset) > MAX_LAG {
                    (cursor, filter) = (Cursor::new(handle.folder(), shown.log_end.minus(MAX_LAG)), Filter::default());
                }
                while let Some(piece) = cursor.read(shown.log_end) {
                    frame.clipboard.extend(filter.clipboard_writes(&piece.bytes));
                }
                room.send(Ok(frame));
                if shown.has_ended() {
                    return;
                }
                tokio::time::sleep(FRAME_TIME).await;
                tokio::select! {
                    _ = handle.until(|status| (status.log_end, status.size) != (shown.log_end, shown.size)) => {}
                    () = outbox.closed() => return,
                }
            }
        });
        Ok(())
    }

    /// The screen now; if `styled`, with SGR sequences and at most that wide.
    pub(super) async fn frame(&self, handle: &Arc<Handle>, styled: Option<usize>) -> Frame {
        let reading = self.screens.read(handle, move |screen, offset| Frame {
            lines: screen.lines(styled),
            cursor: screen.cursor(),
            offset,
            input_modes: screen.modes.input_sequences(),
            wants_mouse: screen.modes.wants_mouse(),
            is_alternate: screen.modes.is_on_alternate_screen(),
            kitty_flags: screen.modes.kitty_flags(),
            clipboard: Vec::new(),
        });
        reading.await
    }
}
