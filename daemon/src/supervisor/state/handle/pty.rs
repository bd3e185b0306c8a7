//! A terminal's pty, and who may type into it.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Instant;

use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::Handle;
use crate::process::pty::Pty;

pub struct Typing {
    /// The length of the line that has no end yet.
    pub open_line: usize,
    /// When a client last sent text, as opposed to keys.
    pub last_text: Option<Instant>,
}

impl Handle {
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
}
