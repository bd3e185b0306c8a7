//! The operations. All state is behind one lock that is never held across an await, so each step that reads and
//! changes it is atomic. An operation of several steps runs as a task of its own, and outlives its caller.

mod admit;
mod answer;
mod attach;
mod audit;
mod coverage;
mod create;
mod descriptors;
mod events;
mod freezer;
mod gate;
mod input;
mod kill_tree;
mod lease;
mod lifecycle;
mod list;
mod live;
mod logs;
mod observe;
mod owner;
mod page;
mod pause;
mod preview;
mod questions;
mod recover;
mod resolve;
mod resume;
mod retention;
mod screens;
mod start;
mod status;
mod stop;
mod strike;
mod suggest;
mod tabs;
mod threads;
mod timeout;
mod turns;
mod view;
mod viewer;
mod wait;
mod workspace;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use termd_proto::{Error, Paths, Result};
use tokio::sync::{Notify, mpsc, watch};

pub use attach::{AttachInput, Attachment};
pub use descriptors::Claim;
pub use lease::HolderName;
pub use list::ListFilter;
pub use logs::LogQuery;
pub use observe::Observed;
pub use page::Page;
pub use pause::PauseOrder;
pub use resolve::{Caller, ScopeName};
pub use start::{Inheritance, StartOrder};
pub use stop::{StopMode, StopOrder};
pub use threads::ThreadChange;
pub use wait::Conditions;

use crate::config::Config;
use crate::model::Identity;
use crate::model::ids::{LeaseId, TerminalId, ThreadId};
use crate::model::pause::Pause;
use crate::model::terminal::{Containment, Terminal};
use crate::model::time::Moment;
use crate::process::cgroup::Cgroup;
use crate::process::ports::PortMap;
use crate::store::Store;
use live::Live;

pub struct Settings {
    pub paths: Paths,
    pub config: Config,
    pub containment: Containment,
    /// Where terminals' cgroups go.
    pub cgroups: Option<PathBuf>,
    pub keeper: PathBuf,
    pub open_files: u64,
}

impl Settings {
    fn cgroup_for(&self, id: &TerminalId) -> Option<Cgroup> {
        self.cgroups.as_ref().map(|base| Cgroup(base.join(format!("termd-{id}"))))
    }
}

/// There is one, and it lives as long as the process.
pub struct Supervisor {
    pub settings: Settings,
    state: Mutex<State>,
    /// Held while processes are being frozen or thawed, so that a stop and a pause never interleave their signals.
    freezer: tokio::sync::Mutex<()>,
    held: descriptors::Held,
    ports: Arc<Mutex<PortMap>>,
    /// Something ended, so retention may have work.
    untidy: Notify,
    /// Something started or printed, so previews and ports may have changed.
    stirred: Notify,
    /// A client asked the daemon to end.
    pub dismissed: Notify,
}

struct State {
    store: Store,
    live: BTreeMap<TerminalId, Live>,
    /// Ended terminals that the store could not take yet, for want of space.
    unsaved: HashMap<TerminalId, Terminal>,
    last_sequence: i64,
    /// Terminals whose restart is waiting for them to end.
    restarting: HashSet<TerminalId>,
    pauses: Vec<Pause>,
    leases: HashMap<LeaseId, lease::Lease>,
    /// The holders whose exit a task is waiting for.
    watched: HashSet<Identity>,
    /// How many calls wait at each thread's gate.
    gated: HashMap<ThreadId, usize>,
    events: events::EventLog,
    /// Rung when a pause, a turn, a question or a gate changes.
    bell: watch::Sender<()>,
}

/// Where a streaming call's messages go. It holds few, so a client that does not read holds up only its own task.
pub type Outbox<T> = mpsc::Sender<Result<T>>;

impl Supervisor {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Waits until `check` has an answer, asking again whenever the bell rings.
    async fn until<T>(&self, mut check: impl FnMut(&mut State) -> Result<Option<T>>) -> Result<T> {
        let mut bell = self.lock().bell.subscribe();
        loop {
            if let Some(answer) = check(&mut self.lock())? {
                return Ok(answer);
            }
            let _ = bell.changed().await;
        }
    }

    /// Waits until no process is half frozen, and keeps it so for good. The daemon calls it last.
    pub async fn quiesce(&self) {
        std::mem::forget(self.freezer.lock().await);
    }
}

impl State {
    fn ring(&self) {
        self.bell.send_replace(());
    }
}

/// Runs work that blocks, off the daemon's one thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// Runs an operation to its end even if its caller goes away.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Error::failed("termd hit a bug").hint("termd.log has the details")))
}

/// For writes that must not hold up a stop or an exit. Memory stays right, and keepers tell the next daemon the rest.
fn best_effort<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("{}", error.message)).ok()
}

/// Sleeps until the moment, or for ever.
async fn sleep_until(moment: Option<Moment>) {
    match moment {
        Some(moment) => tokio::time::sleep(moment.since(Moment::now())).await,
        None => std::future::pending().await,
    }
}
