//! When the bytes of a log arrived. Logs of keepers before protocol 3, and of adopted commands, have no times.

use std::ops::Range;
use std::path::{Path, PathBuf};

use termd_core::offset::Offset;
use termd_core::time::Moment;
use termd_keeper::log::{segment_path, segments};
use termd_keeper::times::{self, Entries};

/// Tells the times of offsets, which must not go down.
pub struct Clock {
    folder: PathBuf,
    index: Option<(Offset, Entries)>,
    time: Option<Moment>,
}

impl Clock {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), index: None, time: None }
    }

    /// The time of an offset in this segment, and the next offset that has another.
    pub fn at(&mut self, segment: Offset, offset: Offset) -> (Option<Moment>, Option<Offset>) {
        if self.index.take_if(|(start, _)| *start != segment).is_some() {
            self.time = None;
        }
        let (_, entries) = self.index.get_or_insert_with(|| (segment, Entries::new(&self.folder, segment.0)));
        loop {
            match entries.peek() {
                Some(entry) if entry.offset <= offset.0 => self.time = entries.next().map(|entry| Moment(entry.time)),
                next => return (self.time, next.map(|entry| Offset(entry.offset))),
            }
        }
    }
}

pub fn modified(file: &std::fs::Metadata) -> Option<Moment> {
    Some(Moment(file.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as i64))
}

fn last_write(folder: &Path, segment: u64) -> Option<Moment> {
    modified(&segment_path(folder, segment).metadata().ok()?)
}

pub fn last_output(folder: &Path) -> Option<Moment> {
    last_write(folder, *segments(folder).last()?)
}

/// Whether all of the output that is left has times.
pub fn is_complete(folder: &Path) -> bool {
    super::in_place::span(folder).is_none()
        && segments(folder).into_iter().all(|start| times::path(folder, start).exists())
}

/// An offset before which no line ended at or after this time. It is exact where the log has times.
pub fn first_since(folder: &Path, since: Moment, part: Range<Offset>) -> Offset {
    let mut first = if super::in_place::span(folder).is_some() { part.start } else { part.end };
    for start in segments(folder).into_iter().rev() {
        let mut entries = Entries::new(folder, start);
        match entries.peek() {
            None if last_write(folder, start) < Some(since) => break,
            Some(entry) if entry.time < since.0 => {
                first = entries.find(|entry| entry.time >= since.0).map_or(first, |entry| Offset(entry.offset));
                break;
            }
            _ => first = Offset(start),
        }
    }
    first.clamp(part.start.min(part.end), part.end)
}
