//! Writing a key to the pty directly, for as long as the daemon says that it would do no more than that.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use termd_keeper::{SOCKET_FILE, passing};

/// A keeper that takes longer has been stopped.
const TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Shortcut {
    /// The pty's master, once the keeper has been asked for it.
    pty: Option<Option<OwnedFd>>,
    /// How many requests the present stream has had.
    requests: u64,
    is_open: bool,
}

impl Shortcut {
    /// A key must not overtake a request.
    pub fn note_request(&mut self) {
        (self.requests, self.is_open) = (self.requests + 1, false);
    }

    pub fn open(&mut self, after_requests: u64, home: &Path, terminal: &str) {
        self.is_open = after_requests == self.requests;
        self.pty.get_or_insert_with(|| master_of(&home.join("terminals").join(terminal)));
    }

    pub fn close(&mut self) {
        self.is_open = false;
    }

    /// The daemon has to see pastes, sequences that may be the window's answers, and Ctrl-C.
    pub fn try_type(&self, keys: &[u8]) -> bool {
        let (Some(Some(pty)), &[key]) = (&self.pty, keys) else { return false };
        self.is_open && (b' '..=b'~').contains(&key) && rustix::io::write(pty, keys) == Ok(1)
    }
}

/// A keeper's first message to any client has the master.
fn master_of(folder: &Path) -> Option<OwnedFd> {
    let (keeper, mut master) = (UnixStream::connect(folder.join(SOCKET_FILE)).ok()?, None);
    keeper.set_read_timeout(Some(TIMEOUT)).ok()?;
    passing::receive(&keeper, &mut [0], &mut master).ok()?;
    master
}
