//! Lending this process's terminal to a keeper, and waiting until the keeper lets go of it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::termios::{self, OptionalActions, Termios};
use tempfile::NamedTempFile;
use termd_client::Result;
use termd_keeper::passing;
use termd_keeper::protocol::{Message, Order, Report};
use termd_proto::Error;
use termd_ui::tty::{self, ExitSignals};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use super::jobs::{self, Jobs};

pub struct Offer {
    socket: NamedTempFile<UnixListener>,
    window: OwnedFd,
}

pub struct Link {
    keeper: UnixStream,
    received: Vec<u8>,
    report: Option<Report>,
    /// The keeper makes the window raw.
    first_modes: Termios,
}

pub enum End {
    Exited(u8),
    Signalled(i32),
}

impl Offer {
    pub fn make(folder: &Path) -> Result<Self> {
        let window = tty::reopen().ok_or_else(|| Error::failed("its input is no terminal of this user's"))?;
        Ok(Self {
            socket: tempfile::Builder::new().prefix(".").make_in(folder, |path| UnixListener::bind(path))?,
            window,
        })
    }

    pub fn path(&self) -> String {
        self.socket.path().to_string_lossy().into()
    }

    pub async fn lend(self) -> io::Result<Link> {
        let (first_modes, (keeper, _)) = (termios::tcgetattr(&self.window)?, self.socket.as_file().accept().await?);
        passing::send(&keeper, b"w", Some(self.window.as_fd()))?;
        Ok(Link { keeper, received: Vec::new(), report: None, first_modes })
    }
}

impl Link {
    /// `None` once the keeper has gone. It may be cancelled.
    async fn next_report(&mut self) -> Option<Report> {
        loop {
            if let Some(report) = Report::take(&mut self.received).ok()? {
                return Some(*self.report.insert(report));
            }
            self.keeper.read_buf(&mut self.received).await.ok().filter(|&length| length > 0)?;
        }
    }

    /// Returns once the command runs, or never will.
    pub async fn has_started(&mut self) -> bool {
        while let Some(report) = self.next_report().await {
            if report.started_at != 0 {
                return true;
            }
        }
        false
    }

    async fn tell(&mut self, order: Order) {
        let _ = self.keeper.write_all(&order.encode()).await;
    }

    /// Ending this process is all that it takes to hang up.
    pub async fn follow(mut self) -> Result<End> {
        let (mut exit_signals, mut resizes) = (ExitSignals::catch()?, signal(SignalKind::window_change())?);
        let (mut jobs, mut look_at) = (Jobs::default(), Some(Instant::now() + jobs::DELAY));
        self.tell(Order::FitTab).await;
        while self.report.is_none_or(|report| report.has_tab) {
            tokio::select! {
                report = self.next_report() => match report {
                    Some(_) => look_at = look_at.or(Some(Instant::now() + jobs::DELAY)),
                    None => break,
                },
                () = sleep_until(look_at.unwrap_or_else(Instant::now)), if look_at.is_some() => {
                    let Report { command_pid, log_end, .. } = self.report.unwrap_or_default();
                    look_at = None;
                    jobs.mirror(command_pid as u32).await;
                    self.tell(Order::Watch { offset: log_end }).await;
                }
                _ = resizes.recv() => self.tell(Order::FitTab).await,
                signal = exit_signals.next() => return Ok(End::Signalled(signal.as_raw_value())),
            }
        }
        let report = self.report.unwrap_or_default();
        let status = ExitStatus::from_raw(report.wait_status as i32);
        match status.signal() {
            _ if report.exited_at == 0 && report.ended_at == 0 => Err(Error::failed("this shell's keeper was killed")
                .hint("`termctl ls` shows what is left of it")
                .into()),
            _ if report.exited_at == 0 => {
                Err(Error::failed("the command was stopped before its start, or could not be run")
                    .hint("`termctl ls --ended` shows which")
                    .into())
            }
            Some(signal) => Ok(End::Signalled(signal)),
            None => Ok(End::Exited(status.code().unwrap_or_default() as u8)),
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.first_modes);
    }
}
