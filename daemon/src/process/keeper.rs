//! The daemon's side of a keeper: starting one, finding it again, and talking to it.

use std::io::{self, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use termd_core::terminal::Terminal;
use termd_keeper::protocol::{Message, Order, Report};
use termd_keeper::{SOCKET_FILE, STATUS_FILE, passing};
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::sync::Notify;

use super::{Kernel, ProcessTable};

pub const PROGRAM: &str = termd_core::adoption::KEEPER;

/// A connection to one keeper.
pub struct Link {
    stream: tokio::net::UnixStream,
    unsent: Mutex<Vec<u8>>,
    backlog: Notify,
    received: Mutex<Vec<u8>>,
}

impl Link {
    /// Starts a keeper for `folder`, which is relative to `home`, the daemon's cwd, to keep the socket's path short.
    ///
    /// The daemon binds the socket and hands it over. So it answers from the moment that the keeper exists, and a
    /// daemon that finds it dead knows that no keeper is on its way. With the link comes the keeper's pid.
    pub fn spawn(program: &Path, home: &Path, folder: &Path) -> io::Result<(Self, i32)> {
        let attempt = || {
            let listener = UnixListener::bind(folder.join(SOCKET_FILE))?;
            Ok((Self::connect(folder)?, super::template::fork(program, home, folder, &listener)?))
        };
        // A template that does not answer is dropped, so the second attempt has a new one.
        attempt().or_else(|error: io::Error| {
            std::fs::remove_file(folder.join(SOCKET_FILE)).or(Err(error)).and_then(|()| attempt())
        })
    }

    pub fn connect(folder: &Path) -> io::Result<Self> {
        Self::over(UnixStream::connect(folder.join(SOCKET_FILE))?)
    }

    pub fn over(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let stream = tokio::net::UnixStream::from_std(stream)?;
        Ok(Self { stream, unsent: Mutex::default(), backlog: Notify::new(), received: Mutex::default() })
    }

    /// Sends orders without waiting. What does not fit now goes out while `receive` is awaited.
    pub fn send(&self, orders: &[Order]) {
        orders.iter().for_each(|order| self.unsent.lock().extend(order.encode()));
        if self.flush().is_err() {
            self.backlog.notify_one();
        }
    }

    fn flush(&self) -> io::Result<()> {
        let mut unsent = self.unsent.lock();
        while !unsent.is_empty() {
            match rustix::io::write(&self.stream, &unsent) {
                Ok(sent) => {
                    unsent.drain(..sent);
                }
                Err(rustix::io::Errno::AGAIN) => return Err(io::ErrorKind::WouldBlock.into()),
                Err(_) => break,
            }
        }
        *unsent = Vec::new();
        Ok(())
    }

    /// The keeper's latest report, with the pty master the first time; `None` once the keeper is gone.
    pub async fn receive(&self) -> Option<(Report, Option<OwnedFd>)> {
        let mut master = None;
        loop {
            let behind = !self.unsent.lock().is_empty();
            tokio::select! {
                read = self.stream.async_io(Interest::READABLE, || self.read(&mut master)) => {
                    if read.ok()? == 0 {
                        return None;
                    }
                    let mut received = self.received.lock();
                    if let Some(report) = std::iter::from_fn(|| Report::take(&mut received).transpose()).map_while(Result::ok).last() {
                        return Some((report, master));
                    }
                }
                _ = self.stream.async_io(Interest::WRITABLE, || self.flush()), if behind => {}
                () = self.backlog.notified() => {}
            }
        }
    }

    fn read(&self, master: &mut Option<OwnedFd>) -> io::Result<usize> {
        let mut chunk = [0; 1024];
        let length = passing::receive(&self.stream, &mut chunk, master)?;
        self.received.lock().extend_from_slice(&chunk[..length]);
        Ok(length)
    }
}

/// A further connection to a keeper, for orders that have replies. The keeper drops what it does for one that closes.
pub struct Conversation {
    stream: tokio::net::UnixStream,
    received: Vec<u8>,
}

impl Conversation {
    /// `None`, here and below, if the keeper is gone.
    pub async fn open(folder: &Path) -> Option<Self> {
        Some(Self {
            stream: tokio::net::UnixStream::connect(folder.join(SOCKET_FILE)).await.ok()?,
            received: Vec::new(),
        })
    }

    pub async fn ask<M: Message>(&mut self, order: &Order) -> Option<M> {
        self.stream.write_all(&order.encode()).await.ok()?;
        self.receive().await
    }

    /// Sends a short order without waiting, and says whether it went.
    pub fn send(&self, order: &Order, descriptor: Option<BorrowedFd<'_>>) -> bool {
        passing::send(&self.stream, &order.encode(), descriptor).is_ok()
    }

    /// The next message of this kind.
    pub async fn receive<M: Message>(&mut self) -> Option<M> {
        loop {
            if let Some(message) = M::take(&mut self.received).ok()? {
                return Some(message);
            }
            self.stream.read_buf(&mut self.received).await.ok().filter(|&length| length > 0)?;
        }
    }

    /// Returns once the keeper has read every order.
    pub async fn close(mut self) {
        if self.stream.shutdown().await.is_ok() {
            let _ = self.stream.read_to_end(&mut self.received).await;
        }
    }
}

/// What a keeper last wrote to disk.
pub fn last_report(folder: &Path) -> Option<Report> {
    Report::take(&mut std::fs::read(folder.join(STATUS_FILE)).ok()?).ok()?
}

/// The folder, relative to `home`, of the terminal of that instance which this process runs in.
pub fn enclosing(home: &Path) -> Option<PathBuf> {
    let home = home.canonicalize().ok()?;
    let folder = |pid| Some(super::cwd(pid).filter(|cwd| *cwd != home)?.strip_prefix(&home).ok()?.into());
    Kernel
        .ancestry(super::own_pid())
        .into_iter()
        .filter(|process| process.name == PROGRAM)
        .find_map(|keeper| folder(keeper.pid()))
}

/// Gives a keeper one order from a process that is not the daemon, and waits until it has been read.
pub fn tell(folder: &Path, order: &Order) -> io::Result<()> {
    let mut stream = UnixStream::connect(folder.join(SOCKET_FILE))?;
    // First, because macOS refuses options on a socket that has been shut down.
    stream.set_read_timeout(Some(std::time::Duration::from_secs(5)))?;
    stream.write_all(&order.encode())?;
    stream.shutdown(std::net::Shutdown::Write)?;
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

/// Has the keeper begin the terminal's latest run, after a line in the log that says why.
pub fn rerun_order(record: &Terminal, cause: Option<&str>) -> Order {
    /// Leaves the alternate screen without moving the cursor of a program that was not on it.
    const MAIN_SCREEN: &str = "\x1b[?1047l";
    let cause = cause.map_or(String::new(), |cause| format!("{cause}; "));
    let line = format!("[termd: {cause}restart {}]", record.reruns().total);
    let notice = match record.options.pipe {
        true => line + "\n",
        false => format!("{RESET_KITTY_KEYS}{MAIN_SCREEN}{RESET_KITTY_KEYS}{RESET_MODES}{line}\r\n"),
    };
    Order::Again { run: record.reruns().total.into(), notice: notice.into() }
}
