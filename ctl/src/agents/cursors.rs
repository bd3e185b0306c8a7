//! How much of each terminal's output a model has seen, so that a wait for text does not find it in that.

use std::collections::HashMap;
use std::sync::Mutex;

/// Past this many, all are forgotten, and a wait then searches from the start.
const KEPT: usize = 4096;

#[derive(Default)]
pub(super) struct Cursors(Mutex<HashMap<(String, String), Seen>>);

#[derive(Clone, Copy, Default)]
struct Seen {
    /// The cursor of the last reply.
    read: u64,
    /// The end of the echo of the last input.
    echo: u64,
}

impl Cursors {
    fn with<T>(&self, thread: &str, terminal: &str, work: impl FnOnce(&mut Seen) -> T) -> T {
        let mut all = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if all.len() > KEPT {
            all.clear();
        }
        work(all.entry((thread.into(), terminal.into())).or_default())
    }

    pub fn note_read(&self, thread: &str, terminal: &str, cursor: u64) {
        self.with(thread, terminal, |seen| seen.read = cursor.max(seen.read));
    }

    pub fn note_echo(&self, thread: &str, terminal: &str, end: u64) {
        self.with(thread, terminal, |seen| seen.echo = end);
    }

    /// Where a search begins. A cursor of 0 asks for all the output.
    pub fn search_from(&self, thread: &str, terminal: &str, cursor: Option<u64>) -> u64 {
        self.with(thread, terminal, |seen| match cursor {
            None => seen.read,
            Some(0) => 0,
            Some(cursor) => cursor.max(seen.echo),
        })
    }
}

/// How many bytes of the output that followed some input are its echo: as many lines, if the first shows it.
pub(super) fn echo_length(input: &str, output: &[u8]) -> usize {
    let lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').take(input.lines().count()).collect();
    let first_word = input.split_whitespace().next().unwrap_or_default();
    let is_echoed = lines.first().is_some_and(|line| String::from_utf8_lossy(line).contains(first_word));
    if is_echoed { lines.iter().map(|line| line.len()).sum() } else { 0 }
}
