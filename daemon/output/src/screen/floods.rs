//! Tests that no output costs unbounded memory or work, and that the bounds leave ordinary output alone.

use alacritty_terminal::Term;
use alacritty_terminal::event::VoidListener;
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Line, Point};
use alacritty_terminal::term::Config;
use alacritty_terminal::vte::ansi::Processor;
use tempfile::TempDir;
use termd_core::offset::Offset;
use termd_core::terminal::Size;
use termd_keeper::log::segment_path;

use super::grids::{MAX_DECORATED, MAX_MARKS};
use super::replay::{Budget, Replay};
use super::{Screen, paint};
use crate::log::checkpoints::Checkpoints;

const SMALL: Size = Size { cols: 11, rows: 5 };
const LARGE: Size = Size { cols: 100, rows: 100 };
/// A hundredth of the real budget, for a screen with a hundredth of the largest one's cells.
const BUDGET: Budget = Budget { first: Budget::STANDARD.first / 100, refill: Budget::STANDARD.refill / 100 };
const MARK: &str = "\u{301}";

fn screen_after(size: Size, output: &str) -> Screen {
    let mut screen = Screen::new(size);
    screen.feed(output.as_bytes());
    screen
}

/// The emulator with nothing of termd's in front of it.
fn bare_emulator_after(size: Size, output: &str) -> Term<VoidListener> {
    let mut term = Term::new(Config { scrolling_history: 0, ..Config::default() }, &super::Cells(size), VoidListener);
    <Processor>::new().advance(&mut term, output.as_bytes());
    term
}

/// The styled rows, the cursor, and whether the next letter wraps.
fn picture<T>(term: &Term<T>) -> (Vec<String>, Point, bool) {
    let grid = term.grid();
    let rows: Vec<_> = (0..grid.screen_lines()).map(|row| paint::styled(&grid[Line::from(row)][..], 1000)).collect();
    (rows, grid.cursor.point, grid.cursor.input_needs_wrap)
}

fn most_marks(screen: &Screen) -> usize {
    screen.term.grid().display_iter().filter_map(|cell| cell.cell.zerowidth()).map(<[char]>::len).max().unwrap_or(0)
}

fn log_of(output: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(segment_path(folder.path(), 0), output).unwrap();
    folder
}

/// The screen at the end of a log, and the work that it took.
fn replayed<T>(folder: &TempDir, size: Size, budget: Budget, look: impl Fn(&mut Screen) -> T) -> (T, usize) {
    let mut replay = Replay::new(folder.path(), 16 << 20);
    replay.budget = budget;
    replay.at(crate::log::span(folder.path()).end, size, |screen, _| (look(screen), screen.work_done))
}

#[test]
fn no_route_puts_more_than_the_limit_of_marks_on_a_cell() {
    let marks = MARK.repeat(10);
    let routes = [
        ("e", marks.clone()),
        ("e\u{301}", "\x1b[65535b".into()),
        ("e\u{301}", "\x1b[b".into()),
        ("e", format!("{marks}\x1b[m")),
        ("e", format!("{marks}x\x08")),
        ("日", format!("{marks}x\r\x1b[2C")),
        ("\x1b[?7l\x1b[99Ge", format!("日{marks}")),
    ];
    for (start, repeated) in routes {
        let screen = screen_after(SMALL, &(start.to_owned() + &repeated.repeat(100)));
        assert_eq!(most_marks(&screen), MAX_MARKS, "{repeated:?}");
    }
}

#[test]
fn decorated_cells_are_bounded_and_their_letters_stay() {
    let size = Size { cols: 400, rows: 300 };
    for cell in ["e\u{301}", "\x1b[58;5;1me"] {
        let screen = screen_after(size, &cell.repeat(400 * 300));
        let cells = || screen.term.grid().display_iter();
        assert!(cells().filter(|cell| cell.extra.is_some()).count() <= MAX_DECORATED);
        assert!(cells().all(|cell| cell.c == 'e'));
    }
}

#[test]
fn a_long_text_in_a_script_with_marks_keeps_them_all() {
    let output = "น้ำ ที่นี่ e\u{301}\r\n".repeat(MAX_DECORATED / 2);
    assert_eq!(picture(&screen_after(SMALL, &output).term), picture(&bare_emulator_after(SMALL, &output)));
}

#[test]
fn a_shortened_count_gives_the_screen_of_the_full_one() {
    let settings =
        ["", "ab", "\x1b[5;9H", "\x1b[2;3r", "\x1b[2;3r\x1b[5H", "\x1b[?7l", "\x1b[4h", "\x1b[3g\x1b[9G", "\x1b(0"];
    for setting in settings {
        for letter in ["q", "日", "q\r\n", "q\x7f", ""] {
            for (count, action) in [0, 3, 54, 76, 77, 78, 200, 1001].into_iter().flat_map(|n| [(n, 'b'), (n, 'Z')]) {
                let output = format!("\x1b#8{setting}{letter}\x1b[{count}{action}.");
                let bare = bare_emulator_after(SMALL, &output);
                assert_eq!(picture(&screen_after(SMALL, &output).term), picture(&bare), "{output:?}");
            }
        }
    }
}

#[test]
fn a_flood_of_any_kind_costs_bounded_work_and_what_follows_it_shows() {
    let floods = [
        "x\x1b[65535b",
        "\x1bc",
        "\x1b#8",
        "\x1b[2J",
        "\x1b[41m\x1b[J\x1b[42m\x1b[J",
        "\x1b[99H\x1b[1J",
        "\x1b[?1049h\x1b[?1049l",
        "\x1b[?47h\x1b[?47l",
        "\x1b[?3;3;3h",
        "\x1b[65535S",
        "\x1b[65535T",
        "\x1b[65535L",
        "\x1b[65535M",
        "\x1b[3g\x1b[99G\x1b[65535Z",
        "\x1b[65535@\x1b[65535P\x1b[65535X\r\x1b[65535I",
        "\n\n\n\n\n\n\n\n",
        "\x1bM\x1bM\x1bM\x1bM",
        "\x1b[3g\r\t\r\t\r\t",
        "\x1b[4hxxxxxxxxxxxxxxxx",
    ];
    for flood in floods {
        let output = format!("\x1b[?2004h{}\x1b[m\x1b[4l\x1b[H\x1b[Kthe end\x1b[6n", flood.repeat(20_000));
        let look =
            |screen: &mut Screen| (screen.lines(None).remove(0), screen.answer.clone(), screen.modes.sequences());
        let ((line, reply, modes), work) = replayed(&log_of(&output), LARGE, BUDGET, look);
        assert!((BUDGET.first..2 * BUDGET.first).contains(&work), "{flood:?} took {work}");
        assert_eq!((&*line, reply.as_deref()), ("the end", Some("\x1b[1;8R")), "{flood:?}");
        assert_eq!(modes, if flood == "\x1bc" { "" } else { "\x1b[?2004h" }, "{flood:?}");
    }
}

#[test]
fn all_that_follows_a_flood_of_clears_is_on_the_screen() {
    for frame in ["\x1b[H\x1b[2J", "\x1b[2J\x1b[Hframe", "\x1bcframe"] {
        let output = format!("{}\rheader\x1b[K{}", frame.repeat(5000), "\x1b[3Hprogress".repeat(5000));
        let (lines, _) = replayed(&log_of(&output), LARGE, BUDGET, |screen| screen.lines(None));
        assert_eq!(lines[..3], ["header", "", "progress"], "{frame:?}");
    }
}

#[test]
fn modes_that_change_in_skipped_output_hold_afterwards() {
    let flood = "\x1b[2J".repeat(5000);
    let output = format!("{flood}\x1b[?1049h\x1b[?7l{flood}\x1b[98Gabcdef");
    let ((lines, repaint), _) = replayed(&log_of(&output), LARGE, BUDGET, |it| (it.lines(None), it.repaint()));
    assert_eq!(lines[..2], [format!("{:>100}", "abf"), String::new()]);
    assert!(repaint.contains("\x1b[?1049h"));
}

#[test]
fn many_resizes_cost_bounded_work_and_the_last_one_holds() {
    let folder = log_of(&format!("{}\r\nthe end", "x".repeat(5000)));
    let sizes = [LARGE, Size { cols: 99, rows: 90 }];
    Checkpoints::update(folder.path(), |checkpoints| {
        (1..=120).for_each(|n| checkpoints.resize(Offset(n as u64), sizes[n % 2], sizes[(n + 1) % 2]));
    });
    let (lines, work) = replayed(&folder, LARGE, BUDGET, |screen| screen.lines(None));
    assert!(work < 3 * BUDGET.first, "{work}");
    assert!(lines.len() == 90 && lines.contains(&"the end".into()), "{lines:?}");
}

#[test]
fn scrolling_output_gives_the_same_screen_even_if_some_is_skipped() {
    let output: String = (0..60_000).map(|number| format!("line {number}\r\n")).collect();
    let (seen, work) = replayed(&log_of(&output), LARGE, BUDGET, |screen| picture(&screen.term));
    assert!(work < 2 * BUDGET.first);
    assert_eq!(seen, picture(&bare_emulator_after(LARGE, &output)));
}

#[test]
fn a_full_window_of_ordinary_drawing_is_replayed_whole() {
    let frame = "\x1b[2;1H\x1b[32m42 passed\x1b[m, 3 running\x1b[K\r\n  src/cart.test.js > adds an item\x1b[K\r\n";
    let output = format!("drawn once{}", frame.repeat(4_000_000 / frame.len()));
    let size = Size { cols: 250, rows: 70 };
    let (line, _) = replayed(&log_of(&output), size, Budget::STANDARD, |screen| screen.lines(None).remove(0));
    assert_eq!(line, "drawn once");
}

#[test]
fn a_resize_gives_the_emulators_own_screens_in_one_step_or_by_halves() {
    let text: String = (0..300).map(|number| format!("{number} {}\r\n", "word ".repeat(number % 70))).collect();
    let wide = Size { cols: 400, rows: 200 };
    for to in [Size { cols: 4, rows: 200 }, Size { cols: 80, rows: 24 }, Size { cols: 500, rows: 210 }] {
        for output in [text.clone(), format!("{text}\x1b[?1049h\x1b[Hfull screen")] {
            let (mut screen, mut bare) = (screen_after(wide, &output), bare_emulator_after(wide, &output));
            screen.resize(to);
            bare.resize(super::Cells(to));
            assert_eq!(picture(&screen.term), picture(&bare), "{to:?}");
            screen.feed(b"\x1b[?1049l");
            <Processor>::new().advance(&mut bare, b"\x1b[?1049l");
            assert_eq!(picture(&screen.term), picture(&bare), "{to:?}");
        }
    }
}
