//! A file of the user's that serves as a log. None of it is written anywhere: its end is in memory while somebody reads.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use termd_core::adoption::InPlace;
use termd_core::limits;
use termd_core::offset::Offset;
use termd_core::time::Moment;

/// The excerpts that are being read, by the folder that the log would otherwise be in.
static EXCERPTS: LazyLock<Mutex<HashMap<PathBuf, Weak<Excerpt>>>> = LazyLock::new(Mutex::default);

/// The end of a log and its offset, once there is a file.
#[derive(Default)]
pub struct Excerpt(Mutex<Option<(Offset, Vec<u8>)>>);

pub struct UsersFile {
    file: File,
    pub place: InPlace,
    end: Offset,
}

/// Until the result is dropped, readers of this folder get what [`UsersFile::catch_up`] has read.
pub fn keep_excerpt(folder: &Path) -> Arc<Excerpt> {
    let mut excerpts = EXCERPTS.lock();
    excerpts.retain(|_, excerpt| excerpt.strong_count() > 0);
    let excerpt = excerpts.get(folder).and_then(Weak::upgrade).unwrap_or_default();
    excerpts.insert(folder.into(), Arc::downgrade(&excerpt));
    excerpt
}

fn excerpt(folder: &Path) -> Option<Arc<Excerpt>> {
    EXCERPTS.lock().get(folder)?.upgrade()
}

/// `None` if the log is no excerpt.
pub(super) fn span(folder: &Path) -> Option<Range<Offset>> {
    excerpt(folder)?.0.lock().as_ref().map(|(start, bytes)| *start..start.plus(bytes.len() as u64))
}

/// Up to so many bytes of a part of the log, and where they begin.
pub(super) fn read(folder: &Path, part: Range<Offset>, most: usize) -> Option<(Offset, Vec<u8>)> {
    let excerpt = excerpt(folder)?;
    let held = excerpt.0.lock();
    let (start, bytes) = held.as_ref()?;
    let from = part.start.max(*start).min(part.end);
    let rest = bytes.get(from.since(*start) as usize..).unwrap_or_default();
    let length = rest.len().min(most).min(part.end.since(from) as usize);
    Some(if length == 0 { (part.end, Vec::new()) } else { (from, rest[..length].into()) })
}

impl UsersFile {
    /// `end` is how far the log is known to have come.
    pub fn new(file: File, place: InPlace, end: Offset) -> Self {
        Self { file, place, end }
    }

    /// Fails if the path has come to mean another file.
    pub fn reopen(place: InPlace, end: Offset) -> io::Result<Self> {
        let file =
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(place.path.path())?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.ino() == place.inode {
            Ok(Self::new(file, place, end))
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    pub fn last_write(&self) -> Option<Moment> {
        super::times::modified(&self.file.metadata().ok()?)
    }

    /// Returns the end of the log, and reads what is new if anybody wants it.
    pub fn catch_up(&mut self, folder: &Path) -> Offset {
        let length = self.file.metadata().map_or(0, |file| file.len()) as i64;
        if length - self.place.origin < self.end.0 as i64 {
            // It was truncated, and the log goes on with what it holds now.
            self.place.origin = -(self.end.0 as i64);
        }
        self.end = Offset((length - self.place.origin) as u64);
        let Some(excerpt) = excerpt(folder) else { return self.end };
        let oldest = self.end.minus(limits::IN_PLACE_BYTES).max(Offset((-self.place.origin).max(0) as u64));
        let from = span(folder).map_or(oldest, |held| held.end.max(oldest));
        let mut new = vec![0; self.end.since(from) as usize];
        if self.file.read_exact_at(&mut new, (from.0 as i64 + self.place.origin) as u64).is_ok() {
            let mut held = excerpt.0.lock();
            let mut bytes =
                held.take().filter(|(start, bytes)| start.plus(bytes.len() as u64) == from).unwrap_or_default().1;
            bytes.extend(new);
            bytes.drain(..bytes.len().saturating_sub(limits::IN_PLACE_BYTES as usize));
            *held = Some((self.end.minus(bytes.len() as u64), bytes));
        }
        self.end
    }
}
