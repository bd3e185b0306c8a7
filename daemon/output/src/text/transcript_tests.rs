//! Tests of [`Transcript`], on made-up output and on recordings of real programs.

use termd_core::terminal::Size;
use termd_core::time::Moment;

use super::plain::Plain;
use super::transcript::Transcript;
use crate::screen::Screen;

const NARROW: Size = Size { cols: 10, rows: 5 };

pub(super) fn read(output: &[u8], size: Size, piece: usize) -> String {
    let mut transcript = Transcript::new(size);
    output.chunks(piece).for_each(|piece| transcript.feed(piece, None));
    transcript.take_all().text + &transcript.unfinished()
}

#[track_caller]
fn reads(output: &str, expected: &str) {
    for piece in [1, usize::MAX] {
        assert_eq!(read(output.replace('\n', "\r\n").as_bytes(), NARROW, piece), expected);
    }
}

#[test]
fn redrawn_lines_read_as_they_were_last_drawn() {
    reads("start\na 1\nb 1\n\x1b[2A\x1b[Ja 2\nb 2\n", "start\na 2\nb 2\n");
    reads("a\tx\nb 1\nc 1\n\x1b[3A\x1b[B\x1b[2Kb 2\n\n", "a\tx\nb 2\nc 1\n");
    reads("keep\na line that wraps\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gshort\n", "keep\nshort\n");
    reads("1\n2\n3\n4\n5\n6\n\x1b[99Ax", "1\n2\nx\n4\n5\n6\n");
}

#[test]
fn a_saved_cursor_is_gone_back_to() {
    reads("at \x1b710%\x1b8\x1b[K100%\n", "at 100%\n");
    reads("one\ntwo\n\x1b7\x1b[Aabc\x1b8three\n", "one\nabc\nthree\n");
    reads("\x1b[sa 1\nb 1\n\x1b[ua 2\nb 2\n\x1b[ua 3\nb 3\n", "a 3\nb 3\n");
    reads("one\n\x1b7\x1b[5;0f10%\x1b8two\n", "one\n10%\ntwo\n");
}

#[test]
fn a_line_has_the_time_at_which_it_was_last_drawn() {
    let mut transcript = Transcript::new(NARROW);
    for (time, output) in [(1, "a\r\nb\r\n"), (2, "\x1b[2Ax\r\n\r\n"), (3, "c\r\n")] {
        transcript.feed(output.as_bytes(), Some(Moment(time)));
    }
    let lines = transcript.take_all();
    assert!(lines.iter().eq([("x", 2), ("b", 1), ("c", 3)].map(|(text, time)| (text, Some(Moment(time))))));
}

#[test]
fn a_command_line_reads_as_it_was_run() {
    reads("$ 12345678 \r9abc\n", "$ 123456789abc\n");
    reads("$ 12345678 \r\x1b[K9\n", "$ 123456789\n");
    reads("$ 123456789abc\r\x1b[A\x1b[2Cx\n\n", "$ x23456789abc\n");
    reads("$ a中\x08\x08\x1b[Kb\n", "$ ab\n");
    reads("cafe\u{301}\x08\x1b[KX\n日本語\x1b[5Gx\n", "cafX\n日本x\n");
}

#[test]
fn output_that_moves_no_cursor_up_reads_as_plain_text() {
    let output = "a very long bar 10%\ra very long bar 9\r\n\x1b[1ma\tb\x1b[0m\x1b[30Gc\r\nx\x1b[Hy\x1b[2J\x1b[Bz";
    let (mut plain, mut text) = (Plain::default(), String::new());
    plain.feed(output.as_bytes(), &mut text);
    assert_eq!(read(output.as_bytes(), NARROW, 3), text + &plain.unfinished());
}

#[test]
fn a_cleared_screen_loses_no_line_and_a_full_screen_program_gives_its_last() {
    reads("one\ntwo\n\x1b[A\x1b[H\x1b[2J\x1b[3Jthree\n\x1b[9A\x1b[Jfour", "one\ntwo\nfour");
    reads("$ top\n\x1b[?1049h\x1b[2;1Hold\x1b[2;1Hnew", "$ top\nnew\n");
    reads("$ top\n\x1b[?1049hold\x1b[Hnew\x1b[H\x1b[2J\x1b[?1049l$ ", "$ top\nnew\n$ ");
}

#[test]
fn a_follower_gets_a_line_when_it_ends_and_again_if_it_changes() {
    let mut transcript = Transcript::new(NARROW);
    let frames = ["same\r\n1%\r\n", "\x1b[2A\x1b[J", "same\r\n2%\r\n", "a\r\nb\r\nc\r\nd\r\ne\r\nf\r\n", ""];
    let told = frames.map(|frame| {
        transcript.feed(frame.as_bytes(), None);
        transcript.take_all().text
    });
    assert_eq!(told, ["same\n1%\n", "", "2%\n", "a\nb\nc\nd\ne\nf\n", ""]);
}

/// Each was made at 60 columns. A screen that is tall enough to lose no row is the judge.
#[test]
fn recordings_of_real_programs_read_as_their_screens_did() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/recordings");
    for name in ["vitest", "cargo", "pip", "npm", "bash", "zsh", "fish"] {
        let output = std::fs::read(format!("{folder}/{name}.log")).unwrap();
        let mut screen = Screen::new(Size { cols: 60, rows: 500 });
        screen.feed(&output);
        let text = read(&output, Size { cols: 60, rows: 24 }, 1000);
        let letters = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(letters(&text), letters(&screen.lines(None).concat()), "{name}");
        if name.ends_with("sh") {
            assert!(text.contains(&format!("echo X{}漢 end", "abcdefghij".repeat(14))), "{name}: {text}");
        }
    }
}
