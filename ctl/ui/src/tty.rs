//! The user's own terminal: raw mode, its size, its keys, and putting it back.

use std::io::{self, Read};
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, OptionalActions, Termios};
use termd_proto::v1::{Pixels, Size};
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;

pub use termd_render::{write, write_to};

/// Raw mode, until this is dropped.
pub struct Raw(Termios);

impl Raw {
    /// `None` if standard input is no terminal.
    pub fn enter() -> Option<Self> {
        let cooked = termios::tcgetattr(io::stdin()).ok()?;
        let mut raw = cooked.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Drain, &raw).ok().map(|()| Self(cooked))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}

/// The alternate screen in raw mode, until this is dropped.
pub(crate) struct FullScreen(#[expect(dead_code, reason = "it is held for its drop")] Option<Raw>);

impl FullScreen {
    pub fn enter() -> io::Result<Self> {
        let screen = Self(Raw::enter());
        write(b"\x1b[?1049h").map(|()| screen)
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        let _ = write(format!("{RESET_MODES}{RESET_KITTY_KEYS}\x1b[?1049l").as_bytes());
    }
}

fn window_size() -> Option<termios::Winsize> {
    termios::tcgetwinsize(io::stdout()).or_else(|_| termios::tcgetwinsize(io::stdin())).ok()
}

pub fn pixels() -> Option<Pixels> {
    window_size().map(|size| Pixels { width: size.ws_xpixel.into(), height: size.ws_ypixel.into() })
}

pub fn size() -> Option<Size> {
    let size = window_size()?;
    (size.ws_col > 0 && size.ws_row > 0).then(|| Size { cols: size.ws_col.into(), rows: size.ws_row.into() })
}

/// The terminal on standard input, opened again so as not to block. Making standard input itself so would affect the shell too.
pub fn reopen() -> Option<OwnedFd> {
    let name = termios::ttyname(io::stdin(), Vec::new()).ok()?;
    rustix::fs::open(name, OFlags::RDWR | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// Standard input, read without blocking the runtime.
pub enum Input {
    Terminal(pipe::Receiver),
    /// It reads only when asked, so that a program which is given the terminal after a key gets all that follows.
    Thread(Option<JoinHandle<Option<Vec<u8>>>>),
}

impl Input {
    pub fn open() -> Self {
        if let Some(terminal) = reopen().and_then(|fd| pipe::Receiver::from_owned_fd_unchecked(fd).ok()) {
            return Self::Terminal(terminal);
        }
        Self::Thread(None)
    }

    /// `None` at the end of input.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        match self {
            Self::Terminal(terminal) => {
                let mut buffer = Vec::with_capacity(4096);
                terminal.read_buf(&mut buffer).await.is_ok_and(|length| length > 0).then_some(buffer)
            }
            Self::Thread(reading) => {
                let read = || {
                    let mut buffer = vec![0; 64 << 10];
                    let length = io::stdin().read(&mut buffer).ok().filter(|&length| length > 0)?;
                    buffer.truncate(length);
                    Some(buffer)
                };
                let chunk = reading.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
                *reading = None;
                chunk.ok()?
            }
        }
    }
}

/// The signals that would end the program with the terminal left raw.
pub struct ExitSignals([(Signal, SignalKind); 4]);

impl ExitSignals {
    pub fn catch() -> io::Result<Self> {
        let catch = |kind| signal(kind).map(|signal| (signal, kind));
        Ok(Self([
            catch(SignalKind::hangup())?,
            catch(SignalKind::interrupt())?,
            catch(SignalKind::quit())?,
            catch(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) -> SignalKind {
        std::future::poll_fn(|context| {
            let arrived =
                self.0.iter_mut().find_map(|(signal, kind)| signal.poll_recv(context).is_ready().then_some(*kind));
            arrived.map_or(std::task::Poll::Pending, std::task::Poll::Ready)
        })
        .await
    }
}

/// The status of a program that this signal ended.
pub fn status_of(signal: SignalKind) -> u8 {
    128 + signal.as_raw_value() as u8
}
