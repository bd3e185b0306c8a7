//! Reading a keeper's log through a cursor of one's own, and what is known about its offsets.

pub mod checkpoints;
pub mod in_place;
pub mod mirror;
pub mod times;

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use termd_core::offset::Offset;
use termd_keeper::log::{remove_segment, segment_path, segments};

/// The most that one read returns, which bounds both memory and how long other work waits.
pub const CHUNK: usize = 64 << 10;

pub struct Cursor {
    folder: PathBuf,
    pub offset: Offset,
    /// The segment being read, and where it begins.
    open: Option<(File, Offset)>,
}

/// Bytes of the log, and how many before them are missing.
#[derive(Default)]
pub struct Piece {
    pub dropped: u64,
    pub bytes: Vec<u8>,
}

impl Cursor {
    pub fn new(folder: &Path, offset: Offset) -> Self {
        Self { folder: folder.into(), offset, open: None }
    }

    /// The next piece before `end`, an offset that the keeper is known to have reached.
    pub fn read(&mut self, end: Offset) -> Option<Piece> {
        self.read_at_most(CHUNK, end)
    }

    /// Where the segment of the last piece begins.
    pub fn segment(&self) -> Offset {
        self.open.as_ref().map_or(Offset::START, |(_, start)| *start)
    }

    /// The next read opens it again.
    pub fn close_file(&mut self) {
        self.open = None;
    }

    pub fn read_at_most(&mut self, length: usize, end: Offset) -> Option<Piece> {
        let from = self.offset;
        if self.open.is_none()
            && from < end
            && let Some((start, bytes)) = in_place::read(&self.folder, from..end, length)
        {
            self.offset = start.plus(bytes.len() as u64);
            return Some(Piece { dropped: start.since(from), bytes });
        }
        let mut bytes = Vec::new();
        while self.offset < end {
            bytes.resize(end.since(self.offset).min(length as u64) as usize, 0);
            let read =
                self.open.as_ref().and_then(|(file, start)| file.read_at(&mut bytes, self.offset.since(*start)).ok());
            bytes.truncate(read.unwrap_or(0));
            if !bytes.is_empty() {
                break;
            }
            self.open_next_segment(end);
        }
        let dropped = self.offset.since(from);
        self.offset = self.offset.plus(bytes.len() as u64);
        (self.offset > from).then_some(Piece { dropped, bytes })
    }

    /// Opens the first segment past the exhausted one that may hold the offset or a later byte.
    fn open_next_segment(&mut self, end: Offset) {
        let exhausted = self.open.take().map(|(_, start)| start);
        let starts = segment_starts(&self.folder);
        let holding = starts.iter().rposition(|&start| start <= self.offset).unwrap_or(0);
        let mut candidates = starts[holding..].iter().filter(|&&start| Some(start) > exhausted && start < end);
        self.open = candidates.find_map(|&start| Some((File::open(segment_path(&self.folder, start.0)).ok()?, start)));
        self.offset = self.open.as_ref().map_or(end, |(_, start)| self.offset.max(*start));
    }
}

fn segment_starts(folder: &Path) -> Vec<Offset> {
    segments(folder).into_iter().map(Offset).collect()
}

/// The offsets that a segment holds.
fn segment_range(folder: &Path, start: Offset) -> Option<Range<Offset>> {
    Some(start..start.plus(fs::metadata(segment_path(folder, start.0)).ok()?.len()))
}

/// The offsets that the log's files span. The keeper may have counted further, if the disk was full.
pub fn span(folder: &Path) -> Range<Offset> {
    if let Some(span) = in_place::span(folder) {
        return span;
    }
    let starts = segment_starts(folder);
    let last = starts.iter().rev().find_map(|&start| segment_range(folder, start)).unwrap_or_default();
    starts.first().copied().unwrap_or_default()..last.end
}

/// Where the last `lines` lines before `end` begin, going back no further than `from`.
pub fn tail_start(folder: &Path, from: Offset, end: Offset, lines: usize) -> Offset {
    if lines == 0 {
        return end;
    }
    let (mut upto, mut wanted) = (end, lines);
    // By segments, because a gap between two can be of any size.
    let segments = segment_starts(folder).into_iter().rev().filter_map(|start| segment_range(folder, start));
    for segment in in_place::span(folder).into_iter().chain(segments) {
        let oldest = segment.start.max(from);
        upto = upto.min(segment.end);
        while upto > oldest {
            let begin = upto.minus(CHUNK as u64).max(oldest);
            let breaks: Vec<_> = line_starts(folder, begin..upto).into_iter().filter(|&next| next < end).collect();
            if let Some(&start) = breaks.iter().rev().nth(wanted - 1) {
                return start;
            }
            (upto, wanted) = (begin, wanted - breaks.len());
        }
    }
    from
}

/// The offset after each line feed in a part of the log.
fn line_starts(folder: &Path, part: Range<Offset>) -> Vec<Offset> {
    let (mut cursor, mut starts) = (Cursor::new(folder, part.start), Vec::new());
    while let Some(Piece { bytes, .. }) = cursor.read(part.end) {
        let base = cursor.offset.minus(bytes.len() as u64);
        starts.extend(memchr::memchr_iter(b'\n', &bytes).map(|at| base.plus(at as u64 + 1)));
    }
    starts
}

/// Deletes the output, and nothing else of the terminal.
pub fn discard(folder: &Path) {
    for start in segments(folder) {
        remove_segment(folder, start);
    }
}
