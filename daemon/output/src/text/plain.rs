//! Output as plain text: LF line ends, no escapes, and only the last of a line's redraws.
//!
//! Each line is final when it ends, which suits waits and previews. [`Transcript`](super::transcript::Transcript) builds on it.

use std::ops::Range;
use std::path::Path;

use termd_core::offset::Offset;
use termd_core::turn::preview;

use crate::escapes::tokens::{Csi, Token, Tokenizer};
use crate::log::Cursor;

/// A line that grows past this many characters is passed on, and can no longer be redrawn.
const MAX_LINE: usize = 16 << 10;
/// A cursor move of a few bytes can stand for thousands of blanks. Each letter or sequence allows this many of them,
/// and the text may exceed that by [`MAX_EXCESS_BLANKS`]. Past that, a move leaves one blank.
const BLANKS_PER_TOKEN: usize = 32;
const MAX_EXCESS_BLANKS: usize = 256 << 10;
/// How far back the last line is looked for.
const PREVIEW_WINDOW: u64 = 4096;

#[derive(Default)]
pub struct Plain {
    tokenizer: Tokenizer,
    line: Line,
}

#[derive(Default)]
pub(super) struct Line {
    pub letters: Vec<char>,
    pub column: usize,
    /// The column before a move to the left edge, until something is printed there.
    pub returned_from: usize,
    excess_blanks: usize,
    /// If set, it collects what was on the line each time that it was wiped.
    wiped: Option<String>,
}

impl Plain {
    /// One that has something to [`take_wiped`](Self::take_wiped).
    pub fn keeping_wiped() -> Self {
        Self { line: Line { wiped: Some(String::new()), ..Line::default() }, ..Self::default() }
    }

    /// The lines that were wiped or redrawn before they ended.
    pub fn take_wiped(&mut self) -> String {
        self.line.wiped.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Appends the lines that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8], out: &mut String) {
        self.tokenizer.feed(bytes, |token, _| match token {
            Token::Text(text) => {
                let mut rest = &*String::from_utf8_lossy(text);
                while !rest.is_empty() {
                    rest = self.line.put_run(rest, out);
                }
            }
            Token::Sequence(sequence) => {
                if let Some(csi) = Csi::parse(sequence) {
                    self.line.control(&csi, out);
                }
            }
            Token::Opaque(_) => {}
        });
    }

    /// The line that has no end yet.
    pub fn unfinished(&self) -> String {
        self.line.text()
    }
}

impl Line {
    /// The cursor is at the end of the line.
    pub fn of(text: &str) -> Self {
        let letters: Vec<_> = text.chars().take(MAX_LINE - 1).collect();
        Self { column: letters.len(), letters, ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.letters.iter().collect()
    }

    /// Prints at least the first letter, and returns the rest. A run of ASCII at the end of the line goes in one step.
    pub fn put_run<'a>(&mut self, text: &'a str, out: &mut String) -> &'a str {
        let room = if self.column == self.letters.len() { MAX_LINE.saturating_sub(self.column + 1) } else { 0 };
        let length = text.bytes().take(room).take_while(|byte| (b' '..=b'~').contains(byte)).count();
        if length == 0 {
            let mut letters = text.chars();
            letters.next().into_iter().for_each(|letter| self.put(letter, out));
            return letters.as_str();
        }
        self.excess_blanks = self.excess_blanks.saturating_sub(BLANKS_PER_TOKEN * length);
        self.letters.extend(text.as_bytes()[..length].iter().map(|&byte| char::from(byte)));
        (self.column, self.returned_from) = (self.column + length, 0);
        &text[length..]
    }

    fn put(&mut self, letter: char, out: &mut String) {
        self.excess_blanks = self.excess_blanks.saturating_sub(BLANKS_PER_TOKEN);
        match letter {
            '\n' => {
                self.flush(out);
                out.push('\n');
            }
            '\r' => self.go_to(0),
            '\x08' => self.column = self.column.saturating_sub(1),
            _ if letter.is_control() && letter != '\t' => {}
            _ => {
                // Writing from the left edge is a redraw, which replaces the line.
                if self.column == 0 {
                    self.wipe();
                }
                if self.letters.len() <= self.column {
                    self.limit_blanks();
                    self.letters.resize(self.column + 1, ' ');
                }
                self.letters[self.column] = letter;
                (self.column, self.returned_from) = (self.column + 1, 0);
                if self.column >= MAX_LINE {
                    self.flush(out);
                }
            }
        }
    }

    fn wipe(&mut self) {
        if let Some(wiped) = self.wiped.as_mut().filter(|_| !self.letters.is_empty()) {
            wiped.extend(&self.letters);
            wiped.push('\n');
        }
        self.letters.clear();
    }

    fn go_to(&mut self, column: usize) {
        (self.column, self.returned_from) = (column, self.returned_from.max(self.column));
    }

    /// Accounts for the blanks between the line's end and the cursor, and moves the cursor back if they are too many.
    fn limit_blanks(&mut self) {
        let blanks = self.column - self.letters.len();
        if self.excess_blanks + blanks <= MAX_EXCESS_BLANKS {
            self.excess_blanks += blanks;
        } else {
            self.column = self.letters.len() + 1;
        }
    }

    pub fn control(&mut self, csi: &Csi<'_>, out: &mut String) {
        self.excess_blanks = self.excess_blanks.saturating_sub(BLANKS_PER_TOKEN);
        // No screen is wider than this, and a few bytes must not turn into megabytes of blanks.
        let count = usize::from(csi.number(0).clamp(1, 1000));
        match (csi.private, csi.action) {
            (0, b"K" | b"J") if csi.number(0) == 0 && self.column == 0 => self.wipe(),
            (0, b"K" | b"J") if csi.number(0) == 0 => self.letters.truncate(self.column),
            (0, b"K") if csi.number(0) == 2 => self.wipe(),
            (0, b"G") => self.go_to(count - 1),
            (0, b"C") => self.column = (self.column + count).min(self.letters.len().max(1000)),
            (0, b"D") => self.column = self.column.saturating_sub(count),
            (0, b"P") if self.column < self.letters.len() => {
                self.letters.drain(self.column..self.letters.len().min(self.column + count));
            }
            (0, b"H" | b"f" | b"d" | b"A" | b"B" | b"E" | b"F") => self.break_off(out),
            _ => {}
        }
    }

    fn break_off(&mut self, out: &mut String) {
        if !self.letters.is_empty() {
            self.put('\n', out);
        }
        self.column = 0;
    }

    fn flush(&mut self, out: &mut String) {
        // Narrowing ASCII takes a few instructions for many letters, where encoding takes many for each.
        if self.letters.iter().fold(0, |bits, &letter| bits | u32::from(letter)) < 0x80 {
            *out += str::from_utf8(&self.letters.iter().map(|&letter| letter as u8).collect::<Vec<_>>())
                .unwrap_or_default();
        } else {
            out.extend(&self.letters);
        }
        self.letters.clear();
        (self.column, self.returned_from) = (0, 0);
    }
}

/// A part of the log as plain text.
pub fn text(folder: &Path, part: Range<Offset>) -> String {
    let (mut cursor, mut plain, mut text) = (Cursor::new(folder, part.start), Plain::default(), String::new());
    while let Some(piece) = cursor.read(part.end) {
        plain.feed(&piece.bytes, &mut text);
    }
    text + &plain.unfinished()
}

/// The last line before `end` that is not blank.
pub fn last_line(folder: &Path, end: Offset) -> Option<String> {
    preview(&text(folder, end.minus(PREVIEW_WINDOW)..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(bytes: &[u8]) -> String {
        let (mut plain, mut text) = (Plain::default(), String::new());
        plain.feed(bytes, &mut text);
        text + &plain.unfinished()
    }

    #[test]
    fn escapes_go_and_redraws_collapse() {
        assert_eq!(plain(b"\x1b[1;32mok\x1b[0m\r\n\x1b]0;title\x07a\tb\r\n"), "ok\na\tb\n");
        assert_eq!(plain(b"fetching 10%\rfetching 99%\rdone\r\n$ lx\x08\x1b[Ks"), "done\n$ ls");
        assert_eq!(plain(b"caf\xc3\xa9 \xff\r\r\n"), "café \u{fffd}\n");
    }

    #[test]
    fn cursor_moves_cannot_blow_a_piece_of_the_log_up_past_a_message() {
        const GRPC_MESSAGE: usize = 4 << 20;
        for line in ["\x1b[999Cx\n", "\x1b[999Gx\x1b[H", "letters count too\x1b[999Cx\n"] {
            let lines = crate::log::CHUNK / line.len();
            let text = plain(line.repeat(lines).as_bytes());
            assert!(text.len() < GRPC_MESSAGE * 2 / 3, "{}", text.len());
            assert_eq!(text.lines().filter(|line| line.ends_with(" x")).count(), lines);
        }
    }

    #[test]
    fn a_column_at_the_right_edge_stays_there_however_long_the_output() {
        let text = plain("starting\x1b[200G[ ok ]\r\n".repeat(20_000).as_bytes());
        assert!(text.lines().all(|line| line == format!("{:199}[ ok ]", "starting")));
    }

    #[test]
    fn text_comes_back_after_a_string_that_never_ends() {
        assert_eq!(plain(b"a\x1bPstray\nb\x1bPq#0\n~\x1b\\c"), "a\nbc");
        assert_eq!(plain(b"a\x1bPquit\nback"), "a\nback");
        assert_eq!(plain(&[b"\x1b_".as_slice(), &[b'x'; 5000], b"\nback"].concat()), "\nback");
        let endless = [b"\x1b]0;".as_slice(), &vec![b'x'; 2 << 20], b"\nback\n"].concat();
        assert!(plain(&endless).ends_with("\nback\n"));
    }
}
