//! The screen model: a terminal emulator with no I/O and, as a rule, no history.

mod corrections;
mod grids;
pub mod history;
pub mod models;
pub(super) mod paint;
pub mod replay;
mod work;

#[cfg(test)]
mod floods;

use std::sync::mpsc;

use alacritty_terminal::Term;
use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Cell;
use alacritty_terminal::term::{Config, TermMode};
use alacritty_terminal::vte::ansi::{Processor, Timeout};
use termd_core::terminal::Size;
use unicode_width::UnicodeWidthChar;

use crate::escapes::modes::{Modes, SOFT_RESET};
use crate::escapes::tokens::{Csi, Token, Tokenizer};
use grids::{MAX_DECORATED, MAX_MARKS};

/// Text is drawn in pieces of this many bytes, and the limits are checked between them.
const TEXT_PIECE: usize = 512;
/// A hyperlink with a longer sequence is left out.
const MAX_LINK: usize = 2048;

pub struct Screen {
    pub(super) term: Term<Replies>,
    parser: Processor<Unsynchronised>,
    replies: mpsc::Receiver<String>,
    tokenizer: Tokenizer,
    pub modes: Modes,
    /// Whether the second character set is shifted in.
    pub(super) shifted: bool,
    /// Whether origin mode was on when the cursor was saved, on the main and on the alternate screen.
    pub(super) saved_origin: [bool; 2],
    /// Whether the program has named the cursor's column, and printed nothing since.
    is_at_named_column: bool,
    /// The reply to the last sequence, if that was a query.
    pub answer: Option<String>,
    /// The terminal's size, which the emulator takes on late if output is being skipped.
    size: Size,
    /// The character that a REP sequence repeats.
    last_letter: Option<char>,
    /// At most this many cells have combining marks, an underline colour or a link.
    decorated: usize,
    /// The cost, in the units of [`work`], since the screen was made.
    pub(super) work_done: usize,
    /// Once this much is done, output is skipped, and only its modes are followed.
    work_limit: usize,
    has_skipped: bool,
}

pub(super) struct Replies(mpsc::Sender<String>);

impl EventListener for Replies {
    fn send_event(&self, event: Event) {
        if let Event::PtyWrite(reply) = event {
            let _ = self.0.send(reply);
        }
    }
}

/// A synchronised update holds output back to prevent flicker. A model cannot flicker, so it holds nothing back.
#[derive(Default)]
struct Unsynchronised;

impl Timeout for Unsynchronised {
    fn set_timeout(&mut self, _: std::time::Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}

/// A size as the emulator takes it.
struct Cells(Size);

impl Dimensions for Cells {
    fn total_lines(&self) -> usize {
        self.screen_lines()
    }

    fn screen_lines(&self) -> usize {
        self.0.screen_lines()
    }

    fn columns(&self) -> usize {
        self.0.columns()
    }
}

impl Screen {
    pub fn new(size: Size) -> Self {
        Self::with_history(size, 0)
    }

    pub(super) fn with_history(size: Size, rows: usize) -> Self {
        let (sender, replies) = mpsc::channel();
        let term = Term::new(Config { scrolling_history: rows, ..Config::default() }, &Cells(size), Replies(sender));
        Self {
            term,
            parser: Processor::default(),
            replies,
            tokenizer: Tokenizer::default(),
            modes: Modes::default(),
            shifted: false,
            saved_origin: [false; 2],
            is_at_named_column: false,
            answer: None,
            size,
            last_letter: None,
            decorated: 0,
            work_done: 0,
            work_limit: usize::MAX,
            has_skipped: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        let mut tokenizer = std::mem::take(&mut self.tokenizer);
        tokenizer.feed(bytes, |token, _| match token {
            Token::Text(text) => self.print(&String::from_utf8_lossy(text)),
            Token::Sequence(sequence) => self.control(sequence),
            Token::Opaque(_) => {}
        });
        self.tokenizer = tokenizer;
    }

    /// Sets how much more work the emulator may do. If it has skipped output, it goes on from a blank screen.
    pub(super) fn allow_work(&mut self, work: usize) {
        if std::mem::take(&mut self.has_skipped) {
            self.parser.advance(&mut self.term, b"\x1bc");
            self.work_done += work::of_both_grids(&self.term);
            (self.shifted, self.answer, self.decorated, self.saved_origin) = (false, None, 0, [false; 2]);
            self.resize_emulator();
            self.parser.advance(&mut self.term, self.modes.sequences().as_bytes());
        }
        self.work_limit = self.work_done.saturating_add(work);
    }

    pub(super) fn work_left(&self) -> usize {
        self.work_limit.saturating_sub(self.work_done)
    }

    /// Whether the next piece of output must be skipped. It remembers if so.
    fn skips(&mut self) -> bool {
        self.has_skipped |= self.work_left() == 0;
        self.has_skipped
    }

    fn print(&mut self, mut text: &str) {
        if std::mem::take(&mut self.is_at_named_column)
            && text.starts_with(|letter: char| !letter.is_control())
            && !self.skips()
        {
            let (first, rest) = text.split_at(text.ceil_char_boundary(1));
            self.term.grid_mut().cursor.template.flags.insert(paint::PLACED);
            self.print_piece(first);
            self.term.grid_mut().cursor.template.flags.remove(paint::PLACED);
            text = rest;
        }
        while !text.is_empty() && !self.skips() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(TEXT_PIECE));
            self.print_piece(piece);
            text = rest;
        }
    }

    fn print_piece(&mut self, text: &str) {
        self.work_done += work::of_text(&self.term, text);
        // Each letter may decorate its cell, and the second cell of a wide one too. None has fewer bytes than cells.
        if self.decorated + text.len() > MAX_DECORATED {
            self.work_done += work::of_both_grids(&self.term);
            self.decorated = grids::limit_decorations(&mut self.term);
        }
        let has_underline_colour = self.term.grid().cursor.template.extra.is_some();
        if has_underline_colour {
            self.decorated += text.len();
        }
        if let Some(at) = memchr::memrchr2(0x0e, 0x0f, text.as_bytes()) {
            self.shifted = text.as_bytes()[at] == 0x0e;
        }
        // The emulator takes DEL for a letter, though it draws nothing.
        self.last_letter = text.chars().rfind(|&letter| !letter.is_control() || letter == '\x7f').or(self.last_letter);

        let mut drawn = 0;
        if !text.is_ascii() {
            for (at, mark) in text.match_indices(|letter: char| letter.width() == Some(0)) {
                self.parser.advance(&mut self.term, &text.as_bytes()[drawn..at]);
                let is_full = grids::marks_before_cursor(self.term.grid()) >= MAX_MARKS;
                drawn = if is_full { at + mark.len() } else { at };
                self.decorated += usize::from(!is_full && !has_underline_colour);
            }
        }
        self.parser.advance(&mut self.term, &text.as_bytes()[drawn..]);
    }

    fn control(&mut self, sequence: &[u8]) {
        self.modes.follow(sequence);
        if self.skips() {
            return;
        }
        self.shifted &= sequence != b"\x1bc";
        self.is_at_named_column |= matches!(sequence, [_, b'[', .., b'G' | b'`' | b'H' | b'f']);
        let grid = usize::from(self.term.mode().contains(TermMode::ALT_SCREEN));
        match sequence {
            b"\x1bc" => {
                self.saved_origin = [false; 2];
                self.emulate(sequence);
            }
            b"\x1b#8" => [sequence, b"\x1b[?6l", b"\x1b[r"].iter().for_each(|sequence| self.emulate(sequence)),
            b"\x1b7" | b"\x1b[s" => {
                self.saved_origin[grid] = self.term.mode().contains(TermMode::ORIGIN);
                self.emulate(sequence);
            }
            // Setting the mode moves the cursor, so it comes first.
            b"\x1b8" | b"\x1b[u" => {
                self.emulate(if self.saved_origin[grid] { b"\x1b[?6h" } else { b"\x1b[?6l" });
                self.emulate(sequence);
            }
            [_, b']', b'8', b';', ..] if sequence.len() <= MAX_LINK => {
                self.decorated += grids::link_weight(sequence.len());
                self.emulate(sequence);
            }
            [_, b']', b'8', b';', ..] => self.emulate(b"\x1b]8;;\x07"),
            // The other strings draw nothing.
            [_, b']' | b'P' | b'X' | b'^' | b'_', ..] => {}
            b"\x1b[?47h" | b"\x1b[?1047h" => self.emulate(b"\x1b[?1049h"),
            b"\x1b[?47l" | b"\x1b[?1047l" => self.emulate(b"\x1b[?1049l"),
            b"\x1b[6n" | b"\x1b[?6n" => {
                let (row, column) = corrections::reported_position(&self.term, &self.modes);
                self.answer = Some(format!("\x1b[{}{row};{column}R", if sequence[2] == b'?' { "?" } else { "" }));
            }
            b"\x1b[1J" => {
                self.emulate(sequence);
                corrections::finish_erase_above(&mut self.term);
            }
            b"\x1b[!p" => {
                let point = self.term.grid().cursor.point;
                SOFT_RESET.iter().for_each(|sequence| self.control(sequence));
                self.term.grid_mut().cursor.point = point;
            }
            [.., b'A' | b'B' | b'E' | b'F' | b'G' | b'`' | b'e'] => {
                let csi = Csi::parse(sequence).filter(|csi| csi.private == 0);
                if !csi.is_some_and(|csi| corrections::move_cursor(&mut self.term, &self.modes, &csi)) {
                    self.emulate(sequence);
                }
            }
            [.., b'b' | b'Z' | b't'] => self.emulate_within_bounds(sequence),
            _ => self.emulate(sequence),
        }
    }

    /// For the sequences whose cost in the emulator does not depend on the screen's size alone.
    fn emulate_within_bounds(&mut self, sequence: &[u8]) {
        let Some(csi) = Csi::parse(sequence).filter(|csi| csi.private == 0) else { return self.emulate(sequence) };
        let (number, columns) = (usize::from(csi.number(0)), self.term.columns());
        match csi.action {
            b"b" => self.repeat_last_letter(number.max(1)),
            // No row has more tab stops to go back by than it has columns.
            b"Z" if number > columns => self.emulate(format!("\x1b[{columns}Z").as_bytes()),
            // This saves the title on a stack, and the model has no title.
            b"t" if number == 22 => {}
            _ => self.emulate(sequence),
        }
    }

    fn emulate(&mut self, sequence: &[u8]) {
        self.work_done += work::of_sequence(&self.term, sequence);
        self.parser.advance(&mut self.term, sequence);
        self.answer = self.replies.try_iter().last();
    }

    fn repeat_last_letter(&mut self, count: usize) {
        let Some(letter) = self.last_letter else { return };
        let count = match letter.width() {
            None => 0,
            Some(0) => count.min(MAX_MARKS),
            Some(width) => {
                // Once the letter has filled the screen, further whole rows of it change nothing.
                let in_a_row = self.term.columns() / width.min(2);
                let to_fill = in_a_row * (self.term.screen_lines() + 2);
                if count > to_fill { to_fill + count % in_a_row } else { count }
            }
        };
        self.print(&letter.to_string().repeat(count));
    }

    /// How many of the bytes fed so far are the start of a character or sequence that is not complete.
    pub fn pending(&self) -> u64 {
        self.tokenizer.pending()
    }

    pub fn resize(&mut self, size: Size) {
        if (size.columns(), size.screen_lines()) != (self.size.columns(), self.size.screen_lines()) {
            (self.size, self.modes.region) = (size, None);
            if !self.skips() {
                self.resize_emulator();
            }
        }
    }

    fn resize_emulator(&mut self) {
        if (self.size.columns(), self.size.screen_lines()) != (self.term.columns(), self.term.screen_lines()) {
            self.work_done += work::of_resize(&self.term, &Cells(self.size));
            grids::resize(&mut self.term, self.size);
        }
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    /// The most memory that it takes now.
    pub(super) fn bytes(&self) -> usize {
        grids::bytes(self.size, self.decorated)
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

    /// Calls `visit` with the main screen, even while the alternate one is on show.
    pub(super) fn with_main_grid<T>(&mut self, visit: impl FnOnce(&Grid<Cell>) -> T) -> T {
        if self.term.mode().contains(TermMode::ALT_SCREEN) {
            grids::with_hidden(&mut self.term, |grid| visit(grid))
        } else {
            visit(self.term.grid())
        }
    }

    /// Bytes that make an emulator of the same size show this screen, in these modes.
    #[cfg(any(test, feature = "fuzz"))]
    pub fn repaint(&mut self) -> String {
        self.repaint_after("", true)
    }

    /// As `repaint`, with `history` written to the cleared window first.
    pub fn repaint_after(&mut self, history: &str, with_kitty_keys: bool) -> String {
        paint::repaint(self, history, with_kitty_keys)
    }
}
