//! What is known of the windows that show a terminal: who they are, and what the latest of them supports.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::ids::TerminalId;
use termd_core::terminal::TerminalEvent;
use termd_output::escapes::queries;
use termd_proto::window::{self, Answers};
use termd_proto::{Error, Result};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Windows;
use crate::supervisor::state::{Ancestry, Attending, Handle, SharedState, State, Viewing};

/// An attachment that ends waits until this long after its question, or the answer would be typed into the user's shell.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(300);
/// A window that has not answered by then never will, and its input is no longer searched.
const ANSWER_LIMIT: Duration = Duration::from_secs(10);

/// The question to one window of what it supports.
pub(super) struct Inquiry {
    answers: Mutex<Answers>,
    asked: Instant,
    answered: Notify,
}

/// Counts a client as showing a terminal until it is dropped.
pub(super) struct ViewerGuard {
    state: &'static SharedState,
    terminal: TerminalId,
    viewing: Viewing,
    _attending: Attending,
}

impl Inquiry {
    /// Returns the inquiry, and the questions to write to the window.
    pub fn begin(handle: &Handle) -> (Arc<Self>, String) {
        handle.expect_window(true);
        let inquiry = Self { answers: Mutex::default(), asked: Instant::now(), answered: Notify::new() };
        (Arc::new(inquiry), window::questions())
    }

    pub async fn over(&self) {
        if !self.answers.lock().is_complete {
            let _ = tokio::time::timeout_at(self.asked + ANSWER_TIMEOUT, self.answered.notified()).await;
        }
    }
}

impl Windows {
    /// Takes the window's answers out of its input, and returns the keys.
    pub(super) fn sift(&self, handle: &Handle, inquiry: Option<&Inquiry>, input: Vec<u8>) -> Vec<u8> {
        let Some(inquiry) = inquiry.filter(|inquiry| inquiry.asked.elapsed() < ANSWER_LIMIT) else { return input };
        let mut answers = inquiry.answers.lock();
        let (was_complete, keys) = (answers.is_complete, answers.sift(input));
        if answers.is_complete && !was_complete {
            self.note_window(handle, &answers.bytes);
            inquiry.answered.notify_one();
        }
        keys
    }

    pub(super) fn note_window(&self, handle: &Handle, answers: &[u8]) {
        let answered = TerminalEvent::WindowAnswered(queries::facts_of(answers));
        self.state.update_always(|change| change.apply(handle.id(), answered));
        handle.expect_window(false);
    }

    /// Fails if the terminal's output would come round to itself.
    pub(super) fn register_viewer(&self, handle: &Handle, client: &Ancestry) -> Result<ViewerGuard> {
        let terminal = handle.id().clone();
        let viewing = Viewing { pid: client.pid, from: self.state.read().hosting_terminal(client) };
        if let Some(own) = viewing.from.as_ref().filter(|own| reaches(&self.state.read(), own, &terminal)) {
            let how =
                if *own == terminal { "this is that terminal".into() } else { format!("that shows {own}, this one") };
            return Err(
                Error::refused(format!("cannot attach to {terminal}: {how}")).hint("attach from another window")
            );
        }
        self.state.update_always(|change| {
            if let Some(transient) = change.transient_mut(&terminal) {
                transient.viewers.push(viewing.clone());
            }
        });
        let _attending = self.state.wakeups().attendance.attend(&terminal);
        Ok(ViewerGuard { state: self.state, terminal, viewing, _attending })
    }
}

/// Whether what is printed in one terminal gets to the other, through the windows that run in terminals.
fn reaches(state: &State, printed_in: &TerminalId, other: &TerminalId) -> bool {
    let (mut pending, mut seen) = (vec![printed_in], HashSet::new());
    while let Some(id) = pending.pop() {
        let viewers = state.live(id).into_iter().flat_map(|live| &live.transient().viewers);
        pending.extend(viewers.filter_map(|viewing| viewing.from.as_ref()).filter(|&from| seen.insert(from)));
        if id == other {
            return true;
        }
    }
    false
}

impl Drop for ViewerGuard {
    fn drop(&mut self) {
        self.state.update_always(|change| {
            let Some(transient) = change.transient_mut(&self.terminal) else { return };
            if let Some(index) = transient.viewers.iter().position(|viewing| *viewing == self.viewing) {
                transient.viewers.remove(index);
            }
        });
    }
}
