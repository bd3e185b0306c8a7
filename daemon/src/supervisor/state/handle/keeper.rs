//! A terminal's keeper.

use std::sync::atomic::Ordering;

use termd_keeper::protocol::Order;

use super::Handle;
use crate::model::Identity;
use crate::process::keeper::Link;
use crate::process::{self, Run};

impl Handle {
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
}
