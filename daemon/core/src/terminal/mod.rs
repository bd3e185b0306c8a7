//! A terminal's record. Its fields are private, and [`Terminal::apply`] is the one function that changes them.

mod event;
mod life;
mod origin;
#[cfg(test)]
mod simulation;
mod spec;

use std::ops::Deref;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use termd_proto::v1::TerminalState;

use crate::Identity;
use crate::adoption::Adopted;
use crate::freeze::Freeze;
use crate::offset::Offset;
use crate::options::Readiness;
use crate::rerun::Reruns;
use crate::stop::Stop;
use crate::time::{Moment, PausedTime};
use crate::window::WindowFacts;

pub use event::{Amendment, Effects, LastRun, RunReport, TerminalEvent};
pub use life::{EndReason, Exit, Life};
pub use origin::Abilities;
pub use spec::{Containment, Size, Spec, Timeout};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    #[serde(flatten)]
    spec: Spec,
    life: Life,
    started: Option<Started>,
    stop: Option<Stop>,
    freeze: Freeze,
    /// The latest restart that was asked of it.
    #[serde(default)]
    restart: Option<Restart>,
    #[serde(flatten)]
    remains: Remains,
    /// Whether a stop had to kill any of its processes.
    #[serde(default)]
    forced: bool,
    /// About how many bytes of an unfinished line its tty holds.
    #[serde(default)]
    open_line: usize,
    #[serde(default)]
    reruns: Reruns,
    /// This is set if an agent ran the command, and termd did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adopted: Option<Adopted>,
    /// What its latest window supports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    window: Option<Box<WindowFacts>>,
    /// When its first run began, once there has been a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_start: Option<Moment>,
    /// Time spent paused since the last output.
    #[serde(default, skip_serializing_if = "PausedTime::is_none")]
    paused_time: PausedTime,
    /// Whether it has been ordered to stop. If it is live after that, it has only what the stop spared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_stopped: bool,
    /// Whether its keeper was told to go, and so could not confirm that no process was left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_released: bool,
    /// Whether its command was over before its first stop was ordered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    was_over_before_stop: bool,
}

/// What a terminal leaves at its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remains {
    /// The last line of its output.
    pub preview: Option<String>,
    pub log_end: Offset,
    /// Whether the kernel confirmed that no process is left.
    #[serde(default)]
    pub verified: bool,
    /// The last title that a program set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_output: Option<Moment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub at: Moment,
    pub pid: i32,
    /// This is unknown if the command was gone before it could be inspected.
    pub identity: Option<Identity>,
}

/// A restart, by its request id. A client repeats that request if the daemon dies, so a cancellation is stored too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restart {
    Pending(String),
    Cancelled(String),
}

impl Deref for Terminal {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Terminal {
    /// A terminal whose command has yet to be started.
    pub fn held(spec: Spec) -> Self {
        Self {
            spec,
            life: Life::Held,
            started: None,
            stop: None,
            freeze: Freeze::Thawed,
            restart: None,
            remains: Remains::default(),
            forced: false,
            open_line: 0,
            reruns: Reruns::default(),
            adopted: None,
            window: None,
            first_start: None,
            paused_time: PausedTime::default(),
            was_stopped: false,
            was_released: false,
            was_over_before_stop: false,
        }
    }

    pub fn life(&self) -> Life {
        self.life
    }

    pub fn started(&self) -> Option<Started> {
        self.started
    }

    pub fn stop(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    pub fn freeze(&self) -> &Freeze {
        &self.freeze
    }

    pub fn restart(&self) -> Option<&Restart> {
        self.restart.as_ref()
    }

    pub fn remains(&self) -> &Remains {
        &self.remains
    }

    pub fn forced(&self) -> bool {
        self.forced
    }

    pub fn open_line(&self) -> usize {
        self.open_line
    }

    pub fn reruns(&self) -> Reruns {
        self.reruns
    }

    pub fn window(&self) -> Option<&WindowFacts> {
        self.window.as_deref()
    }

    pub fn paused_time(&self) -> PausedTime {
        self.paused_time
    }

    pub fn was_stopped(&self) -> bool {
        self.was_stopped
    }

    pub fn first_start(&self) -> Option<Moment> {
        self.first_start.or(self.started.map(|started| started.at))
    }

    /// Whether any SIGCONT would undo its pause.
    pub fn is_frozen_by_signals(&self) -> bool {
        self.cgroup.is_none() && matches!(&self.freeze, Freeze::Frozen { missed, .. } if missed.is_empty())
    }

    pub fn is_being_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(Stop::is_under_way)
    }

    /// Whether a stop is to end it, or has failed to. One that only makes way for a rerun does not count.
    pub fn is_ending(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.terms().is_none_or(|terms| !terms.for_rerun))
    }

    /// The status of a command that one of its limits has cut short, which counts in place of its own.
    pub fn status_by_limit(&self) -> Option<i32> {
        let reason = match self.life {
            _ if self.was_over_before_stop => return None,
            Life::Ended { reason, .. } => reason,
            Life::Lingering { .. } => self.stop.as_ref()?.reason(),
            Life::Held | Life::Running | Life::Restarting { .. } => return None,
        };
        match reason {
            EndReason::Timeout => Some(124),
            EndReason::Memory => Some(128 + libc::SIGKILL),
            _ => None,
        }
    }

    /// The conditions on which it counts as up.
    pub fn readiness(&self) -> Readiness {
        self.options.readiness.clone().with_assigned_port(self.assigned_port)
    }

    /// Whether its restart policy has run out on a failure.
    pub fn has_given_up(&self) -> bool {
        self.options.rerun.is_some()
            && !self.was_stopped
            && matches!(self.life, Life::Lingering { .. })
            && self.has_failed()
    }

    /// Whether the command succeeded, and will be run again once what it started has ended by itself.
    pub fn is_awaiting_children(&self) -> bool {
        self.life == Life::Restarting { exit: Exit::Code(0), due: None } && !self.reruns.over_memory
    }

    /// Whether a restart policy is still in force.
    pub fn will_run_again(&self) -> bool {
        self.options.rerun.is_some() && !self.reruns.cancelled && !self.life.command_is_over()
    }

    /// Whether its restart policy would go on if the present run failed now.
    pub fn would_run_again(&self, now: Moment) -> bool {
        match (self.life, self.options.rerun, self.started) {
            (Life::Restarting { .. }, ..) => true,
            (Life::Running, Some(policy), Some(started)) => {
                self.reruns.after_run(policy, false, self.time_up(now.since(started.at), now)).is_some()
            }
            _ => false,
        }
    }

    /// How much of the present run, which has lasted so long, the command was free to work. One that has never passed
    /// its readiness check was never up.
    fn time_up(&self, lasted: Duration, now: Moment) -> Duration {
        if self.readiness().has_conditions() && !self.reruns.was_ready {
            return Duration::ZERO;
        }
        let paused = self.started.map(|started| self.reruns.paused_time.since(started.at, now));
        lasted.saturating_sub(paused.unwrap_or_default())
    }

    /// What clients are told. `suspended` is whether something other than termd has stopped the command.
    pub fn state(&self, suspended: bool) -> TerminalState {
        use EndReason::*;
        match self.life {
            Life::Ended { reason: Exit, .. } => TerminalState::Exited,
            Life::Ended { reason: Lost, .. } => TerminalState::Lost,
            Life::Ended { reason: Stop | Timeout | Lease | Interrupt | Memory, .. } => TerminalState::Stopped,
            _ if self.is_ending() => TerminalState::Stopping,
            _ if self.stop.is_some() => TerminalState::Restarting,
            Life::Held if self.reruns.total > 0 => TerminalState::Restarting,
            Life::Held => TerminalState::Held,
            _ if self.freeze.is_paused() => TerminalState::Paused,
            Life::Restarting { .. } if self.is_awaiting_children() => TerminalState::Lingering,
            Life::Restarting { .. } => TerminalState::Restarting,
            Life::Lingering { .. } => TerminalState::Lingering,
            Life::Running if suspended => TerminalState::Suspended,
            Life::Running => TerminalState::Running,
        }
    }
}
