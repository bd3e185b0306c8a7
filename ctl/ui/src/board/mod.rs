//! `termctl top`. The daemon sends the whole board; `rows`, `model` and `view` make frames of it with no I/O, and this
//! file connects them to the daemon and the window.

mod actions;
mod draw;
mod model;
mod pane;
mod rows;
#[cfg(test)]
mod tests;
mod view;

use std::io::Stdout;
use std::time::{Duration, Instant, SystemTime};

use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Terminal, TerminalOptions, Viewport};
use termd_client::calls::fields;
use termd_client::{Client, Result, Retry, call, launch, stream};
use termd_proto::Error;
use termd_proto::v1::{Scope, WatchBoardRequest, WatchBoardResponse as Board};
use termd_render::{self as render, show};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use crate::keys;
use crate::tty::{self, ExitSignals, FullScreen, Input};
use model::Model;
use pane::{Pane, Wanted};
use view::{Effect, View};

/// The file in the state folder whose time is that of the user's last look.
const LAST_LOOK: &str = "looked";
/// The lines that the pane and the whole window are given of a log.
const PANE_LINES: u32 = 40;
const LOG_LINES: u32 = 2000;
/// A daemon that is this much later than it should be is said to be silent.
const LATE: Duration = Duration::from_secs(3);

pub struct Top {
    pub scope: Option<Scope>,
    pub interval: Duration,
    /// The agents that `integrate` has set up.
    pub integrated: Vec<String>,
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// The window, for as long as the board has it.
struct Window {
    terminal: Terminal<CrosstermBackend<Stdout>>,
    _screen: FullScreen,
}

impl Window {
    fn take() -> Result<Self> {
        let screen = FullScreen::enter()?;
        Ok(Self { terminal: Self::blank()?, _screen: screen })
    }

    /// No cursor, no wrapping, and reports of the mouse.
    fn blank() -> Result<Terminal<CrosstermBackend<Stdout>>> {
        tty::write(b"\x1b[?25l\x1b[?7l\x1b[?1000h\x1b[?1006h\x1b[2J")?;
        let area = tty::size().map_or(Rect::new(0, 0, 80, 24), |size| {
            Rect::new(0, 0, size.cols.min(1000) as u16, size.rows.min(1000) as u16)
        });
        Ok(Terminal::with_options(
            CrosstermBackend::new(std::io::stdout()),
            TerminalOptions { viewport: Viewport::Fixed(area) },
        )?)
    }

    fn paint(&mut self, view: &mut View) -> Result<()> {
        let is_plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        self.terminal.draw(|frame| {
            view.draw(frame.buffer_mut());
            if is_plain {
                draw::drop_colours(frame.buffer_mut());
            }
        })?;
        Ok(())
    }
}

impl Top {
    fn request(&self, client: &Client) -> WatchBoardRequest {
        WatchBoardRequest {
            caller: client.who(),
            scope: self.scope.clone(),
            interval: fields::duration(Some(self.interval)),
        }
    }

    fn model(&self, client: &Client) -> Model {
        let looked = std::fs::metadata(client.paths.home.join(LAST_LOOK)).and_then(|file| file.modified());
        let looked = looked.ok().and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
        Model::new(self.integrated.clone(), looked.map_or(now(), |at| at.as_secs() as i64))
    }

    /// Prints the first board that has figures for CPU use.
    pub async fn print(self, client: &Client) -> Result<u8> {
        let mut boards = call!(client, Repeat, daemon.watch_board(self.request(client)))?;
        let board = loop {
            match boards.message().await {
                Ok(Some(board)) if board.has_cpu => break board,
                Ok(Some(_)) => {}
                Ok(None) => Err(board_ended())?,
                Err(status) => {
                    client.recover(status, Retry::Repeat).await?;
                    boards = call!(client, Repeat, daemon.watch_board(self.request(client)))?;
                }
            }
        };
        show(&board, || {
            let mut model = self.model(client);
            model.take(board.clone(), now(), false);
            draw::once(&model, render::columns().min(1000) as u16)
        })
    }

    pub async fn open(self, client: &'static Client) -> Result<u8> {
        let (sender, mut boards) = watch::channel(Board::default());
        let request = self.request(client);
        let mut following = tokio::spawn(async move {
            stream!(client, Retry::AwaitDaemon, daemon.watch_board(request), |_, board| drop(sender.send(board)))
        });
        // A wrong scope is an error like any other, on the user's own screen.
        if boards.changed().await.is_err() {
            return ended(&mut following).await;
        }
        let mut view = View::default();
        view.model = self.model(client);
        view.model.take(boards.borrow_and_update().clone(), now(), false);
        view.model.select(1);
        let result = self.run(client, &mut view, boards, following).await;
        let _ = std::fs::File::create(client.paths.home.join(LAST_LOOK));
        result
    }

    async fn run(
        &self,
        client: &'static Client,
        view: &mut View,
        mut boards: watch::Receiver<Board>,
        mut following: JoinHandle<Result<()>>,
    ) -> Result<u8> {
        let (mut exit_signals, mut resizes) = (ExitSignals::catch()?, signal(SignalKind::window_change())?);
        let (mut window, mut input) = (Window::take()?, Input::open());
        let (outcomes, mut told) = mpsc::unbounded_channel();
        let mut fetcher = Fetcher { client, wanted: None, task: None };
        let (mut heard, mut sampled) = (Instant::now(), Instant::now());
        loop {
            fetcher.follow(view);
            window.paint(view)?;
            tokio::select! {
                // Keys come first: they were typed at the frame that is on show.
                biased;
                signal = exit_signals.next() => return Ok(tty::status_of(signal)),
                keys = input.read() => {
                    let Some(keys) = keys else { return Ok(0) };
                    let mut rest = &keys[..];
                    while let Some(key) = rest.split_off(..keys::length(rest)).filter(|key| !key.is_empty()) {
                        match view.press(key) {
                            Some(Effect::Quit) => return Ok(0),
                            Some(Effect::Begin(operation)) => operation.begin(client, outcomes.clone()),
                            Some(Effect::Attach(terminal)) => {
                                drop(window);
                                view.notice = attach(&terminal).await?;
                                window = Window::take()?;
                                break;
                            }
                            None => {}
                        }
                    }
                }
                _ = resizes.recv() => window.terminal = Window::blank()?,
                Some((operation, outcome)) = told.recv() => view.take_outcome(&operation, outcome),
                pane = fetcher.next() => view.pane = pane,
                changed = boards.changed() => {
                    if changed.is_err() {
                        return ended(&mut following).await;
                    }
                    let is_sample = sampled.elapsed() > self.interval.mul_f64(0.9);
                    (heard, view.silence) = (Instant::now(), None);
                    sampled = if is_sample { heard } else { sampled };
                    view.model.take(boards.borrow_and_update().clone(), now(), is_sample);
                }
                () = tokio::time::sleep(if view.silence.is_some() { LATE } else { (self.interval + LATE).saturating_sub(heard.elapsed()) }) => {
                    view.silence = Some(format!("the daemon has said nothing for {}, so all this is old", render::span(heard.elapsed().as_secs() as i64)));
                }
            }
        }
    }
}

async fn ended(following: &mut JoinHandle<Result<()>>) -> Result<u8> {
    following.await.unwrap_or(Ok(()))?;
    Err(board_ended().into())
}

fn board_ended() -> Error {
    Error::failed("the daemon ended the board").hint("run this again")
}

/// Gives the window to `termctl attach` until the user detaches. Returns what went wrong, if anything did.
async fn attach(terminal: &str) -> Result<Option<String>> {
    let mut command = tokio::process::Command::new(launch::sibling("termctl")?);
    let attached =
        command.args(["attach", "--quiet", "--history", "0", terminal]).stderr(std::process::Stdio::piped()).spawn()?;
    let said = attached.wait_with_output().await?.stderr;
    Ok(String::from_utf8_lossy(&said).lines().next().map(String::from))
}

/// Keeps the pane in step with the selection, with one call at a time.
struct Fetcher {
    client: &'static Client,
    wanted: Option<Wanted>,
    task: Option<JoinHandle<Pane>>,
}

impl Fetcher {
    fn follow(&mut self, view: &mut View) {
        let wanted = Wanted::of(&view.model, if view.shows_log() { LOG_LINES } else { PANE_LINES });
        if wanted.as_ref().map(|it| &it.key) != self.wanted.as_ref().map(|it| &it.key) {
            view.pane = Pane::default();
            self.task.take().inspect(JoinHandle::abort);
        } else if wanted == self.wanted || self.task.is_some() || view.silence.is_some() {
            return;
        }
        let client = self.client;
        self.task = wanted.clone().map(|wanted| tokio::spawn(async move { wanted.fetch(client).await }));
        self.wanted = wanted;
    }

    async fn next(&mut self) -> Pane {
        let Some(task) = &mut self.task else { return std::future::pending().await };
        let pane = task.await.unwrap_or_default();
        self.task = None;
        pane
    }
}
