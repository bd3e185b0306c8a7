//! The screen as lines of text, once or whenever it changes.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::Result;

use super::Streams;
use crate::model::offset::Offset;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// The least time between two frames.
const FRAME_TIME: Duration = Duration::from_millis(8);

/// A screen at one moment.
pub struct Frame {
    pub lines: Vec<String>,
    /// Its row and column.
    pub cursor: (u32, u32),
    pub offset: Offset,
    /// The sequences that set the keyboard, mouse and cursor modes that the program wants.
    pub input_modes: String,
    pub wants_mouse: bool,
}

impl Streams {
    pub async fn screen(&self, caller: &Caller, terminal: &str) -> Result<Frame> {
        let handle = self.naming.handle(caller, terminal, Access::Read).await?;
        handle.check_is_started()?;
        Ok(self.frame(&handle, None).await)
    }

    pub async fn watch_screen(
        &'static self,
        caller: &Caller,
        terminal: &str,
        max_cols: usize,
        outbox: Outbox<Frame>,
    ) -> Result<()> {
        let handle = self.naming.handle(caller, terminal, Access::Read).await?;
        handle.check_is_started()?;
        let attending = self.state.wakeups().attendance.attend(handle.id());
        tokio::spawn(async move {
            let _attending = attending;
            // A frame is made only when there is room for it, so a slow client gets the latest and no backlog.
            while let Ok(room) = outbox.reserve().await {
                let shown = handle.now();
                room.send(Ok(self.frame(&handle, Some(max_cols)).await));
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
        let look = self.screens.look(handle, move |screen, offset| Frame {
            lines: screen.lines(styled),
            cursor: screen.cursor(),
            offset,
            input_modes: screen.modes.input_sequences(),
            wants_mouse: screen.modes.wants_mouse(),
        });
        look.await
    }
}
