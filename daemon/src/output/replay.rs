//! A screen that is made when first needed, and brought up to date from the log only when it is looked at.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use super::log::{self, Cursor};
use super::marks::Marks;
use super::screen::Screen;
use crate::model::offset::Offset;
use crate::model::terminal::Size;

/// The most output that is replayed to bring a screen up to date: some 50 ms of work.
const WINDOW: u64 = 4 << 20;

/// How often the modes are checkpointed, in bytes of output.
pub fn stride(log_limit: u64) -> u64 {
    (log_limit / 8).min(256 << 10)
}

pub struct Replay {
    folder: PathBuf,
    stride: u64,
    /// The screen, and the offset that it has read up to.
    model: Option<(Screen, Offset)>,
}

impl Replay {
    pub fn new(folder: &Path, log_limit: u64) -> Self {
        Self { folder: folder.into(), stride: stride(log_limit), model: None }
    }

    pub fn has_model(&self) -> bool {
        self.model.is_some()
    }

    /// Looks at the screen as it was at offset `end`. `size` counts if the terminal was never resized.
    /// The offset that `look` gets is where a client would continue from.
    pub fn at<T>(&mut self, end: Offset, size: Size, look: impl Fn(&mut Screen, Offset) -> T) -> T {
        let marks = Marks::load(&self.folder);
        let attempt = catch_unwind(AssertUnwindSafe(|| {
            let mut screen = self.advance(end, size, &marks);
            let resume_at = end.minus(screen.pending());
            (look(&mut screen, resume_at), screen)
        }));
        // If the emulator fails, the output that broke it is left behind and the terminal goes on.
        let (seen, screen) = attempt.unwrap_or_else(|_| {
            let mut blank = Screen::new(marks.size_at(end).unwrap_or(size));
            (look(&mut blank, end), blank)
        });
        self.model = Some((screen, end));
        seen
    }

    fn advance(&mut self, end: Offset, size: Size, marks: &Marks) -> Screen {
        let oldest = log::span(&self.folder).start.max(end.minus(WINDOW)).min(end);
        let (mut screen, from) = self.model.take().filter(|(_, at)| (oldest..=end).contains(at)).unwrap_or_else(|| {
            // Modes that changed just before the oldest byte are in the first checkpoint after it.
            let slack = if oldest == Offset::START { 0 } else { self.stride + log::CHUNK as u64 };
            let reach = oldest.plus(slack.min(end.since(oldest) / 2));
            let (at, modes) = marks.modes.iter().rfind(|(at, _)| *at <= reach).cloned().unwrap_or_default();
            let mut screen = Screen::new(marks.size_at(at.max(oldest)).unwrap_or(size));
            screen.feed(modes.as_bytes());
            (screen, at.max(oldest))
        });
        let mut cursor = Cursor::new(&self.folder, from);
        let resizes =
            marks.sizes.iter().filter(|(at, _)| (from..=end).contains(at)).map(|&(at, size)| (at, Some(size)));
        for (upto, size) in resizes.chain([(end, None)]) {
            while let Some(piece) = cursor.read(upto) {
                screen.feed(&piece.bytes);
            }
            if let Some(size) = size {
                screen.resize(size);
            }
        }
        screen
    }
}
