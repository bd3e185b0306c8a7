//! The parts of a terminal that tasks use without the state's lock: its members, its keeper, its pty, its log and its
//! status. A terminal need not have every part, and what needs a missing one is refused here.

mod keeper;
mod log;
mod members;
mod pty;
mod status;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::ids::TerminalId;
use termd_core::terminal::{Abilities, Terminal};
use tokio::sync::watch;

use super::{Settings, State, Wakeups};
use crate::clock::Clock;
use crate::process::ProcessTable;
use crate::process::keeper::Link;
use crate::process::members::Members;
use crate::supervisor::tasks::wait_briefly;

pub(super) use log::FinishedFile;
pub use log::{Fetched, Following, LogSource, Scanned};
pub use members::SignalLock;
pub use pty::Typing;
pub use status::Status;

pub struct Handle {
    id: TerminalId,
    folder: PathBuf,
    abilities: Abilities,
    members: Arc<Mutex<Members>>,
    /// This is notified whenever a listing finds no member.
    emptied: Arc<tokio::sync::Notify>,
    /// Whoever freezes, signals or thaws the members has this locked.
    signalling: Arc<tokio::sync::Mutex<()>>,
    keeper: Option<keeper::Keeper>,
    pty: Option<pty::Pty>,
    log: log::Log,
    status: watch::Sender<Status>,
    settings: Arc<Settings>,
    wakeups: Arc<Wakeups>,
}

/// What a terminal's origin gives it.
pub struct Parts {
    pub members: Members,
    /// The connection to its keeper, if it has one that is alive.
    pub link: Option<Link>,
    /// Where its log comes from, unless a keeper writes that.
    pub log_source: Option<Box<dyn LogSource>>,
}

impl Parts {
    /// The parts of a terminal that has ended.
    pub fn none(table: &'static dyn ProcessTable) -> Self {
        Self { members: Members::new(table), link: None, log_source: None }
    }
}

impl Handle {
    pub(super) fn new(state: &State, record: &Terminal, parts: Parts) -> Self {
        Self {
            id: record.id.clone(),
            folder: state.settings.folder_of(&record.id),
            abilities: record.abilities(),
            emptied: parts.members.emptied(),
            members: Arc::new(Mutex::new(parts.members)),
            signalling: Arc::default(),
            keeper: parts.link.map(keeper::Keeper::new),
            pty: (record.abilities() == Abilities::Pty).then(|| pty::Pty::new(record.open_line())),
            log: log::Log::new(parts.log_source),
            status: watch::Sender::new(Status::of(record)),
            settings: state.settings.clone(),
            wakeups: state.wakeups.clone(),
        }
    }

    pub fn id(&self) -> &TerminalId {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn clock(&self) -> &'static dyn Clock {
        self.settings.clock
    }
}
