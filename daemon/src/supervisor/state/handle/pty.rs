//! A terminal's pty, and who may type into it.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Handle;
use crate::process::pty::Master;

/// How long a program waits for what only a window that is on its way can tell it.
const WINDOW_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) struct Pty {
    /// This is there from the keeper's first report until the terminal's end.
    master: Mutex<Option<Arc<Master>>>,
    /// Whoever is typing has this locked.
    typing: tokio::sync::Mutex<Typing>,
    /// When a window came or was announced, until it has said what it supports.
    window_expected: Mutex<Option<Instant>>,
}

pub struct Typing {
    /// The length of the line that has no end yet.
    pub open_line: usize,
    /// When a client last sent text, as opposed to keys.
    pub last_text: Option<Instant>,
}

impl Pty {
    pub fn new(open_line: usize) -> Self {
        let typing = tokio::sync::Mutex::new(Typing { open_line, last_text: None });
        Self { master: Mutex::default(), typing, window_expected: Mutex::default() }
    }
}

impl Handle {
    fn pty(&self) -> Result<&Pty> {
        self.pty.as_ref().ok_or_else(|| self.abilities.refusal(&self.id))
    }

    pub fn check_has_pty(&self) -> Result<()> {
        self.pty().map(drop)
    }

    pub fn set_pty(&self, master: OwnedFd) {
        if let Some(pty) = &self.pty {
            *pty.master.lock() = Some(Arc::new(Master(master)));
        }
    }

    pub fn close_pty(&self) {
        if let Some(pty) = &self.pty {
            *pty.master.lock() = None;
        }
    }

    pub fn check_is_unpaused(&self) -> Result<()> {
        if self.now().is_paused() {
            let error = Error::new(ErrorReason::Paused, format!("{} is paused; nothing was sent", self.id));
            return Err(error.hint("`termctl pauses` shows who holds it"));
        }
        Ok(())
    }

    /// The pty, if the terminal can take input now.
    pub fn unpaused_master(&self) -> Result<Arc<Master>> {
        self.check_has_pty().and(self.check_is_unpaused())?;
        self.master()
    }

    /// The process group that has the keyboard. With no pty, that of the command.
    pub fn foreground(&self, command: Option<i32>) -> Result<Option<i32>> {
        match self.pty {
            None if self.now().has_ended() => Err(self.ended_error()),
            None => Ok(command),
            Some(_) => Ok(self.master()?.foreground()),
        }
    }

    pub fn master(&self) -> Result<Arc<Master>> {
        let (id, status) = (&self.id, self.now());
        let stop = || format!("`termctl stop {id}` ends what is left of it");
        match self.pty()?.master.lock().clone() {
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
    pub async fn lock_typing(&self) -> Result<tokio::sync::MutexGuard<'_, Typing>> {
        Ok(self.pty()?.typing.lock().await)
    }

    /// Says whether a window is on its way that has yet to tell what it supports.
    pub fn expect_window(&self, is_expected: bool) {
        if let Some(pty) = &self.pty {
            *pty.window_expected.lock() = is_expected.then(Instant::now);
        }
    }

    /// Returns once a window that is on its way has said what it supports, or has had its time.
    pub async fn await_window(&self) {
        let Some(pty) = &self.pty else { return };
        let is_over = || pty.window_expected.lock().is_none_or(|since| since.elapsed() > WINDOW_TIMEOUT);
        super::wait_briefly(WINDOW_TIMEOUT * 2, is_over).await;
    }
}
