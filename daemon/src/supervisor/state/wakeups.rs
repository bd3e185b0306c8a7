//! How a change reaches the tasks that have to act on it, in rooms that the state knows nothing of.

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::attendance::{Attendance, Notice};
use crate::model::Identity;

#[derive(Default)]
pub struct Wakeups {
    pub(super) changes: watch::Sender<()>,
    pub(super) reconcile: Notify,
    pub(super) retention: Notify,
    pub(super) activity: Notify,
    pub(super) backlog: Notify,
    new_holders: (Mutex<Vec<Identity>>, Notify),
    notices: (Mutex<Vec<Notice>>, Notify),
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
        self.new_holders.1.notified().await;
        std::mem::take(&mut self.new_holders.0.lock())
    }

    /// Returns what the user is to be told of.
    pub async fn notices(&self) -> Vec<Notice> {
        self.notices.1.notified().await;
        std::mem::take(&mut self.notices.0.lock())
    }

    pub(super) fn add_notice(&self, notice: Notice) {
        self.notices.0.lock().push(notice);
        self.notices.1.notify_one();
    }

    pub(super) fn add_holder(&self, process: Identity) {
        self.new_holders.0.lock().push(process);
        self.new_holders.1.notify_one();
    }
}
