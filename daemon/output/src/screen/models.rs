//! The screen models of all terminals, within one bound on memory.
//!
//! A model that is dropped loses nothing that is still in the log: the next look builds it again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use termd_core::offset::Offset;
use termd_core::terminal::Size;

use super::Screen;
use super::replay::Replay;

/// The memory of all models together. Two of the largest fit, even while both are being resized.
const MAX_BYTES: usize = 256 << 20;
/// A model that nobody has looked at for this long is not worth its memory.
const UNUSED_AFTER: Duration = Duration::from_secs(60);

pub struct Models {
    log_limit: u64,
    max_bytes: usize,
    /// Gives memory that has been freed back to the system.
    release_memory: fn(),
    /// The key is a terminal's folder. This is never locked during a read, or while a model is being freed.
    entries: Mutex<HashMap<PathBuf, CachedModel>>,
    look_ended: Condvar,
    /// Locked while models are being freed, so that no look counts on memory that is not free yet.
    freeing: Mutex<()>,
}

struct CachedModel {
    /// `None` while a look has it.
    replay: Option<Box<Replay>>,
    /// What the model takes, or during a look the most that it may take.
    bytes: usize,
    last_used: Instant,
}

/// A model that is out for a look. It goes back when this is dropped, even by a panic.
struct Borrowed<'a> {
    models: &'a Models,
    folder: &'a Path,
    replay: Replay,
}

impl Models {
    pub fn new(log_limit: u64, release_memory: fn()) -> Self {
        Self {
            log_limit,
            max_bytes: MAX_BYTES,
            release_memory,
            entries: Mutex::default(),
            look_ended: Condvar::new(),
            freeing: Mutex::default(),
        }
    }

    /// As [`Replay::at`], for the terminal in `folder`. It blocks, and waits for any other look at the same terminal.
    /// The bound on memory holds for at most two calls at a time.
    pub fn at<T>(&self, folder: &Path, end: Offset, size: Size, look: impl Fn(&mut Screen, Offset) -> T) -> T {
        let mut borrowed = self.borrow(folder);
        let bytes_before = borrowed.replay.bytes();
        let plan = borrowed.replay.plan(end, size);
        if borrowed.replay.bytes() < bytes_before {
            (self.release_memory)();
        }
        self.reserve(folder, plan.peak_bytes);
        let seen = borrowed.replay.carry_out(&plan, look);
        if plan.resizes {
            (self.release_memory)();
        }
        seen
    }

    /// How many models there are.
    pub fn count(&self) -> usize {
        self.entries.lock().len()
    }

    /// Drops the models that have not been looked at for a minute, and says whether any is left.
    pub fn drop_unused(&self) -> bool {
        self.drop_unused_at(Instant::now())
    }

    fn drop_unused_at(&self, now: Instant) -> bool {
        self.drop_oldest_while(|oldest, _| now.saturating_duration_since(oldest.last_used) >= UNUSED_AFTER);
        self.count() > 0
    }

    fn borrow<'a>(&'a self, folder: &'a Path) -> Borrowed<'a> {
        let mut entries = self.entries.lock();
        loop {
            let entry = entries.entry(folder.into()).or_insert_with(|| CachedModel {
                replay: Some(Box::new(Replay::new(folder, self.log_limit))),
                bytes: 0,
                last_used: Instant::now(),
            });
            match entry.replay.take() {
                Some(replay) => return Borrowed { models: self, folder, replay: *replay },
                None => self.look_ended.wait(&mut entries),
            }
        }
    }

    /// Makes room for a borrowed model to grow to this size.
    fn reserve(&self, folder: &Path, bytes: usize) {
        if let Some(entry) = self.entries.lock().get_mut(folder) {
            entry.bytes = bytes;
        }
        self.drop_oldest_while(|_, total_bytes| total_bytes > self.max_bytes);
    }

    /// Drops the least recently used model for as long as `should_drop` says so, given that model and the total size.
    fn drop_oldest_while(&self, should_drop: impl Fn(&CachedModel, usize) -> bool) {
        let _freeing = self.freeing.lock();
        let take_oldest = || {
            let mut entries = self.entries.lock();
            let total_bytes = entries.values().map(|entry| entry.bytes).sum();
            let idle = entries.iter().filter(|(_, entry)| entry.replay.is_some());
            let (folder, oldest) = idle.min_by_key(|(_, entry)| entry.last_used)?;
            let folder = should_drop(oldest, total_bytes).then(|| folder.clone())?;
            entries.remove(&folder)
        };
        if std::iter::from_fn(take_oldest).count() > 0 {
            (self.release_memory)();
        }
    }
}

impl Drop for Borrowed<'_> {
    fn drop(&mut self) {
        let replay = std::mem::replace(&mut self.replay, Replay::new(self.folder, self.models.log_limit));
        let entry = CachedModel { bytes: replay.bytes(), replay: Some(Box::new(replay)), last_used: Instant::now() };
        self.models.entries.lock().insert(self.folder.into(), entry);
        self.models.look_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::mpsc;

    use tempfile::TempDir;
    use termd_keeper::log::segment_path;

    use super::*;
    use crate::screen::{grids, paint};
    use termd_core::limits::MAX_SIDE;

    const SIZE: Size = Size { cols: 80, rows: 24 };
    const LARGEST: Size = Size { cols: MAX_SIDE as u16, rows: MAX_SIDE as u16 };
    const LOG_LIMIT: u64 = 16 << 20;
    const DEADLINE: Duration = Duration::from_secs(60);

    /// A terminal's folder, whose log holds these four bytes.
    fn terminal(output: &[u8; 4]) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(segment_path(folder.path(), 0), output).unwrap();
        folder
    }

    fn first_line(models: &Models, terminal: &TempDir, size: Size) -> String {
        models.at(terminal.path(), Offset(4), size, |screen, _| {
            paint::text(&screen.term.grid()[alacritty_terminal::index::Line(0)][..])
        })
    }

    fn has(models: &Models, terminal: &TempDir) -> bool {
        models.entries.lock().contains_key(terminal.path())
    }

    fn total_bytes(models: &Models) -> usize {
        models.entries.lock().values().map(|entry| entry.bytes).sum()
    }

    #[test]
    fn the_least_recently_used_model_goes_first_and_comes_back_from_the_log() {
        let room_for_two = grids::bytes(SIZE, 0) + grids::bytes(SIZE, usize::MAX);
        let models = Models { max_bytes: room_for_two, ..Models::new(LOG_LIMIT, || {}) };
        let [a, b, c] = [b"aaaa", b"bbbb", b"cccc"].map(terminal);
        for terminal in [&a, &b, &a, &c] {
            first_line(&models, terminal, SIZE);
        }
        assert_eq!([&a, &b, &c].map(|terminal| has(&models, terminal)), [true, false, true]);
        assert_eq!(first_line(&models, &b, SIZE), "bbbb");
    }

    #[test]
    fn the_largest_screens_stay_within_the_bound_during_a_look_too() {
        let models = Models::new(LOG_LIMIT, || {});
        for terminal in &[b"text"; 7].map(terminal) {
            let during = models.at(terminal.path(), Offset(4), LARGEST, |_, _| total_bytes(&models));
            assert!((48_000_000..=MAX_BYTES).contains(&during), "{during}");
        }
        assert_eq!(models.count(), 5);
    }

    #[test]
    fn two_looks_at_their_worst_fit_the_bound() {
        assert!(2 * (grids::bytes(LARGEST, grids::MAX_DECORATED) + grids::resize_bytes(LARGEST)) <= MAX_BYTES);
    }

    #[test]
    fn models_are_dropped_after_a_minute_without_a_look() {
        let (models, terminal) = (Models::new(LOG_LIMIT, || {}), terminal(b"text"));
        assert!(!models.drop_unused());
        let before = Instant::now();
        first_line(&models, &terminal, SIZE);
        assert!(models.drop_unused_at(before + UNUSED_AFTER / 2));
        assert!(!models.drop_unused_at(Instant::now() + UNUSED_AFTER));
        assert_eq!(models.count(), 0);
    }

    #[test]
    fn a_look_neither_holds_up_another_terminal_nor_loses_its_model() {
        let models = &Models { max_bytes: 0, ..Models::new(LOG_LIMIT, || {}) };
        let (slow, quick) = (&terminal(b"slow"), &terminal(b"fast"));
        std::thread::scope(|threads| {
            models.at(slow.path(), Offset(4), SIZE, |_, _| {
                let (sender, seen) = mpsc::channel();
                threads.spawn(move || sender.send(first_line(models, quick, SIZE)));
                assert_eq!(seen.recv_timeout(DEADLINE).unwrap(), "fast");
                assert!(models.drop_unused_at(Instant::now() + UNUSED_AFTER) && has(models, slow));
            });
        });
    }

    #[test]
    fn looks_at_one_terminal_share_one_model() {
        let (models, terminal) = (Models::new(LOG_LIMIT, || {}), terminal(b"text"));
        // Each look leaves a letter on the model, which a second model would lack.
        let add_letters = || (0..20).for_each(|_| models.at(terminal.path(), Offset(4), SIZE, |it, _| it.feed(b"x")));
        std::thread::scope(|threads| {
            threads.spawn(add_letters);
            add_letters();
        });
        assert_eq!(first_line(&models, &terminal, SIZE), format!("text{}", "x".repeat(40)));
    }

    #[test]
    fn a_look_that_panics_does_not_block_the_next() {
        let (models, terminal) = (Models::new(LOG_LIMIT, || {}), terminal(b"text"));
        let failing = || models.at(terminal.path(), Offset(4), SIZE, |_, _| panic!("a broken look"));
        assert!(catch_unwind(AssertUnwindSafe(failing)).is_err());
        assert_eq!(first_line(&models, &terminal, SIZE), "text");
    }
}
