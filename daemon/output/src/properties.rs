//! Seeded property tests of everything that parses what a program printed. `PROPTEST_CASES` makes them longer.

use alacritty_terminal::grid::Dimensions;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use termd_core::offset::Offset;
use termd_keeper::echo::is_echo;
use termd_keeper::log::Writer;

use super::invariants::{self, SIZE};
use super::log::Cursor;
use super::screen::Screen;

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// What a full-screen program might print.
fn drawing() -> impl Strategy<Value = String> {
    let fixed = "\r\n|\r|\n|\t|\x08|日本|e\u{301}|\x1b7|\x1b8|\x1bM|\x1b=|\x1b>|\x1b(0|\x1b(B|\x1b)0|\x0e|\x0f|\x1b[4h|\x1b[4l|\x1b[r|\x1b[4 q|\x1b[>4;2m";
    let styles = vec!["0", "1", "3", "4", "4:3", "7", "9", "31", "94", "42", "38;5;200", "48;2;1;2;3"];
    let modes = vec![1, 7, 25, 1000, 1002, 1004, 1006, 1049, 2004];
    let step = prop_oneof![
        4 => "[a-z ]{1,14}",
        4 => select(fixed.split('|').collect::<Vec<_>>()).prop_map(String::from),
        2 => select(styles).prop_map(|style| format!("\x1b[{style}m")),
        2 => (select(modes), "[hl]").prop_map(|(mode, on)| format!("\x1b[?{mode}{on}")),
        2 => (1..7, 1..13).prop_map(|(row, col)| format!("\x1b[{row};{col}H")),
        2 => (0..3, "[ABCDJKLMPSTX@]").prop_map(|(count, action)| format!("\x1b[{count}{action}")),
        1 => (1..4, 4..7).prop_map(|(top, bottom)| format!("\x1b[{top};{bottom}r")),
    ];
    prop::collection::vec(step, 0..40).prop_map(|steps| steps.concat())
}

/// Bytes that are often almost escape sequences.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let fragments: Vec<&[u8]> = b"\x1b|\x1b[|\x1b]|\x1bP|\x1b\\|\x07|6n|c|?|;|99999|$p|\xe6\x97|\xa5|\r|\n|K|b|h"
        .split(|&b| b == b'|')
        .collect();
    let part =
        prop_oneof![4 => select(fragments).prop_map(<[u8]>::to_vec), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    prop::collection::vec(part, 0..60).prop_map(|parts| parts.concat())
}

fn looks(screen: &Screen) -> impl PartialEq + std::fmt::Debug + use<> {
    let cursor = &screen.term.grid().cursor;
    let pen = (super::screen::paint::style(&cursor.template), cursor.charsets, screen.shifted);
    (screen.lines(Some(screen.term.columns())), screen.cursor(), pen, *screen.term.mode(), screen.modes.clone())
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_repaint_gives_a_fresh_emulator_the_same_screen_and_modes(output in drawing()) {
        let (mut original, mut copy) = (Screen::new(SIZE), Screen::new(SIZE));
        original.feed(output.as_bytes());
        let before = looks(&original);
        copy.feed(original.repaint().as_bytes());
        prop_assert_eq!(&looks(&original), &before);
        prop_assert_eq!(&looks(&copy), &before);
        // The main screen is there too when a full-screen program leaves.
        original.feed(b"\x1b[?1049l");
        copy.feed(b"\x1b[?1049l");
        prop_assert_eq!(looks(&copy), looks(&original));
    }

    #[test]
    fn no_query_or_escape_gets_through_however_output_is_split(bytes in noise(), size in 1..9usize) {
        invariants::any_output(&bytes, size);
    }

    #[test]
    fn what_a_keeper_echoes_passes_the_filter_unchanged(bytes in prop_oneof![noise(), drawing().prop_map(Vec::from)], size in 1..12usize) {
        bytes.windows(size).filter(|part| is_echo(part)).take(20).for_each(|part| invariants::any_output(part, 1));
    }

    #[test]
    fn a_log_gives_back_its_newest_bytes_and_counts_the_rest(writes in prop::collection::vec(noise(), 0..12), limit in 8..400u64) {
        let folder = tempfile::tempdir()?;
        let mut writer = Writer::new(folder.path().into(), limit);
        writes.iter().for_each(|bytes| writer.append(bytes));
        let (mut cursor, mut dropped, mut kept) = (Cursor::new(folder.path(), Offset::START), 0, Vec::new());
        while let Some(piece) = cursor.read(Offset(writer.end())) {
            dropped += piece.dropped as usize;
            kept.extend(piece.bytes);
        }
        prop_assert_eq!(&kept[..], &writes.concat()[dropped..]);
        prop_assert!(kept.len() as u64 <= limit && (dropped == 0 || kept.len() as u64 >= limit / 8 * 7));
    }

    #[test]
    fn damaged_log_files_are_read_to_an_end(files in prop::collection::vec((prop_oneof![0..300u64, any::<u64>()], noise()), 0..5), from in 0..300u64) {
        invariants::damaged_log(tempfile::tempdir()?.path(), &files, from);
    }
}
