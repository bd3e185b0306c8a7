//! One attachment: output, keys, sizes and signals side by side, across daemon restarts.

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, IsTerminal};
use std::time::Duration;

use termd_client::{Client, Result, Retry, call};
use termd_proto::v1::{AttachOpen, AttachRequest, AttachResponse, LentWindow, SignalRequest, Terminal, TerminalState};
use termd_render::remark;
use termd_ui::tty::{self, ExitSignals, Input, Raw};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use super::AttachFlags;
use super::detach::take_detach;
use super::shortcut::Shortcut;
use super::window_changes::{RESTORE_TITLE, SAVE_TITLE, WindowChanges};

/// Keystrokes that a program does not read queue up here, and the detach key still gets through.
const QUEUED_KEYS: usize = 4096;
const END_OF_INPUT: u8 = 4;
/// On detaching, how long the daemon gets to give back a window that was lent to it.
const WINDOW_RETURN_TIMEOUT: Duration = Duration::from_secs(2);
/// On detaching with no window lent, how long the last keys get to reach the daemon.
const LAST_KEYS_TIMEOUT: Duration = Duration::from_millis(20);

pub(super) enum Exit {
    Detached,
    Signalled(SignalKind),
    Ended,
}

struct Session {
    client: &'static Client,
    open: RefCell<AttachOpen>,
    /// Where input goes; replaced when the daemon restarts.
    requests: watch::Sender<Option<mpsc::Sender<AttachRequest>>>,
    terminal: watch::Sender<Terminal>,
    shortcut: RefCell<Shortcut>,
    window_in_use: Cell<bool>,
    flags: AttachFlags,
    window_changes: RefCell<WindowChanges>,
}

pub(super) async fn attach(client: &'static Client, open: AttachOpen, flags: AttachFlags) -> Result<(Exit, Terminal)> {
    client.connect().await?;
    let mut exit_signals = ExitSignals::catch()?;
    let raw = std::io::stdout().is_terminal().then(Raw::enter).flatten();
    let window =
        raw.as_ref().map(|_| LentWindow { pid: std::process::id(), output_only: true, ..LentWindow::default() });
    let ssh_auth_sock = std::env::var("SSH_AUTH_SOCK").unwrap_or_default();
    let open =
        RefCell::new(AttachOpen { caller: client.who(), window, is_window: raw.is_some(), ssh_auth_sock, ..open });
    if std::io::stdout().is_terminal() {
        tty::write(SAVE_TITLE.as_bytes())?;
    }
    let session = Session {
        client,
        open,
        requests: watch::Sender::default(),
        terminal: watch::Sender::default(),
        shortcut: RefCell::default(),
        // The keeper may write to a lent window before the first reply says so.
        window_in_use: Cell::new(raw.is_some()),
        flags,
        window_changes: RefCell::default(),
    };
    let exit = session.run(&mut exit_signals, raw.is_some()).await;
    drop(raw);
    let terminal = session.terminal.borrow().clone();
    drop(session);
    if matches!(exit, Ok(Exit::Detached)) && !flags.quiet {
        remark!("[detached from {}]", terminal.id);
    }
    Ok((exit?, terminal))
}

impl Session {
    async fn run(&self, exit_signals: &mut ExitSignals, at_keyboard: bool) -> Result<Exit> {
        let mut output = std::pin::pin!(self.show_output());
        let exit = tokio::select! {
            biased;
            exit = &mut output => return exit,
            () = async { if at_keyboard { self.forward_keys().await } else { self.forward_pipe().await } } => Ok(Exit::Detached),
            failed = self.forward_sizes() => failed,
            signal = self.forward_interrupts(exit_signals, !at_keyboard) => Ok(Exit::Signalled(signal)),
        };
        // Ending the requests asks for the window back, which must come before it is restored.
        if self.requests.send_replace(None).is_some() {
            let limit = if self.window_in_use.get() { WINDOW_RETURN_TIMEOUT } else { LAST_KEYS_TIMEOUT };
            let _ = tokio::time::timeout(limit, output).await;
        }
        exit
    }

    async fn show_output(&self) -> Result<Exit> {
        loop {
            let attempt = || {
                let (sender, requests) = mpsc::channel(if std::io::stdin().is_terminal() { QUEUED_KEYS } else { 1 });
                self.requests.send_replace(Some(sender));
                let open = self.open.borrow().clone();
                self.shortcut.take();
                self.shortcut.borrow_mut().note_request();
                let first =
                    AttachRequest { open: Some(open), input: Vec::new(), size: tty::size(), pixels: tty::pixels() };
                tokio_stream::once(first).chain(ReceiverStream::new(requests))
            };
            let mut messages = call!(self.client, AwaitDaemon, terminals.attach(attempt()))?;
            let lost = loop {
                match messages.message().await {
                    Ok(Some(message)) => match self.show(message) {
                        // The reader has gone, as `head` does.
                        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                            return Ok(Exit::Signalled(SignalKind::pipe()));
                        }
                        shown => shown?,
                    },
                    Ok(None) => return Ok(Exit::Ended),
                    Err(status) => break status,
                }
            };
            self.requests.send_replace(None);
            self.shortcut.take();
            self.client.recover(lost, Retry::AwaitDaemon).await?;
        }
    }

    fn show(&self, message: AttachResponse) -> std::io::Result<()> {
        if let Some(refusal) = &message.refusal {
            // The screen belongs to the program, so a window gets only the bell.
            if std::io::stdin().is_terminal() {
                tty::write(b"\x07")?;
            } else {
                remark!("termctl: {refusal}");
            }
            return Ok(());
        }
        if let Some(requests) = message.idle_after_requests {
            self.shortcut.borrow_mut().open(requests, &self.client.paths.home, &self.terminal.borrow().id);
            return Ok(());
        }
        if message.dropped_bytes > 0 && !message.repaint && self.open.borrow().lossless && !self.flags.quiet {
            remark!("termctl: {} bytes here are no longer in the log", message.dropped_bytes);
        }
        self.window_in_use.set(message.window_in_use);
        if !message.window_in_use {
            tty::write(&message.data)?;
        }
        self.window_changes.borrow_mut().follow(&message.data);
        let mut open = self.open.borrow_mut();
        open.from_offset = Some(message.next_offset);
        if let Some(terminal) = message.terminal {
            self.shortcut.borrow_mut().close();
            open.terminal = terminal.id.clone();
            self.terminal.send_replace(terminal);
        }
        Ok(())
    }

    /// Sends a request on the present stream, or on the next if there is none just now.
    async fn send(&self, request: AttachRequest) {
        let mut streams = self.requests.subscribe();
        loop {
            let stream = streams.borrow_and_update().clone();
            if let Some(stream) = stream
                && let Ok(room) = stream.reserve().await
            {
                self.shortcut.borrow_mut().note_request();
                return room.send(request);
            }
            let _ = streams.changed().await;
        }
    }

    /// Returns when the user detaches, or the window is closed.
    async fn forward_keys(&self) {
        let (mut input, mut prefix) = (Input::open(), Vec::new());
        while let Some(mut keys) = input.read().await {
            let detach = !self.flags.no_detach_key && take_detach(&mut keys, &mut prefix);
            // A keystroke that finds no daemon or no room is dropped, not kept for later, so that detaching always works.
            let mut shortcut = self.shortcut.borrow_mut();
            if let Some(stream) =
                self.requests.borrow().as_ref().filter(|_| !keys.is_empty() && !shortcut.try_type(&keys))
                && stream.try_send(AttachRequest { input: keys, ..Default::default() }).is_ok()
            {
                shortcut.note_request();
            }
            if detach {
                return;
            }
        }
    }

    /// Passes on standard input that is no keyboard, and never returns.
    async fn forward_pipe(&self) {
        let (mut input, mut mid_line) = (Input::open(), false);
        while let Some(bytes) = input.read().await {
            mid_line = bytes.last() != Some(&b'\n');
            self.send_when_running(bytes).await;
        }
        if self.open.borrow().lossless {
            self.send_when_running(vec![END_OF_INPUT; 1 + usize::from(mid_line)]).await;
        }
        std::future::pending().await
    }

    /// Piped input waits out a pause, where it would be refused.
    async fn send_when_running(&self, input: Vec<u8>) {
        let not_running = [TerminalState::Unspecified, TerminalState::Held, TerminalState::Paused];
        let _ = self.terminal.subscribe().wait_for(|terminal| !not_running.contains(&terminal.state())).await;
        self.send(AttachRequest { input, ..Default::default() }).await;
    }

    async fn forward_sizes(&self) -> Result<Exit> {
        let mut resizes = signal(SignalKind::window_change())?;
        loop {
            resizes.recv().await;
            self.send(AttachRequest { size: tty::size(), pixels: tty::pixels(), ..Default::default() }).await;
        }
    }

    /// Returns the signal that ends the session. With no raw keyboard, Ctrl-C arrives as one and is for the command.
    async fn forward_interrupts(&self, exit_signals: &mut ExitSignals, cooked: bool) -> SignalKind {
        loop {
            let (signal, open) = (exit_signals.next().await, self.open.borrow().clone());
            let request = SignalRequest { caller: open.caller, terminal: open.terminal, signal: "INT".into() };
            let for_command = cooked && open.lossless && signal == SignalKind::interrupt();
            if !for_command || call!(self.client, Never, terminals.signal(request.clone())).is_err() {
                return signal;
            }
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if std::io::stdout().is_terminal() {
            let has_shown = !self.terminal.borrow().id.is_empty();
            let _ = tty::write(
                if has_shown { self.window_changes.borrow().undo() } else { RESTORE_TITLE.into() }.as_bytes(),
            );
        }
    }
}
