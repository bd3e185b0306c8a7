//! What a terminal's output has said so far, and the window that its queries may wait for.

use std::time::{Duration, Instant};

use super::Handle;
use crate::model::offset::Offset;
use crate::output::text::reader::Source;

/// How long a program waits for what only a window that is on its way can tell it.
const WINDOW_PATIENCE: Duration = Duration::from_millis(500);
/// How long a call waits for the output so far to be scanned.
const SCAN_PATIENCE: Duration = Duration::from_millis(100);

/// What the output has said up to some offset.
#[derive(Clone, Default)]
pub struct Scanned {
    pub end: Offset,
    pub title: Option<String>,
    /// Whether the program has asked for the cursor keys' other encoding.
    pub application_cursor: bool,
    pub bracketed_paste: bool,
}

impl Handle {
    pub fn source(&self) -> Source {
        Source { folder: self.folder.clone(), size: self.now().size }
    }

    pub fn scanned(&self) -> Scanned {
        self.scanned.lock().clone()
    }

    pub fn set_scanned(&self, scanned: Scanned) {
        *self.scanned.lock() = scanned;
    }

    /// As `scanned`, once that covers all the output so far. The scan is a moment behind at most.
    pub async fn fully_scanned(&self) -> Scanned {
        let end = if self.is_adopted { Offset::START } else { self.log_end() };
        wait_briefly(SCAN_PATIENCE, || self.scanned.lock().end >= end || self.now().has_ended()).await;
        self.scanned()
    }

    pub fn expect_window(&self) {
        *self.window_expected.lock() = Some(Instant::now());
    }

    pub fn window_has_answered(&self) {
        *self.window_expected.lock() = None;
    }

    /// Returns once a window that is on its way has said what it supports, or has had its time.
    pub async fn await_window(&self) {
        let is_over = || self.window_expected.lock().is_none_or(|since| since.elapsed() > WINDOW_PATIENCE);
        wait_briefly(WINDOW_PATIENCE * 2, is_over).await;
    }
}

/// For waits that are rare and short, and not worth a channel in every terminal.
async fn wait_briefly(patience: Duration, is_over: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_over() && began.elapsed() < patience {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
