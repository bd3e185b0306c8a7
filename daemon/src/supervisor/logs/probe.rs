//! Waiting until a command succeeds in a terminal's cwd and environment.
//!
//! The keeper runs it as a member of the terminal, so a pause or a stop covers it. It is killed if the wait is given up.

use std::time::{Duration, Instant};

use termd_core::terminal::{Exit, Life};
use termd_keeper::protocol::{Order, Probed, SERVICES_VERSION};
use termd_proto::{Error, Result};

use crate::process::keeper::Conversation;
use crate::supervisor::state::Handle;

/// The time between two attempts doubles from the first of these to the second.
const DELAYS: (Duration, Duration) = (Duration::from_millis(25), Duration::from_millis(400));

/// Whether the command succeeded before the terminal ended.
pub(super) async fn succeeds(handle: &Handle, command: &str) -> Result<bool> {
    let (mut delay, began) = (DELAYS.0, Instant::now());
    loop {
        let status = handle
            .until(|status| {
                matches!(status.life, Life::Running | Life::Lingering { .. })
                    && !status.is_paused()
                    && !status.is_being_stopped
            })
            .await;
        if status.has_ended() {
            return Ok(false);
        } else if handle.keeper_version() < SERVICES_VERSION {
            return Err(Error::refused(format!("{} was started by termd 0.1, and cannot run a check", handle.id()))
                .hint(format!("`termctl restart {}` gives it a new keeper", handle.id())));
        }
        let probe = Order::Probe { command: command.into() };
        let attempt = async { Conversation::open(handle.folder()).await?.ask(&probe).await };
        match attempt.await {
            Some(Probed { wait_status: 0 }) => return Ok(true),
            Some(Probed { wait_status }) => handle.note_check(command, Exit::from_wait_status(wait_status as i32)),
            None => {}
        }
        tokio::time::sleep(super::wait::slowed(delay, began)).await;
        delay = DELAYS.1.min(delay * 2);
    }
}
