//! What the daemon holds in memory for a terminal.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use termd_keeper::protocol::Order;
use termd_keeper::{SOCKET_FILE, STATUS_FILE};
use termd_proto::v1::{ErrorReason, ProcessOutcome, TerminalState};
use termd_proto::{Error, Result};
use tokio::sync::watch;

use super::stop::Progress;
use super::{Settings, State, Supervisor, best_effort};
use crate::model::ids::TerminalId;
use crate::model::offset::Offset;
use crate::model::stop::StopIntent;
use crate::model::terminal::{Containment, Freeze, Life, Size, Terminal};
use crate::model::time::Moment;
use crate::output::log;
use crate::output::replay::Replay;
use crate::process::cgroup::Cgroup;
use crate::process::keeper::Link;
use crate::process::pty::Pty;
use crate::process::{self, Group};

/// The folder of terminals' folders, relative to the daemon's cwd.
pub const TERMINALS: &str = "terminals";

pub struct Live {
    pub record: Terminal,
    pub handle: Arc<Handle>,
    pub keeper_pid: Option<i32>,
    /// Whether the keeper has been told to go.
    pub launched: bool,
    pub frozen: Option<Frozen>,
    pub suspended: bool,
    /// Whether a task is waiting for its last process, because no keeper can vouch for that.
    pub trailed: bool,
    pub ports: Vec<u16>,
    /// The length of the log when `record.preview` was read from it.
    pub previewed: Offset,
    pub stop: Option<Progress>,
    /// A stop that joined the one under way, and does not spare all that it does.
    pub next_stop: Option<StopIntent>,
}

/// A freeze that has run to its end.
pub struct Frozen {
    /// What it could not reach.
    pub missed: Vec<ProcessOutcome>,
    /// Whether something else may have continued a process since, so that it must be done again.
    pub in_doubt: bool,
}

/// The parts of a terminal that tasks use without the state's lock.
pub struct Handle {
    pub id: TerminalId,
    pub folder: PathBuf,
    pub link: Option<Link>,
    pub pty: Mutex<Option<Arc<Pty>>>,
    pub group: Arc<Mutex<Group>>,
    pub pulse: watch::Sender<Pulse>,
    pub replay: Mutex<Replay>,
    /// Held by whoever is typing; the length of the line that has no end yet.
    pub typing: tokio::sync::Mutex<usize>,
    pub application_cursor: AtomicBool,
}

/// What tasks wait on.
#[derive(Clone, Debug)]
pub struct Pulse {
    /// Rises with every change but output.
    pub epoch: u64,
    pub state: TerminalState,
    pub life: Life,
    pub size: Size,
    pub log_end: Offset,
    /// Whether the keeper has reported, or is known to be gone.
    pub heard: bool,
    /// Whether the kernel confirmed that no process is left.
    pub verified: bool,
    /// Why the command could not be started.
    pub failure: Option<Box<Error>>,
}

impl Pulse {
    pub fn has_ended(&self) -> bool {
        self.state.has_ended()
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.state, TerminalState::Paused | TerminalState::Held)
    }
}

pub fn folder(id: &TerminalId) -> PathBuf {
    Path::new(TERMINALS).join(&id.0)
}

/// Removes a keeper's own files, and the folder too if there is no output in it.
pub fn clear_folder(folder: &Path) {
    for file in [STATUS_FILE, SOCKET_FILE] {
        let _ = std::fs::remove_file(folder.join(file));
    }
    let _ = std::fs::remove_dir(folder);
}

/// The environment entries by which a terminal's processes can be recognised.
pub fn marker(settings: &Settings, id: &TerminalId) -> Vec<OsString> {
    let mut home = OsString::from("TERMD_HOME=");
    home.push(&settings.paths.home);
    vec![format!("TERMD_TERMINAL={id}").into(), home]
}

impl Handle {
    pub fn new(settings: &Settings, record: &Terminal, link: Option<Link>) -> Self {
        let folder = folder(&record.id);
        // After a reboot the same path could be anybody's cgroup.
        let cgroup =
            record.cgroup.as_ref().filter(|_| record.boot == process::boot()).map(|it| Cgroup(it.path().into()));
        let search = (record.containment == Containment::Scan && link.is_some()).then(Default::default);
        let pulse = Pulse {
            epoch: 0,
            state: record.state(false, false),
            life: record.life,
            size: record.size,
            log_end: record.log_end,
            heard: link.is_none(),
            verified: record.verified,
            failure: None,
        };
        Self {
            id: record.id.clone(),
            replay: Mutex::new(Replay::new(&folder, settings.config.log_limit)),
            folder,
            link,
            pty: Mutex::default(),
            group: Arc::new(Mutex::new(Group { cgroup, search, ..Group::default() })),
            pulse: watch::Sender::new(pulse),
            typing: tokio::sync::Mutex::new(record.open_line),
            application_cursor: AtomicBool::new(false),
        }
    }

    pub fn tell(&self, orders: &[Order]) {
        if let Some(link) = &self.link {
            link.send(orders);
        }
    }

    pub fn now(&self) -> Pulse {
        self.pulse.borrow().clone()
    }

    /// Waits until the condition holds or the terminal has ended.
    pub async fn until(&self, mut condition: impl FnMut(&Pulse) -> bool) -> Pulse {
        let mut pulses = self.pulse.subscribe();
        let _ = pulses.wait_for(|pulse| pulse.has_ended() || condition(pulse)).await;
        self.now()
    }

    pub async fn ended(&self) {
        self.until(|_| false).await;
    }

    /// The length of the log at this instant. Reports of it are coalesced, and may be a little behind.
    pub fn log_end(&self) -> Offset {
        log::span(&self.folder).end.max(self.pulse.borrow().log_end)
    }

    /// The pty, if the terminal can take input or a signal now.
    pub fn awake_pty(&self) -> Result<Arc<Pty>> {
        if self.now().is_paused() {
            let error = Error::new(ErrorReason::Paused, format!("{} is paused; nothing was sent", self.id));
            return Err(error.hint("`termctl pauses` shows who holds it"));
        }
        self.open_pty()
    }

    pub fn open_pty(&self) -> Result<Arc<Pty>> {
        let id = &self.id;
        match self.pty.lock().clone() {
            Some(pty) => Ok(pty),
            None if self.now().state == TerminalState::Lingering => {
                let error = Error::new(ErrorReason::Ended, format!("{id} lost its pty when its keeper was killed"));
                Err(error.hint(format!("`termctl stop {id}` ends what is left of it")))
            }
            None => Err(self.ended_error()),
        }
    }

    pub fn ended_error(&self) -> Error {
        let id = &self.id;
        Error::new(ErrorReason::Ended, format!("{id} has ended")).hint(format!("`termctl restart {id}` runs it again"))
    }
}

impl Live {
    pub fn new(settings: &Settings, record: Terminal, link: Option<Link>) -> Self {
        Self {
            handle: Arc::new(Handle::new(settings, &record, link)),
            keeper_pid: None,
            launched: record.life != Life::Held,
            frozen: None,
            suspended: false,
            trailed: false,
            ports: Vec::new(),
            previewed: Offset::START,
            stop: None,
            next_stop: None,
            record,
        }
    }

    pub fn state(&self) -> TerminalState {
        self.record.state(self.frozen.is_some(), self.suspended)
    }

    /// Records that a freeze has begun or that the thaw is over. The terminal's timeout stands still in between.
    pub fn set_freeze(&mut self, freeze: Option<Freeze>) {
        if let Some(timeout) = &mut self.record.timeout {
            timeout.clock.set_running(freeze.is_none() && self.record.started.is_some(), Moment::now());
        }
        self.frozen.take_if(|_| freeze.is_none());
        self.record.freeze = freeze;
    }

    /// Has the next `reconcile` look at a frozen terminal again.
    pub fn doubt_freeze(&mut self) {
        if let Some(frozen) = &mut self.frozen {
            frozen.in_doubt = true;
        }
    }

    /// Tells waiting tasks how the terminal stands.
    pub fn beat(&self) {
        self.handle.pulse.send_modify(|pulse| {
            (pulse.state, pulse.life, pulse.size) = (self.state(), self.record.life, self.record.size);
            pulse.epoch += 1;
        });
    }
}

impl State {
    /// Stores the records of these live terminals, as far as the disk allows.
    pub fn save<'a>(&self, ids: impl IntoIterator<Item = &'a TerminalId>) {
        let mut terminals = ids.into_iter().filter_map(|id| self.live.get(id));
        best_effort(self.store.atomically(|| terminals.try_for_each(|live| self.store.update_terminal(&live.record))));
    }

    /// Tells tasks and clients that a live terminal changed.
    pub fn announce(&mut self, id: &TerminalId) {
        if let Some(live) = self.live.get(id) {
            live.beat();
        }
        self.publish_terminal(id);
    }

    /// The record of a terminal, live or ended.
    pub fn record(&self, id: &TerminalId) -> Result<Terminal> {
        match self.live.get(id).map(|live| &live.record).or(self.unsaved.get(id)) {
            Some(record) => Ok(record.clone()),
            None => self.store.terminal(id)?.ok_or_else(|| Error::not_found(format!("terminal {id} has been removed"))),
        }
    }

    /// Live terminals in order of creation.
    pub fn in_order(&self) -> Vec<&Live> {
        let mut terminals: Vec<_> = self.live.values().collect();
        terminals.sort_unstable_by_key(|live| live.record.sequence);
        terminals
    }
}

impl Supervisor {
    /// The handle of a live terminal, or one that reads what an ended terminal left.
    pub(super) fn handle(&self, state: &State, id: &TerminalId) -> Result<Arc<Handle>> {
        match state.live.get(id) {
            Some(live) => Ok(live.handle.clone()),
            None => Ok(Arc::new(Handle::new(&self.settings, &state.record(id)?, None))),
        }
    }
}
