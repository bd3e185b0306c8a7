//! The parts of a terminal that tasks use without the state's lock: its keeper, its pty, its processes and its status.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_keeper::protocol::Order;
use termd_proto::v1::{ErrorReason, TerminalState};
use termd_proto::{Error, Result};
use tokio::sync::{OwnedMutexGuard, watch};

use super::{Live, State, Wakeups};
use crate::model::Identity;
use crate::model::adoption::terminal_marker;
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::terminal::{Containment, Life, Size, Terminal};
use crate::model::time::Moment;
use crate::output::log::{self, times};
use crate::output::text::reader::Source;
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;
use crate::process::pty::Pty;
use crate::process::tracker::Tracker;
use crate::process::{self, Group, Run};
use crate::supervisor::tasks::blocking;

/// The folder of terminals' folders, relative to the daemon's cwd.
pub const TERMINALS: &str = "terminals";
/// How long a program waits for what only a window that is on its way can tell it.
const WINDOW_PATIENCE: Duration = Duration::from_millis(500);
/// How long a call waits for the output so far to be scanned.
const SCAN_PATIENCE: Duration = Duration::from_millis(100);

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

pub struct Typing {
    /// The length of the line that has no end yet.
    pub open_line: usize,
    /// When a client last sent text, as opposed to keys.
    pub last_text: Option<Instant>,
}

/// What the output has said up to some offset.
#[derive(Clone, Default)]
pub struct Scanned {
    pub end: Offset,
    pub title: Option<String>,
    /// Whether the program has asked for the cursor keys' other encoding.
    pub application_cursor: bool,
    pub bracketed_paste: bool,
}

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
    pub fn check_is_started(&self) -> Result<()> {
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
        self.check_is_started()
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

    // Its status.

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

    pub(super) fn publish(&self, live: &Live) {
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

    // Its keeper.

    pub fn link(&self) -> Option<&Link> {
        self.link.as_ref()
    }

    pub fn tell(&self, orders: &[Order]) {
        if let Some(link) = &self.link {
            link.send(orders);
        }
    }

    pub fn keeper(&self) -> Option<Identity> {
        *self.keeper.lock()
    }

    /// From here on its processes can be found, whether or not the keeper answers.
    pub fn set_keeper(&self, pid: i32) {
        let keeper = process::inspect(pid).map(|keeper| keeper.id);
        *self.keeper.lock() = keeper;
        let mut group = self.group.lock();
        group.keeper = keeper;
        if let Some(search) = &mut group.search {
            (search.session, search.marker) = (Some(pid), Some(self.marker));
            search.since = keeper.map_or(0, |keeper| keeper.start);
        }
    }

    /// The version of the protocol that it speaks.
    pub fn keeper_version(&self) -> u64 {
        self.keeper_version.load(Ordering::Relaxed)
    }

    pub fn set_keeper_version(&self, version: u64) {
        self.keeper_version.store(version, Ordering::Relaxed);
    }

    /// Returns who the keeper was.
    pub fn forget_keeper(&self) -> Option<Identity> {
        self.close_pty();
        self.keeper.lock().take()
    }

    /// A keeper that somebody has suspended could start, read and confirm nothing.
    pub fn continue_keeper(&self) {
        if let Some(keeper) = self.keeper().and_then(process::current).filter(|keeper| keeper.run == Run::Stopped) {
            let _ = process::signal(keeper.id, libc::SIGCONT);
        }
    }

    // Its pty.

    pub fn set_pty(&self, master: OwnedFd) {
        *self.pty.lock() = Some(Arc::new(Pty(master)));
    }

    pub fn close_pty(&self) {
        *self.pty.lock() = None;
    }

    pub fn check_is_unpaused(&self) -> Result<()> {
        if self.now().is_paused() {
            let error = Error::new(ErrorReason::Paused, format!("{} is paused; nothing was sent", self.id));
            return Err(error.hint("`termctl pauses` shows who holds it"));
        }
        Ok(())
    }

    /// The pty, if the terminal can take input now.
    pub fn unpaused_pty(&self) -> Result<Arc<Pty>> {
        self.check_has_pty().and(self.check_is_unpaused())?;
        self.pty()
    }

    /// The process group that has the keyboard. With no pty, that of the command.
    pub fn foreground(&self, command: Option<i32>) -> Result<Option<i32>> {
        match self.has_pipes {
            true if self.now().has_ended() => Err(self.ended_error()),
            true => Ok(command),
            false => Ok(self.pty()?.foreground()),
        }
    }

    pub fn pty(&self) -> Result<Arc<Pty>> {
        self.check_has_pty()?;
        let (id, status) = (&self.id, self.now());
        let stop = || format!("`termctl stop {id}` ends what is left of it");
        match self.pty.lock().clone() {
            Some(pty) => Ok(pty),
            None if status.has_ended() => Err(self.ended_error()),
            None if !status.has_reported => {
                Err(Error::refused(format!("the keeper of {id} does not answer")).hint(stop()))
            }
            None => {
                Err(Error::new(ErrorReason::Ended, format!("{id} lost its pty when its keeper was killed"))
                    .hint(stop()))
            }
        }
    }

    pub fn ended_error(&self) -> Error {
        let id = &self.id;
        Error::new(ErrorReason::Ended, format!("{id} has ended")).hint(format!("`termctl restart {id}` runs it again"))
    }

    /// Waits for the turn to type.
    pub async fn lock_typing(&self) -> tokio::sync::MutexGuard<'_, Typing> {
        self.typing.lock().await
    }

    // Its output, and its windows.

    pub fn source(&self) -> Source {
        Source { folder: self.folder.clone(), size: self.now().size }
    }

    pub fn scanned(&self) -> Scanned {
        self.scanned.lock().clone()
    }

    pub fn set_scanned(&self, scanned: Scanned) {
        *self.scanned.lock() = scanned;
    }

    /// As `scanned`, once that covers all the output so far. The scan is a moment behind at most.
    pub async fn fully_scanned(&self) -> Scanned {
        let end = if self.is_adopted { Offset::START } else { self.log_end() };
        wait_briefly(SCAN_PATIENCE, || self.scanned.lock().end >= end || self.now().has_ended()).await;
        self.scanned()
    }

    pub fn expect_window(&self) {
        *self.window_expected.lock() = Some(Instant::now());
    }

    pub fn window_has_answered(&self) {
        *self.window_expected.lock() = None;
    }

    /// Returns once a window that is on its way has said what it supports, or has had its time.
    pub async fn await_window(&self) {
        let is_over = || self.window_expected.lock().is_none_or(|since| since.elapsed() > WINDOW_PATIENCE);
        wait_briefly(WINDOW_PATIENCE * 2, is_over).await;
    }
}

/// For waits that are rare and short, and not worth a channel in every terminal.
async fn wait_briefly(patience: Duration, is_over: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_over() && began.elapsed() < patience {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
