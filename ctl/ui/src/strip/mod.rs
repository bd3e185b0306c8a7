//! `termctl ui`: the daemon's tab strip above the active terminal's screen, which the daemon also draws.

mod actions;
mod draw;
mod frames;
mod keys;
mod scrollback;

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::IsTerminal;
use std::rc::Rc;
use std::time::{Duration, Instant};

use clap::Args;
use termd_client::{Client, Result, call, calls};
use termd_proto::Error;
use termd_proto::limits::MAX_SIDE;
use termd_proto::v1::{self, Brief, GetTabsResponse, Size, Tab, WatchScreenResponse};
use termd_proto::window::{self, Answers};
use termd_render::terminals;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

use crate::dialog::Dialog;
use crate::operations::{Operation, Outcomes};
use crate::tty::{self, ExitSignals, FullScreen, Input};
use actions::UserAction;
use frames::{resize, watch_log, watch_screen};

/// After this long without a keystroke, another window may have set the terminal's size.
const TYPING_GAP: Duration = Duration::from_secs(1);

/// Bytes for a terminal, with the size that this window wants it to have.
type Keystrokes = mpsc::UnboundedSender<(String, Size, Vec<u8>)>;

#[derive(Args)]
#[command(after_help = keys::manual())]
pub struct Ui {
    /// The thread to begin with [default: the caller's, else the workspace's active one]
    #[arg(long, value_name = "T")]
    thread: Option<String>,
}

/// What the next key means.
enum Mode {
    Typing,
    /// The prefix key has been pressed.
    Command,
    /// This operation is about to ask something, so keys are not for the terminal.
    Waiting(Operation),
    /// A dialog of the strip's own, or one of an operation.
    Choosing(Dialog<UserAction>),
    Confirming(Dialog<Option<Operation>>),
}

struct App {
    client: &'static Client,
    size: Size,
    mode: Mode,
    /// What the user picked; the daemon decides where they have not.
    chosen_terminal: Option<String>,
    chosen_thread: Option<String>,
    /// The active thread of each workspace.
    active_threads: Rc<RefCell<HashMap<String, String>>>,
    strip: GetTabsResponse,
    brief: Option<Brief>,
    /// The terminal on show, and the task that fetches its frames.
    watched: Option<(String, JoinHandle<()>)>,
    frame: watch::Sender<WatchScreenResponse>,
    keystrokes: Keystrokes,
    outcomes: Outcomes,
    notices: mpsc::UnboundedSender<String>,
    notice: Option<String>,
    painter: draw::Painter,
    scrollback: Option<scrollback::Scrollback>,
    /// What this window has said that it supports.
    answers: Answers,
}

impl Ui {
    pub async fn run(self, client: &'static Client) -> Result<u8> {
        let no_terminal = || Error::invalid("termctl ui needs a terminal").hint("`termctl tabs` prints the strip");
        let size = tty::size()
            .filter(|_| std::io::stdout().is_terminal() && std::io::stdin().is_terminal())
            .ok_or_else(no_terminal)?;
        let (outcomes, mut told) = mpsc::unbounded_channel();
        let (notices, mut noticed) = mpsc::unbounded_channel();
        let keystrokes = type_in_order(client, notices.clone());
        let mut app = App {
            client,
            size,
            mode: Mode::Typing,
            chosen_terminal: None,
            chosen_thread: self.thread,
            active_threads: Rc::default(),
            strip: GetTabsResponse::default(),
            brief: None,
            watched: None,
            frame: watch::Sender::default(),
            keystrokes,
            outcomes,
            notices,
            notice: None,
            painter: draw::Painter::default(),
            scrollback: None,
            answers: Answers::default(),
        };
        app.refresh().await?;

        let (mut exit_signals, mut resizes, mut frames) =
            (ExitSignals::catch()?, signal(SignalKind::window_change())?, app.frame.subscribe());
        let (_screen, mut input) = (FullScreen::enter()?, Input::open());
        tty::write(window::questions().as_bytes())?;
        let (changed, activated, known) = (Notify::new(), RefCell::new(Vec::new()), app.active_threads.clone());
        let mut events = std::pin::pin!(calls::follow_events(client, None, None, |event| {
            let mut known = known.borrow_mut();
            known.extend(event.threads.into_iter().filter(|it| it.active).map(|it| (it.workspace, it.id)));
            // Any change to the active thread says that it is active; only a different one is a switch.
            if let Some(thread) = event.thread.filter(|thread| thread.active)
                && known.insert(thread.workspace.clone(), thread.id.clone()).as_ref() != Some(&thread.id)
            {
                activated.borrow_mut().push(thread);
            }
            changed.notify_one();
        }));
        loop {
            app.paint()?;
            let step = tokio::select! {
                keys = input.read() => match keys {
                    Some(keys) => app.take_input(keys).await,
                    None => return Ok(0),
                },
                _ = frames.changed() => Ok(true),
                () = changed.notified() => {
                    // Another window has switched this workspace's thread, and this one follows.
                    let here = |thread: &v1::Thread| app.strip.groups.iter().any(|it| it.current && it.workspace == thread.workspace);
                    if let Some(thread) = activated.take().into_iter().rfind(here) {
                        app.follow_thread(thread.id);
                    }
                    app.refresh().await.map(|()| true)
                }
                Some((operation, outcome)) = told.recv() => {
                    app.take_outcome(&operation, outcome);
                    Ok(true)
                }
                Some(notice) = noticed.recv() => {
                    app.notice = Some(notice);
                    Ok(true)
                }
                _ = resizes.recv() => app.resized().await.map(|()| true),
                signal = exit_signals.next() => return Ok(tty::status_of(signal)),
                failed = &mut events => return failed,
            };
            match step {
                Ok(true) => {}
                Ok(false) => return Ok(0),
                Err(failure) => app.notice = Some(failure.headline()),
            }
        }
    }
}

/// Input goes through a task of its own, so that a program that does not read cannot freeze the window.
fn type_in_order(client: &'static Client, notices: mpsc::UnboundedSender<String>) -> Keystrokes {
    let (keystrokes, mut typed): (Keystrokes, _) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut last_typed = None;
        while let Some((terminal, size, data)) = typed.recv().await {
            if last_typed.replace(Instant::now()).is_none_or(|last| last.elapsed() > TYPING_GAP) {
                resize(client, &terminal, size).await;
            }
            let request = v1::SendInputRequest { terminal, data, ..Default::default() };
            if let Err(failure) = call!(client, Never, terminals.send_input(request.clone())) {
                let _ = notices.send(failure.headline());
            }
        }
    });
    keystrokes
}

impl App {
    /// Handles what was read from the window. False means quit.
    async fn take_input(&mut self, input: Vec<u8>) -> Result<bool> {
        let (was_complete, keys) = (self.answers.is_complete, self.answers.sift(input));
        if self.answers.is_complete && !was_complete {
            self.unwatch();
            self.refresh().await?;
        }
        self.press_all(&keys).await
    }

    fn tabs(&self) -> Vec<&Tab> {
        let mut tabs: Vec<_> =
            self.strip.groups.iter().chain(&self.strip.overflow).flat_map(|group| &group.tabs).collect();
        tabs.sort_by_key(|tab| tab.position);
        tabs
    }

    fn active(&self) -> Option<&Tab> {
        self.strip.groups.iter().flat_map(|group| &group.tabs).find(|tab| tab.active)
    }

    fn thread(&self) -> Option<String> {
        self.active().map_or(self.strip.thread_id.clone(), |tab| tab.thread_id.clone())
    }

    fn follow_thread(&mut self, id: String) {
        if self.thread().as_ref() != Some(&id) {
            (self.chosen_thread, self.chosen_terminal) = (Some(id), None);
        }
    }

    /// The part of the window between the strip and the status line.
    fn body(&self) -> Size {
        Size { cols: self.size.cols.min(MAX_SIDE), rows: self.size.rows.saturating_sub(2).clamp(1, MAX_SIDE) }
    }

    fn unwatch(&mut self) {
        self.scrollback = None;
        if let Some((_, task)) = self.watched.take() {
            task.abort();
        }
    }

    async fn resized(&mut self) -> Result<()> {
        (self.size, self.painter) = (tty::size().unwrap_or(self.size), Default::default());
        self.unwatch();
        self.refresh().await
    }

    /// Asks the daemon for the strip and the current thread again, and shows the active terminal.
    async fn refresh(&mut self) -> Result<()> {
        let client = self.client;
        let request = v1::GetTabsRequest {
            include_adopted: true,
            caller: client.who(),
            thread_id: self.chosen_thread.clone(),
            width: self.size.cols,
            active_terminal_id: self.chosen_terminal.clone(),
        };
        self.strip = call!(client, Repeat, terminals.get_tabs(request.clone()))?;
        let thread = self.thread().map(|thread_id| v1::GetBriefRequest { thread_id, include_adopted: true });
        self.brief = match thread {
            Some(request) => {
                call!(client, Repeat, threads.get_brief(request.clone())).ok().and_then(|reply| reply.brief)
            }
            None => None,
        };
        let active = self.active().map(|tab| tab.terminal_id.clone());
        if let Some((left, _)) = &self.watched
            && !self.tabs().iter().any(|tab| tab.terminal_id == *left)
        {
            self.notice = exit_notice(client, left).await.or(self.notice.take());
        }
        // A terminal that somebody else starts must not take the keyboard from the one on show.
        self.chosen_terminal = active.clone();
        if self.watched.as_ref().map(|(id, _)| id) != active.as_ref() {
            self.unwatch();
            self.frame.send_replace(Default::default());
            let answers = if self.answers.is_complete { self.answers.bytes.clone() } else { Vec::new() };
            let watch = |terminal: String| {
                let (size, frames) = (self.body(), self.frame.clone());
                let watching = watch_screen(client, terminal.clone(), size, answers, frames.clone());
                let notices = self.notices.clone();
                tokio::spawn(async move {
                    // That a terminal has ended is told by `exit_notice`.
                    if let Err(failure) = watching.await
                        && failure.error.reason == v1::ErrorReason::Refused
                        && let Err(failure) = watch_log(client, terminal, size, frames).await
                    {
                        let _ = notices.send(failure.headline());
                    }
                })
            };
            self.watched = active.map(|id| (id.clone(), watch(id)));
        }
        Ok(())
    }
}

/// How the terminal on show ended, if it did so by itself. Its tab and its screen are gone with it.
async fn exit_notice(client: &Client, id: &str) -> Option<String> {
    let terminal = calls::get(client, id).await.ok()?.terminal.filter(|it| it.end_reason() != v1::EndReason::Stop)?;
    let last = terminal.preview.as_ref().map_or(String::new(), |line| format!("  ↳ {line}"));
    Some(terminals::headline(&terminal) + &last)
}
