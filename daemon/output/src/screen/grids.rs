//! The memory of the emulator's two grids, the main and the alternate screen: how much it is, and what keeps it so.

use alacritty_terminal::Term;
use alacritty_terminal::event::EventListener;
use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::{Cell, Flags};
use termd_core::terminal::Size;

/// The most combining marks on one cell. The emulator would keep any number.
pub const MAX_MARKS: usize = 16;
/// The most cells of a screen that are decorated: that have combining marks, an underline colour or a link.
pub const MAX_DECORATED: usize = 64 << 10;
/// The emulator keeps a cell's decoration on the heap. This is its size with all the marks that it may have.
const DECORATION_BYTES: usize = 144;
/// What a row takes besides its cells, and a screen besides its rows.
const ROW_BYTES: usize = 96;
const SCREEN_BYTES: usize = 64 << 10;
/// The emulator allocates this many rows whenever a grid gains any.
pub const SPARE_ROWS: usize = 1000;
/// The most memory for rewrapping lines to a narrower screen in one step.
const REWRAP_BYTES: usize = 16 << 20;

/// The memory of a screen with so many decorated cells.
pub fn bytes(size: Size, decorated: usize) -> usize {
    let rows = 2 * size.screen_lines();
    let cells = rows * size.columns();
    SCREEN_BYTES + rows * ROW_BYTES + cells * size_of::<Cell>() + decorated.min(cells) * DECORATION_BYTES
}

/// What a resize takes on top of that while it lasts, where neither size is larger than this.
pub fn resize_bytes(largest: Size) -> usize {
    2 * SPARE_ROWS * largest.columns() * size_of::<Cell>() + REWRAP_BYTES
}

/// Calls `visit` with the grid that is not on show. If that is the alternate screen, it is blank.
pub fn with_hidden<T: EventListener, R>(term: &mut Term<T>, visit: impl FnOnce(&mut Grid<Cell>) -> R) -> R {
    // The emulator gives access only to the grid on show, and changes that grid when it switches. So a stand-in takes
    // its place meanwhile.
    let shown = std::mem::replace(term.grid_mut(), Grid::new(1, 1, 0));
    term.swap_alt();
    let result = visit(term.grid_mut());
    term.swap_alt();
    *term.grid_mut() = shown;
    result
}

fn for_both<T: EventListener>(term: &mut Term<T>, mut visit: impl FnMut(&mut Grid<Cell>)) {
    visit(term.grid_mut());
    with_hidden(term, visit);
}

fn lines(grid: &Grid<Cell>) -> impl Iterator<Item = Line> + use<> {
    (grid.topmost_line().0..=grid.bottommost_line().0).map(Line)
}

/// Resizes both grids, and frees what the new size does not need.
pub fn resize<T: EventListener>(term: &mut Term<T>, size: Size) {
    loop {
        let cols = next_width(term.columns(), size, term.history_size());
        term.resize(super::Cells(Size { cols: cols as u16, ..size }));
        for_both(term, |grid| {
            grid.truncate();
            // A row keeps the capacity that it once had, and its copy does not.
            for line in lines(grid) {
                grid[line] = grid[line].clone();
            }
        });
        if cols == size.columns() {
            return;
        }
    }
}

/// The emulator cuts a long line piece by piece, and each piece keeps the memory of all that followed it: 6 GB for
/// 1,000 full rows from 1,000 columns to 2. So a large screen is narrowed by halves.
fn next_width(columns: usize, wanted: Size, history: usize) -> usize {
    let pieces = (wanted.screen_lines() + history) * columns.div_ceil(wanted.columns());
    let fits = pieces * (columns / 2) * size_of::<Cell>() <= REWRAP_BYTES;
    if fits { wanted.columns() } else { wanted.columns().max(columns / 2) }
}

/// How many decorated cells take as much memory as a link of this length, which its cells share.
pub fn link_weight(bytes: usize) -> usize {
    1 + bytes / DECORATION_BYTES
}

/// Counts the decorated cells. If they take more than half of their room, it strips them all and returns 0.
pub fn limit_decorations<T: EventListener>(term: &mut Term<T>) -> usize {
    let mut decorated = 0;
    for_both(term, |grid| {
        let mut last_link = None;
        for cell in lines(grid).flat_map(|line| &grid[line][..]).filter(|cell| cell.extra.is_some()) {
            let link = cell.hyperlink().filter(|link| last_link.replace(link.clone()).as_ref() != Some(link));
            decorated += 1 + link.map_or(0, |link| link_weight(link.id().len() + link.uri().len()));
        }
    });
    if decorated <= MAX_DECORATED / 2 {
        return decorated;
    }
    for_both(term, |grid| {
        for line in lines(grid) {
            grid[line][..].iter_mut().for_each(|cell| cell.extra = None);
        }
    });
    0
}

/// How many combining marks are on the cell that the next one would join.
pub fn marks_before_cursor(grid: &Grid<Cell>) -> usize {
    let row = &grid[grid.cursor.point.line][..];
    let mut column = grid.cursor.point.column.0.saturating_sub(usize::from(!grid.cursor.input_needs_wrap));
    if row[column].flags.contains(Flags::WIDE_CHAR_SPACER) {
        column = column.saturating_sub(1);
    }
    row[column].zerowidth().map_or(0, <[char]>::len)
}
