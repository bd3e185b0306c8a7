//! A terminal's status, and waiting for it to change.

use std::sync::Arc;
use std::time::Duration;

use termd_core::offset::Offset;
use termd_core::rerun::Reruns;
use termd_core::terminal::{Exit, Life, Size, Terminal};
use termd_core::time::Moment;
use termd_output::log::times;
use termd_proto::Error;
use termd_proto::v1::TerminalState;

use super::Handle;
use crate::supervisor::state::Live;

/// What tasks wait on.
#[derive(Clone, Debug)]
pub struct Status {
    /// Rises with every change but output.
    pub revision: u64,
    pub state: TerminalState,
    pub life: Life,
    pub reruns: Reruns,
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
    /// The latest readiness command, and how it ended.
    pub last_check: Option<(Arc<str>, Exit)>,
}

impl Status {
    pub(super) fn of(record: &Terminal) -> Self {
        Self {
            revision: 0,
            state: record.state(false),
            life: record.life(),
            reruns: record.reruns(),
            size: record.size,
            log_end: record.remains().log_end,
            last_output: record.remains().last_output,
            is_being_stopped: record.is_being_stopped(),
            launched: record.life() != Life::Held,
            has_reported: record.life().ended_at().is_some() || !record.abilities().has_keeper(),
            verified: record.remains().verified,
            failure: None,
            last_check: None,
        }
    }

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
    pub async fn started_or_held(&self, timeout: Duration) -> Status {
        let is_starting = |status: &Status| status.launched && status.life == Life::Held;
        let settled = self.until(|status| status.has_reported && status.failure.is_none() && !is_starting(status));
        tokio::time::timeout(timeout, settled).await.unwrap_or_else(|_| self.now())
    }

    pub(in crate::supervisor::state) fn publish(&self, live: &Live) {
        self.status.send_modify(|status| {
            status.revision += 1;
            (status.state, status.life, status.size) = (live.state(), live.record.life(), live.record.size);
            (status.launched, status.verified) = (live.transient.launched, live.record.remains().verified);
            status.reruns = live.record.reruns();
            status.is_being_stopped = live.record.is_being_stopped();
            status.failure = live.transient.failure.clone();
        });
        if let Some(tab) = live.record.tab {
            self.steer_tab(tab);
        }
    }

    pub fn note_check(&self, command: &str, exit: Exit) {
        self.status.send_modify(|status| status.last_check = Some((command.into(), exit)));
    }

    /// Records that the keeper has reported, and how long its log was then. Output is no part of the stored state.
    pub fn note_report(&self, log_end: Offset) {
        self.status.send_if_modified(|status| {
            let is_news = log_end > status.log_end || !status.has_reported;
            if log_end > status.log_end && self.abilities.has_keeper() {
                // What came while no daemon listened has the time of its file.
                status.last_output =
                    if status.has_reported { Some(self.clock().now()) } else { times::last_output(&self.folder) };
            }
            (status.log_end, status.has_reported) = (log_end.max(status.log_end), true);
            is_news
        });
    }
}
