//! `run --pipe --attach`: lending this process's standard streams to a command in termd.
//!
//! They go straight to its keeper, so they do not depend on the daemon. `termd_keeper::pipes` has the exchange.

use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::stdio;
use tempfile::NamedTempFile;
use termd_client::calls::{self, fields};
use termd_client::{Client, Result, call, request_id};
use termd_keeper::passing;
use termd_proto::v1::{SignalRequest, StopRequest, Terminal, WaitRequest};
use termd_ui::tty::{self, ExitSignals};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::commands::streams::attach;

/// Once the command has exited, a stream that has been waited for this long in all, or that has brought more than a
/// keeper holds back, is held by something that the command started.
const LINGER: Duration = Duration::from_millis(100);
const HELD_BACK: usize = 2 << 20;
/// A descriptor cannot be sent without one.
const ANY_BYTE: &[u8] = b"d";
/// How the keeper is told whose reader has gone.
const OUTPUT: u8 = 0;
const ERRORS: u8 = 1;

pub struct Lender {
    socket: NamedTempFile<UnixListener>,
    /// Closing it tells the copying threads that the command has exited.
    running: io::PipeWriter,
    has_lent: Arc<AtomicBool>,
    reader_gone: Arc<Notify>,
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
        let reader_gone = Arc::new(Notify::new());
        let (lent, gone) = (has_lent.clone(), reader_gone.clone());
        let copying = std::thread::spawn(move || lend(listener.accept()?.0, &lent, &gone, &exited));
        Ok(Self { socket, running, has_lent, reader_gone, copying, signals: ExitSignals::catch()? })
    }

    pub fn path(&self) -> String {
        self.socket.path().to_string_lossy().into()
    }

    /// Passes signals on to the command, and returns its status once its output has been written.
    pub async fn follow(mut self, client: &Client, terminal: Terminal, quiet: bool) -> Result<u8> {
        if self.has_lent.load(Ordering::Acquire) {
            let _ = std::fs::remove_file(self.socket.path());
        }
        let request = WaitRequest { terminal: terminal.id.clone(), ..Default::default() };
        let mut exit = std::pin::pin!(calls::wait(client, request, None));
        let (mut usr1, mut usr2) = (signal(SignalKind::user_defined1())?, signal(SignalKind::user_defined2())?);
        let mut copying = tokio::task::spawn_blocking(|| self.copying.join().unwrap_or(Ok(())));
        let (mut copied, mut last_signal) = (None, None);
        let ended = loop {
            tokio::select! {
                reply = &mut exit => break reply?.terminal.unwrap_or_default(),
                signal = self.signals.next() => end_with(client, &terminal, *last_signal.insert(signal)).await?,
                // Each new run would only die of the broken pipe.
                () = self.reader_gone.notified(), if !attach::runs_once(&terminal) => {
                    return attach::stop_unread(client, &terminal.id).await.map(|()| tty::status_of(SignalKind::pipe()));
                }
                _ = usr1.recv() => drop(pass_on(client, &terminal, SignalKind::user_defined1()).await),
                _ = usr2.recv() => drop(pass_on(client, &terminal, SignalKind::user_defined2()).await),
                result = &mut copying, if copied.is_none() => {
                    copied = Some(result);
                    // Only a daemon has the exit status, and the last may have been stopped.
                    client.connect().await?;
                }
            }
        };
        drop(self.running);
        if copied.is_none() && self.has_lent.load(Ordering::Acquire) {
            tokio::select! {
                result = copying => copied = Some(result),
                signal = self.signals.next() => return Ok(tty::status_of(signal)),
            }
        }
        copied.and_then(|result| result.ok()).transpose()?;
        match last_signal {
            Some(signal) if ended.exit_status.is_none() => Ok(tty::status_of(signal)),
            _ => attach::report_end(&ended, quiet || last_signal.is_some()),
        }
    }
}

async fn pass_on(client: &Client, terminal: &Terminal, signal: SignalKind) -> Result<()> {
    let request =
        SignalRequest { caller: None, terminal: terminal.id.clone(), signal: signal.as_raw_value().to_string() };
    call!(client, Never, terminals.signal(request.clone())).map(drop)
}

/// A command that is paused, or that would be run again, is stopped with the signal instead.
async fn end_with(client: &Client, terminal: &Terminal, signal: SignalKind) -> Result<()> {
    if attach::runs_once(terminal) && pass_on(client, terminal, signal).await.is_ok() {
        return Ok(());
    }
    let (scope, signal) = (Some(fields::terminal_scope(&terminal.id)), Some(signal.as_raw_value().to_string()));
    let request = StopRequest { scope, signal, no_wait: true, request_id: request_id(), ..Default::default() };
    call!(client, Repeat, terminals.stop(request.clone())).map(drop)
}

fn lend(keeper: UnixStream, has_lent: &AtomicBool, reader_gone: &Notify, exited: &PipeReader) -> io::Result<()> {
    has_lent.store(true, Ordering::Release);
    let pass = |descriptor: Option<OwnedFd>| passing::send(&keeper, ANY_BYTE, descriptor.as_ref().map(AsFd::as_fd));
    // After `2>&1`, one pipe keeps the order of output and errors.
    let file = |stream| rustix::fs::fstat(stream).ok().map(|file| (file.st_dev, file.st_ino));
    let is_one_file = file(stdio::stdout()) == file(stdio::stderr());
    let (output, output_sink) = io::pipe()?;
    let (errors, errors_sink) = (!is_one_file).then(io::pipe).transpose()?.unzip();
    [Some(input()?), Some(output_sink.into()), errors_sink.map(Into::into)]
        .into_iter()
        .try_for_each(|it| pass(it).map(drop))?;
    std::thread::scope(|threads| {
        let errors =
            errors.map(|errors| threads.spawn(|| copy(errors, stdio::stderr(), ERRORS, &keeper, reader_gone, exited)));
        let result = copy(output, stdio::stdout(), OUTPUT, &keeper, reader_gone, exited);
        // The reader gets its end of file when the command closes its output, and not when termctl exits.
        let _ = std::fs::File::options().write(true).open("/dev/null").map(stdio::dup2_stdout);
        result.and(errors.map_or(Ok(()), |thread| thread.join().unwrap_or(Ok(()))))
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

/// Copies one of the command's streams, and tells the keeper if the caller's reader goes.
fn copy(
    source: PipeReader,
    sink: BorrowedFd<'_>,
    stream: u8,
    mut keeper: &UnixStream,
    reader_gone: &Notify,
    exited: &PipeReader,
) -> io::Result<()> {
    let mut copier = Copier { source, sink, buffer: vec![0; 64 << 10] };
    let Err(error) = copier.copy_until(exited).and_then(|is_open| if is_open { copier.drain() } else { Ok(()) }) else {
        return Ok(());
    };
    let _ = keeper.write_all(&[stream]);
    reader_gone.notify_one();
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

struct Copier<'a> {
    source: PipeReader,
    sink: BorrowedFd<'a>,
    buffer: Vec<u8>,
}

impl Copier<'_> {
    /// Says whether the stream is still open when the command has exited.
    fn copy_until(&mut self, exited: &PipeReader) -> io::Result<bool> {
        loop {
            let mut awaited = [PollFd::new(&self.source, PollFlags::IN), PollFd::new(exited, PollFlags::IN)];
            rustix::io::retry_on_intr(|| poll(&mut awaited, None))?;
            if !awaited[1].revents().is_empty() {
                return Ok(true);
            } else if self.copy_piece()? == 0 {
                return Ok(false);
            }
        }
    }

    /// Copies what is left after the command's exit.
    fn drain(&mut self) -> io::Result<()> {
        let (mut time_left, mut bytes_left) = (LINGER, HELD_BACK);
        while !time_left.is_zero() && bytes_left > 0 {
            let (timeout, began) = (time_left.try_into().ok(), Instant::now());
            let mut awaited = [PollFd::new(&self.source, PollFlags::IN)];
            let ready = rustix::io::retry_on_intr(|| poll(&mut awaited, timeout.as_ref()))?;
            time_left = time_left.saturating_sub(began.elapsed());
            if ready > 0 {
                match self.copy_piece()? {
                    0 => return Ok(()),
                    length => bytes_left = bytes_left.saturating_sub(length),
                }
            }
        }
        // What the command left running still has the stream, as it would without termd.
        let (source, sink) = (self.source.try_clone()?, self.sink.try_clone_to_owned()?);
        Command::new("cat").stdin(source).stdout(sink).stderr(Stdio::null()).spawn().map(drop)
    }

    /// Returns its length, which is 0 at the end of the stream.
    fn copy_piece(&mut self) -> io::Result<usize> {
        let length = self.source.read(&mut self.buffer)?;
        tty::write_to(self.sink, &self.buffer[..length])?;
        Ok(length)
    }
}
