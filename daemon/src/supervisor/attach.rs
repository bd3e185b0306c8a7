//! Attaching a client's emulator: a repaint, then the log without its queries, and the client's input.

use std::sync::Arc;

use termd_proto::Result;
use termd_proto::v1::{AttachResponse, TerminalState};
use tokio_stream::{Stream, StreamExt};

use super::input::type_into;
use super::live::Handle;
use super::resolve::Access;
use super::{Caller, Outbox, Supervisor, blocking};
use crate::model::terminal::Size;
use crate::output::log::Cursor;
use crate::output::queries::Filter;

/// A client further behind than this is repainted rather than sent the backlog.
const MAX_LAG: u64 = 1 << 20;

pub struct Attachment {
    pub terminal: String,
    pub read_only: bool,
    pub from: Option<u64>,
    pub lossless: bool,
    pub first: AttachInput,
}

pub struct AttachInput {
    pub bytes: Vec<u8>,
    pub size: Option<Size>,
}

impl Supervisor {
    pub async fn attach(
        &'static self,
        caller: &Caller,
        attachment: Attachment,
        inputs: impl Stream<Item = AttachInput> + Send + Unpin + 'static,
        outbox: Outbox<AttachResponse>,
    ) -> Result<()> {
        let Attachment { terminal, read_only, from, lossless, first } = attachment;
        let handle = self.find(caller, &terminal, if read_only { Access::Read } else { Access::Change })?;
        if !read_only {
            let _ = first.size.map(|size| self.set_size(&handle, size));
            if handle.now().state == TerminalState::Suspended {
                self.signal_foreground(&handle, libc::SIGCONT).await?;
            }
        }
        let inputs = tokio_stream::once(first).chain(inputs).filter(move |_| !read_only);
        // Input goes on after the output's end, until the client's last keystroke has been dealt with.
        tokio::spawn(self.relay_input(handle.clone(), inputs, outbox.downgrade()));
        tokio::spawn(async move {
            tokio::select! {
                _ = self.relay_output(handle, from, lossless, &outbox) => {}
                () = outbox.closed() => {}
            }
        });
        Ok(())
    }

    async fn relay_input(
        &self,
        handle: Arc<Handle>,
        mut inputs: impl Stream<Item = AttachInput> + Unpin,
        outbox: tokio::sync::mpsc::WeakSender<Result<AttachResponse>>,
    ) {
        let mut own_size = None;
        while let Some(AttachInput { bytes, size }) = inputs.next().await {
            own_size = size.or(own_size);
            // Whoever typed or resized last decides the size.
            let _ = own_size.map(|size| self.set_size(&handle, size));
            if !bytes.is_empty()
                && let Err(error) = type_into(&handle, bytes, false).await
                && let Some(outbox) = outbox.upgrade()
            {
                let _ = outbox.send(Ok(AttachResponse { refusal: Some(error.message), ..Default::default() })).await;
            }
        }
    }

    async fn relay_output(
        &self,
        handle: Arc<Handle>,
        from: Option<u64>,
        lossless: bool,
        outbox: &Outbox<AttachResponse>,
    ) -> Option<()> {
        // Whoever comes to look at what lingers stays until that has ended too.
        let came_late = handle.now().life.command_is_over() && !lossless;
        let (mut cursor, mut filter) =
            (Cursor::new(&handle.folder, from.unwrap_or(0).min(handle.log_end())), Filter::default());
        let (mut repaint, mut told) = (from.is_none(), None);
        loop {
            let room = outbox.reserve().await.ok()?;
            let pulse = handle.now();
            let mut message = AttachResponse::default();
            if std::mem::take(&mut repaint) || !lossless && pulse.log_end.saturating_sub(cursor.offset) > MAX_LAG {
                let shared = handle.clone();
                let paint = move || {
                    let mut replay = shared.replay.lock();
                    replay.at(shared.log_end(), shared.now().size, |screen, offset| (screen.repaint(), offset))
                };
                let (painted, offset) = blocking(paint).await;
                message.dropped_bytes =
                    if told.is_some() || from.is_some() { offset.saturating_sub(cursor.offset) } else { 0 };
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
            if told.replace(pulse.state) != Some(pulse.state) || over {
                message.terminal = self.lock().describe(&handle.id).ok();
            }
            message.next_offset = cursor.offset - filter.0.pending();
            room.send(Ok(message));
            if over {
                return Some(());
            } else if caught_up {
                let news = |now: &super::live::Pulse| {
                    now.log_end > cursor.offset || (now.state, now.life) != (pulse.state, pulse.life)
                };
                handle.until(news).await;
            }
        }
    }
}
