//! The user's own terminal: raw mode, its size, its keys, and putting it back.

use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::termios::{self, OptionalActions, Termios};
use termd_proto::v1::{Pixels, Size};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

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

pub fn write(bytes: &[u8]) -> io::Result<()> {
    write_to(io::stdout().as_fd(), bytes)
}

/// It waits for room even where another program has made the descriptor non-blocking.
pub fn write_to(sink: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None)),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Standard input, read without blocking the runtime.
pub enum Input {
    /// The terminal opened again: making standard input itself non-blocking would do so for the shell too.
    Terminal(pipe::Receiver),
    Thread(mpsc::Receiver<Vec<u8>>),
}

impl Input {
    pub fn open() -> Self {
        let reopen = || {
            let name = termios::ttyname(io::stdin(), Vec::new()).ok()?;
            let fd = rustix::fs::open(
                name,
                OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            );
            pipe::Receiver::from_owned_fd_unchecked(fd.ok()?).ok()
        };
        if let Some(terminal) = io::stdin().is_terminal().then(reopen).flatten() {
            return Self::Terminal(terminal);
        }
        let (sender, chunks) = mpsc::channel(1);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 20];
            while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
                if sender.blocking_send(buffer[..length].to_vec()).is_err() {
                    break;
                }
            }
        });
        Self::Thread(chunks)
    }

    /// `None` at the end of input.
    pub async fn read(&mut self) -> Option<Vec<u8>> {
        match self {
            Self::Terminal(terminal) => {
                let mut buffer = Vec::with_capacity(4096);
                terminal.read_buf(&mut buffer).await.is_ok_and(|length| length > 0).then_some(buffer)
            }
            Self::Thread(chunks) => chunks.recv().await,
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
