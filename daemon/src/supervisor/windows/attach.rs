//! Attaching a client, and borrowing its window to write to.

use std::time::Duration;

use termd_core::OsText;
use termd_core::offset::Offset;
use termd_core::terminal::Size;
use termd_core::window::Pixels;
use termd_proto::v1::TerminalState;
use termd_proto::{RESET_KITTY_KEYS, RESET_MODES, Result};
use tokio::sync::oneshot;
use tokio_stream::{Stream, StreamExt};

use super::Windows;
use super::keyboard::Keyboard;
use super::registry::Inquiry;
use super::viewer::{Beginning, Shown, Viewer};
use crate::process::echo::Echo;
use crate::process::window::Window;
use crate::supervisor::naming::{Access, Caller};
use crate::supervisor::state::Handle;
use crate::supervisor::tasks::Outbox;

/// Each takes one of the keeper's connections, and readiness checks and restarts need some too.
const MAX_ECHOED_WINDOWS: usize = 16;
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
    pub lends_window: bool,
    /// The socket of the window's SSH key agent.
    pub key_agent: Option<OsText>,
}

pub struct AttachInput {
    pub bytes: Vec<u8>,
    pub size: Option<Size>,
    pub pixels: Option<Pixels>,
}

impl Windows {
    pub async fn attach(
        &'static self,
        caller: &Caller,
        attachment: Attachment,
        requests: impl Stream<Item = AttachInput> + Send + Unpin + 'static,
        outbox: Outbox<Shown>,
    ) -> Result<()> {
        let Attachment { terminal, read_only, mut from, lossless, history, is_window, first, lends_window, key_agent } =
            attachment;
        let handle = self
            .naming
            .handle_to_read(caller, &terminal, if read_only { Access::Read } else { Access::Change })
            .await?;
        handle.check_has_pty()?;
        let ancestry = self.state.ancestry(caller.pid).await;
        let registration = self.register_viewer(&handle, &ancestry)?;
        if !read_only {
            self.resize_if_possible(&handle, first.size, first.pixels);
            if handle.now().state == TerminalState::Suspended {
                self.signal_foreground(&handle, libc::SIGCONT).await?;
            }
        }
        // A window that is itself one of the terminals must fall silent when it is paused.
        let may_borrow = lends_window && self.state.read().owner_of(&ancestry).is_none();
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
            is_window,
        };
        // The sender goes when the requests end, which is how a client asks for its window back.
        let (lent, recalled) = oneshot::channel::<()>();
        let mut inputs = tokio_stream::once(first).chain(requests);
        let mut viewer = Viewer::new(handle.clone(), beginning, echo);
        let keyboard = Keyboard {
            handle,
            inquiry: inquiry.clone(),
            outbox: outbox.downgrade(),
            interrupts: viewer.interrupts(),
            may_type_itself: window.is_some(),
            key_agent: key_agent.filter(|_| !caller.for_agent),
        };
        // Input goes on after the output's end, until the client's last keystroke has been dealt with.
        tokio::spawn(async move {
            if read_only {
                while inputs.next().await.is_some() {}
            } else {
                self.relay_input(keyboard, inputs).await;
            }
            drop(lent);
        });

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
            };
            viewer.close().await;
            drop(registration);
            if let Some(window) = window.filter(|_| is_cut_off) {
                reset_if_abandoned(window, &outbox).await;
            }
        });
        Ok(())
    }

    /// Whether a terminal's output so far is news to the client that has just started it.
    fn is_new(&self, handle: &Handle) -> bool {
        let started = self.state.read().record(handle.id()).ok().and_then(|record| record.started());
        started.is_none_or(|started| (started.at..started.at.plus(NEW)).contains(&self.state.clock().now()))
    }
}

/// A client that was killed has left its window in the program's modes. One that leaves waits for its stream to end.
async fn reset_if_abandoned(window: &Window, outbox: &Outbox<Shown>) {
    if tokio::time::timeout(CLOSING, outbox.closed()).await.is_ok() {
        let reset = format!("\x18{RESET_KITTY_KEYS}\x1b[?1047l\x1b7\x1b[r\x1b8{RESET_MODES}{RESET_KITTY_KEYS}");
        let _ = tokio::time::timeout(CLOSING, window.write(reset.as_bytes())).await;
    }
}
