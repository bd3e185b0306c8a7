//! Waiting for an exit, a text, a port, a check or quiet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use regex::Regex;
use termd_core::offset::Offset;
use termd_core::terminal::{Exit, Life};
use termd_core::time::Countdown;
use termd_core::views::TerminalView;
use termd_output::log::{self, Cursor};
use termd_output::text::plain::Plain;
use termd_proto::v1::ErrorReason;
use termd_proto::{Error, Result};

use super::{Logs, probe};
use crate::process::Process;
use crate::process::ports::PortSearch;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::{Handle, Status};

/// How much earlier text a match may reach back into.
const OVERLAP: usize = 16 << 10;
/// The kernel has no event for a new listening socket.
const PORT_POLL: Duration = Duration::from_millis(25);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
/// How long a port may be open, with a process of the terminal that cannot be searched, before the wait gives up.
const UNREADABLE: Duration = Duration::from_secs(1);
/// How long a terminal whose command has failed gets to end.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Conditions {
    pub text: Option<Regex>,
    pub from: Offset,
    pub port: Option<u16>,
    pub command: Option<String>,
    pub idle: Option<Duration>,
    pub timeout: Option<Duration>,
    pub timeout_skips_pauses: bool,
    pub stop_at_failure: bool,
    /// Whether one run must meet them all, and still be the present one. Only its own output counts then.
    pub of_one_run: bool,
}

/// Where a search of the log begins.
#[derive(Clone, Copy)]
enum Beginning {
    At(Offset),
    /// On the line after termd's own, which is at this offset.
    AfterNotice(Offset),
}

impl Logs {
    /// Returns the terminal, and whether the conditions held before it ended.
    pub async fn wait(&self, caller: &Caller, terminal: &str, conditions: Conditions) -> Result<(TerminalView, bool)> {
        let handle = self.naming.handle_to_read(caller, terminal, Access::Read).await?;
        let _attending = self.state.wakeups().attendance.attend(handle.id());
        let needs_output = conditions.text.is_some() || conditions.idle.is_some();
        let _following = if needs_output { Some(handle.follow_log().await?) } else { None };
        if conditions.command.is_some() {
            handle.check_has_keeper()?;
        }
        let expiry = async {
            match conditions.timeout {
                Some(timeout) if conditions.timeout_skips_pauses => unpaused(&handle, timeout).await,
                timeout => {
                    self.state
                        .clock()
                        .sleep_until(timeout.map(|timeout| self.state.clock().uptime().plus(timeout)))
                        .await
                }
            }
        };
        let satisfied = tokio::select! {
            biased;
            satisfied = self.are_met(&handle, &conditions) => satisfied?,
            () = has_failed(&handle), if conditions.stop_at_failure => false,
            () = expiry => return Err(timed_out(&handle)),
        };
        if conditions.text.is_some() || conditions.port.is_some() || conditions.command.is_some() {
            self.listing.refresh_ports().await;
        }
        Ok((self.listing.describe(handle.id()).await?, satisfied))
    }

    pub(super) async fn are_met(&self, handle: &Arc<Handle>, conditions: &Conditions) -> Result<bool> {
        if !conditions.of_one_run {
            return self.are_met_from(handle, conditions, Beginning::At(conditions.from)).await;
        }
        loop {
            let run = handle.until(|status| !has_crashed(status)).await.reruns;
            let beginning =
                if run.total == 0 { Beginning::At(Offset::START) } else { Beginning::AfterNotice(run.notice_at) };
            let is_over = |status: &Status| has_crashed(status) || status.reruns.total != run.total;
            let next_run = async {
                if !is_over(&handle.until(is_over).await) {
                    std::future::pending().await
                }
            };
            tokio::select! {
                biased;
                () = next_run => {}
                are_met = self.are_met_from(handle, conditions, beginning) => return are_met,
            }
        }
    }

    async fn are_met_from(&self, handle: &Arc<Handle>, conditions: &Conditions, from: Beginning) -> Result<bool> {
        let Conditions { text, port, command, idle, .. } = conditions;
        if text.is_none() && port.is_none() && command.is_none() && idle.is_none() {
            return Ok(handle.until(|status| status.life.command_is_over()).await.life.command_is_over());
        }
        if let Some(text) = text
            && !printed(handle, text, from).await
        {
            return Ok(false);
        }
        if let Some(port) = port
            && !self.listens(handle, *port).await?
        {
            return Ok(false);
        }
        if let Some(command) = command
            && !probe::succeeds(handle, command).await?
        {
            return Ok(false);
        }
        if let Some(idle) = idle {
            falls_quiet(handle, *idle).await;
        }
        Ok(true)
    }

    async fn listens(&self, handle: &Arc<Handle>, port: u16) -> Result<bool> {
        let (mut unreadable_for, began) = (Duration::ZERO, Instant::now());
        while !handle.now().has_ended() {
            unreadable_for = match self.listing.search_port(handle.clone(), port).await {
                PortSearch::Found => return Ok(true),
                PortSearch::Elsewhere(Some(process)) if unreadable_for >= UNREADABLE => {
                    return Err(unreadable(port, &process));
                }
                PortSearch::Elsewhere(Some(_)) => unreadable_for + PORT_POLL,
                PortSearch::Elsewhere(None) | PortSearch::Closed => Duration::ZERO,
            };
            tokio::time::sleep(slowed(PORT_POLL, began)).await;
            handle.until(|status| !status.is_paused()).await;
        }
        Ok(false)
    }
}

/// The longer a wait has lasted, the less often it looks.
pub(super) fn slowed(delay: Duration, began: Instant) -> Duration {
    (began.elapsed() / 100).clamp(delay, SLOWEST_POLL)
}

/// Whether the present run is over, and another is to follow. One that exits 0 may live on in its children.
fn has_crashed(status: &Status) -> bool {
    matches!(status.life, Life::Restarting { exit, due } if exit != Exit::Code(0) || due.is_some())
}

fn timed_out(handle: &Handle) -> Error {
    let id = handle.id();
    Error::new(ErrorReason::TimedOut, format!("timed out waiting for {id}, which is left as it is"))
        .hint(format!("`termctl logs {id}` shows its output"))
}

fn unreadable(port: u16, process: &Process) -> Error {
    Error::refused(format!(
        "port {port} is open, but termd may not look at the sockets of {} (pid {}), which is setuid, another user's or not \
         dumpable; it is left running",
        process.name,
        process.pid()
    ))
    .hint("wait for a line of its output instead: --ready-text for `run`, --text for `wait`")
}

/// Returns once the command has failed and something lingers. After a terminal's end the conditions decide.
async fn has_failed(handle: &Handle) {
    handle.until(|status| status.life.is_failure()).await;
    // Its last output is still being searched, and most terminals end a moment after their command.
    if tokio::time::timeout(LINGER, handle.ended()).await.is_ok() {
        std::future::pending().await
    }
}

async fn printed(handle: &Handle, pattern: &Regex, beginning: Beginning) -> bool {
    let (Beginning::At(from) | Beginning::AfterNotice(from)) = beginning;
    let mut is_in_notice = matches!(beginning, Beginning::AfterNotice(_)) && log::span(handle.folder()).start <= from;
    let mut end = handle.log_end();
    let (mut cursor, mut plain, mut text) = (Cursor::new(handle.folder(), from), Plain::keeping_wiped(), String::new());
    loop {
        while let Some(piece) = cursor.read(end) {
            plain.feed(&piece.bytes, &mut text);
            if is_in_notice {
                let Some(at) = text.find("]\n") else { continue };
                text.drain(..at + 2);
                is_in_notice = false;
            }
            let settled = text.len();
            text += &plain.unfinished();
            if pattern.is_match(&text) || plain.take_wiped().lines().any(|line| pattern.is_match(line)) {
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
        let status = handle.until(|status| status.log_end > end).await;
        if status.log_end <= end {
            return false;
        }
        end = status.log_end;
    }
}

/// A terminal that has ended is quiet for good.
async fn falls_quiet(handle: &Handle, quiet: Duration) {
    loop {
        let end = handle.now().log_end;
        tokio::select! {
            status = handle.until(|status| status.log_end > end) => if status.has_ended() { return },
            () = unpaused(handle, quiet) => return,
        }
    }
}

/// Returns once the terminal has spent this long not paused.
async fn unpaused(handle: &Handle, time: Duration) {
    let mut countdown = Countdown::Still { left: time };
    loop {
        let status = handle.now();
        countdown.set_running(!status.is_paused(), handle.clock().uptime());
        tokio::select! {
            () = handle.clock().sleep_until(countdown.deadline()) => return,
            _ = handle.until(|now| now.is_paused() != status.is_paused()), if !status.has_ended() => {}
        }
    }
}
