//! Attaching a client: borrowing its window, and passing its input on.

use std::sync::Arc;

use termd_proto::Result;
use termd_proto::v1::TerminalState;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::{Stream, StreamExt};

use super::Streams;
use super::viewer::{Shown, Viewer};
use crate::model::offset::Offset;
use crate::model::terminal::Size;
use crate::process::echo::Echo;
use crate::process::window::Window;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// How many reads from a window wait for a program that takes no input. Later ones are dropped.
const QUEUED_KEYS: usize = 1024;

pub struct Attachment {
    pub terminal: String,
    pub read_only: bool,
    pub from: Option<Offset>,
    pub lossless: bool,
    pub first: AttachInput,
    /// Set if the caller lends its window: the keys that are its own business.
    pub reserved_keys: Option<Vec<Vec<u8>>>,
}

pub struct AttachInput {
    pub bytes: Vec<u8>,
    pub size: Option<Size>,
}

impl Streams {
    pub async fn attach(
        &'static self,
        caller: &Caller,
        attachment: Attachment,
        requests: impl Stream<Item = AttachInput> + Send + Unpin + 'static,
        outbox: Outbox<Shown>,
    ) -> Result<()> {
        let Attachment { terminal, read_only, mut from, lossless, first, reserved_keys } = attachment;
        let handle =
            self.naming.handle(caller, &terminal, if read_only { Access::Read } else { Access::Change }).await?;
        handle.check_is_started()?;
        let attending = self.state.wakeups().attendance.attend(handle.id());
        if !read_only {
            self.resize_if_possible(&handle, first.size);
            if handle.now().state == TerminalState::Suspended {
                self.signal_foreground(&handle, libc::SIGCONT).await?;
            }
        }
        // A window that is itself one of the terminals must fall silent when it is paused.
        let may_borrow = reserved_keys.is_some() && self.state.read().owner_of(caller.pid).is_none();
        let window = if may_borrow { Window::of(caller.pid) } else { None };
        let echo = if window.is_some() && !read_only {
            Echo::connect(handle.folder(), caller.pid, &mut from).await
        } else {
            None
        };

        let (keyboard, keys) = mpsc::channel(QUEUED_KEYS);
        // The sender goes when the requests end, which is how a client asks for its window back.
        let (lent, recalled) = oneshot::channel::<()>();
        let mut inputs = tokio_stream::once(first).chain(requests);
        let (typed_into, refusals) = (handle.clone(), outbox.downgrade());
        // Input goes on after the output's end, until the client's last keystroke has been dealt with.
        tokio::spawn(async move {
            if read_only {
                drop(keys);
                while inputs.next().await.is_some() {}
            } else {
                self.relay_input(typed_into, keys, inputs, refusals).await;
            }
            drop(lent);
        });

        let mut viewer = Viewer::new(handle, from, lossless, echo);
        tokio::spawn(async move {
            let window = window.as_ref();
            tokio::select! {
                biased;
                () = outbox.closed() => {}
                _ = recalled, if window.is_some() => {}
                _ = viewer.relay(self, window, &outbox) => {}
                Some(Closed) = read_keys(window, reserved_keys.unwrap_or_default(), keyboard, &outbox) => {}
            }
            viewer.close().await;
            drop(attending);
        });
        Ok(())
    }

    async fn relay_input(
        &self,
        handle: Arc<Handle>,
        mut keys: mpsc::Receiver<AttachInput>,
        mut inputs: impl Stream<Item = AttachInput> + Unpin,
        outbox: mpsc::WeakSender<Result<Shown>>,
    ) {
        let mut own_size = None;
        // The first request has the client's size. After it, keys read from the window are older than any request.
        let mut next = inputs.next().await;
        while let Some(AttachInput { bytes, size }) = next {
            own_size = size.or(own_size);
            // Whoever typed or resized last decides the size.
            self.resize_if_possible(&handle, own_size);
            // A program that stops itself at Ctrl-Z has no shell to bring it back, so the next key does.
            if !bytes.is_empty() && handle.now().state == TerminalState::Suspended {
                let _ = self.signal_foreground(&handle, libc::SIGCONT).await;
            }
            if !bytes.is_empty()
                && let Err(error) = self.type_into(&handle, bytes, false).await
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
    fn resize_if_possible(&self, handle: &Handle, size: Option<Size>) {
        if let Some(size) = size {
            let _ = self.set_size(handle, size);
        }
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
        let _ = keyboard.try_send(AttachInput { bytes, size: None });
        // A paste arrives faster than one task can pass it on, and must not overflow the queue for that.
        tokio::task::yield_now().await;
    }
    Some(Closed)
}
