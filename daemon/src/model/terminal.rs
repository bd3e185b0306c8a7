//! A terminal's record, and the one function that moves it through its life.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use termd_proto::v1::TerminalState;

use super::adoption::Adopted;
use super::freeze::Freeze;
use super::ids::{TerminalId, ThreadId, TurnId};
use super::offset::Offset;
use super::options::{self, Options};
use super::rerun::Reruns;
use super::stop::Stop;
use super::time::{Countdown, Moment, PausedTime, Uptime};
use super::window::{Pixels, WindowFacts};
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
    #[serde(default, skip_serializing_if = "Options::is_default")]
    pub options: Options,
    #[serde(default)]
    pub assigned_port: Option<u16>,
    #[serde(default)]
    pub reruns: Reruns,
    /// Set if an agent ran it, and not termd.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Adopted>,
    /// Of its latest window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Box<WindowFacts>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pixels: Option<Pixels>,
    /// The last that a program set, once it has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_output: Option<Moment>,
    /// Set once it has been run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_start: Option<Moment>,
    /// Of its present silence.
    #[serde(default, skip_serializing_if = "PausedTime::is_none")]
    pub paused_time: PausedTime,
    /// Whether it has been ordered to stop. If it is live after that, it has only what the stop spared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_stopped: bool,
    /// The terminal whose place and name it took while that was still live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predecessor: Option<TerminalId>,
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

#[derive(Clone, Copy, Debug)]
pub enum Happening {
    Started,
    CommandExited(Exit),
    /// As `CommandExited`, where its policy wants another run.
    RunEnded(Exit),
    RerunsCancelled,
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
            (Held | Running, RunEnded(exit)) => Restarting { exit, due: None },
            (Held | Running | Restarting { .. }, KeeperVanished) => Lingering { exit: None },
            (Held | Running, Emptied { at, stop }) => ended(None, at, stop),
            (Restarting { exit, .. }, RerunsCancelled) => Lingering { exit: Some(exit) },
            (Restarting { exit, .. }, Emptied { at, stop }) => ended(Some(exit), at, stop),
            (Lingering { exit }, Emptied { at, stop }) => ended(exit, at, stop),
            (Held | Running, RerunsCancelled) | (Running, Started) => self,
            (Restarting { .. }, Started | CommandExited(_) | RunEnded(_)) => self,
            (Lingering { .. }, Started | CommandExited(_) | RunEnded(_) | RerunsCancelled | KeeperVanished) => self,
            (Ended { .. }, _) => self,
        }
    }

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
            options: Options::default(),
            assigned_port: None,
            reruns: Reruns::default(),
            adopted: None,
            window: None,
            pixels: None,
            title: None,
            last_output: None,
            first_start: None,
            paused_time: PausedTime::default(),
            was_stopped: false,
            predecessor: None,
        }
    }

    /// The terminal in which the agent that ran it runs.
    pub fn host(&self) -> Option<&TerminalId> {
        self.adopted.as_ref()?.host.as_ref()
    }

    /// An adopted command's exit status is unknown, so it never counts as one.
    pub fn has_failed(&self) -> bool {
        self.adopted.is_none() && self.life.is_failure()
    }

    pub fn is_being_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(Stop::is_under_way)
    }

    /// Whether a stop is to end it, or has failed to. One that only makes way for a rerun does not count.
    pub fn is_ending(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.terms().is_none_or(|terms| !terms.for_rerun))
    }

    /// Whether the command succeeded, and will be run again once what it started has ended by itself.
    pub fn is_awaiting_children(&self) -> bool {
        self.life == Life::Restarting { exit: Exit::Code(0), due: None } && !self.reruns.over_memory
    }

    /// Takes in the end of a run that lasted so long.
    pub fn command_exited(&mut self, exit: Exit, lasted: Duration) {
        if !matches!(self.life, Life::Held | Life::Running) {
            return;
        }
        // A command that could never be started is reported to its caller instead.
        let policy = self.options.rerun.filter(|_| self.started.is_some());
        let next = policy.and_then(|policy| self.reruns.after_run(policy, exit == Exit::Code(0), lasted));
        self.life =
            self.life.after(if next.is_some() { Happening::RunEnded(exit) } else { Happening::CommandExited(exit) });
        self.reruns = next.unwrap_or(self.reruns);
    }

    /// Whether a restart policy is still in force.
    pub fn will_run_again(&self) -> bool {
        self.options.rerun.is_some() && !self.reruns.cancelled && !self.life.command_is_over()
    }

    pub fn cancel_reruns(&mut self) {
        self.reruns.cancelled = self.options.rerun.is_some();
        self.life = self.life.after(Happening::RerunsCancelled);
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

    /// The command as it runs, with its port filled in.
    pub fn words(&self) -> Vec<String> {
        let word = |word: &OsText| match self.assigned_port {
            Some(port) => OsText(options::fill_port(&word.0, port)).lossy(),
            None => word.lossy(),
        };
        self.command.iter().map(word).collect()
    }

    pub fn command_line(&self) -> String {
        self.command.iter().map(OsText::lossy).collect::<Vec<_>>().join(" ")
    }

    /// Its id with its name, for a message.
    pub fn label(&self) -> String {
        match &self.name {
            Some(name) => format!("{} ({})", self.id, termd_proto::text::fit(name, 40)),
            None => self.id.0.clone(),
        }
    }

    /// The file name of what it runs.
    pub fn program(&self) -> String {
        if self.adopted.is_some() {
            return self.command_line().split_whitespace().next().unwrap_or_default().rsplit('/').take(1).collect();
        }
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
