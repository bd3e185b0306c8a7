//! A terminal's keeper.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use termd_core::Identity;
use termd_core::kind::Tab;
use termd_keeper::protocol::{Order, VERSION};
use termd_proto::Result;

use super::Handle;
use crate::process::Run;
use crate::process::keeper::Link;

pub(super) struct Keeper {
    link: Link,
    /// The members have this too, but a listing keeps those locked.
    process: Mutex<Option<Identity>>,
    /// The version of the protocol that it speaks.
    version: AtomicU64,
    /// The last [`Order::Steer`] that it was given.
    steering: Mutex<Option<Order>>,
}

impl Keeper {
    pub fn new(link: Link) -> Self {
        Self { link, process: Mutex::default(), version: AtomicU64::new(VERSION), steering: Mutex::default() }
    }
}

impl Handle {
    /// Refuses what needs a keeper, for a terminal that never had one.
    pub fn check_has_keeper(&self) -> Result<()> {
        self.abilities.check_keeper(&self.id)
    }

    pub fn link(&self) -> Option<&Link> {
        self.keeper.as_ref().map(|keeper| &keeper.link)
    }

    pub fn tell(&self, orders: &[Order]) {
        if let Some(link) = self.link() {
            link.send(orders);
        }
    }

    /// Tells the keeper of a tab what it must know when no daemon runs.
    pub(super) fn steer_tab(&self, tab: Tab) {
        let status = self.now();
        let order = Order::Steer { is_paused: status.is_paused(), is_kept: tab.is_kept };
        if let Some(keeper) = self.keeper.as_ref().filter(|_| status.has_reported)
            && keeper.steering.lock().replace(order.clone()).as_ref() != Some(&order)
        {
            keeper.link.send(&[order]);
        }
    }

    pub fn keeper_process(&self) -> Option<Identity> {
        *self.keeper.as_ref()?.process.lock()
    }

    /// From here on the terminal's processes can be found, whether or not the keeper answers.
    pub fn set_keeper_process(&self, process: Option<Identity>) {
        if let Some(keeper) = &self.keeper {
            *keeper.process.lock() = process;
            self.members.lock().set_keeper(process);
        }
    }

    pub fn keeper_version(&self) -> u64 {
        self.keeper.as_ref().map_or(VERSION, |keeper| keeper.version.load(Ordering::Relaxed))
    }

    pub fn set_keeper_version(&self, version: u64) {
        if let Some(keeper) = &self.keeper {
            keeper.version.store(version, Ordering::Relaxed);
        }
    }

    /// Returns who the keeper was.
    pub fn forget_keeper(&self) -> Option<Identity> {
        self.close_pty();
        self.keeper.as_ref()?.process.lock().take()
    }

    /// A keeper that somebody has suspended could start, read and confirm nothing. This does not wait.
    pub fn continue_keeper(&self) {
        let (Some(keeper), table) = (self.keeper_process(), self.settings.processes) else { return };
        tokio::task::spawn_blocking(move || {
            if table.current(keeper).is_some_and(|keeper| keeper.run == Run::Stopped) {
                let _ = table.signal(keeper, libc::SIGCONT);
            }
        });
    }
}
