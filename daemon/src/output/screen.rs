//! The screen model: a terminal emulator with no history and no I/O.

use std::sync::mpsc;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::Config;
use alacritty_terminal::vte::ansi::{Processor, Timeout};

use super::modes::Modes;
use super::paint;
use super::tokens::{Token, Tokenizer};
use crate::model::terminal::Size;

/// The emulator keeps every combining mark on a cell; past this many they are dropped.
const MAX_MARKS: usize = 16;

pub struct Screen {
    pub(super) term: Term<Replies>,
    parser: Processor<Unsynchronised>,
    replies: mpsc::Receiver<String>,
    tokenizer: Tokenizer,
    pub modes: Modes,
    /// Whether the second character set is shifted in.
    pub(super) shifted: bool,
    /// The emulator's answer to the last sequence, if that was a query.
    pub answer: Option<String>,
}

pub(super) struct Replies(mpsc::Sender<String>);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            let _ = self.0.send(reply);
        }
    }
}

/// Synchronised updates prevent flicker, of which a model has none; it applies them as they come.
#[derive(Default)]
struct Unsynchronised;

impl Timeout for Unsynchronised {
    fn set_timeout(&mut self, _: std::time::Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

impl Dimensions for Size {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.rows.max(1).into()
    }

    /// The emulator needs room for one wide character.
    fn columns(&self) -> usize {
        self.cols.max(2).into()
    }
}

impl Screen {
    pub fn new(size: Size) -> Self {
        let (sender, replies) = mpsc::channel();
        let term = Term::new(Config { scrolling_history: 0, ..Config::default() }, &size, Replies(sender));
        Self {
            term,
            parser: Processor::default(),
            replies,
            tokenizer: Tokenizer::default(),
            modes: Modes::default(),
            shifted: false,
            answer: None,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut tokenizer = std::mem::take(&mut self.tokenizer);
        tokenizer.feed(bytes, |token, _| match token {
            Token::Text(text) => self.print(text),
            Token::Sequence(sequence) => self.control(sequence),
            Token::Opaque(_) => {}
        });
        self.tokenizer = tokenizer;
    }

    fn print(&mut self, text: &[u8]) {
        if let Some(at) = memchr::memrchr2(0x0e, 0x0f, text) {
            self.shifted = text[at] == 0x0e;
        }
        if text.is_ascii() {
            return self.parser.advance(&mut self.term, text);
        }
        let mut marks = paint::marks_at_cursor(self.term.grid());
        let mut text = String::from_utf8_lossy(text).into_owned();
        text.retain(|letter| {
            match unicode_width::UnicodeWidthChar::width(letter) {
                Some(0) => marks += 1,
                Some(_) => marks = 0,
                None => return true,
            }
            marks <= MAX_MARKS
        });
        self.parser.advance(&mut self.term, text.as_bytes());
    }

    fn control(&mut self, sequence: &[u8]) {
        self.modes.follow(sequence);
        self.shifted &= sequence != b"\x1bc";
        // Strings are titles, links, colours and the clipboard: nothing that a repaint should repeat.
        let known: &[u8] = match sequence {
            [_, b']' | b'P' | b'X' | b'^' | b'_', ..] => return,
            b"\x1b[?47h" | b"\x1b[?1047h" => b"\x1b[?1049h",
            b"\x1b[?47l" | b"\x1b[?1047l" => b"\x1b[?1049l",
            b"\x1b[?6n" => b"\x1b[6n",
            _ => sequence,
        };
        self.parser.advance(&mut self.term, known);
        self.answer = self.replies.try_iter().last();
        if sequence == b"\x1b[?6n" {
            self.answer = self.answer.take().map(|answer| answer.replace('[', "[?"));
        }
    }

    pub fn pending(&self) -> u64 {
        self.tokenizer.pending()
    }

    pub fn resize(&mut self, size: Size) {
        if (size.columns(), size.screen_lines()) != (self.term.columns(), self.term.screen_lines()) {
            self.term.resize(size);
            self.modes.region = None;
        }
    }

    /// The row and column, from 0.
    pub fn cursor(&self) -> (u32, u32) {
        let point = self.term.grid().cursor.point;
        (point.line.0 as u32, point.column.0 as u32)
    }

    /// The rows without trailing blanks; if `styled`, with SGR sequences, and cut to `max_cols`.
    pub fn lines(&self, styled: Option<usize>) -> Vec<String> {
        let rows = (0..self.term.screen_lines()).map(|row| &self.term.grid()[Line(row as i32)][..]);
        rows.map(|cells| styled.map_or_else(|| paint::text(cells), |max_cols| paint::styled(cells, max_cols))).collect()
    }

    /// Bytes that make an emulator of the same size show this screen, in these modes.
    pub fn repaint(&mut self) -> String {
        paint::repaint(self)
    }
}
