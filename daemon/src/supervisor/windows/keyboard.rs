//! Passing an attached client's keys and sizes on.

use std::sync::Arc;

use termd_core::OsText;
use termd_core::terminal::Size;
use termd_core::window::Pixels;
use termd_proto::Result;
use termd_proto::v1::TerminalState;
use tokio::sync::mpsc;
use tokio_stream::{Stream, StreamExt};

use super::Windows;
use super::attach::AttachInput;
use super::registry::Inquiry;
use super::viewer::{Interrupts, Shown};
use crate::process::key_agent;
use crate::supervisor::state::Handle;

const CTRL_C: u8 = 3;

pub(super) struct Keyboard {
    pub handle: Arc<Handle>,
    pub inquiry: Option<Arc<Inquiry>>,
    pub outbox: mpsc::WeakSender<Result<Shown>>,
    pub interrupts: Interrupts,
    /// Whether the client is on this machine, and so can write a key to the pty itself.
    pub may_type_itself: bool,
    pub key_agent: Option<OsText>,
}

impl Windows {
    pub(super) async fn relay_input(&self, keyboard: Keyboard, mut inputs: impl Stream<Item = AttachInput> + Unpin) {
        let Keyboard { handle, inquiry, outbox, interrupts, may_type_itself, key_agent } = keyboard;
        let (mut own_size, mut own_pixels, mut requests) = (None, None, 0);
        while let Some(AttachInput { bytes, size, pixels }) = inputs.next().await {
            (own_size, own_pixels, requests) = (size.or(own_size), pixels.or(own_pixels), requests + 1);
            let bytes = self.sift(&handle, inquiry.as_deref(), bytes);
            // Whoever typed or resized last decides the size.
            if !bytes.is_empty() || size.is_some() {
                self.resize_if_possible(&handle, own_size, own_pixels);
            }
            // A program that stops itself at Ctrl-Z has no shell to bring it back, so the next key does.
            if !bytes.is_empty() && handle.now().state == TerminalState::Suspended {
                let _ = self.signal_foreground(&handle, libc::SIGCONT).await;
            }
            // The terminal's own agent may go at any time, so this is seen to before each command line.
            if let Some(socket) = key_agent.as_ref().filter(|_| requests == 1 || bytes.contains(&b'\r')) {
                key_agent::follow_window(handle.folder(), socket.path()).await;
            }
            if bytes.contains(&CTRL_C) {
                interrupts.note();
            }
            let has_keys = !bytes.is_empty();
            let reply = match if has_keys { self.type_into(&handle, bytes).await } else { Ok(0) } {
                Err(error) => Shown { refusal: Some(error.message), ..Shown::default() },
                Ok(_) if has_keys && may_type_itself && handle.now().state == TerminalState::Running => {
                    Shown { idle_after_requests: Some(requests), ..Shown::default() }
                }
                Ok(_) => continue,
            };
            let Some(outbox) = outbox.upgrade() else { continue };
            if reply.refusal.is_some() {
                let _ = outbox.send(Ok(reply)).await;
            } else {
                // Keys go on while the client's output is behind.
                let _ = outbox.try_send(Ok(reply));
            }
        }
    }

    /// A terminal that cannot be resized is shown at the size it has.
    pub(super) fn resize_if_possible(&self, handle: &Handle, size: Option<Size>, pixels: Option<Pixels>) {
        if let Some(size) = size {
            let _ = self.set_size(handle, size, pixels);
        }
    }
}
