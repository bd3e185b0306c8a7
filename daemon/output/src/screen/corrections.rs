//! The sequences that the emulator carries out otherwise than xterm does, or not at all.

use alacritty_terminal::Term;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::TermMode;

use crate::escapes::modes::Modes;
use crate::escapes::tokens::Csi;

/// The first and last row of the scrolling region, from 0.
fn margins<T>(term: &Term<T>, modes: &Modes) -> (i32, i32) {
    let last = term.screen_lines() as i32 - 1;
    let (top, bottom) = modes.region.map_or((0, last), |(top, bottom)| (i32::from(top) - 1, i32::from(bottom) - 1));
    (top.min(last), if bottom < 0 { last } else { bottom.min(last) })
}

/// Carries out a relative move of the cursor, and says whether the sequence was one.
///
/// The emulator lets the cursor cross the margins, and in origin mode adds the top margin to its row once more.
pub fn move_cursor<T>(term: &mut Term<T>, modes: &Modes, csi: &Csi<'_>) -> bool {
    let ((top, bottom), count) = (margins(term, modes), i32::from(csi.number(0).max(1)));
    let (last_row, last_column) = (term.screen_lines() as i32 - 1, term.columns() - 1);
    let cursor = &mut term.grid_mut().cursor;
    let (row, column) = (cursor.point.line.0, cursor.point.column.0);
    let up = (row - count).max(if row >= top { top } else { 0 });
    let down = (row + count).min(if row <= bottom { bottom } else { last_row });
    let (row, column) = match csi.action {
        b"A" => (up, column),
        b"F" => (up, 0),
        b"B" | b"e" => (down, column),
        b"E" => (down, 0),
        b"G" | b"`" => (row, last_column.min(count as usize - 1)),
        _ => return false,
    };
    (cursor.point.line, cursor.point.column, cursor.input_needs_wrap) = (Line(row), Column(column), false);
    true
}

/// After an erase above the cursor. From the second row the emulator leaves the first.
pub fn finish_erase_above<T>(term: &mut Term<T>) {
    let grid = term.grid_mut();
    if grid.cursor.point.line == Line(1) {
        grid.reset_region(..Line(1));
    }
}

/// The cursor's row and column as a program is told them. In origin mode, rows count from the top margin.
pub fn reported_position<T>(term: &Term<T>, modes: &Modes) -> (i32, usize) {
    let top = if term.mode().contains(TermMode::ORIGIN) { margins(term, modes).0 } else { 0 };
    let point = term.grid().cursor.point;
    ((point.line.0 - top).max(0) + 1, point.column.0 + 1)
}

#[cfg(test)]
mod tests {
    use crate::screen::Screen;
    use termd_core::terminal::Size;

    fn after(output: &str) -> Screen {
        let mut screen = Screen::new(Size { cols: 10, rows: 8 });
        screen.feed(output.as_bytes());
        screen
    }

    #[test]
    fn the_cursor_stops_at_a_margin_that_it_comes_to_from_within_or_from_beyond_the_other() {
        for (moves, row) in
            [("4H\x1b[9A", 2), ("4H\x1b[9B", 4), ("2H\x1b[9A", 0), ("7H\x1b[9B", 7), ("8H\x1b[9F", 2), ("1H\x1b[9E", 4)]
        {
            assert_eq!(after(&format!("\x1b[3;5r\x1b[{moves}")).cursor().0, row, "{moves:?}");
        }
    }

    #[test]
    fn origin_mode_shifts_neither_a_relative_move_nor_the_report() {
        let screen = after("\x1b[3;7r\x1b[?6h\x1b[2;2H\x1b[B\x1b[5G\x1b[6n");
        assert_eq!((screen.cursor(), screen.answer.as_deref()), ((4, 4), Some("\x1b[3;5R")));
    }

    #[test]
    fn erasing_above_from_the_second_row_clears_the_first() {
        assert_eq!(after("one\r\ntwo\x1b[2;2H\x1b[1J").lines(None)[..2], ["", "  o"]);
    }

    #[test]
    fn the_alignment_pattern_drops_the_margins_and_homes_the_cursor() {
        assert_eq!(after("\x1b[3;5r\x1b[4;4H\x1b#8").cursor(), (0, 0));
        assert_eq!(after("\x1b[3;5r\x1b#8\x1b[4H\x1b[9B").cursor(), (7, 0));
    }

    #[test]
    fn restoring_the_cursor_restores_origin_mode() {
        assert_eq!(after("\x1b7\x1b[3;5r\x1b[?6h\x1b8\x1b[H").cursor(), (0, 0));
        assert_eq!(after("\x1b[3;5r\x1b[?6h\x1b7\x1b[?6l\x1b8\x1b[H").cursor(), (2, 0));
    }

    #[test]
    fn a_repaint_names_the_column_of_text_that_was_put_there_after_a_disputed_emoji() {
        for emoji in ["\u{26a0}\u{fe0f}", "\u{1f469}\u{200d}\u{1f4bb}"] {
            assert!(after(&format!("{emoji} a\x1b[9G@")).repaint().contains("\x1b[9G@"));
            assert!(after(&format!("{emoji} a  @")).repaint().contains(" a  @"));
        }
    }

    #[test]
    fn a_soft_reset_drops_the_margins_and_leaves_the_cursor() {
        let screen = after("\x1b[3;5r\x1b[?6h\x1b[2;2H\x1b[!p\x1b[9B");
        assert_eq!((screen.cursor(), screen.modes.region), ((7, 1), None));
    }
}
