//! How far a terminal has come, from held to ended.

use serde::{Deserialize, Serialize};

use crate::time::{Moment, Uptime};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    pub fn from_wait_status(status: i32) -> Self {
        if libc::WIFSIGNALED(status) {
            Self::Signal(libc::WTERMSIG(status))
        } else {
            Self::Code(libc::WEXITSTATUS(status))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Exit,
    Stop,
    Timeout,
    Lease,
    Interrupt,
    Memory,
    Lost,
}

/// "The command exited" and "no process is left" are separate facts. The exit is unknown if the keeper vanished first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    Held,
    Running,
    /// The command will be run again: when it is due, which is decided once nothing is left of the last run.
    Restarting {
        exit: Exit,
        due: Option<Uptime>,
    },
    Lingering {
        exit: Option<Exit>,
    },
    Ended {
        exit: Option<Exit>,
        reason: EndReason,
        at: Moment,
    },
}

impl Life {
    pub fn exit(self) -> Option<Exit> {
        match self {
            Self::Held | Self::Running => None,
            Self::Restarting { exit, .. } => Some(exit),
            Self::Lingering { exit } | Self::Ended { exit, .. } => exit,
        }
    }

    pub fn ended_at(self) -> Option<Moment> {
        match self {
            Self::Held | Self::Running | Self::Restarting { .. } | Self::Lingering { .. } => None,
            Self::Ended { at, .. } => Some(at),
        }
    }

    /// Whether its last run is over.
    pub fn command_is_over(self) -> bool {
        matches!(self, Self::Lingering { .. } | Self::Ended { .. })
    }

    /// Whether the command went wrong by itself, rather than succeed or be stopped.
    pub fn is_failure(self) -> bool {
        match self {
            Self::Held | Self::Running | Self::Restarting { .. } | Self::Lingering { exit: None } => false,
            Self::Ended { reason: EndReason::Memory, .. } => true,
            Self::Lingering { exit } | Self::Ended { exit, reason: EndReason::Exit | EndReason::Lost, .. } => {
                exit != Some(Exit::Code(0))
            }
            Self::Ended { .. } => false,
        }
    }
}
