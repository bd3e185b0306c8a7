//! Turning a screen model back into text and escape sequences.

use std::fmt::Write;

use alacritty_terminal::grid::{Cursor, Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags, Hyperlink};
use alacritty_terminal::vte::ansi::{CharsetIndex, Color, StandardCharset};
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};

use super::{Screen, grids};
use crate::escapes::modes::Modes;

const ATTRIBUTES: [(Flags, &str); 11] = [
    (Flags::BOLD, "1"),
    (Flags::DIM, "2"),
    (Flags::ITALIC, "3"),
    (Flags::UNDERLINE, "4"),
    (Flags::DOUBLE_UNDERLINE, "4:2"),
    (Flags::UNDERCURL, "4:3"),
    (Flags::DOTTED_UNDERLINE, "4:4"),
    (Flags::DASHED_UNDERLINE, "4:5"),
    (Flags::INVERSE, "7"),
    (Flags::HIDDEN, "8"),
    (Flags::STRIKEOUT, "9"),
];
/// A bit that the emulator does not use: the program named this cell's column.
pub(super) const PLACED: Flags = Flags::from_bits_retain(1 << 15);
const PLAIN: &str = "\x1b[0m";

/// The SGR sequence that sets exactly this cell's style.
pub fn style(cell: &Cell) -> String {
    let mut out = String::from("\x1b[0");
    for (_, code) in ATTRIBUTES.iter().filter(|(flag, _)| cell.flags.contains(*flag)) {
        out.extend([";", code]);
    }
    for (base, colour) in [(30, Some(cell.fg)), (40, Some(cell.bg)), (50, cell.underline_color())] {
        let _ = match colour {
            Some(Color::Named(name)) if (name as usize) < 8 => write!(out, ";{}", base + name as usize),
            Some(Color::Named(name)) if (name as usize) < 16 => write!(out, ";{}", base + 52 + name as usize),
            Some(Color::Indexed(index)) => write!(out, ";{};5;{index}", base + 8),
            Some(Color::Spec(rgb)) => write!(out, ";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
            Some(Color::Named(_)) | None => Ok(()),
        };
    }
    out + "m"
}

/// The cells that begin a character, each with its column and text. Half of a wide character shows as a blank.
fn glyphs(cells: &[Cell]) -> impl Iterator<Item = (usize, &Cell, impl Iterator<Item = char>)> {
    let whole = |at: usize| {
        cells[at].flags.contains(Flags::WIDE_CHAR)
            && cells.get(at + 1).is_some_and(|next| next.flags.contains(Flags::WIDE_CHAR_SPACER))
    };
    (0..cells.len()).filter(move |&at| at == 0 || !whole(at - 1)).map(move |at| {
        let cell = &cells[at];
        let blank = cell.c == '\t' || cell.flags.contains(Flags::WIDE_CHAR) && !whole(at);
        let marks = cell.zerowidth().unwrap_or_default();
        (at, cell, [if blank { ' ' } else { cell.c }].into_iter().chain(marks.iter().copied()))
    })
}

pub fn text(cells: &[Cell]) -> String {
    glyphs(cells).flat_map(|(_, _, glyph)| glyph).collect::<String>().trim_end_matches(' ').into()
}

pub fn styled(cells: &[Cell], max_cols: usize) -> String {
    draw(&cells[..cells.len().min(max_cols)], false)
}

/// Draws a row from and back to the plain style; `in_full` keeps its trailing blanks.
pub(super) fn draw(cells: &[Cell], in_full: bool) -> String {
    draw_row(cells, in_full, false)
}

/// Windows disagree on how wide an emoji is that has a variation, a joiner or a skin tone.
fn has_disputed_width(glyph: &str) -> bool {
    glyph.contains(|letter| matches!(letter, '\u{fe0f}' | '\u{200d}' | '\u{1f3fb}'..='\u{1f3ff}'))
}

/// With `names_columns`, text that the program had put at a column is put there again, whatever is before it.
fn draw_row(cells: &[Cell], in_full: bool, names_columns: bool) -> String {
    let mut may_be_off = false;
    let blank = Cell::default();
    let is_blank = |cell: &Cell| cell.c == ' ' && cell.extra.is_none() && have_same_style(cell, &blank);
    // One cell more, which may be the second half of a wide letter.
    let used = if in_full { cells.len() } else { cells.iter().rposition(|it| !is_blank(it)).map_or(0, |at| at + 2) };
    let (mut out, mut last, mut link, mut kept) = (String::new(), &blank, None, 0);
    for (column, cell, glyph) in glyphs(&cells[..used.min(cells.len())]) {
        if cell.flags.contains(PLACED) && std::mem::take(&mut may_be_off) {
            let _ = write!(out, "\x1b[{}G", column + 1);
        }
        if !have_same_style(cell, last) || cell.hyperlink() != link {
            out.extend((!have_same_style(cell, last)).then(|| style(cell)));
            out.extend((cell.hyperlink() != link).then(|| link_sequence(cell.hyperlink())));
            (last, link, kept) = (cell, cell.hyperlink(), out.len());
        }
        let before = out.len();
        out.extend(glyph);
        may_be_off |= names_columns && has_disputed_width(&out[before..]);
        if in_full || &out[before..] != " " || !have_same_style(cell, &blank) || link.is_some() {
            kept = out.len();
        }
    }
    out.truncate(kept);
    out.extend(link.map(|_| link_sequence(None)));
    if have_same_style(last, &blank) { out } else { out + PLAIN }
}

fn have_same_style(one: &Cell, other: &Cell) -> bool {
    let layout = Flags::WRAPLINE | Flags::WIDE_CHAR | Flags::WIDE_CHAR_SPACER | Flags::LEADING_WIDE_CHAR_SPACER;
    let style = |cell: &Cell| (cell.flags - layout - PLACED, cell.fg, cell.bg, cell.underline_color());
    style(one) == style(other)
}

fn link_sequence(link: Option<Hyperlink>) -> String {
    let Some(link) = link else { return "\x1b]8;;\x1b\\".into() };
    // The emulator makes up an id where the program gave none.
    let id = if link.id().ends_with("_alacritty") { String::new() } else { format!("id={}", link.id()) };
    format!("\x1b]8;{}\x1b\\", format!("{id};{}", link.uri()).replace(char::is_control, ""))
}

fn draw_grid(grid: &Grid<Cell>, out: &mut String) {
    let mut wrapped = false;
    for row in 0..grid.screen_lines() {
        let cells = &grid[Line(row as i32)][..];
        // A wrapped line is drawn as one, so that the client can reflow and copy it as one.
        let wraps =
            row + 1 < grid.screen_lines() && cells.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE));
        let drawn = draw_row(cells, wraps, true);
        if !wrapped && !drawn.is_empty() {
            let _ = write!(out, "\x1b[{}H", row + 1);
        }
        *out += &drawn;
        wrapped = wraps;
    }
}

/// Moves the cursor, counting rows from `top`, and gives it its style and character sets.
fn place_cursor(grid: &Grid<Cell>, cursor: &Cursor<Cell>, top: i32, out: &mut String) {
    let (row, mut column) = ((cursor.point.line.0 - top).max(0) + 1, cursor.point.column.0);
    let mut again = String::new();
    // Only printing into the last column leaves a terminal about to wrap.
    if let Some((at, cell, glyph)) =
        glyphs(&grid[cursor.point.line][..]).last().filter(|_| cursor.input_needs_wrap && column + 1 == grid.columns())
    {
        (column, again) = (at, style(cell) + &glyph.collect::<String>());
    }
    let _ = write!(out, "\x1b(B\x1b)B\x1b[{row};{}H{again}{}", column + 1, style(&cursor.template));
    for (index, designate) in [(CharsetIndex::G0, "\x1b(0"), (CharsetIndex::G1, "\x1b)0")] {
        out.extend((cursor.charsets[index] == StandardCharset::SpecialCharacterAndLineDrawing).then_some(designate));
    }
}

pub fn repaint(screen: &mut Screen, history: &str, with_kitty_keys: bool) -> String {
    let kitty_keys = |modes: &Modes, alternate| {
        if with_kitty_keys { format!("{RESET_KITTY_KEYS}{}", modes.kitty_sequences(alternate)) } else { String::new() }
    };
    let mode = *screen.term.mode();
    let mut out = format!("\x18\x1b[?1049l\x1b[?6l\x1b[r{RESET_MODES}\x1b[H\x1b[2J{history}");
    out += &kitty_keys(&screen.modes, false);
    if mode.contains(TermMode::ALT_SCREEN) {
        grids::with_hidden(&mut screen.term, |main| {
            draw_grid(main, &mut out);
            place_cursor(main, &main.cursor, 0, &mut out);
        });
        out += "\x1b[?1049h\x1b(B\x1b[0m\x1b[2J";
        out += &kitty_keys(&screen.modes, true);
    }
    let grid = screen.term.grid();
    draw_grid(grid, &mut out);
    let saved_origin = screen.saved_origin[usize::from(mode.contains(TermMode::ALT_SCREEN))];
    out.extend(saved_origin.then_some("\x1b[?6h"));
    place_cursor(grid, &grid.saved_cursor, 0, &mut out);
    out += if saved_origin { "\x1b7\x1b[?6l" } else { "\x1b7" };
    out += &screen.modes.region_sequence();
    let mut top = 0;
    if mode.contains(TermMode::ORIGIN) {
        out += "\x1b[?6h";
        top = screen.modes.region.map_or(0, |(top, _)| i32::from(top) - 1);
    }
    place_cursor(grid, &grid.cursor, top, &mut out);
    out.extend(screen.shifted.then_some("\x0e"));
    out.extend((!mode.contains(TermMode::LINE_WRAP)).then_some("\x1b[?7l"));
    out.extend(mode.contains(TermMode::INSERT).then_some("\x1b[4h"));
    out.extend(mode.contains(TermMode::LINE_FEED_NEW_LINE).then_some("\x1b[20h"));
    out.extend(screen.term.grid().cursor.template.hyperlink().map(|link| link_sequence(Some(link))));
    out + &screen.modes.input_sequences() + &screen.modes.name_sequences()
}
