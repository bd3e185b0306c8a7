//! Waiting for an exit, a text, a port or quiet.

use std::time::Duration;

use regex::Regex;
use termd_proto::v1::{self, ErrorReason};
use termd_proto::{Error, Result};

use super::live::Handle;
use super::resolve::Access;
use super::{Caller, Supervisor, sleep_until};
use crate::model::offset::Offset;
use crate::model::time::{Countdown, Moment};
use crate::output::log::Cursor;
use crate::output::plain::Plain;

/// How much earlier text a match may reach back into.
const OVERLAP: usize = 16 << 10;
/// The kernel has no event for a new listening socket.
const PORT_POLL: Duration = Duration::from_millis(25);
const LINGER: Duration = Duration::from_millis(500);

pub struct Conditions {
    pub text: Option<Regex>,
    pub from: Offset,
    pub port: Option<u16>,
    pub idle: Option<Duration>,
    pub timeout: Option<Duration>,
    pub timeout_skips_pauses: bool,
    pub stop_at_failure: bool,
}

impl Supervisor {
    pub async fn wait(&self, caller: &Caller, terminal: &str, conditions: Conditions) -> Result<v1::WaitResponse> {
        let handle = self.find(caller, terminal, Access::Read)?;
        let Conditions { text, from, port, idle, timeout, timeout_skips_pauses, stop_at_failure } = conditions;
        let met = async {
            if text.is_none() && port.is_none() && idle.is_none() {
                return handle.until(|pulse| pulse.life.command_is_over()).await.life.command_is_over();
            }
            if let Some(text) = &text
                && !printed(&handle, text, from).await
            {
                return false;
            }
            if let Some(port) = port
                && !self.listens(&handle, port).await
            {
                return false;
            }
            if let Some(idle) = idle {
                falls_quiet(&handle, idle).await;
            }
            true
        };
        let expiry = async {
            match timeout {
                Some(timeout) if timeout_skips_pauses => unpaused(&handle, timeout).await,
                timeout => sleep_until(timeout.map(|timeout| Moment::now().plus(timeout))).await,
            }
        };
        let satisfied = tokio::select! {
            biased;
            satisfied = met => satisfied,
            () = has_failed(&handle), if stop_at_failure => false,
            () = expiry => {
                let error = Error::new(ErrorReason::TimedOut, format!("timed out waiting for {}, which is left as it is", handle.id));
                return Err(error.hint(format!("`termctl logs {}` shows its output", handle.id)));
            }
        };
        if text.is_some() {
            self.refresh_ports().await;
        }
        Ok(v1::WaitResponse { terminal: Some(self.lock().describe(&handle.id)?), satisfied })
    }

    async fn listens(&self, handle: &Handle, port: u16) -> bool {
        loop {
            self.refresh_ports().await;
            let Some(open) = self.lock().live.get(&handle.id).map(|live| live.ports.contains(&port)) else {
                return false;
            };
            if open {
                return true;
            }
            tokio::time::sleep(PORT_POLL).await;
            handle.until(|pulse| !pulse.is_paused()).await;
        }
    }
}

/// Returns once the command has failed and something lingers. After a terminal's end the conditions decide.
async fn has_failed(handle: &Handle) {
    handle.until(|pulse| pulse.life.is_failure()).await;
    // Its last output is still being searched, and most terminals end a moment after their command.
    if tokio::time::timeout(LINGER, handle.ended()).await.is_ok() {
        std::future::pending().await
    }
}

async fn printed(handle: &Handle, pattern: &Regex, from: Offset) -> bool {
    let mut end = handle.log_end();
    let (mut cursor, mut plain, mut text) = (Cursor::new(&handle.folder, from), Plain::default(), String::new());
    loop {
        while let Some(piece) = cursor.read(end) {
            plain.feed(&piece.bytes, &mut text);
            let settled = text.len();
            text += &plain.unfinished();
            if pattern.is_match(&text) {
                return true;
            }
            text.truncate(settled);
            // Cut at a line's start where there is one, so that `^` keeps its meaning.
            let cut = text.floor_char_boundary(settled.saturating_sub(OVERLAP));
            text.drain(..text[..cut].rfind('\n').map_or(cut, |at| at + 1));
            if cursor.offset < end {
                tokio::task::yield_now().await;
            }
        }
        let pulse = handle.until(|pulse| pulse.log_end > end).await;
        if pulse.log_end <= end {
            return false;
        }
        end = pulse.log_end;
    }
}

/// A terminal that has ended is quiet for good.
async fn falls_quiet(handle: &Handle, quiet: Duration) {
    loop {
        let end = handle.now().log_end;
        tokio::select! {
            pulse = handle.until(|pulse| pulse.log_end > end) => if pulse.has_ended() { return },
            () = unpaused(handle, quiet) => return,
        }
    }
}

/// Returns once the terminal has spent this long not paused.
async fn unpaused(handle: &Handle, time: Duration) {
    let (mut clock, mut pulses) = (Countdown::Still { left: time }, handle.pulse.subscribe());
    loop {
        let paused = handle.now().is_paused();
        clock.set_running(!paused, Moment::now());
        tokio::select! {
            () = sleep_until(clock.deadline()) => return,
            _ = pulses.wait_for(|pulse| pulse.is_paused() != paused) => {}
        }
    }
}
