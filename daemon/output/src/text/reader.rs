//! Reading a part of a log as lines of plain text.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};

use termd_core::offset::Offset;
use termd_core::terminal::Size;

use super::recent::Lines;
use super::sieve::Sieve;
use super::transcript::Transcript;
use crate::log::checkpoints::Checkpoints;
use crate::log::times::{self, Clock};
use crate::log::{self, CHUNK, Cursor};

/// A reader that begins at an offset first reads this much before it, to know the lines that may be redrawn.
const LEAD_IN: u64 = 16 << 10;
/// How far back the start of a full-screen program or of a long line is looked for.
const LOOK_BACK: u64 = 256 << 10;
/// A longer line is given in parts.
const MAX_WHOLE_LINE: usize = 1 << 20;

pub struct Reader {
    cursor: Cursor,
    pub transcript: Transcript,
    /// The resizes that are still to come, in reverse order.
    resizes: Vec<(Offset, Size)>,
    folder: PathBuf,
    /// Set if lines are to have their times.
    clock: Option<Clock>,
    /// This covers the lines of the last piece, and of a screenful before them.
    line_starts: VecDeque<Offset>,
    /// The start of a line that was too long for the transcript to keep.
    long_line: String,
    /// Set if lines that do not match may be left out.
    pub(super) sieve: Option<Sieve>,
}

/// What is needed to read a terminal's log.
#[derive(Clone)]
pub struct Source {
    pub folder: PathBuf,
    /// It counts if the terminal was never resized.
    pub size: Size,
}

/// Where the last lines begin: after so many lines of what is read from an offset.
#[derive(Clone, Copy)]
pub struct Tail {
    pub from: Offset,
    pub skipped: usize,
    /// How many lines follow.
    pub count: usize,
}

impl Reader {
    /// One that knows nothing of what came before.
    pub fn at(source: &Source, from: Offset) -> Self {
        let checkpoints = Checkpoints::load(&source.folder);
        let mut resizes: Vec<_> = checkpoints.sizes_in(from..=Offset(u64::MAX)).collect();
        resizes.reverse();
        let transcript = Transcript::new(checkpoints.size_at(from).unwrap_or(source.size));
        let (cursor, folder) = (Cursor::new(&source.folder, from), source.folder.clone());
        Self {
            cursor,
            transcript,
            resizes,
            folder,
            clock: None,
            line_starts: [from].into(),
            long_line: String::new(),
            sieve: None,
        }
    }

    pub fn timed(self) -> Self {
        Self { clock: Some(Clock::new(&self.folder)), ..self }
    }

    pub fn close_file(&mut self) {
        self.cursor.close_file();
    }

    /// The lines that can no longer change, or all that have ended, each in one piece.
    pub fn take_whole(&mut self, all: bool) -> Lines {
        let mut lines = if all { self.transcript.take_all() } else { self.transcript.take_final() };
        lines.text.insert_str(0, &std::mem::take(&mut self.long_line));
        let end = lines.text.rfind('\n').map_or(0, |at| at + 1);
        if lines.text.len() - end < MAX_WHOLE_LINE {
            self.long_line = lines.text.split_off(end);
        }
        lines
    }

    /// The line that has no end yet. It has the time of the log's last write.
    pub fn unfinished(&self) -> Lines {
        let is_timed = self.clock.is_some() && times::is_complete(&self.folder);
        Lines {
            text: self.long_line.clone() + &self.transcript.unfinished(),
            times: vec![is_timed.then(|| times::last_output(&self.folder)).flatten()],
        }
    }

    /// Where another reader would go on for a client that lacks so many of the lines taken, and all not taken.
    /// Among redraws it is only near.
    pub fn start_of_unsent(&self, lines: usize) -> Offset {
        let index = self.line_starts.len().saturating_sub(1 + lines + self.transcript.held_back());
        self.line_starts.get(index).copied().unwrap_or_default()
    }

    /// A reader for somebody who has had the lines before this offset.
    pub fn after(source: &Source, from: Offset) -> Self {
        let start = line_start(&source.folder, from.minus(LEAD_IN).max(log::span(&source.folder).start).min(from));
        let mut reader = Self::at(source, start);
        while reader.advance(from).is_some() {}
        reader.transcript.take_all();
        reader
    }

    pub fn offset(&self) -> Offset {
        self.cursor.offset
    }

    /// The offset from which another reader would go on, once this one's lines have all been taken.
    pub fn resume_at(&self) -> Offset {
        self.cursor.offset.minus(self.transcript.pending())
    }

    /// Reads one piece before `end`, and returns how many bytes before it are no longer in the log.
    pub fn advance(&mut self, end: Offset) -> Option<u64> {
        self.advance_by(CHUNK, end)
    }

    pub fn advance_by(&mut self, length: usize, end: Offset) -> Option<u64> {
        while let Some((_, size)) = self.resizes.pop_if(|(at, _)| *at <= self.cursor.offset) {
            self.transcript.resize(size);
        }
        let piece = self.cursor.read_at_most(length, self.resizes.last().map_or(end, |(at, _)| end.min(*at)))?;
        if piece.dropped > 0 {
            self.transcript.gap();
        }
        self.line_starts.drain(..self.line_starts.len().saturating_sub(1 + self.transcript.held_back()));
        let start = self.cursor.offset.minus(piece.bytes.len() as u64);
        let chaff =
            self.sieve.as_ref().and_then(|sieve| sieve.chaff(&piece.bytes, self.transcript.rows())).unwrap_or_default();
        self.feed(start, &piece.bytes[..chaff.start]);
        let next = if self.transcript.is_between_lines() { chaff.end } else { chaff.start };
        self.feed(start.plus(next as u64), &piece.bytes[next..]);
        Some(piece.dropped)
    }

    /// Gives each part its time.
    fn feed(&mut self, mut offset: Offset, mut rest: &[u8]) {
        self.line_starts.extend(memchr::memchr_iter(b'\n', rest).map(|at| offset.plus(at as u64 + 1)));
        while !rest.is_empty() {
            let (time, next) =
                self.clock.as_mut().map_or((None, None), |clock| clock.at(self.cursor.segment(), offset));
            let length = next.map_or(rest.len(), |next| rest.len().min(next.since(offset) as usize));
            self.transcript.feed(&rest[..length], time);
            (offset, rest) = (offset.plus(length as u64), &rest[length..]);
        }
    }
}

/// The start of the line that an offset is in, unless that is far away.
pub fn line_start(folder: &Path, offset: Offset) -> Offset {
    log::tail_start(folder, offset.minus(LEAD_IN), offset.plus(1), 1).min(offset)
}

/// An earlier offset from which the lines at this one read right: before what they may redraw, and not in the middle of
/// a full-screen program.
pub fn context_start(source: &Source, first: Offset, offset: Offset) -> Offset {
    let earliest = offset.minus(LOOK_BACK).max(first).min(offset);
    let start =
        log::tail_start(&source.folder, earliest, offset.plus(1), usize::from(source.size.rows) + 1).min(offset);
    let (mut cursor, mut full_screen) = (Cursor::new(&source.folder, earliest), None);
    while let Some(piece) = cursor.read(start) {
        if let Some(at) = memchr::memmem::find_iter(&piece.bytes, b"\x1b[?1049").last() {
            let switch = cursor.offset.minus((piece.bytes.len() - at) as u64);
            full_screen = (piece.bytes.get(at + 7) == Some(&b'h')).then_some(switch);
        }
    }
    full_screen.map_or(start, |switch| line_start(&source.folder, switch).max(first))
}

/// Finds the last `wanted` lines of a part of the log, among those that `count` counts. It is told which is unfinished.
pub fn tail(source: &Source, part: Range<Offset>, wanted: usize, count: impl Fn(&Lines, bool) -> usize) -> Tail {
    if wanted == 0 {
        return Tail { from: part.end, skipped: 0, count: 0 };
    }
    // Lines that are redrawn have many line feeds each, and a count may pass over most.
    let mut line_feeds = wanted.saturating_add(1);
    loop {
        let last_lines = log::tail_start(&source.folder, part.start, part.end, line_feeds);
        let from = line_start(&source.folder, context_start(source, part.start, last_lines)).max(part.start);
        let (mut reader, mut found) = (Reader::at(source, from).timed(), 0);
        while reader.advance(part.end).is_some() {
            found += count(&reader.take_whole(false), false);
        }
        found += count(&reader.take_whole(true), false) + count(&reader.unfinished(), true);
        // The first lines may be the remains of a redraw that began earlier.
        let margin = if reader.transcript.has_redrawn() { source.size.rows.into() } else { 1 };
        if found >= wanted.saturating_add(margin) || from <= part.start {
            return Tail { from, skipped: found.saturating_sub(wanted), count: found.min(wanted) };
        }
        line_feeds = line_feeds.saturating_mul(8);
    }
}
