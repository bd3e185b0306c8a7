//! Letting a keeper write a keystroke's echo to a window itself, which saves it the way through the daemon.
//!
//! The two take turns. From an invitation until the keeper's answer, the daemon writes nothing to the window.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::Duration;

use termd_core::offset::Offset;
use termd_keeper::protocol::{ECHO_VERSION, Echoed, Order, Report};

use super::keeper::Conversation;
use super::window::Window;

/// A keeper that takes longer to answer has been stopped, or has no room for another connection.
const TIMEOUT: Duration = Duration::from_millis(200);

/// A connection of one window's own, so that the keeper lets go of the window however the daemon ends.
pub struct Echo {
    keeper: Conversation,
    /// The pid of the window's client.
    viewer: u64,
    invited: bool,
    /// How many bytes the window has been given by the keeper, and the daemon has yet to come to.
    ahead: usize,
}

impl Echo {
    /// `None` if the terminal's keeper is gone, or is too old to echo.
    ///
    /// A client that resumes `from` an offset may have been echoed to since the last daemon told it that offset,
    /// which is then moved on.
    pub async fn connect(folder: &Path, viewer: i32, from: &mut Option<Offset>) -> Option<Self> {
        let keeper = Conversation::open(folder).await?;
        let mut echo = Self { keeper, viewer: viewer as u64, invited: false, ahead: 0 };
        let greeting: Report = tokio::time::timeout(TIMEOUT, echo.keeper.receive()).await.ok()??;
        if greeting.version < ECHO_VERSION || !echo.send(from.unwrap_or_default(), None) {
            return None;
        }
        let Echoed { length } = tokio::time::timeout(TIMEOUT, echo.keeper.receive()).await.ok()??;
        *from = from.map(|offset| offset.plus(length));
        Some(echo)
    }

    /// Says that the window shows all output before `offset`, and lets the keeper add what comes next.
    pub fn invite(&mut self, window: &Window, offset: Offset) {
        if !self.invited && self.ahead == 0 {
            self.invited = self.send(offset, Some(window.as_fd()));
        }
    }

    /// Takes the window back once there has been output, which is when the keeper answers.
    pub async fn take_turn(&mut self) {
        if self.invited {
            self.ahead = self.keeper.receive().await.map_or(0, |Echoed { length }| length as usize);
            self.invited = false;
        }
    }

    /// Moves past this much output, and returns how much of it the window has already.
    pub fn pass(&mut self, length: usize) -> usize {
        let shown = self.ahead.min(length);
        self.ahead -= shown;
        shown
    }

    /// Returns once the keeper has let go of the window, and forgotten how far it has got.
    pub async fn close(self) {
        if self.send(Offset::START, None) {
            let _ = tokio::time::timeout(TIMEOUT, self.keeper.close()).await;
        }
    }

    /// There are never more than two orders on the connection, so each fits whole.
    fn send(&self, offset: Offset, window: Option<BorrowedFd<'_>>) -> bool {
        self.keeper.send(&Order::Echo { viewer: self.viewer, offset: offset.0 }, window)
    }
}
