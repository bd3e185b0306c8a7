//! The output log: append-only segment files, each named for the absolute offset of its first byte.
//! Bytes that were trimmed, or that a full disk refused, are simply offsets that no segment covers.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::times;

/// Trimming drops one segment, so a full log keeps at least seven eighths of its limit.
const SEGMENTS: usize = 8;

/// The file of the segment that begins at `start`.
pub fn segment_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start:016x}.log"))
}

/// Deletes a segment with its index.
pub fn remove_segment(folder: &Path, start: u64) {
    let _ = (fs::remove_file(segment_path(folder, start)), fs::remove_file(times::path(folder, start)));
}

/// Where the segments in `folder` begin, in order.
pub fn segments(folder: &Path) -> Vec<u64> {
    let start = |entry: fs::DirEntry| u64::from_str_radix(entry.file_name().to_str()?.strip_suffix(".log")?, 16).ok();
    let mut starts: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(start).collect();
    starts.sort_unstable();
    starts
}

/// The keeper's end of the log. It never fails and never blocks the program for want of space.
pub struct Writer {
    folder: PathBuf,
    segment_size: u64,
    starts: VecDeque<u64>,
    /// The newest segment, while the next byte belongs at its end.
    open: Option<File>,
    /// Its index, if its bytes came with times.
    index: Option<times::Writer>,
    end: u64,
}

impl Writer {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self {
            folder,
            segment_size: (limit / SEGMENTS as u64).max(1),
            starts: VecDeque::new(),
            open: None,
            index: None,
            end: 0,
        }
    }

    /// A writer that goes on after the segments that `folder` has, at the offset `end`.
    pub fn resume(folder: PathBuf, limit: u64, end: u64) -> Self {
        Self { starts: segments(&folder).into(), end, ..Self::new(folder, limit) }
    }

    /// The offset of the next byte.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.put(bytes, None);
    }

    /// Appends what arrived at this time, in milliseconds since the epoch.
    pub fn append_at(&mut self, bytes: &[u8], time: i64) {
        self.put(bytes, Some(time));
    }

    fn put(&mut self, mut bytes: &[u8], time: Option<i64>) {
        while !bytes.is_empty() {
            match self.write(bytes, time) {
                Ok(written) if written > 0 => {
                    self.end += written as u64;
                    bytes = &bytes[written..];
                }
                _ => return self.skip(bytes.len() as u64),
            }
        }
    }

    fn write(&mut self, bytes: &[u8], time: Option<i64>) -> io::Result<usize> {
        let start = *self.starts.back().unwrap_or(&0);
        let room = self.segment_size.saturating_sub(self.end - start) as usize;
        if room > 0 && self.open.is_some() {
            self.note_time(start, bytes, time);
        }
        if let Some(file) = self.open.as_mut().filter(|_| room > 0) {
            return file.write(&bytes[..bytes.len().min(room)]);
        }
        self.open = None;
        self.index = time.and_then(|_| times::Writer::create(&self.folder, self.end).ok());
        self.note_time(self.end, bytes, time);
        let mut options = File::options();
        let created =
            options.write(true).create(true).truncate(true).mode(0o600).open(segment_path(&self.folder, self.end));
        // Older output is given up only once newer output is safely in its place.
        let begun =
            created.and_then(|mut file| match file.write(&bytes[..bytes.len().min(self.segment_size as usize)])? {
                0 => Err(io::ErrorKind::WriteZero.into()),
                written => Ok((file, written)),
            });
        let (file, written) = begun.inspect_err(|_| remove_segment(&self.folder, self.end))?;
        self.open = Some(file);
        self.starts.push_back(self.end);
        if self.starts.len() > SEGMENTS
            && let Some(oldest) = self.starts.pop_front()
        {
            remove_segment(&self.folder, oldest);
        }
        Ok(written)
    }

    /// It comes before the bytes, so that a reader who sees them sees their time.
    fn note_time(&mut self, segment: u64, bytes: &[u8], time: Option<i64>) {
        let (Some(index), Some(time)) = (&mut self.index, time) else { return };
        if index.note(times::TimeMark { offset: self.end, time }, bytes).is_err() {
            // An index with a hole would give wrong times.
            self.index = None;
            let _ = fs::remove_file(times::path(&self.folder, segment));
        }
    }

    /// Leaves a gap.
    pub fn skip(&mut self, length: u64) {
        self.open = None;
        self.end += length;
    }
}
