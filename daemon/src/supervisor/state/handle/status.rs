//! A terminal's status, and waiting for it to change.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::Error;
use termd_proto::v1::TerminalState;

use super::Handle;
use crate::model::offset::Offset;
use crate::model::terminal::{Life, Size};
use crate::model::time::Moment;
use crate::output::log;
use crate::output::log::times;
use crate::supervisor::state::Live;

/// What tasks wait on.
#[derive(Clone, Debug)]
pub struct Status {
    /// Rises with every change but output.
    pub revision: u64,
    pub state: TerminalState,
    pub life: Life,
    pub size: Size,
    pub log_end: Offset,
    pub last_output: Option<Moment>,
    pub is_being_stopped: bool,
    /// Whether the keeper has been told to start the command.
    pub launched: bool,
    /// Whether the keeper has reported to this daemon, or is known to be gone.
    pub has_reported: bool,
    /// Whether the kernel confirmed that no process is left.
    pub verified: bool,
    /// Why the command could not be started.
    pub failure: Option<Arc<Error>>,
}

impl Status {
    pub fn has_ended(&self) -> bool {
        self.state.has_ended()
    }

    /// Frozen, or held before its start.
    pub fn is_paused(&self) -> bool {
        self.state == TerminalState::Paused || self.life == Life::Held && !self.launched && !self.is_being_stopped
    }
}

impl Handle {
    pub fn now(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Waits until the condition holds or the terminal has ended.
    pub async fn until(&self, mut condition: impl FnMut(&Status) -> bool) -> Status {
        let _ = self.status.subscribe().wait_for(|status| status.has_ended() || condition(status)).await;
        self.now()
    }

    pub async fn ended(&self) {
        self.until(|_| false).await;
    }

    /// Waits, at most this long, until the keeper holds the command or has started it.
    pub async fn started_or_held(&self, patience: Duration) -> Status {
        let is_starting = |status: &Status| status.launched && status.life == Life::Held;
        let settled = self.until(|status| status.has_reported && status.failure.is_none() && !is_starting(status));
        tokio::time::timeout(patience, settled).await.unwrap_or_else(|_| self.now())
    }

    pub(in crate::supervisor::state) fn publish(&self, live: &Live) {
        self.status.send_modify(|status| {
            status.revision += 1;
            (status.state, status.life, status.size) = (live.state(), live.record.life, live.record.size);
            (status.launched, status.verified) = (live.transient.launched, live.record.verified);
            status.is_being_stopped = live.record.is_being_stopped();
            status.failure = live.transient.failure.clone();
        });
    }

    /// Records that the keeper has reported, and how long its log was then. Output is no part of the stored state.
    pub fn note_report(&self, log_end: Offset) {
        self.status.send_if_modified(|status| {
            let is_news = log_end > status.log_end || !status.has_reported;
            if log_end > status.log_end && !self.is_adopted {
                // What came while no daemon listened has the time of its file.
                status.last_output =
                    if status.has_reported { Some(crate::clock::now()) } else { times::last_output(&self.folder) };
            }
            (status.log_end, status.has_reported) = (log_end.max(status.log_end), true);
            is_news
        });
    }

    /// Of an adopted command, whose output is copied only when somebody looks.
    pub fn note_last_output(&self, at: Option<Moment>) {
        self.status.send_if_modified(|status| {
            status.last_output = at.or(status.last_output);
            false
        });
    }

    /// The length of the log at this instant. Reports of it are coalesced, and may be a little behind.
    pub fn log_end(&self) -> Offset {
        log::span(&self.folder).end.max(self.status.borrow().log_end)
    }
}
