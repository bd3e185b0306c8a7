//! When output arrived: an index beside each segment of the log.
//!
//! An entry says that the bytes from its offset on came at its time. It is two LEB128 numbers, the steps from the entry
//! before: in bytes, and in milliseconds with the sign in the lowest bit. The first steps from the segment's start and the epoch.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// No line's time is early by more than this many milliseconds.
const MAX_STEP: u64 = 50;
/// An entry also comes after this many bytes, as it then costs less than 1% of them.
const CHEAP_AFTER: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeMark {
    pub offset: u64,
    /// Milliseconds since the epoch.
    pub time: i64,
}

/// The index of the segment that begins at `start`.
pub fn path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start:016x}.times"))
}

pub struct Writer {
    file: File,
    last: TimeMark,
}

impl Writer {
    pub fn create(folder: &Path, start: u64) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path(folder, start))?;
        Ok(Self { file, last: TimeMark { offset: start, time: 0 } })
    }

    /// A line has the time of its end, so bytes that end or redraw none need no entry.
    pub fn note(&mut self, entry: TimeMark, bytes: &[u8]) -> io::Result<()> {
        let (distance, step) = (entry.offset - self.last.offset, entry.time.wrapping_sub(self.last.time));
        let is_due = step.unsigned_abs() >= MAX_STEP || step > 1 && distance >= CHEAP_AFTER;
        if !is_due || self.last.time != 0 && !bytes.iter().any(|byte| matches!(byte, b'\n' | 0x1b)) {
            return Ok(());
        }
        let mut encoded = Vec::new();
        for mut number in [distance, (step << 1 ^ step >> 63) as u64] {
            while number >= 0x80 {
                encoded.push(number as u8 | 0x80);
                number >>= 7;
            }
            encoded.push(number as u8);
        }
        self.last = entry;
        self.file.write_all(&encoded)
    }
}

/// An index's entries. It keeps no file open, and has more after `None` if the keeper has since added some.
pub struct Entries {
    path: PathBuf,
    position: u64,
    last: TimeMark,
    unread: VecDeque<TimeMark>,
}

impl Entries {
    pub fn new(folder: &Path, start: u64) -> Self {
        Self {
            path: path(folder, start),
            position: 0,
            last: TimeMark { offset: start, time: 0 },
            unread: VecDeque::new(),
        }
    }

    pub fn peek(&mut self) -> Option<TimeMark> {
        if self.unread.is_empty() {
            let mut chunk = [0; 2048];
            let length = File::open(&self.path).ok()?.read_at(&mut chunk, self.position).ok()?;
            self.decode(&chunk[..length]);
        }
        self.unread.front().copied()
    }

    fn decode(&mut self, bytes: &[u8]) {
        let mut numbers = bytes.split_inclusive(|byte| byte & 0x80 == 0).filter(|it| it[it.len() - 1] & 0x80 == 0);
        let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
        while let (Some(distance), Some(step)) = (numbers.next(), numbers.next()) {
            self.position += (distance.len() + step.len()) as u64;
            let step = (value(step) >> 1) as i64 ^ -((value(step) & 1) as i64);
            let offset = self.last.offset.saturating_add(value(distance));
            self.last = TimeMark { offset, time: self.last.time.saturating_add(step) };
            self.unread.push_back(self.last);
        }
    }
}

impl Iterator for Entries {
    type Item = TimeMark;

    fn next(&mut self) -> Option<TimeMark> {
        self.peek()?;
        self.unread.pop_front()
    }
}
