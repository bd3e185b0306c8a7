//! The output log: append-only segment files, each named for the absolute offset of its first byte.
//! Bytes that were trimmed, or that a full disk refused, are simply offsets that no segment covers.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Trimming drops one segment, so a full log keeps at least seven eighths of its limit.
const SEGMENTS: usize = 8;

/// The file of the segment that begins at `start`.
pub fn segment_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start:016x}.log"))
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
    end: u64,
}

impl Writer {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, segment_size: (limit / SEGMENTS as u64).max(1), starts: VecDeque::new(), open: None, end: 0 }
    }

    /// A writer that goes on after the segments that `folder` has, at the offset `end`.
    pub fn resume(folder: PathBuf, limit: u64, end: u64) -> Self {
        Self { starts: segments(&folder).into(), end, ..Self::new(folder, limit) }
    }

    /// The offset of the next byte.
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.write(bytes) {
                Ok(written) if written > 0 => {
                    self.end += written as u64;
                    bytes = &bytes[written..];
                }
                _ => return self.skip(bytes.len() as u64),
            }
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let used = self.end - self.starts.back().unwrap_or(&0);
        if let Some(file) = self.open.as_mut().filter(|_| used < self.segment_size) {
            return file.write(&bytes[..bytes.len().min((self.segment_size - used) as usize)]);
        }
        self.open = None;
        let path = segment_path(&self.folder, self.end);
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        // Older output is given up only once newer output is safely in its place.
        let written = file.write(&bytes[..1]).inspect_err(|_| drop(fs::remove_file(&path)))?;
        self.open = Some(file);
        self.starts.push_back(self.end);
        if self.starts.len() > SEGMENTS
            && let Some(oldest) = self.starts.pop_front()
        {
            let _ = fs::remove_file(segment_path(&self.folder, oldest));
        }
        Ok(written)
    }

    /// Leaves a gap.
    pub fn skip(&mut self, length: u64) {
        self.open = None;
        self.end += length;
    }
}
