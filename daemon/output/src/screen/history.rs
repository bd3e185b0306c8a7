//! The lines that have scrolled off a screen. No model keeps them: they are drawn again from the end of the log.

use std::path::Path;

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use termd_core::offset::Offset;
use termd_core::terminal::Size;

use super::replay::{self, Replay};
use super::{Screen, paint};
use crate::log;

/// 24 MB while they are drawn.
const MAX_CELLS: usize = 1 << 20;
/// So that they fit one message with the screen.
const MAX_BYTES: usize = 2 << 20;

/// One row, with SGR sequences and hyperlinks.
pub struct Row {
    pub text: String,
    /// Whether its line goes on in the next row.
    pub wraps: bool,
}

/// Up to `wanted` rows above those that `screen` shows at `end`, the oldest first.
pub fn above(screen: &mut Screen, folder: &Path, end: Offset, wanted: usize, log_limit: u64) -> Vec<Row> {
    let size: Size = screen.size();
    let (wanted, rows) = (wanted.min(MAX_CELLS / size.columns()), size.screen_lines());
    let cursor_row = screen.with_main_grid(|grid| grid.cursor.point.line.0);
    let oldest = log::span(folder).start.max(end.minus(replay::WINDOW));
    // Output that redraws its lines has more line feeds than lines.
    let mut line_feeds = wanted + 2 * rows;
    loop {
        let from = log::tail_start(folder, oldest, end, line_feeds);
        let draw = |again: &mut Screen, _| again.with_main_grid(|grid| rows_above(grid, cursor_row, wanted));
        let found = Replay::with_history(folder, log_limit, from, wanted + rows).at(end, size, draw);
        if found.len() >= wanted || from <= oldest {
            return found;
        }
        line_feeds *= 8;
    }
}

/// A resize takes rows from a history or adds them, where a screen with none cannot. So the two are lined up by the cursor.
fn rows_above(grid: &Grid<Cell>, cursor_row_on_screen: i32, wanted: usize) -> Vec<Row> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    for line in (grid.topmost_line().0..grid.cursor.point.line.0 - cursor_row_on_screen).rev().take(wanted) {
        let cells = &grid[Line(line)][..];
        let wraps = !rows.is_empty() && cells.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
        let text = paint::draw(cells, wraps);
        bytes += text.len();
        if bytes > MAX_BYTES {
            break;
        }
        rows.push(Row { text, wraps });
    }
    rows.reverse();
    rows
}

/// Bytes that leave the rows in the scrollback of a cleared window of this height, and its screen blank.
pub fn scroll_off(rows: &[Row], height: u16) -> String {
    let lines = rows.iter().flat_map(|row| [&*row.text, if row.wraps { "" } else { "\r\n" }]);
    let line_feeds = if rows.is_empty() { 0 } else { height.saturating_sub(1) };
    lines.chain(std::iter::repeat_n("\n", line_feeds.into())).collect()
}
