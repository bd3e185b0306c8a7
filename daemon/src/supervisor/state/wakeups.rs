//! How a change reaches the tasks that have to act on it, in rooms that the state knows nothing of.

use std::sync::Arc;

use parking_lot::Mutex;
use termd_core::Identity;
use tokio::sync::{Notify, watch};

use super::Handle;
use super::attendance::{Attendance, Notice};

#[derive(Default)]
pub struct Wakeups {
    pub(super) changes: watch::Sender<()>,
    pub(super) reconcile: Notify,
    pub(super) retention: Notify,
    pub(super) activity: Notify,
    pub(super) backlog: Notify,
    new_holders: Queue<Identity>,
    notices: Queue<Notice>,
    newcomers: Queue<Arc<Handle>>,
    pub attendance: Attendance,
}

impl Wakeups {
    /// Changes when a pause, a freeze, a thread, a question or a holder does.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Returns when some terminal's processes may disagree with the tokens.
    pub async fn reconcile_due(&self) {
        self.reconcile.notified().await;
    }

    /// Returns when a terminal has ended.
    pub async fn retention_due(&self) {
        self.retention.notified().await;
    }

    /// Returns when a terminal has started or printed, so that its last line or its ports may have changed.
    pub async fn activity(&self) {
        self.activity.notified().await;
    }

    pub fn note_activity(&self) {
        self.activity.notify_one();
    }

    /// Returns processes that something has been tied to, and whose exit nobody waits for yet.
    pub async fn new_holders(&self) -> Vec<Identity> {
        self.new_holders.take().await
    }

    /// Returns what the user is to be told of.
    pub async fn notices(&self) -> Vec<Notice> {
        self.notices.take().await
    }

    /// Returns terminals that have become live in this daemon, whoever started them.
    pub async fn newcomers(&self) -> Vec<Arc<Handle>> {
        self.newcomers.take().await
    }

    pub(super) fn add_newcomer(&self, handle: Arc<Handle>) {
        self.newcomers.push(handle);
    }

    pub fn add_notice(&self, notice: Notice) {
        self.notices.push(notice);
    }

    pub(super) fn add_holder(&self, process: Identity) {
        self.new_holders.push(process);
    }
}

/// Items for one task, which takes all that there are each time.
struct Queue<T>(Mutex<Vec<T>>, Notify);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self(Mutex::default(), Notify::new())
    }
}

impl<T> Queue<T> {
    fn push(&self, item: T) {
        self.0.lock().push(item);
        self.1.notify_one();
    }

    async fn take(&self) -> Vec<T> {
        self.1.notified().await;
        std::mem::take(&mut self.0.lock())
    }
}
