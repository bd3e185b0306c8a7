//! Whether anybody is watching a terminal, and what is to be brought to the user's notice.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::model::ids::{QuestionId, TerminalId};

/// A client that left this recently has seen how the terminal ended.
const RECENTLY: Duration = Duration::from_secs(2);

/// Something for the `notify` program.
pub enum Notice {
    Question(QuestionId),
    Failure(TerminalId),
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

    pub fn is_attended(&self, id: &TerminalId) -> bool {
        self.0.lock().get(id).is_some_and(|(clients, changed)| *clients > 0 || changed.elapsed() < RECENTLY)
    }
}

impl Drop for Attending {
    fn drop(&mut self) {
        if let Some(entry) = self.0.0.lock().get_mut(&self.1) {
            *entry = (entry.0 - 1, Instant::now());
        }
    }
}
