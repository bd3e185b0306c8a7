//! A log that is copied from the file that an agent made for a command's output. The copy is bounded, and outlasts that file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use termd_core::offset::Offset;
use termd_core::time::Moment;
use termd_keeper::log::Writer;

use crate::log::{self, CHUNK};

/// Once the source has been truncated, this file has the offset in the log at which the source now begins.
const SOURCE_START: &str = "source-start";

pub struct Mirror {
    folder: PathBuf,
    limit: u64,
    log: Writer,
    source: Option<File>,
    /// How far the source has been read.
    read: u64,
    last_append: Option<Moment>,
}

impl Mirror {
    /// It goes on after whatever the folder holds.
    pub fn new(folder: &Path, limit: u64) -> Self {
        let end = log::span(folder).end.0;
        let start = std::fs::read_to_string(folder.join(SOURCE_START)).ok().and_then(|text| text.parse().ok());
        let read = end.saturating_sub(start.unwrap_or(0));
        Self {
            folder: folder.into(),
            limit,
            log: Writer::resume(folder.into(), limit, end),
            source: None,
            read,
            last_append: None,
        }
    }

    /// When its source was last written, or made.
    pub fn last_write(&self) -> Option<Moment> {
        self.last_append.or_else(|| super::times::modified(&self.source.as_ref()?.metadata().ok()?))
    }

    pub fn set_source(&mut self, file: File) {
        self.source = Some(file);
    }

    /// Adds output that is in no file, after a gap of so many bytes.
    pub fn append(&mut self, dropped: u64, bytes: &[u8]) {
        if dropped > 0 {
            self.log.skip(dropped);
        }
        if !bytes.is_empty() {
            let _ = std::fs::create_dir_all(&self.folder);
            bytes.chunks(CHUNK).for_each(|chunk| self.log.append(chunk));
            self.last_append = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| Moment(since.as_millis() as i64));
        }
    }

    /// Copies what is new, and returns the end of the log.
    pub fn catch_up(&mut self) -> Offset {
        let Some(source) = &self.source else { return Offset(self.log.end()) };
        let end = source.metadata().map_or(0, |file| file.len());
        if end < self.read {
            // It was truncated.
            self.read = 0;
            let _ = std::fs::write(self.folder.join(SOURCE_START), self.log.end().to_string());
        }
        let too_old = (end - self.read).saturating_sub(self.limit);
        if too_old > 0 {
            self.log.skip(too_old);
            self.read += too_old;
        }
        if self.read < end {
            let _ = std::fs::create_dir_all(&self.folder);
            let mut buffer = vec![0; CHUNK];
            while let Some(length @ 1..) = source.read_at(&mut buffer, self.read).ok().filter(|_| self.read < end) {
                self.log.append(&buffer[..length]);
                self.read += length as u64;
            }
        }
        Offset(self.log.end())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::text::plain;

    #[test]
    fn the_copy_follows_appends_truncation_and_a_new_daemon_and_keeps_to_its_limit() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = File::options().append(true).read(true).create(true).open(folder.path().join("out")).unwrap();
        let copy = |mirror: &mut Mirror, file: &File| {
            mirror.set_source(file.try_clone().unwrap());
            let end = mirror.catch_up();
            plain::text(folder.path(), Offset::START..end)
        };
        file.write_all(b"one\n").unwrap();
        assert_eq!(copy(&mut Mirror::new(folder.path(), 4096), &file), "one\n");
        let mut mirror = Mirror::new(folder.path(), 4096);
        file.write_all(b"two\n").unwrap();
        assert_eq!(copy(&mut mirror, &file), "one\ntwo\n");
        file.set_len(0).and_then(|()| file.write_all(b"new\n")).unwrap();
        assert_eq!(copy(&mut mirror, &file), "one\ntwo\nnew\n");
        let mut mirror = Mirror::new(folder.path(), 4096);
        assert_eq!(copy(&mut mirror, &file), "one\ntwo\nnew\n");
        file.write_all(&b"flood\n".repeat(100_000)).unwrap();
        assert!(copy(&mut mirror, &file).len() <= 4097);
    }
}
