//! A terminal's processes, and who may signal them.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Handle;
use crate::process::Process;
use crate::process::members::{Listing, Members};
use crate::supervisor::tasks::blocking;

/// The right to freeze, signal and thaw a terminal's processes, so that a stop and a pause never interleave.
pub struct SignalLock {
    handle: Arc<Handle>,
    guard: Option<OwnedMutexGuard<()>>,
}

impl SignalLock {
    pub fn handle(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for SignalLock {
    fn drop(&mut self) {
        // The freezer passes over a terminal that is locked, and may look at once, on another thread.
        drop(self.guard.take());
        self.handle.wakeups.reconcile.notify_one();
    }
}

impl Handle {
    /// A listing keeps this locked, so the daemon's own thread must not wait for it.
    pub fn members(&self) -> &Arc<Mutex<Members>> {
        &self.members
    }

    /// As `list_members`, for a thread that may wait.
    pub fn list_members_blocking(&self) -> Vec<Process> {
        self.members.lock().list().members
    }

    /// Works on the members, on a thread that may wait.
    pub async fn with_members<T: Send + 'static>(&self, work: impl FnOnce(&mut Members) -> T + Send + 'static) -> T {
        let members = self.members.clone();
        blocking(move || work(&mut members.lock())).await
    }

    /// Parents come before their children.
    pub async fn list_members(&self) -> Vec<Process> {
        self.with_members(|members| members.list().members).await
    }

    /// Returns when no process of the terminal can be found, with the last listing.
    pub async fn last_process_gone(&self) -> Listing {
        let mut was_empty = false;
        loop {
            // A member can also stop being one, by becoming a shared server or an entry of its own.
            let emptied = self.emptied.notified();
            let listing = self.with_members(Members::list).await;
            match listing.members.first() {
                Some(member) => tokio::select! {
                    () = self.settings.processes.exited(member.id) => {}
                    () = emptied => {}
                },
                // One empty listing can fall between a process and the successor that it forked.
                None if was_empty => return listing,
                None => {}
            }
            was_empty = listing.members.is_empty();
        }
    }

    pub async fn lock_signals(self: &Arc<Self>) -> SignalLock {
        SignalLock { guard: Some(self.signalling.clone().lock_owned().await), handle: self.clone() }
    }

    pub fn try_lock_signals(self: &Arc<Self>) -> Option<SignalLock> {
        Some(SignalLock { guard: Some(self.signalling.clone().try_lock_owned().ok()?), handle: self.clone() })
    }
}
