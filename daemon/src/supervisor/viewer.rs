//! What an attached client sees: a repaint, then the log without its queries.

use std::sync::Arc;

use termd_proto::v1::AttachResponse;

use super::live::{Handle, Pulse};
use super::{Outbox, Supervisor, blocking};
use crate::model::offset::Offset;
use crate::output::log::Cursor;
use crate::output::queries::Filter;
use crate::process::echo::Echo;
use crate::process::window::Window;

/// A client further behind than this is repainted rather than sent the backlog.
const MAX_LAG: u64 = 1 << 20;

pub(super) struct Viewer {
    handle: Arc<Handle>,
    cursor: Cursor,
    filter: Filter,
    /// Never skip ahead with a repaint.
    lossless: bool,
    needs_repaint: bool,
    /// Whether the client has, or claims to have, the output before the cursor.
    has_begun: bool,
    echo: Option<Echo>,
}

impl Viewer {
    pub fn new(handle: Arc<Handle>, from: Option<Offset>, lossless: bool, echo: Option<Echo>) -> Self {
        Self {
            cursor: Cursor::new(&handle.folder, from.unwrap_or_default().min(handle.log_end())),
            filter: Filter::default(),
            lossless,
            needs_repaint: from.is_none(),
            has_begun: from.is_some(),
            echo,
            handle,
        }
    }

    /// Sends output until the terminal's end. `None` if the client went first.
    pub async fn relay(
        &mut self,
        supervisor: &Supervisor,
        window: Option<&Window>,
        outbox: &Outbox<AttachResponse>,
    ) -> Option<()> {
        // Whoever comes to look at what lingers stays until that has ended too.
        let came_late = self.handle.now().life.command_is_over() && !self.lossless;
        let mut told = None;
        loop {
            let room = outbox.reserve().await.ok()?;
            let pulse = self.handle.now();
            let (mut message, echoed) = self.next(pulse.log_end).await;
            let caught_up = !self.needs_repaint && self.cursor.offset >= pulse.log_end;
            let over = caught_up && (pulse.has_ended() || pulse.life.command_is_over() && !came_late);
            if over {
                message.data.extend(self.filter.0.finish());
            }
            if let Some(window) = window {
                window.write(&message.data[echoed..]).await.ok()?;
                if let Some(echo) = self.echo.as_mut().filter(|_| caught_up && !over && self.filter.0.is_at_rest()) {
                    echo.invite(window, self.cursor.offset);
                }
            }
            if told.replace(pulse.state) != Some(pulse.state) || over {
                message.terminal = supervisor.lock().describe(&self.handle.id).ok();
            }
            message.window_in_use = window.is_some();
            message.next_offset = self.cursor.offset.minus(self.filter.0.pending()).0;
            room.send(Ok(message));
            if over {
                return Some(());
            } else if caught_up {
                let seen = self.cursor.offset;
                let news = |now: &Pulse| now.log_end > seen || (now.state, now.life) != (pulse.state, pulse.life);
                self.handle.until(news).await;
            }
        }
    }

    /// The next output before `end`, and how many bytes of it the keeper has echoed to the window already.
    async fn next(&mut self, end: Offset) -> (AttachResponse, usize) {
        if let Some(echo) = self.echo.as_mut().filter(|_| end > self.cursor.offset) {
            echo.take_turn().await;
        }
        if self.needs_repaint || !self.lossless && end.since(self.cursor.offset) > MAX_LAG {
            return (self.repaint().await, 0);
        }
        let piece = self.cursor.read(end).unwrap_or_default();
        if piece.dropped > 0 {
            self.pass(piece.dropped as usize);
            self.filter = Filter::default();
            self.needs_repaint = !self.lossless;
        }
        let data = if self.needs_repaint { Vec::new() } else { self.filter.feed(&piece.bytes) };
        let echoed = self.pass(data.len());
        (AttachResponse { data, dropped_bytes: piece.dropped, ..Default::default() }, echoed)
    }

    /// Draws the screen as it is now, and goes on from there.
    async fn repaint(&mut self) -> AttachResponse {
        let handle = self.handle.clone();
        let (painted, offset) = blocking(move || {
            let mut replay = handle.replay.lock();
            replay.at(handle.log_end(), handle.now().size, |screen, offset| (screen.repaint(), offset))
        })
        .await;
        let dropped_bytes = if self.has_begun { offset.since(self.cursor.offset) } else { 0 };
        self.cursor = Cursor::new(&self.handle.folder, offset);
        self.filter = Filter::default();
        (self.needs_repaint, self.has_begun) = (false, true);
        self.pass(usize::MAX);
        AttachResponse { data: painted.into(), repaint: true, dropped_bytes, ..Default::default() }
    }

    fn pass(&mut self, length: usize) -> usize {
        self.echo.as_mut().map_or(0, |echo| echo.pass(length))
    }

    /// Returns once nothing more can be written to the window.
    pub async fn close(self) {
        if let Some(echo) = self.echo {
            echo.close().await;
        }
    }
}
