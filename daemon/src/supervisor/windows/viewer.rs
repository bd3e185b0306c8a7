//! What an attached client sees: a repaint, then the log without its queries.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::offset::Offset;
use termd_core::views::TerminalView;
use termd_output::escapes::filter::Filter;
use termd_output::log::Cursor;
use termd_output::screen::history;

use super::Windows;
use crate::process::echo::Echo;
use crate::process::window::Window;
use crate::supervisor::state::{Handle, Status};
use crate::supervisor::tasks::Outbox;

/// A client further behind than this is repainted rather than sent the backlog.
const MAX_LAG: u64 = 1 << 20;
/// For this long after Ctrl-C, a window is shown the present if it is this far behind.
const AFTER_INTERRUPT: Duration = Duration::from_secs(5);
const MAX_LAG_AFTER_INTERRUPT: u64 = 64 << 10;

/// One message to an attached client.
#[derive(Default)]
pub struct Shown {
    pub data: Vec<u8>,
    pub next_offset: Offset,
    /// Whether the data redraws the whole screen.
    pub repaint: bool,
    pub dropped_bytes: u64,
    /// This is set in the first and the last message, and when the terminal's state has changed.
    pub terminal: Option<TerminalView>,
    /// Why input was refused.
    pub refusal: Option<String>,
    /// Whether the data has been written to the client's window already.
    pub window_in_use: bool,
    /// As `AttachResponse` has it.
    pub idle_after_requests: Option<u64>,
}

/// When the client last pressed Ctrl-C.
#[derive(Clone, Default)]
pub(super) struct Interrupts(Arc<Mutex<Option<Instant>>>);

impl Interrupts {
    pub fn note(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    fn is_recent(&self) -> bool {
        self.0.lock().is_some_and(|at| at.elapsed() < AFTER_INTERRUPT)
    }
}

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
    /// How many rows above the screen the first repaint has, and how high the window is.
    history: (usize, u16),
    /// Output before this offset is a replay.
    live_from: Offset,
    /// What to ask the window, before any output.
    questions: String,
    is_window: bool,
    interrupts: Interrupts,
}

/// How an attachment begins.
pub(super) struct Beginning {
    pub from: Option<Offset>,
    pub lossless: bool,
    pub history: (usize, u16),
    pub live_from: Offset,
    pub questions: String,
    pub passes_kitty_keys: bool,
    pub is_window: bool,
}

impl Viewer {
    pub fn new(handle: Arc<Handle>, beginning: Beginning, echo: Option<Echo>) -> Self {
        let Beginning { from, lossless, history, live_from, questions, passes_kitty_keys, is_window } = beginning;
        Self {
            cursor: Cursor::new(handle.folder(), from.unwrap_or_default().min(handle.log_end())),
            filter: Filter::new(passes_kitty_keys),
            history,
            live_from,
            questions,
            lossless,
            needs_repaint: from.is_none(),
            has_begun: from.is_some(),
            echo,
            is_window,
            interrupts: Interrupts::default(),
            handle,
        }
    }

    pub fn interrupts(&self) -> Interrupts {
        self.interrupts.clone()
    }

    /// Sends output until the terminal's end. `None` if the client went first.
    pub async fn relay(&mut self, windows: &Windows, window: Option<&Window>, outbox: &Outbox<Shown>) -> Option<()> {
        // Whoever comes to look at what lingers stays until that has ended too.
        let came_late = self.handle.now().life.command_is_over() && !self.lossless;
        let mut told = None;
        loop {
            let room = outbox.reserve().await.ok()?;
            let status = self.handle.now();
            let (mut message, echoed) = self.next(windows, status.log_end).await;
            let caught_up = !self.needs_repaint && self.cursor.offset >= status.log_end;
            let over = caught_up && (status.has_ended() || status.life.command_is_over() && !came_late);
            if over {
                message.data.extend(self.filter.tokenizer.finish());
            }
            if let Some(window) = window {
                window.write(&message.data[echoed..]).await.ok()?;
                if let Some(echo) =
                    self.echo.as_mut().filter(|_| caught_up && !over && self.filter.tokenizer.is_at_rest())
                {
                    echo.invite(window, self.cursor.offset);
                }
            }
            if told.replace((status.state, status.size)) != Some((status.state, status.size)) || over {
                message.terminal = windows.listing.describe(self.handle.id()).await.ok();
            }
            message.window_in_use = window.is_some();
            message.next_offset = self.cursor.offset.minus(self.filter.tokenizer.pending());
            room.send(Ok(message));
            if over {
                return Some(());
            } else if caught_up {
                let seen = self.cursor.offset;
                let news = |now: &Status| {
                    now.log_end > seen || (now.state, now.life, now.size) != (status.state, status.life, status.size)
                };
                self.handle.until(news).await;
            }
        }
    }

    /// The next output before `end`, and how many bytes of it the keeper has echoed to the window already.
    async fn next(&mut self, windows: &Windows, end: Offset) -> (Shown, usize) {
        if !self.questions.is_empty() && !self.needs_repaint {
            return (Shown { data: std::mem::take(&mut self.questions).into(), ..Default::default() }, 0);
        }
        if let Some(echo) = self.echo.as_mut().filter(|_| end > self.cursor.offset) {
            echo.take_turn().await;
        }
        let lag = end.since(self.cursor.offset);
        let wants_present =
            (self.is_window || !self.lossless) && lag > MAX_LAG_AFTER_INTERRUPT && self.interrupts.is_recent();
        if self.needs_repaint || wants_present || !self.lossless && lag > MAX_LAG {
            return (self.repaint(windows).await, 0);
        }
        let is_live = self.cursor.offset >= self.live_from;
        let piece = self.cursor.read(if is_live { end } else { end.min(self.live_from) }).unwrap_or_default();
        if piece.dropped > 0 {
            self.skip_echoed(piece.dropped as usize);
            self.filter = Filter::new(self.filter.passes_kitty_keys);
            self.needs_repaint = !self.lossless;
        }
        let data = if self.needs_repaint { Vec::new() } else { self.filter.feed(&piece.bytes, is_live) };
        let echoed = self.skip_echoed(data.len());
        (Shown { data, dropped_bytes: piece.dropped, ..Default::default() }, echoed)
    }

    /// Draws the screen as it is now, and goes on from there.
    async fn repaint(&mut self, windows: &Windows) -> Shown {
        let ((rows, height), kitty_keys) = (std::mem::take(&mut self.history), self.filter.passes_kitty_keys);
        // The window is asked while it is blank, since asking moves its saved cursor.
        let questions = std::mem::take(&mut self.questions);
        let reading = windows.screens.read_with_history(&self.handle, rows, move |screen, offset, rows| {
            (screen.repaint_after(&(questions.clone() + &history::scroll_off(&rows, height)), kitty_keys), offset)
        });
        let (painted, offset) = reading.await;
        let dropped_bytes = if self.has_begun { offset.since(self.cursor.offset) } else { 0 };
        self.cursor = Cursor::new(self.handle.folder(), offset);
        self.filter = Filter::new(self.filter.passes_kitty_keys);
        (self.needs_repaint, self.has_begun) = (false, true);
        self.skip_echoed(usize::MAX);
        Shown { data: painted.into(), repaint: true, dropped_bytes, ..Default::default() }
    }

    /// Moves past this much output, and returns how much of it the keeper has echoed.
    fn skip_echoed(&mut self, length: usize) -> usize {
        self.echo.as_mut().map_or(0, |echo| echo.pass(length))
    }

    /// Returns once nothing more can be written to the window.
    pub async fn close(self) {
        if let Some(echo) = self.echo {
            echo.close().await;
        }
    }
}
