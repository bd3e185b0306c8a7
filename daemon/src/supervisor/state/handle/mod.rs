//! The parts of a terminal that tasks use without the state's lock: its keeper, its pty, its processes and its status.

mod keeper;
mod output;
mod pty;
mod status;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use termd_proto::{Error, Result};
use tokio::sync::{OwnedMutexGuard, watch};

pub use output::Scanned;
pub use pty::Typing;
pub use status::Status;

use super::{State, Wakeups};
use crate::model::Identity;
use crate::model::adoption::terminal_marker;
use crate::model::ids::TerminalId;
use crate::model::terminal::{Containment, Life, Terminal};
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;
use crate::process::pty::Pty;
use crate::process::tracker::Tracker;
use crate::process::{self, Group};
use crate::supervisor::tasks::blocking;

/// The folder of terminals' folders, relative to the daemon's cwd.
pub const TERMINALS: &str = "terminals";

pub fn folder_of(id: &TerminalId) -> PathBuf {
    Path::new(TERMINALS).join(&id.0)
}

pub struct Handle {
    id: TerminalId,
    folder: PathBuf,
    /// What its processes have in their environment.
    marker: u64,
    is_adopted: bool,
    has_pipes: bool,
    /// The group's, which can be set while a listing has the group locked.
    cedes_to: Arc<OnceLock<Arc<Tracker>>>,
    link: Option<Link>,
    pty: Mutex<Option<Arc<Pty>>>,
    group: Arc<Mutex<Group>>,
    /// A copy of the group's, which can be read while a listing has the group locked.
    keeper: Mutex<Option<Identity>>,
    keeper_version: AtomicU64,
    status: watch::Sender<Status>,
    signalling: Arc<tokio::sync::Mutex<()>>,
    /// Locked by whoever is typing.
    typing: tokio::sync::Mutex<Typing>,
    scanned: Mutex<Scanned>,
    /// When a window that is to say what it supports came, or was announced, until it has.
    window_expected: Mutex<Option<Instant>>,
    wakeups: Arc<Wakeups>,
}

/// The right to freeze, signal and thaw a terminal's processes, so that a stop and a pause never interleave.
pub struct SignalLock {
    handle: Arc<Handle>,
    _guard: OwnedMutexGuard<()>,
}

impl SignalLock {
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for SignalLock {
    fn drop(&mut self) {
        // The reconciler passes over a terminal that is locked.
        self.handle.wakeups.reconcile.notify_one();
    }
}

impl Handle {
    pub(super) fn new(state: &State, record: &Terminal, link: Option<Link>) -> Self {
        // After a reboot the same path could be anybody's cgroup.
        let cgroup =
            record.cgroup.as_ref().filter(|_| record.boot == process::boot()).map(|it| Cgroup(it.path().into()));
        let search = (record.containment == Containment::Scan && link.is_some()).then(Default::default);
        let status = Status {
            revision: 0,
            state: record.state(false),
            life: record.life,
            size: record.size,
            log_end: record.log_end,
            last_output: record.last_output,
            is_being_stopped: record.is_being_stopped(),
            launched: record.life != Life::Held,
            has_reported: record.life.ended_at().is_some() || record.adopted.is_some(),
            verified: record.verified,
            failure: None,
        };
        let group = Group { cgroup, search, ..Group::default() };
        Self {
            id: record.id.clone(),
            folder: folder_of(&record.id),
            marker: terminal_marker(record.id.0.as_bytes(), state.settings.paths.home.as_os_str().as_encoded_bytes()),
            is_adopted: record.adopted.is_some(),
            has_pipes: record.options.pipe,
            cedes_to: group.cedes_to.clone(),
            link,
            pty: Mutex::default(),
            group: Arc::new(Mutex::new(group)),
            keeper: Mutex::default(),
            keeper_version: AtomicU64::new(termd_keeper::protocol::VERSION),
            status: watch::Sender::new(status),
            signalling: Arc::default(),
            typing: tokio::sync::Mutex::new(Typing { open_line: record.open_line, last_text: None }),
            scanned: Mutex::default(),
            window_expected: Mutex::default(),
            wakeups: state.wakeups.clone(),
        }
    }

    pub fn id(&self) -> &TerminalId {
        &self.id
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn marker(&self) -> u64 {
        self.marker
    }

    pub fn is_adopted(&self) -> bool {
        self.is_adopted
    }

    /// Refuses what needs a keeper, if an agent ran the command.
    pub fn check_is_not_adopted(&self) -> Result<()> {
        if !self.is_adopted {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} was run by an agent's own shell tool, so termd has no terminal for it",
            self.id
        ))
        .hint("it can be paused and stopped; for anything more, start it with `termctl run` or start_terminal"))
    }

    pub fn check_has_pty(&self) -> Result<()> {
        if self.has_pipes {
            let error = Error::refused(format!("{} was started with --pipe, so it has no pty and no screen", self.id));
            return Err(error.hint(format!("`termctl logs -f {}` shows its output", self.id)));
        }
        self.check_is_not_adopted()
    }

    /// Leaves the processes of adopted commands to their own entries.
    pub fn cede_to(&self, tracker: Arc<Tracker>) {
        let _ = self.cedes_to.set(tracker);
    }

    pub fn group(&self) -> &Arc<Mutex<Group>> {
        &self.group
    }

    /// Returns when no process of the terminal can be found.
    pub async fn last_process_gone(&self) {
        let mut empty_looks = 0;
        // One empty look can fall between a process and the successor that it forked.
        while empty_looks < 2 {
            let group = self.group.clone();
            match blocking(move || group.lock().list()).await.members.first() {
                Some(member) => {
                    empty_looks = 0;
                    process::exited(member.id).await;
                }
                None => empty_looks += 1,
            }
        }
    }

    pub async fn lock_signals(self: &Arc<Self>) -> SignalLock {
        SignalLock { _guard: self.signalling.clone().lock_owned().await, handle: self.clone() }
    }

    pub fn try_lock_signals(self: &Arc<Self>) -> Option<SignalLock> {
        Some(SignalLock { _guard: self.signalling.clone().try_lock_owned().ok()?, handle: self.clone() })
    }
}
