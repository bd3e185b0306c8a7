//! The most work that output can cost the emulator, known before it is carried out.
//!
//! A few bytes can touch every cell of a screen, so a bound on bytes is no bound on time. The unit is the clearing of
//! one cell, which takes a nanosecond or two.

use alacritty_terminal::Term;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::term::TermMode;

use crate::escapes::tokens::Csi;

/// Parsing a byte and writing it to a cell.
const BYTE: usize = 8;
/// Moving a cell in a resize, which also allocates it anew.
const RESIZED_CELL: usize = 16;
/// The private modes that clear the screen when they change: 132 columns, and the alternate screen.
const CLEARING_MODES: [u16; 2] = [3, 1049];

fn cells(screen: &impl Dimensions) -> usize {
    screen.columns() * screen.screen_lines()
}

/// Scrolling clears the rows that come in, and may move all the others.
fn scroll(screen: &impl Dimensions, rows: usize) -> usize {
    rows.min(screen.screen_lines()) * screen.columns() + screen.screen_lines()
}

pub fn of_text<T>(term: &Term<T>, text: &str) -> usize {
    // A tab can cross a whole row, or begin the next one.
    let line_feeds_and_tabs = text.bytes().filter(|byte| (b'\t'..=b'\x0c').contains(byte)).count();
    let wraps = (term.grid().cursor.point.column.0 + text.len()) / term.columns();
    let pushed_aside = if term.mode().contains(TermMode::INSERT) { term.columns() } else { 0 };
    text.len() * (BYTE + pushed_aside) + (line_feeds_and_tabs + wraps) * scroll(term, 1)
}

pub fn of_sequence<T>(term: &Term<T>, sequence: &[u8]) -> usize {
    let drawing = match sequence {
        b"\x1bc" => of_both_grids(term),
        b"\x1b#8" => cells(term),
        b"\x1bD" | b"\x1bE" | b"\x1bM" => scroll(term, 1),
        // Styles are by far the most common, and touch no cell.
        [.., b'm'] => 0,
        _ => Csi::parse(sequence).map_or(0, |csi| of_csi(term, &csi)),
    };
    sequence.len() * BYTE + drawing
}

fn of_csi<T>(term: &Term<T>, csi: &Csi<'_>) -> usize {
    let (columns, row) = (term.columns(), term.grid().cursor.point.line.0 as usize);
    let count = || usize::from(csi.number(0).max(1));
    match csi.action {
        b"J" => match csi.number(0) {
            0 => term.screen_lines().saturating_sub(row) * columns,
            1 => (row + 1) * columns,
            // The emulator first searches the screen for its last line of text.
            _ => 3 * cells(term),
        },
        b"L" | b"M" | b"S" | b"T" => scroll(term, count()),
        b"@" | b"P" | b"K" | b"X" | b"I" | b"g" => columns,
        b"Z" => count() * columns,
        b"h" | b"l" => csi.numbers().filter(|mode| CLEARING_MODES.contains(mode)).count() * cells(term),
        _ => 0,
    }
}

/// One pass over the main and the alternate screen.
pub fn of_both_grids(screen: &impl Dimensions) -> usize {
    2 * cells(screen)
}

pub fn of_resize(from: &impl Dimensions, to: &impl Dimensions) -> usize {
    let widest = from.columns().max(to.columns());
    let rows = from.screen_lines() + to.screen_lines();
    // For more rows the emulator allocates a thousand, however few it needs.
    let spare_rows = if to.screen_lines() > from.screen_lines() { super::grids::SPARE_ROWS } else { 0 };
    (rows + spare_rows) * widest * RESIZED_CELL
}
