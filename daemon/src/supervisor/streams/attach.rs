//! Attaching a client: borrowing its window, and passing its input on.

use std::sync::Arc;
use std::time::Duration;

use termd_proto::v1::TerminalState;
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES, Result};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::{Stream, StreamExt};

use super::Streams;
use super::viewer::{Beginning, Shown, Viewer};
use super::windows::Inquiry;
use crate::clock;
use crate::model::offset::Offset;
use crate::model::terminal::Size;
use crate::model::window::Pixels;
use crate::process::echo::Echo;
use crate::process::window::Window;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// Each takes one of the keeper's connections, and readiness checks and restarts need some too.
const MAX_ECHOED_WINDOWS: usize = 16;
/// How many reads from a window wait for a program that takes no input. Later ones are dropped.
const QUEUED_KEYS: usize = 1024;
/// A terminal is new for this long after its start.
const NEW: Duration = Duration::from_secs(2);
/// When a client dies, the two halves of its stream close within this time of each other.
const CLOSING: Duration = Duration::from_millis(2);

pub struct Attachment {
    pub terminal: String,
    pub read_only: bool,
    pub from: Option<Offset>,
    pub lossless: bool,
    /// How many rows above the screen a first repaint has.
    pub history: usize,
    /// Whether the client is a window that may be asked what it supports, and that undoes any mode.
    pub is_window: bool,
    pub first: AttachInput,
    /// Set if the caller lends its window: the keys that are its own business.
    pub reserved_keys: Option<Vec<Vec<u8>>>,
}

pub struct AttachInput {
    pub bytes: Vec<u8>,
    pub size: Option<Size>,
    pub pixels: Option<Pixels>,
}

impl Streams {
    pub async fn attach(
        &'static self,
        caller: &Caller,
        attachment: Attachment,
        requests: impl Stream<Item = AttachInput> + Send + Unpin + 'static,
        outbox: Outbox<Shown>,
    ) -> Result<()> {
        let Attachment { terminal, read_only, mut from, lossless, history, is_window, first, reserved_keys } =
            attachment;
        let handle =
            self.naming.handle(caller, &terminal, if read_only { Access::Read } else { Access::Change }).await?;
        handle.check_has_pty()?;
        let seat = self.take_seat(&handle, caller.pid)?;
        if !read_only {
            self.resize_if_possible(&handle, first.size, first.pixels);
            if handle.now().state == TerminalState::Suspended {
                self.signal_foreground(&handle, libc::SIGCONT).await?;
            }
        }
        // A window that is itself one of the terminals must fall silent when it is paused.
        let may_borrow = reserved_keys.is_some() && self.state.read().owner_of(caller.pid).is_none();
        let window = if may_borrow { Window::of(caller.pid) } else { None };
        let viewers = self.state.read().live(handle.id()).map_or(0, |live| live.transient().viewers.len());
        let echo = if window.is_some() && !read_only && viewers <= MAX_ECHOED_WINDOWS {
            Echo::connect(handle.folder(), caller.pid, &mut from).await
        } else {
            None
        };

        // A client that resumes has been asked, and its window is in the middle of a screen.
        let asks = is_window && !read_only && from.is_none_or(|from| from == Offset::START);
        let (inquiry, questions) =
            (asks && !handle.now().life.command_is_over()).then(|| Inquiry::begin(&handle)).unzip();
        let beginning = Beginning {
            from,
            lossless,
            history: (history, first.size.unwrap_or(handle.now().size).rows),
            live_from: if lossless && self.is_new(&handle) { Offset::START } else { handle.log_end() },
            questions: questions.unwrap_or_default(),
            passes_kitty_keys: is_window && !read_only,
        };
        let (keyboard, keys) = mpsc::channel(QUEUED_KEYS);
        // The sender goes when the requests end, which is how a client asks for its window back.
        let (lent, recalled) = oneshot::channel::<()>();
        let mut inputs = tokio_stream::once(first).chain(requests);
        let (typed_into, refusals, asked) = (handle.clone(), outbox.downgrade(), inquiry.clone());
        // Input goes on after the output's end, until the client's last keystroke has been dealt with.
        tokio::spawn(async move {
            if read_only {
                drop(keys);
                while inputs.next().await.is_some() {}
            } else {
                self.relay_input(typed_into, asked, keys, inputs, refusals).await;
            }
            drop(lent);
        });

        let mut viewer = Viewer::new(handle, beginning, echo);
        tokio::spawn(async move {
            let window = window.as_ref();
            let relay = async {
                viewer.relay(self, window, &outbox).await;
                if let Some(inquiry) = inquiry {
                    inquiry.over().await;
                }
            };
            let is_cut_off = tokio::select! {
                biased;
                () = outbox.closed() => true,
                _ = recalled, if window.is_some() => true,
                () = relay => false,
                Some(Closed) = read_keys(window, reserved_keys.unwrap_or_default(), keyboard, &outbox) => false,
            };
            viewer.close().await;
            drop(seat);
            if let Some(window) = window.filter(|_| is_cut_off) {
                reset_if_abandoned(window, &outbox).await;
            }
        });
        Ok(())
    }

    /// Whether a terminal's output so far is news to the client that has just started it.
    fn is_new(&self, handle: &Handle) -> bool {
        let started = self.state.read().record(handle.id()).ok().and_then(|record| record.started);
        started.is_none_or(|started| (started.at..started.at.plus(NEW)).contains(&clock::now()))
    }

    async fn relay_input(
        &self,
        handle: Arc<Handle>,
        inquiry: Option<Arc<Inquiry>>,
        mut keys: mpsc::Receiver<AttachInput>,
        mut inputs: impl Stream<Item = AttachInput> + Unpin,
        outbox: mpsc::WeakSender<Result<Shown>>,
    ) {
        let (mut own_size, mut own_pixels) = (None, None);
        // The first request has the client's size. After it, keys read from the window are older than any request.
        let mut next = inputs.next().await;
        while let Some(AttachInput { bytes, size, pixels }) = next {
            (own_size, own_pixels) = (size.or(own_size), pixels.or(own_pixels));
            let bytes = self.sift(&handle, inquiry.as_deref(), bytes);
            // Whoever typed or resized last decides the size.
            if !bytes.is_empty() || size.is_some() {
                self.resize_if_possible(&handle, own_size, own_pixels);
            }
            // A program that stops itself at Ctrl-Z has no shell to bring it back, so the next key does.
            if !bytes.is_empty() && handle.now().state == TerminalState::Suspended {
                let _ = self.signal_foreground(&handle, libc::SIGCONT).await;
            }
            if !bytes.is_empty()
                && let Err(error) = self.type_into(&handle, bytes).await
                && let Some(outbox) = outbox.upgrade()
            {
                let _ = outbox.send(Ok(Shown { refusal: Some(error.message), ..Default::default() })).await;
            }
            next = tokio::select! {
                biased;
                Some(typed) = keys.recv() => Some(typed),
                request = inputs.next() => request,
            };
        }
    }

    /// A terminal that cannot be resized is shown at the size it has.
    fn resize_if_possible(&self, handle: &Handle, size: Option<Size>, pixels: Option<Pixels>) {
        if let Some(size) = size {
            let _ = self.set_size(handle, size, pixels);
        }
    }
}

/// A client that was killed has left its window in the program's modes. One that leaves waits for its stream to end.
async fn reset_if_abandoned(window: &Window, outbox: &Outbox<Shown>) {
    if tokio::time::timeout(CLOSING, outbox.closed()).await.is_ok() {
        let reset = format!("\x18{RESET_KITTY_KEYS}\x1b[?1047l\x1b7\x1b[r\x1b8{RESET_MODES}{RESET_KITTY_KEYS}");
        let _ = tokio::time::timeout(CLOSING, window.write(reset.as_bytes())).await;
    }
}

/// The window is gone.
struct Closed;

/// Reads a window's keyboard until a reserved key is pressed, and hands it back with that read.
async fn read_keys(
    window: Option<&Window>,
    reserved: Vec<Vec<u8>>,
    keyboard: mpsc::Sender<AttachInput>,
    outbox: &Outbox<Shown>,
) -> Option<Closed> {
    let window = window?;
    while let Some(bytes) = window.read().await {
        if reserved.iter().any(|key| memchr::memmem::find(&bytes, key).is_some()) {
            let _ = outbox.send(Ok(Shown { returned_keys: bytes, ..Default::default() })).await;
            return None;
        }
        let _ = keyboard.try_send(AttachInput { bytes, size: None, pixels: None });
        // A paste arrives faster than one task can pass it on, and must not overflow the queue for that.
        tokio::task::yield_now().await;
    }
    Some(Closed)
}
