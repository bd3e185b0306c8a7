//! Output as plain text in which each line stands as it was last drawn.
//!
//! Most output only moves on, and reads as [`Plain`](super::plain::Plain) has it. When the cursor goes back up, the
//! lines that it reaches become [`Rows`] until it has left them again. A full-screen program goes to the emulator.

use termd_core::terminal::Size;
use termd_core::time::Moment;
use unicode_width::UnicodeWidthChar;

use super::plain::Line;
use super::recent::{Lines, Recent};
use super::rows::Rows;
use crate::escapes::tokens::{Csi, Token, Tokenizer};
use crate::screen::Screen;

/// What one piece of the log may cost, in the units of `screen::work`. Past that, redraws are read as new lines.
const WORK: usize = 32 << 20;
/// Reopening a line costs this much for each of its bytes.
const REOPENED_BYTE: usize = 16;
/// A larger full-screen program is drawn at this size.
const MAX_SCREEN: Size = Size { cols: 500, rows: 200 };

pub struct Transcript {
    tokenizer: Tokenizer,
    page: Page,
}

struct Page {
    size: Size,
    recent: Recent,
    /// Lines that can no longer be redrawn, and that the reader has not been given yet.
    released: Lines,
    place: Place,
    time: Option<Moment>,
    work_left: usize,
    has_redrawn: bool,
    /// Where the cursor was saved: its column, and how many lines it has gone down since.
    saved: Option<(usize, isize)>,
    /// Whether the cursor has jumped away since it was saved, as it does to draw a status line.
    has_jumped: bool,
}

/// Where the cursor is.
enum Place {
    LastLine(Line),
    Rows(Rows),
    /// With the last that it showed before it was cleared, and the unfinished line of the main screen.
    FullScreen(Box<Screen>, String, Line),
}

impl Transcript {
    pub fn new(size: Size) -> Self {
        let (recent, released, place) = (Recent::default(), Lines::default(), Place::LastLine(Line::default()));
        let page = Page {
            size,
            recent,
            released,
            place,
            time: None,
            work_left: 0,
            has_redrawn: false,
            saved: None,
            has_jumped: false,
        };
        Self { tokenizer: Tokenizer::default(), page }
    }

    /// Takes in output that arrived at this time.
    pub fn feed(&mut self, bytes: &[u8], time: Option<Moment>) {
        let page = &mut self.page;
        (page.time, page.work_left) = (time, WORK);
        match &mut page.place {
            Place::FullScreen(screen, ..) => screen.allow_work(WORK),
            Place::Rows(rows) => rows.now = time,
            Place::LastLine(_) => {}
        }
        self.tokenizer.feed(bytes, |token, _| match token {
            Token::Text(text) => match str::from_utf8(text) {
                Ok(text) => page.print(text),
                Err(_) => page.print(&String::from_utf8_lossy(text)),
            },
            Token::Sequence(sequence) => page.control(sequence),
            Token::Opaque(_) => {}
        });
        page.recent.stamp(time);
        page.recent.release(page.size.rows.into(), &mut page.released);
    }

    pub fn resize(&mut self, size: Size) {
        self.page.size = size;
        if let Place::FullScreen(screen, ..) = &mut self.page.place {
            screen.resize(bounded(size));
        }
    }

    /// The lines that can no longer change.
    pub fn take_final(&mut self) -> Lines {
        std::mem::take(&mut self.page.released)
    }

    /// Those, and each other line that has ended or changed since this was last called.
    pub fn take_all(&mut self) -> Lines {
        let mut below = self.page.below();
        below.truncate(below.rfind('\n').map_or(0, |at| at + 1));
        self.page.recent.tell(&below, &self.page.times_below(), self.page.time, &mut self.page.released);
        self.take_final()
    }

    /// The line that has no end yet.
    pub fn unfinished(&self) -> String {
        self.page.below().rsplit('\n').next().unwrap_or_default().into()
    }

    /// This is for a reader that begins here, and has had the start of that line.
    pub fn drop_unfinished(&mut self) {
        if let Place::LastLine(line) = &mut self.page.place {
            *line = Line::default();
        }
    }

    /// Whether whole lines that only print could be left out here, with no effect on any other line.
    pub fn is_between_lines(&self) -> bool {
        self.tokenizer.is_at_rest()
            && self.page.saved.is_none()
            && matches!(&self.page.place, Place::LastLine(line) if line.letters.is_empty())
    }

    pub fn rows(&self) -> usize {
        self.page.size.rows.into()
    }

    /// How many whole lines are held back, as they may yet be redrawn.
    pub fn held_back(&self) -> usize {
        self.page.recent.untold()
    }

    /// Whether any line has been gone back to.
    pub fn has_redrawn(&self) -> bool {
        self.page.has_redrawn
    }

    pub fn pending(&self) -> u64 {
        self.tokenizer.pending()
    }

    /// Ends the present line where bytes are missing.
    pub fn gap(&mut self) {
        self.tokenizer.finish();
        self.page.close();
    }
}

impl Page {
    /// All that follows the recent lines.
    fn below(&self) -> String {
        match &self.place {
            Place::LastLine(line) => line.text(),
            Place::Rows(rows) => rows.text(),
            Place::FullScreen(screen, earlier, _) => {
                Some(shown(screen)).filter(|it| !it.is_empty()).unwrap_or(earlier.clone())
            }
        }
    }

    fn times_below(&self) -> Vec<Option<Moment>> {
        if let Place::Rows(rows) = &self.place { rows.times() } else { Vec::new() }
    }

    fn note_descent(&mut self, lines: impl FnOnce() -> isize) {
        if let Some((_, descent)) = &mut self.saved {
            *descent += lines();
        }
    }

    fn save_cursor(&mut self) {
        self.has_jumped = false;
        self.saved = match &self.place {
            Place::LastLine(line) => Some((line.column, 0)),
            Place::Rows(rows) => Some((rows.column, 0)),
            Place::FullScreen(..) => None,
        };
    }

    fn restore_cursor(&mut self) {
        if std::mem::take(&mut self.has_jumped) {
            // What was drawn there is a line of its own.
            return self.close();
        }
        let Some((column, descent)) =
            self.saved.filter(|(_, descent)| descent.unsigned_abs() < usize::from(self.size.rows))
        else {
            return;
        };
        if descent != 0 {
            self.control(format!("\x1b[{}{}", descent.abs(), if descent > 0 { 'A' } else { 'B' }).as_bytes());
        }
        match &mut self.place {
            Place::LastLine(line) => line.column = column,
            Place::Rows(rows) => rows.column = column.min(self.size.cols.into()),
            Place::FullScreen(..) => {}
        }
    }

    fn print(&mut self, mut text: &str) {
        self.note_descent(|| text.matches('\n').count() as isize);
        while !text.is_empty() {
            match &mut self.place {
                Place::FullScreen(screen, ..) => return screen.feed(text.as_bytes()),
                Place::LastLine(line) => {
                    text = line.print(text, self.size.cols.into(), &mut self.recent.text);
                    if !text.is_empty() {
                        self.open_rows();
                    }
                }
                Place::Rows(rows) => {
                    let letter = text.chars().next().unwrap_or_default();
                    let leaves = letter == '\n' && rows.is_on_last_row();
                    rows.put(letter);
                    text = &text[letter.len_utf8()..];
                    if leaves || rows.len() > 2 * usize::from(self.size.rows) {
                        self.close_rows();
                    }
                }
            }
        }
    }

    fn control(&mut self, sequence: &[u8]) {
        // Styles are by far the most common, and change no text.
        if sequence.ends_with(b"m") {
            return;
        }
        let csi = Csi::parse(if sequence == b"\x1bM" { b"\x1b[A" } else { sequence });
        let switch =
            csi.as_ref().filter(|csi| csi.private == b'?' && csi.numbers().any(|it| matches!(it, 47 | 1047 | 1049)));
        match (&mut self.place, switch.map(|csi| csi.action), csi.as_ref().filter(|csi| csi.private == 0)) {
            (Place::FullScreen(..), Some(b"l"), _) => self.close(),
            (Place::FullScreen(..), ..) if sequence == b"\x1bc" => self.close(),
            (Place::FullScreen(screen, earlier, _), _, csi) => {
                let clears =
                    csi.is_some_and(|csi| csi.action == b"J" && (csi.number(0) == 2 || screen.cursor() == (0, 0)));
                if clears && spend(&mut self.work_left, cells(self.size) * 32) {
                    *earlier = Some(shown(screen)).filter(|it| !it.is_empty()).unwrap_or(std::mem::take(earlier));
                }
                screen.feed(sequence);
            }
            (_, Some(b"h"), _) => self.enter_full_screen(),
            (_, _, Some(csi)) => match csi.action {
                b"A" | b"F" => self.go_up(csi),
                b"H" | b"f" | b"d" => {
                    self.has_jumped |= self.saved.is_some();
                    self.close();
                }
                b"s" => self.save_cursor(),
                b"u" => self.restore_cursor(),
                _ => self.edit(csi),
            },
            (_, _, None) => match sequence {
                b"\x1bc" => self.close(),
                b"\x1b7" => self.save_cursor(),
                b"\x1b8" => self.restore_cursor(),
                _ => {}
            },
        }
    }

    fn edit(&mut self, csi: &Csi<'_>) {
        self.note_descent(|| if matches!(csi.action, b"B" | b"E") { csi.number(0).max(1) as isize } else { 0 });
        if matches!(&self.place, Place::LastLine(line) if line.needs_rows_for(csi, self.size.cols.into())) {
            self.open_rows();
        }
        match &mut self.place {
            Place::LastLine(line) => line.control(csi, &mut self.recent.text),
            Place::Rows(_) if csi.action == b"J" && csi.number(0) >= 2 => self.close(),
            Place::Rows(rows) => {
                rows.control(csi);
                if rows.len() > 2 * usize::from(self.size.rows) {
                    self.close();
                }
            }
            Place::FullScreen(..) => {}
        }
    }

    fn go_up(&mut self, csi: &Csi<'_>) {
        self.open_rows();
        self.has_redrawn = true;
        self.note_descent(|| -(csi.number(0).max(1) as isize));
        let Place::Rows(rows) = &mut self.place else { return };
        let count = usize::from(csi.number(0).max(1));
        while rows.row < count && rows.len() < usize::from(self.size.rows) {
            let Some((line, time)) = self.recent.reopen() else { break };
            rows.prepend(&line, time);
            if !spend(&mut self.work_left, (line.len() + rows.len()) * REOPENED_BYTE) {
                return self.close();
            }
        }
        let top = rows.len().saturating_sub(self.size.rows.into());
        rows.row = rows.row.saturating_sub(count).max(top.min(rows.row));
        rows.column =
            if csi.action == b"F" { 0 } else { rows.column.min(usize::from(self.size.cols).saturating_sub(1)) };
    }

    fn open_rows(&mut self) {
        if let Place::LastLine(line) = &self.place {
            let mut rows = line.to_rows(self.size.cols.into());
            rows.now = self.time;
            self.place = Place::Rows(rows);
        }
    }

    /// Makes lines of the rows again. The last stays unfinished.
    fn close_rows(&mut self) {
        let text = self.below();
        let (whole, last) = text.split_at(text.rfind('\n').map_or(0, |at| at + 1));
        self.recent.push(whole, &self.times_below(), self.time);
        self.place = Place::LastLine(Line::of(last));
    }

    fn enter_full_screen(&mut self) {
        if !spend(&mut self.work_left, cells(self.size) * 64) {
            return;
        }
        self.close_rows();
        let Place::LastLine(line) = std::mem::replace(&mut self.place, Place::LastLine(Line::default())) else {
            return;
        };
        self.close();
        let mut screen = Box::new(Screen::new(bounded(self.size)));
        screen.allow_work(self.work_left / 8);
        (self.place, self.has_redrawn) = (Place::FullScreen(screen, String::new(), line), true);
    }

    /// The cursor has gone where it cannot be followed, as when the screen is cleared. What is there stays as it is.
    fn close(&mut self) {
        let below = self.below();
        let below = below.trim_end_matches('\n');
        if !below.is_empty() {
            self.recent.push(&format!("{below}\n"), &self.times_below(), self.time);
        }
        self.saved = None;
        self.place = match std::mem::replace(&mut self.place, Place::LastLine(Line::default())) {
            Place::FullScreen(_, _, line) => Place::LastLine(line),
            Place::LastLine(_) | Place::Rows(_) => Place::LastLine(Line::default()),
        };
        self.recent.stamp(self.time);
        self.recent.close(&mut self.released);
    }
}

impl Line {
    /// Whether a sequence means what it does only on a screen: it goes back over a wide letter, or follows a wrap.
    fn needs_rows_for(&self, csi: &Csi<'_>, width: usize) -> bool {
        let counts_columns = csi.action == b"D" || csi.action == b"G" && csi.number(0) > 1;
        counts_columns && self.has_wide_letter() || csi.action == b"K" && self.was_wrapped_by_hand(' ', width)
    }

    /// Prints the text, and returns the rest of it from the first letter that needs rows.
    fn print<'a>(&mut self, mut text: &'a str, width: usize, out: &mut String) -> &'a str {
        while let Some(letter) = text.chars().next() {
            let needs_rows = match letter {
                '\x08' => self.has_wide_letter(),
                _ => !letter.is_control() && self.was_wrapped_by_hand(letter, width),
            };
            if needs_rows {
                break;
            }
            text = self.put_run(text, out);
        }
        text
    }

    /// Or a combining mark: then its letters are not its columns.
    fn has_wide_letter(&self) -> bool {
        self.letters.iter().rev().take(256).any(|letter| matches!(letter.width(), Some(0 | 2)))
    }

    /// To get to the next row, shells print a blank or the next letter there, and then a carriage return.
    fn was_wrapped_by_hand(&self, next: char, width: usize) -> bool {
        let is_forcing = |last: &char| *last == ' ' || *last == next;
        self.column == 0 && self.letters.len() * 2 > width && self.letters.last().is_some_and(is_forcing) && {
            let rows = Rows::of_line(&self.text(), width);
            rows.len() > 1 && Some(rows.column) == self.letters.last().and_then(|last| last.width())
        }
    }

    fn to_rows(&self, width: usize) -> Rows {
        let place = |length: usize| {
            let blanks = std::iter::repeat(&' ');
            Rows::of_line(&self.letters.iter().chain(blanks).take(length).collect::<String>(), width)
        };
        let mut rows = Rows::of_line(&self.text(), width);
        // A carriage return goes to the start of the row, where a plain line takes it for the start of the line.
        let row = place(self.column.max(self.returned_from)).row;
        (rows.row, rows.column) = (row.min(rows.len() - 1), place(self.column).column);
        rows
    }
}

fn spend(work_left: &mut usize, work: usize) -> bool {
    *work_left = work_left.saturating_sub(work);
    *work_left > 0
}

fn bounded(size: Size) -> Size {
    Size { cols: size.cols.min(MAX_SCREEN.cols), rows: size.rows.min(MAX_SCREEN.rows) }
}

fn cells(size: Size) -> usize {
    usize::from(bounded(size).cols) * usize::from(bounded(size).rows)
}

/// The rows of a screen from the first to the last that is not blank, each with a line feed.
fn shown(screen: &Screen) -> String {
    let text = screen.lines(None).join("\n");
    let text = text.trim_matches('\n');
    if text.is_empty() { String::new() } else { format!("{text}\n") }
}
