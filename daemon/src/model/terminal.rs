//! A terminal's record, and the one function that moves it through its life.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use termd_proto::v1::TerminalState;

use super::freeze::Freeze;
use super::ids::{TerminalId, ThreadId, TurnId};
use super::offset::Offset;
use super::stop::Stop;
use super::time::{Countdown, Moment};
use super::{Holder, Identity, OsText};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terminal {
    pub id: TerminalId,
    /// Its place in the order of creation.
    pub sequence: i64,
    pub name: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub command: Vec<OsText>,
    pub cwd: OsText,
    pub workspace: OsText,
    pub thread: Option<ThreadId>,
    pub turn: Option<TurnId>,
    pub holder: Option<Holder>,
    pub request_id: Option<String>,
    pub containment: Containment,
    pub cgroup: Option<OsText>,
    pub size: Size,
    /// The boot in which it was started; see [`Identity::boot`].
    pub boot: u64,
    pub life: Life,
    pub started: Option<Started>,
    pub timeout: Option<Timeout>,
    pub stop: Option<Stop>,
    pub freeze: Freeze,
    /// The latest restart that was asked of it.
    #[serde(default)]
    pub restart: Option<Restart>,
    /// The last line of output, and how many bytes there were, once it has ended.
    pub preview: Option<String>,
    pub log_end: Offset,
    /// Whether the kernel confirmed its end.
    #[serde(default)]
    pub verified: bool,
    /// Whether a stop had to kill any of its processes.
    #[serde(default)]
    pub forced: bool,
    /// About how many bytes of an unfinished line its tty holds.
    #[serde(default)]
    pub open_line: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Containment {
    Cgroup,
    Subreaper,
    Scan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub cols: u16,
    pub rows: u16,
}

impl Default for Size {
    fn default() -> Self {
        Self { cols: 120, rows: 30 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub at: Moment,
    pub pid: i32,
    /// Unknown if the command was gone before it could be looked at.
    pub identity: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timeout {
    pub total: Duration,
    pub clock: Countdown,
}

impl Timeout {
    pub fn new(total: Duration) -> Self {
        Self { total, clock: Countdown::Still { left: total } }
    }
}

/// A restart, by its request id. A client repeats that request if the daemon dies, so a cancellation is stored too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Restart {
    Pending(String),
    Cancelled(String),
}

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
    Lost,
}

/// "The command exited" and "no process is left" are separate facts. The exit is unknown if the keeper vanished first.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    Held,
    Running,
    Lingering { exit: Option<Exit> },
    Ended { exit: Option<Exit>, reason: EndReason, at: Moment },
}

#[derive(Clone, Copy, Debug)]
pub enum Happening {
    Started,
    CommandExited(Exit),
    KeeperVanished,
    /// No process is left; `stop` says why a stop was under way, if one was.
    Emptied {
        at: Moment,
        stop: Option<EndReason>,
    },
}

impl Life {
    /// Keepers repeat themselves, so old news changes nothing.
    pub fn after(self, happening: Happening) -> Self {
        use Happening::*;
        use Life::*;
        let ended = |exit: Option<Exit>, at, stop: Option<EndReason>| {
            let unasked = if exit.is_some() { EndReason::Exit } else { EndReason::Lost };
            Ended { exit, reason: stop.unwrap_or(unasked), at }
        };
        match (self, happening) {
            (Held, Started) => Running,
            (Held | Running, CommandExited(exit)) => Lingering { exit: Some(exit) },
            (Held | Running, KeeperVanished) => Lingering { exit: None },
            (Held | Running, Emptied { at, stop }) => ended(None, at, stop),
            (Lingering { exit }, Emptied { at, stop }) => ended(exit, at, stop),
            (Running, Started) | (Lingering { .. }, Started | CommandExited(_) | KeeperVanished) => self,
            (Ended { .. }, Started | CommandExited(_) | KeeperVanished | Emptied { .. }) => self,
        }
    }

    pub fn exit(self) -> Option<Exit> {
        match self {
            Self::Held | Self::Running => None,
            Self::Lingering { exit } | Self::Ended { exit, .. } => exit,
        }
    }

    pub fn ended_at(self) -> Option<Moment> {
        match self {
            Self::Held | Self::Running | Self::Lingering { .. } => None,
            Self::Ended { at, .. } => Some(at),
        }
    }

    pub fn command_is_over(self) -> bool {
        matches!(self, Self::Lingering { .. } | Self::Ended { .. })
    }

    /// Whether the command went wrong by itself, rather than succeed or be stopped.
    pub fn is_failure(self) -> bool {
        match self {
            Self::Held | Self::Running | Self::Lingering { exit: None } => false,
            Self::Lingering { exit } | Self::Ended { exit, reason: EndReason::Exit | EndReason::Lost, .. } => {
                exit != Some(Exit::Code(0))
            }
            Self::Ended { .. } => false,
        }
    }
}

impl Terminal {
    /// One that has not started, in no thread and with no options.
    pub fn new(id: TerminalId, command: Vec<OsText>, cwd: OsText, workspace: OsText, boot: u64) -> Self {
        Self {
            id,
            sequence: 0,
            name: None,
            labels: BTreeMap::new(),
            command,
            cwd,
            workspace,
            thread: None,
            turn: None,
            holder: None,
            request_id: None,
            containment: Containment::Scan,
            cgroup: None,
            size: Size::default(),
            boot,
            life: Life::Held,
            started: None,
            timeout: None,
            stop: None,
            freeze: Freeze::Thawed,
            restart: None,
            preview: None,
            log_end: Offset::START,
            verified: false,
            forced: false,
            open_line: 0,
        }
    }

    pub fn is_being_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(Stop::is_under_way)
    }

    /// What clients are told. `suspended` is whether something other than termd has stopped the command.
    pub fn state(&self, suspended: bool) -> TerminalState {
        use EndReason::*;
        match self.life {
            Life::Ended { reason: Exit, .. } => TerminalState::Exited,
            Life::Ended { reason: Lost, .. } => TerminalState::Lost,
            Life::Ended { reason: Stop | Timeout | Lease | Interrupt, .. } => TerminalState::Stopped,
            Life::Held | Life::Running | Life::Lingering { .. } if self.stop.is_some() => TerminalState::Stopping,
            Life::Held => TerminalState::Held,
            Life::Running | Life::Lingering { .. } if self.freeze.is_paused() => TerminalState::Paused,
            Life::Lingering { .. } => TerminalState::Lingering,
            Life::Running if suspended => TerminalState::Suspended,
            Life::Running => TerminalState::Running,
        }
    }

    pub fn command_line(&self) -> String {
        self.command.iter().map(OsText::lossy).collect::<Vec<_>>().join(" ")
    }

    /// The file name of what it runs.
    pub fn program(&self) -> String {
        self.command.first().and_then(|program| program.path().file_name()).unwrap_or_default().to_string_lossy().into()
    }

    /// What a later terminal that does the same job has in common with it: the place, and the name or else the command.
    pub fn role(&self) -> (OsText, String) {
        (self.workspace.clone(), self.name.clone().unwrap_or_else(|| self.command_line()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTIED: Happening = Happening::Emptied { at: Moment(1), stop: None };

    #[test]
    fn a_terminal_whose_keeper_vanished_is_lost_unless_its_exit_is_known() {
        let lost = Life::Running.after(Happening::KeeperVanished).after(EMPTIED);
        assert_eq!(lost, Life::Ended { exit: None, reason: EndReason::Lost, at: Moment(1) });
        let exited = Life::Running.after(Happening::CommandExited(Exit::Code(3))).after(Happening::KeeperVanished);
        assert_eq!(
            exited.after(EMPTIED),
            Life::Ended { exit: Some(Exit::Code(3)), reason: EndReason::Exit, at: Moment(1) }
        );
    }

    #[test]
    fn an_ended_terminal_never_changes() {
        let ended = Life::Held.after(Happening::Emptied { at: Moment(1), stop: Some(EndReason::Stop) });
        for happening in
            [Happening::Started, Happening::CommandExited(Exit::Code(0)), Happening::KeeperVanished, EMPTIED]
        {
            assert_eq!(ended.after(happening), ended);
        }
    }
}
