//! Lines that a program has gone back to redraw, as the rows that they take on the screen.
//!
//! The emulator does not serve here: it keeps no tabs, and cannot say which line a changed row once was.

use termd_core::time::Moment;
use unicode_width::UnicodeWidthChar;

use crate::escapes::tokens::Csi;

const TAB_STOP: usize = 8;
/// The most combining marks on a row.
const MAX_MARKS: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    /// Never written, or erased.
    Blank,
    Letter(char),
    /// The rest of the wide letter or the tab before it.
    Covered,
}

#[derive(Default)]
struct Row {
    cells: Vec<Cell>,
    /// Combining marks, each with the column that it belongs to.
    marks: Vec<(usize, char)>,
    /// Whether its line goes on in the next row.
    wraps: bool,
    /// When it was last drawn.
    time: Option<Moment>,
}

/// The last rows of the output, with the cursor among them.
pub struct Rows {
    rows: Vec<Row>,
    pub row: usize,
    /// As wide as a row if the next letter wraps.
    pub column: usize,
    /// The time of what is being put.
    pub now: Option<Moment>,
    width: usize,
}

impl Rows {
    /// The cursor is after the end of the line.
    pub fn of_line(line: &str, width: usize) -> Self {
        let mut rows = Self { rows: vec![Row::default()], row: 0, column: 0, now: None, width: width.max(2) };
        line.chars().for_each(|letter| rows.put(letter));
        rows
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_on_last_row(&self) -> bool {
        self.row + 1 == self.rows.len()
    }

    pub fn prepend(&mut self, line: &str, time: Option<Moment>) {
        let mut above = Self::of_line(line, self.width).rows;
        above.iter_mut().for_each(|row| row.time = time.or(self.now));
        self.row += above.len();
        self.rows.splice(..0, above);
    }

    /// Each row ends its line with a line feed unless it wraps, but for the last. Blank rows below the cursor are no lines.
    pub fn text(&self) -> String {
        let (mut text, mut cursor_row_end) = (String::new(), 0);
        for (index, row) in self.rows.iter().enumerate() {
            row.write(&mut text);
            if index == self.row {
                cursor_row_end = text.len();
            }
            if !row.wraps && index + 1 < self.rows.len() {
                text.push('\n');
            }
        }
        let written = text.trim_end_matches('\n').len();
        let is_cursor_row_blank = written < cursor_row_end;
        text.truncate(if is_cursor_row_blank { cursor_row_end } else { written + 1 });
        text
    }

    /// There is one for each line of the text.
    pub fn times(&self) -> Vec<Option<Moment>> {
        self.rows.split_inclusive(|row| !row.wraps).map(|line| line.iter().filter_map(|row| row.time).max()).collect()
    }

    pub fn put(&mut self, letter: char) {
        match (letter, letter.width()) {
            ('\r', _) => self.column = 0,
            ('\x08', _) => self.column = self.last_column().saturating_sub(1),
            ('\n', _) => {
                self.rows[self.row].time = self.rows[self.row].time.or(self.now);
                self.rows[self.row].wraps &= self.column < self.width && !self.is_on_last_row();
                self.go_down(1);
                self.column = 0;
            }
            ('\t', _) => self.tab(),
            (_, None) => {}
            (_, Some(0)) => {
                let (column, row) = (self.column.saturating_sub(1), &mut self.rows[self.row]);
                row.marks.extend((row.marks.len() < MAX_MARKS).then_some((column, letter)));
            }
            (_, Some(width)) => {
                if self.column + width.min(2) > self.width {
                    self.rows[self.row].wraps = true;
                    self.go_down(1);
                    self.column = 0;
                }
                self.write(letter, width.min(2));
            }
        }
    }

    /// Over what is there already, a tab only moves the cursor.
    fn tab(&mut self) {
        let stop = ((self.column / TAB_STOP + 1) * TAB_STOP).min(self.width - 1).max(self.column);
        if stop > self.column && self.column >= self.rows[self.row].cells.len() {
            self.write('\t', stop - self.column);
        }
        self.column = stop;
    }

    fn write(&mut self, letter: char, width: usize) {
        let (row, columns) = (&mut self.rows[self.row], self.column..self.column + width);
        row.blank(columns.clone());
        row.cells.resize(row.cells.len().max(columns.end), Cell::Blank);
        row.cells[columns.clone()].fill(Cell::Covered);
        row.cells[columns.start] = Cell::Letter(letter);
        row.time = self.now;
        self.column = columns.end;
    }

    fn last_column(&self) -> usize {
        self.column.min(self.width - 1)
    }

    fn go_down(&mut self, count: usize) {
        self.row += count;
        self.rows.resize_with(self.rows.len().max(self.row + 1), Row::default);
    }

    /// This handles all but the moves upwards, which may need more lines first.
    pub fn control(&mut self, csi: &Csi<'_>) {
        let (count, column, width) = (usize::from(csi.number(0).max(1)), self.last_column(), self.width);
        let row = &mut self.rows[self.row];
        match (csi.action, csi.number(0)) {
            (b"C", _) => self.column = (column + count).min(width - 1),
            (b"D", _) => self.column = column.saturating_sub(count),
            (b"G" | b"`", _) => self.column = (count - 1).min(width - 1),
            (b"B" | b"E", _) => {
                // The cursor cannot go below the screen, of which these rows may be the last.
                self.go_down(count.min((self.rows.len() - 1 - self.row).max(1)));
                self.column = if csi.action == b"E" { 0 } else { column };
            }
            (b"K", 0) => row.erase_from(self.column),
            (b"K", 1) => row.blank(0..column + 1),
            (b"K", 2) => row.erase_from(0),
            (b"J", 0) => {
                row.erase_from(self.column);
                self.rows.truncate(self.row + 1);
            }
            (b"X", _) => row.blank(column..column + count),
            (b"P", _) => row.shift(column, count, 0, width),
            (b"@", _) => row.shift(column, 0, count.min(width), width),
            (b"M", _) => {
                self.rows.drain(self.row..self.rows.len().min(self.row + count));
                self.go_down(0);
            }
            (b"L", _) => self.rows.insert(self.row, Row::default()),
            _ => {}
        }
    }
}

impl Row {
    fn write(&self, text: &mut String) {
        let length = self.cells.iter().rposition(|cell| *cell != Cell::Blank).map_or(0, |last| last + 1);
        for (column, cell) in self.cells[..length].iter().enumerate() {
            match cell {
                Cell::Blank => text.push(' '),
                Cell::Letter(letter) => text.push(*letter),
                Cell::Covered => {}
            }
            text.extend(self.marks.iter().filter(|(at, _)| *at == column).map(|(_, mark)| mark));
        }
    }

    /// Blanks these columns, and the rest of any letter or tab that reaches into them.
    fn blank(&mut self, columns: std::ops::Range<usize>) {
        let is_covered = |at: usize| self.cells.get(at) == Some(&Cell::Covered);
        let start = (0..=columns.start).rev().find(|&at| !is_covered(at)).unwrap_or(0).min(self.cells.len());
        let end = (columns.end..).find(|&at| !is_covered(at)).unwrap_or(0).min(self.cells.len());
        self.cells[start..end].fill(Cell::Blank);
        self.marks.retain(|(at, _)| !(start..end).contains(at));
    }

    fn erase_from(&mut self, column: usize) {
        self.blank(column..column);
        self.cells.truncate(column);
        self.marks.retain(|(at, _)| *at < column);
        self.wraps = false;
    }

    /// Takes out and puts in so many cells at a column.
    fn shift(&mut self, column: usize, removed: usize, inserted: usize, width: usize) {
        self.blank(column..column + removed);
        let length = self.cells.len();
        self.cells.splice(column.min(length)..length.min(column + removed), vec![Cell::Blank; inserted]);
        self.cells.truncate(width);
        let moved = self.marks.iter_mut().filter(|(at, _)| *at >= column + removed);
        moved.for_each(|(at, _)| *at = *at - removed + inserted);
    }
}
