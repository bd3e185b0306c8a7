//! `run --pipe --attach`: lending this process's standard streams to a command in termd.
//!
//! They go straight to its keeper, so they do not depend on the daemon. `termd_keeper::pipes` has the exchange.

use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use tempfile::NamedTempFile;
use termd_keeper::passing;
use termd_proto::v1::{SignalRequest, WaitRequest};

use crate::calls;
use crate::client::Client;
use crate::failure::Result;
use crate::tty::{self, ExitSignals};

/// Once the command has exited, a stream that stays open and silent for this long is held by something that it started.
const LINGER: Duration = Duration::from_millis(100);

pub struct Lender {
    socket: NamedTempFile<UnixListener>,
    /// Closing it tells the copying threads that the command has exited.
    running: io::PipeWriter,
    has_lent: Arc<AtomicBool>,
    copying: JoinHandle<io::Result<()>>,
    signals: ExitSignals,
}

impl Lender {
    pub async fn listen(client: &Client) -> Result<Self> {
        client.connect().await?;
        let folder = client.paths.socket.parent().unwrap_or(&client.paths.home);
        let socket = tempfile::Builder::new().prefix(".").make_in(folder, |path| UnixListener::bind(path))?;
        let ((exited, running), listener) = (io::pipe()?, socket.as_file().try_clone()?);
        let has_lent = Arc::new(AtomicBool::new(false));
        let lent = has_lent.clone();
        let copying = std::thread::spawn(move || lend(listener.accept()?.0, &lent, &exited));
        Ok(Self { socket, running, has_lent, copying, signals: ExitSignals::catch()? })
    }

    pub fn path(&self) -> String {
        self.socket.path().to_string_lossy().into()
    }

    /// Passes signals on to the command, and returns its status once its output has been written.
    pub async fn follow(mut self, client: &Client, terminal: String, quiet: bool) -> Result<u8> {
        if self.has_lent.load(Ordering::Acquire) {
            let _ = std::fs::remove_file(self.socket.path());
        }
        let request = WaitRequest { terminal: terminal.clone(), ..Default::default() };
        let mut exit = std::pin::pin!(calls::wait(client, request, None));
        let ended = loop {
            let signal = tokio::select! {
                reply = &mut exit => break reply?.terminal.unwrap_or_default(),
                signal = self.signals.next() => signal,
            };
            let request =
                SignalRequest { caller: None, terminal: terminal.clone(), signal: signal.as_raw_value().to_string() };
            if call!(client, Never, terminals.signal(request.clone())).is_err() {
                return Ok(tty::status_of(signal));
            }
        };
        drop(self.running);
        if self.has_lent.load(Ordering::Acquire) {
            tokio::select! {
                copied = tokio::task::spawn_blocking(|| self.copying.join()) => copied.ok().and_then(|it| it.ok()).transpose()?,
                signal = self.signals.next() => return Ok(tty::status_of(signal)),
            };
        }
        super::attach::report_end(&ended, quiet)
    }
}

fn lend(keeper: UnixStream, has_lent: &AtomicBool, exited: &PipeReader) -> io::Result<()> {
    has_lent.store(true, Ordering::Release);
    let ((output, output_sink), (errors, errors_sink)) = (io::pipe()?, io::pipe()?);
    for descriptor in [input()?, output_sink.into(), errors_sink.into()] {
        passing::send(&keeper, b"d", Some(descriptor.as_fd()))?;
    }
    std::thread::scope(|threads| {
        let errors = threads.spawn(|| copy(errors, io::stderr().as_fd().try_clone_to_owned()?, 1, &keeper, exited));
        copy(output, io::stdout().as_fd().try_clone_to_owned()?, 0, &keeper, exited)
            .and(errors.join().unwrap_or(Ok(())))
    })
}

/// The caller's own input, so that what the command does not read is left for the next. A terminal is copied through a
/// pipe instead: the command must not see one, nor go on reading it once termctl has gone.
fn input() -> io::Result<OwnedFd> {
    if !io::stdin().is_terminal() {
        return io::stdin().as_fd().try_clone_to_owned();
    }
    let (source, mut sink) = io::pipe()?;
    let is_foreground =
        || rustix::termios::tcgetpgrp(io::stdin()).ok().is_none_or(|it| it == rustix::process::getpgrp());
    std::thread::spawn(move || is_foreground().then(|| io::copy(&mut io::stdin(), &mut sink)));
    Ok(source.into())
}

fn copy(
    mut source: PipeReader,
    sink: OwnedFd,
    stream: u8,
    mut keeper: &UnixStream,
    exited: &PipeReader,
) -> io::Result<()> {
    let (mut buffer, mut has_exited) = (vec![0; 64 << 10], false);
    loop {
        let mut awaited = [PollFd::new(&source, PollFlags::IN), PollFd::new(exited, PollFlags::IN)];
        let patience = LINGER.try_into().ok().filter(|_| has_exited);
        let ready = rustix::io::retry_on_intr(|| poll(&mut awaited[..2 - usize::from(has_exited)], patience.as_ref()))?;
        if ready == 0 {
            // What the command left running still has the stream, as it would without termd.
            return Command::new("cat").stdin(source).stdout(sink).stderr(Stdio::null()).spawn().map(drop);
        }
        let is_readable = !awaited[0].revents().is_empty();
        has_exited |= !awaited[1].revents().is_empty();
        let length = if is_readable { source.read(&mut buffer)? } else { continue };
        match tty::write_to(sink.as_fd(), &buffer[..length]) {
            Ok(()) if length > 0 => {}
            Ok(()) => return Ok(()),
            Err(error) => {
                let _ = keeper.write_all(&[stream]);
                return if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) };
            }
        }
    }
}
