//! The lines of several logs, in the order of their times and in bounded memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use regex::Regex;
use termd_core::offset::Offset;
use termd_core::terminal::Size;
use termd_core::time::Moment;

use super::reader::{self, Reader, Source};
use super::recent::Lines;
use super::sieve::Sieve;
use crate::log::{self, CHUNK, times};

/// What all logs together are read ahead by, though each gets at least [`LEAST_PIECE`].
const READ_AHEAD: usize = 4 << 20;
const LEAST_PIECE: usize = 2 << 10;
/// A batch ends at this much text, or after reading this much, so that other readers get their turn.
const BATCH_TEXT: usize = 256 << 10;
const BATCH_READ: usize = 4 << 20;
/// About what a line costs in a message, besides its text.
const LINE_COST: usize = 32;

/// Which lines are wanted.
#[derive(Clone, Default)]
pub struct Selection {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub pattern: Option<Regex>,
}

pub struct Line {
    /// The number of its log, in the order of [`Merge::add`].
    pub log: usize,
    pub time: Option<Moment>,
    pub text: String,
}

/// Where the reading of a log begins.
#[derive(Clone, Copy)]
pub enum Beginning {
    /// At the first line that is selected, or with a number, so many before the end.
    Selected(Option<usize>),
    /// After the lines that the reader has had.
    After(Offset),
}

#[derive(Default)]
pub struct Batch {
    pub lines: Vec<Line>,
    /// For each log that has moved on, the offset after which another merge would go on.
    pub positions: Vec<(usize, Offset)>,
    pub dropped_bytes: u64,
    /// Whether every log has been read to its end.
    pub is_last: bool,
}

pub struct Merge {
    selection: Selection,
    logs: Vec<Log>,
    /// The logs that have lines, by the time of the next.
    queue: BinaryHeap<Reverse<(Moment, usize)>>,
    /// The logs that have to be read before the next line is known.
    unread: Vec<usize>,
    /// How many lines of the merged tails are before the tail of them all.
    skipped: usize,
    /// The bytes that the logs no longer had at their start, until that has been told.
    trimmed: u64,
}

struct Log {
    source: Source,
    /// What lines with no time are sorted by.
    started: Moment,
    end: Offset,
    /// Whether its unfinished line is to be given too, as no more will be read.
    is_final: bool,
    reader: Option<Box<Reader>>,
    /// How many selected lines are before its own tail.
    skipped: usize,
    lines: Lines,
    /// How much of the lines has been passed: in bytes, and in lines.
    passed: (usize, usize),
    told_position: Option<Offset>,
    position: Offset,
}

impl Selection {
    fn takes(&self, text: &str, time: Option<Moment>) -> bool {
        let is_in_time =
            |time| self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time <= until);
        time.is_none_or(is_in_time) && self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(text))
    }

    fn sieve(&self) -> Option<Sieve> {
        self.pattern.as_ref().and_then(Sieve::new)
    }
}

impl Merge {
    pub fn new(selection: Selection) -> Self {
        Self { selection, logs: Vec::new(), queue: BinaryHeap::new(), unread: Vec::new(), skipped: 0, trimmed: 0 }
    }

    /// Returns how many lines its tail has, if one was asked for.
    pub fn add(
        &mut self,
        source: Source,
        started: Moment,
        (end, is_final): (Offset, bool),
        beginning: Beginning,
    ) -> usize {
        let (mut skipped, mut count) = (0, 0);
        let first = log::span(&source.folder).start.min(end);
        let from = match beginning {
            Beginning::After(offset) => offset.min(end),
            Beginning::Selected(tail) => {
                let since =
                    self.selection.since.map_or(first, |since| times::first_since(&source.folder, since, first..end));
                let has_news = since < end || times::last_output(&source.folder) >= self.selection.since;
                let from = if has_news { reader::context_start(&source, first, since) } else { end };
                let selected = |lines: &Lines, is_unfinished: bool| {
                    let is_counted = is_final || !is_unfinished;
                    lines.iter().filter(|&(text, time)| is_counted && self.selection.takes(text, time)).count()
                };
                match tail.map(|wanted| reader::tail(&source, from..end, wanted, selected)) {
                    None => from,
                    Some(tail) => {
                        (skipped, count) = (tail.skipped, tail.count);
                        tail.from
                    }
                }
            }
        };
        let is_resumed = matches!(beginning, Beginning::After(_));
        // Only then might the selection have begun earlier.
        if !is_resumed && from == first && skipped == 0 && from < end {
            self.trimmed += first.0;
        }
        let reader = (is_resumed && !(is_final && from == end)).then(|| Box::new(Reader::after(&source, from).timed()));
        let (lines, passed) = Default::default();
        self.unread.push(self.logs.len());
        self.logs.push(Log {
            source,
            started,
            end,
            is_final,
            reader,
            skipped,
            lines,
            passed,
            told_position: None,
            position: from,
        });
        count
    }

    /// Leaves out the first lines.
    pub fn skip(&mut self, lines: usize) {
        self.skipped = lines;
    }

    /// Takes in that a log has grown. Call it only after a last batch.
    pub fn extend(&mut self, index: usize, end: Offset, size: Size, is_final: bool) {
        let log = &mut self.logs[index];
        if (end, is_final) != (log.end, log.is_final) {
            (log.end, log.is_final) = (end.max(log.end), is_final);
            if let Some(reader) = &mut log.reader {
                reader.transcript.resize(size);
            }
            self.unread.push(index);
        }
    }

    pub fn next_batch(&mut self) -> Batch {
        let (mut batch, mut text, mut read) = (Batch::default(), 0, 0);
        batch.dropped_bytes = std::mem::take(&mut self.trimmed);
        let piece = (READ_AHEAD / self.logs.len().max(1)).clamp(LEAST_PIECE, CHUNK);
        while text < BATCH_TEXT && read < BATCH_READ {
            if let Some(index) = self.unread.pop() {
                let log = &mut self.logs[index];
                match log.next_time(&self.selection) {
                    Some(time) => self.queue.push(Reverse((time, index))),
                    None if log.read(piece, &self.selection, &mut batch.dropped_bytes) => {
                        read += piece;
                        self.unread.push(index);
                    }
                    None => {}
                }
            } else if let Some(Reverse((_, index))) = self.queue.pop() {
                self.unread.push(index);
                let Some((line, time)) = self.logs[index].pass() else { continue };
                if self.skipped == 0 {
                    text += line.len() + LINE_COST;
                    batch.lines.push(Line { log: index, time, text: line.into() });
                }
                self.skipped = self.skipped.saturating_sub(1);
            } else {
                batch.is_last = true;
                break;
            }
        }
        // Until the tail has begun, another merge has to find it for itself.
        if self.skipped == 0 && self.logs.iter().all(|log| log.skipped == 0) {
            batch.positions = self
                .logs
                .iter_mut()
                .enumerate()
                .filter_map(|(index, log)| Some((index, log.new_position()?)))
                .collect();
        }
        batch
    }
}

impl Log {
    fn peek(&self) -> Option<(&str, Option<Moment>)> {
        let text = self.lines.text[self.passed.0..].split_terminator('\n').next()?;
        Some((text, self.lines.times.get(self.passed.1).copied().flatten()))
    }

    fn pass(&mut self) -> Option<(&str, Option<Moment>)> {
        let (start, (length, time)) = (self.passed.0, self.peek().map(|(text, time)| (text.len(), time))?);
        self.passed = ((start + length + 1).min(self.lines.text.len()), self.passed.1 + 1);
        Some((&self.lines.text[start..start + length], time))
    }

    /// Moves on to the next selected line among those that have been read.
    fn next_time(&mut self, selection: &Selection) -> Option<Moment> {
        loop {
            let (text, time) = self.peek()?;
            match (selection.takes(text, time), self.skipped) {
                (true, 0) => return Some(time.unwrap_or(self.started)),
                (true, _) => self.skipped -= 1,
                (false, _) => {}
            }
            self.pass();
        }
    }

    /// Reads another piece, and says whether there was one.
    fn read(&mut self, piece: usize, selection: &Selection, dropped_bytes: &mut u64) -> bool {
        (self.lines, self.passed) = Default::default();
        if self.reader.is_none() && self.position >= self.end {
            return false;
        }
        let reader = self.reader.get_or_insert_with(|| Box::new(Reader::at(&self.source, self.position).timed()));
        reader.sieve = reader.sieve.take().or_else(|| selection.sieve());
        let dropped = reader.advance_by(piece, self.end);
        reader.close_file();
        *dropped_bytes += dropped.unwrap_or(0);
        let is_at_end = reader.offset() >= self.end;
        self.lines = reader.take_whole(is_at_end);
        if dropped.is_none() && self.is_final {
            self.lines.push_unfinished(reader.unfinished());
            (self.reader, self.position) = (None, self.end);
        }
        dropped.is_some() || !self.lines.text.is_empty()
    }

    fn new_position(&mut self) -> Option<Offset> {
        let unsent = self.lines.times.len().saturating_sub(self.passed.1);
        let position = match &self.reader {
            Some(reader) => reader.start_of_unsent(unsent),
            None if unsent > 0 => reader::line_start(&self.source.folder, self.end),
            None => self.position,
        };
        (self.told_position.replace(position) != Some(position)).then_some(position)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use termd_keeper::log::Writer;

    use super::*;
    use termd_core::terminal::Size;

    /// Lines numbered in the order of their times, each in one of three logs.
    fn merge_of(
        folder: &std::path::Path,
        owners: &[usize],
        beginnings: [Beginning; 3],
        selection: &Selection,
    ) -> Merge {
        let mut merge = Merge::new(selection.clone());
        let counts = (0..3).map(|log| {
            let folder = tempfile::tempdir_in(folder).unwrap().keep();
            let mut writer = Writer::new(folder.clone(), 1 << 20);
            for (number, _) in owners.iter().enumerate().filter(|(_, owner)| **owner == log) {
                writer.append_at(format!("{number} {:.<1500}\r\n", "").as_bytes(), 1000 + 100 * number as i64);
            }
            merge.add(
                Source { folder, size: Size::default() },
                Moment(0),
                (Offset(writer.end()), true),
                beginnings[log],
            )
        });
        let count: usize = counts.sum();
        if let Beginning::Selected(Some(tail)) = beginnings[0] {
            merge.skip(count.saturating_sub(tail));
        }
        merge
    }

    fn numbers(batch: &Batch) -> impl Iterator<Item = usize> {
        batch.lines.iter().map(|line| line.text.split(' ').next().unwrap().parse().unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn selected_lines_come_once_and_in_order_though_the_merge_is_broken_off(
            owners in prop::collection::vec(0..3usize, 300..500),
            tail in prop::option::of(0..400usize),
            since in 0..100i64,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let selection = Selection { since: Some(Moment(1000 + 100 * since)), until: None, pattern: regex::RegexBuilder::new("^\\d*[^7] ").multi_line(true).build().ok() };
            let mut wanted: Vec<_> = (since as usize..owners.len()).filter(|number| number % 10 != 7).collect();
            wanted.drain(..wanted.len().saturating_sub(tail.unwrap_or(usize::MAX)));
            let (mut beginnings, mut seen) = ([Beginning::Selected(tail); 3], Vec::new());
            loop {
                let batch = merge_of(folder.path(), &owners, beginnings, &selection).next_batch();
                seen.extend(numbers(&batch));
                batch.positions.iter().for_each(|&(log, offset)| beginnings[log] = Beginning::After(offset));
                if batch.is_last {
                    break;
                }
            }
            prop_assert_eq!(seen, wanted);
        }
    }
}
