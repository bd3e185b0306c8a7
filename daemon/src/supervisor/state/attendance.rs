//! Whether anybody is watching a terminal, and what is to be brought to the user's notice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_core::ids::{QuestionId, TerminalId, ThreadId};

use crate::config::Occasion;

/// A client's leaving is remembered for this long, within which any notice is dealt with.
const RECENTLY: Duration = Duration::from_secs(10);

/// Something for the `notify` program.
pub enum Notice {
    Question(QuestionId),
    /// The terminal has failed at this time.
    Failure(TerminalId, Instant),
    /// An agent's command has ended that was not meant to, as far as termd can tell.
    Crash(TerminalId),
    Thread(ThreadId, Occasion),
}

/// For each terminal, how many clients are attached to it or wait for it, and when that last changed.
#[derive(Clone, Default)]
pub struct Attendance(Arc<Mutex<HashMap<TerminalId, (usize, Instant)>>>);

/// Counts as one such client until it is dropped.
pub struct Attending(Attendance, TerminalId);

impl Attendance {
    pub fn attend(&self, id: &TerminalId) -> Attending {
        let mut terminals = self.0.lock();
        terminals.retain(|_, (clients, changed)| *clients > 0 || changed.elapsed() < RECENTLY);
        terminals.entry(id.clone()).or_insert((0, Instant::now())).0 += 1;
        Attending(self.clone(), id.clone())
    }

    /// Whether a client has been there since that time, and so has seen what happened then.
    pub fn was_attended(&self, id: &TerminalId, since: Instant) -> bool {
        self.0.lock().get(id).is_some_and(|(clients, changed)| *clients > 0 || *changed >= since)
    }
}

impl Drop for Attending {
    fn drop(&mut self) {
        if let Some(entry) = self.0.0.lock().get_mut(&self.1) {
            *entry = (entry.0 - 1, Instant::now());
        }
    }
}
