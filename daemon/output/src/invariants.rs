//! What holds for any output and any log files. The property tests and the fuzzer both check it.

use std::path::Path;

use termd_core::offset::Offset;
use termd_core::terminal::Size;
use termd_core::time::Moment;
use termd_keeper::echo::is_echo;
use termd_keeper::log::segment_path;

use super::escapes::filter::Filter;
use super::escapes::queries::{classify, facts_of};
use super::escapes::tokens::{Token, Tokenizer};
use super::log::{self, Cursor};
use super::screen::Screen;
use super::text::merge::{Beginning, Merge, Selection};
use super::text::plain::{self, Plain};
use super::text::reader::Source;
use super::text::transcript::Transcript;

pub(super) const SIZE: Size = Size { cols: 12, rows: 6 };

/// Panics unless the output reads the same in pieces of `read_size`, and nothing gets through that must not.
pub fn any_output(bytes: &[u8], read_size: usize) {
    let (text, passed, repaint) = read(bytes, usize::MAX);
    assert_eq!(read(bytes, read_size), (text.clone(), passed.clone(), repaint.clone()));
    assert!(text.chars().all(|letter| !letter.is_control() || "\n\t".contains(letter)), "{text:?}");
    assert!(!contains_a_query(&passed) && !contains_a_query(repaint.as_bytes()));
    let mut answers = termd_proto::window::Answers::default();
    let keys: usize = bytes.chunks(read_size).map(|chunk| answers.sift(chunk.into()).len()).sum();
    assert!(keys + answers.bytes.len() <= bytes.len());
    assert!(facts_of(&answers.bytes).colours.values().all(|colour| !colour.contains(char::is_control)));
    if is_echo(bytes) {
        let mut filter = Filter::default();
        assert!(filter.feed(bytes, true) == bytes && filter.tokenizer.is_at_rest());
    }
}

/// The plain text, what an attached client gets, and a repaint at another size.
fn read(bytes: &[u8], read_size: usize) -> (String, Vec<u8>, String) {
    let (mut plain, mut filter, mut screen) = (Plain::default(), Filter::default(), Screen::new(SIZE));
    let (mut text, mut passed, mut transcript) = (String::new(), Vec::new(), Transcript::new(SIZE));
    for chunk in bytes.chunks(read_size) {
        plain.feed(chunk, &mut text);
        passed.extend(filter.feed(chunk, true));
        screen.feed(chunk);
        transcript.feed(chunk, None);
    }
    let mut repaint = screen.repaint();
    screen.resize(Size { cols: bytes.len() as u16 % 20, rows: bytes.len() as u16 % 9 });
    repaint += &screen.repaint();
    (text + &plain.unfinished() + &transcript.take_all().text + &transcript.unfinished(), passed, repaint)
}

fn contains_a_query(bytes: &[u8]) -> bool {
    let mut found = false;
    Tokenizer::default().feed(bytes, |token, _| {
        found |= matches!(token, Token::Sequence(sequence) if classify(sequence, &<_>::default()).is_some());
    });
    found
}

/// Writes these bytes as segments and as their indexes to an empty folder, and panics unless a reader accounts for every offset from `from` on.
pub fn damaged_log(folder: &Path, segments: &[(u64, Vec<u8>)], from: u64) {
    for (start, bytes) in segments {
        std::fs::write(segment_path(folder, *start), bytes).expect("a scratch folder");
        std::fs::write(termd_keeper::times::path(folder, *start), bytes).expect("a scratch folder");
    }
    let (from, end) = (Offset(from), log::span(folder).end);
    let (mut cursor, mut covered) = (Cursor::new(folder, from), 0);
    while let Some(piece) = cursor.read(end) {
        covered += piece.dropped + piece.bytes.len() as u64;
    }
    assert_eq!(covered, end.since(from));
    assert!(log::tail_start(folder, Offset::START, end, 2) <= end);
    assert!(plain::last_line(folder, end).is_none_or(|line| !line.contains(char::is_control)));
    let pattern = regex::RegexBuilder::new("a|^$").multi_line(true).build().ok();
    let selection = Selection { since: Some(Moment(from.0 as i64 - 100)), until: None, pattern };
    for beginning in [Beginning::Selected(None), Beginning::Selected(Some(2)), Beginning::After(from)] {
        let mut merge = Merge::new(selection.clone());
        merge.add(Source { folder: folder.into(), size: SIZE }, Moment(0), (end, true), beginning);
        assert!(std::iter::repeat_with(|| merge.next_batch()).take(100).any(|batch| batch.is_last));
    }
}
