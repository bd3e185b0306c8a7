//! Attaching a client's emulator: a repaint, then the log without its queries, and the client's input.

use std::sync::Arc;

use termd_proto::Result;
use termd_proto::v1::{AttachResponse, TerminalState};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::{Stream, StreamExt};

use super::input::type_into;
use super::live::{Handle, Pulse};
use super::resolve::Access;
use super::{Caller, Outbox, Supervisor, blocking};
use crate::model::terminal::Size;
use crate::output::log::Cursor;
use crate::output::queries::Filter;
use crate::process::window::Window;

/// A client further behind than this is repainted rather than sent the backlog.
const MAX_LAG: u64 = 1 << 20;
/// How many reads from a window wait for a program that takes no input. Later ones are dropped.
const QUEUED_KEYS: usize = 1024;

pub struct Attachment {
    pub terminal: String,
    pub read_only: bool,
    pub from: Option<u64>,
    pub lossless: bool,
    pub first: AttachInput,
    /// Set if the caller lends its window: the keys that are its own business.
    pub reserved_keys: Option<Vec<Vec<u8>>>,
}

pub struct AttachInput {
    pub bytes: Vec<u8>,
    pub size: Option<Size>,
}

/// One client's view of the output.
struct Viewer {
    handle: Arc<Handle>,
    from: Option<u64>,
    lossless: bool,
    window: Option<Window>,
    outbox: Outbox<AttachResponse>,
}

impl Supervisor {
    pub async fn attach(
        &'static self,
        caller: &Caller,
        attachment: Attachment,
        requests: impl Stream<Item = AttachInput> + Send + Unpin + 'static,
        outbox: Outbox<AttachResponse>,
    ) -> Result<()> {
        let Attachment { terminal, read_only, from, lossless, first, reserved_keys } = attachment;
        let handle = self.find(caller, &terminal, if read_only { Access::Read } else { Access::Change })?;
        if !read_only {
            let _ = first.size.map(|size| self.set_size(&handle, size));
            if handle.now().state == TerminalState::Suspended {
                self.signal_foreground(&handle, libc::SIGCONT).await?;
            }
        }
        // A window that is itself one of the terminals must fall silent when it is paused.
        let may_borrow = reserved_keys.is_some() && self.lock().owner_of(caller.pid).is_none();
        let window = may_borrow.then(|| Window::of(caller.pid)).flatten();

        // The sender goes when the requests end, which is how a client asks for its window back.
        let (mut lent, recalled) = Some(oneshot::channel::<()>()).unzip();
        let end = tokio_stream::once(()).filter_map(move |()| lent.take().and(None));
        let (keyboard, mut keys) = mpsc::channel(QUEUED_KEYS);
        if read_only {
            keys.close();
        }
        let inputs = tokio_stream::once(first).chain(requests).chain(end);
        // Input goes on after the output's end, until the client's last keystroke has been dealt with.
        tokio::spawn(self.relay_input(handle.clone(), keys, inputs.filter(move |_| !read_only), outbox.downgrade()));

        let viewer = Viewer { handle, from, lossless, window, outbox };
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = viewer.outbox.closed() => {}
                Some(_) = async { Some(recalled?.await) }, if viewer.window.is_some() => {}
                _ = self.relay_output(&viewer) => {}
                Some(()) = viewer.read_keys(keyboard, reserved_keys.unwrap_or_default()) => {}
            }
        });
        Ok(())
    }

    async fn relay_input(
        &self,
        handle: Arc<Handle>,
        mut keys: mpsc::Receiver<AttachInput>,
        mut inputs: impl Stream<Item = AttachInput> + Unpin,
        outbox: mpsc::WeakSender<Result<AttachResponse>>,
    ) {
        let mut own_size = None;
        // The first request has the client's size. After it, keys read from the window are older than any request.
        let mut next = inputs.next().await;
        while let Some(AttachInput { bytes, size }) = next {
            own_size = size.or(own_size);
            // Whoever typed or resized last decides the size.
            let _ = own_size.map(|size| self.set_size(&handle, size));
            // A program that stops itself at Ctrl-Z has no shell to bring it back, so the next key does.
            if !bytes.is_empty() && handle.now().state == TerminalState::Suspended {
                let _ = self.signal_foreground(&handle, libc::SIGCONT).await;
            }
            if !bytes.is_empty()
                && let Err(error) = type_into(&handle, bytes, false).await
                && let Some(outbox) = outbox.upgrade()
            {
                let _ = outbox.send(Ok(AttachResponse { refusal: Some(error.message), ..Default::default() })).await;
            }
            next = tokio::select! {
                biased;
                Some(typed) = keys.recv() => Some(typed),
                request = inputs.next() => request,
            };
        }
    }

    async fn relay_output(&self, viewer: &Viewer) -> Option<()> {
        let &Viewer { ref handle, from, lossless, ref window, ref outbox } = viewer;
        // Whoever comes to look at what lingers stays until that has ended too.
        let came_late = handle.now().life.command_is_over() && !lossless;
        let mut cursor = Cursor::new(&handle.folder, from.unwrap_or(0).min(handle.log_end()));
        let (mut filter, mut repaint, mut told) = (Filter::default(), from.is_none(), None);
        loop {
            let room = outbox.reserve().await.ok()?;
            let pulse = handle.now();
            let mut message = AttachResponse { window_in_use: window.is_some(), ..Default::default() };
            if std::mem::take(&mut repaint) || !lossless && pulse.log_end.saturating_sub(cursor.offset) > MAX_LAG {
                let (painted, offset) = paint(handle.clone()).await;
                if told.is_some() || from.is_some() {
                    message.dropped_bytes = offset.saturating_sub(cursor.offset);
                }
                (message.data, message.repaint) = (painted.into(), true);
                (cursor, filter) = (Cursor::new(&handle.folder, offset), Filter::default());
            } else if let Some(piece) = cursor.read(pulse.log_end) {
                message.dropped_bytes = piece.dropped;
                repaint = piece.dropped > 0 && !lossless;
                if piece.dropped > 0 {
                    filter = Filter::default();
                }
                if !repaint {
                    message.data = filter.feed(&piece.bytes);
                }
            }
            let caught_up = !repaint && cursor.offset >= pulse.log_end;
            let over = caught_up && (pulse.has_ended() || pulse.life.command_is_over() && !came_late);
            if over {
                message.data.extend(filter.0.finish());
            }
            if let Some(window) = window {
                window.write(&message.data).await.ok()?;
                // The kernel hands the bytes on from a worker thread, which should not wait for this one.
                std::thread::yield_now();
            }
            if told.replace(pulse.state) != Some(pulse.state) || over {
                message.terminal = self.lock().describe(&handle.id).ok();
            }
            message.next_offset = cursor.offset - filter.0.pending();
            room.send(Ok(message));
            if over {
                return Some(());
            } else if caught_up {
                let news =
                    |now: &Pulse| now.log_end > cursor.offset || (now.state, now.life) != (pulse.state, pulse.life);
                handle.until(news).await;
            }
        }
    }
}

impl Viewer {
    /// Reads the window's keyboard until a reserved key is pressed, and hands it back with that read.
    /// It returns a value only if the window has been closed.
    async fn read_keys(&self, keyboard: mpsc::Sender<AttachInput>, reserved: Vec<Vec<u8>>) -> Option<()> {
        let window = self.window.as_ref()?;
        while let Some(bytes) = window.read().await {
            if reserved.iter().any(|key| memchr::memmem::find(&bytes, key).is_some()) {
                let _ = self.outbox.send(Ok(AttachResponse { returned_keys: bytes, ..Default::default() })).await;
                return None;
            }
            let _ = keyboard.try_send(AttachInput { bytes, size: None });
            // A paste arrives faster than one task can pass it on, and must not overflow the queue for that.
            tokio::task::yield_now().await;
        }
        Some(())
    }
}

/// A repaint of the screen as it is now, and the offset that output continues from.
async fn paint(handle: Arc<Handle>) -> (String, u64) {
    blocking(move || {
        let mut replay = handle.replay.lock();
        replay.at(handle.log_end(), handle.now().size, |screen, offset| (screen.repaint(), offset))
    })
    .await
}
