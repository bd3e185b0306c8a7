//! A terminal's log. A keeper writes it as the output comes; any other is fetched from its source when somebody reads.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::offset::Offset;
use termd_core::terminal::{Remains, Terminal};
use termd_core::time::Moment;
use termd_output::log;
use termd_output::log::in_place::{self, Excerpt, UsersFile};
use termd_output::text::plain;
use termd_output::text::reader::Source;
use termd_proto::{Error, Result};
use tokio::task::JoinSet;

use super::{Handle, wait_briefly};
use crate::clock::Boxed;
use crate::supervisor::state::{Live, SharedState};
use crate::supervisor::tasks::{Pool, blocking};

/// How long a call waits for the output so far to be scanned.
const SCAN_TIMEOUT: Duration = Duration::from_millis(100);
/// How often a log is fetched while somebody follows it.
const FETCH_PERIOD: Duration = Duration::from_millis(100);
/// How long a call waits for a source, which may be on a mount that does not answer.
const FETCH_TIMEOUT: Duration = Duration::from_millis(500);

pub trait LogSource: Send + Sync {
    /// Brings the log up to date. `None` if the output goes nowhere that termd can read.
    fn fetch(&self) -> Boxed<'_, Option<Fetched>>;
    /// Whether a listing should fetch it.
    fn may_have_news(&self, record: &Terminal) -> bool;
}

pub struct Fetched {
    pub end: Offset,
    pub last_output: Option<Moment>,
}

pub(super) struct Log {
    source: Option<Box<dyn LogSource>>,
    scanned: Mutex<Scanned>,
}

/// What the output has said up to some offset.
#[derive(Clone, Default)]
pub struct Scanned {
    pub end: Offset,
    pub title: Option<String>,
    /// Whether the program has asked for the cursor keys' other encoding.
    pub application_cursor: bool,
    pub bracketed_paste: bool,
}

/// Keeps a log current until it is dropped.
#[derive(Default)]
pub struct Following {
    _task: JoinSet<()>,
    _excerpt: Option<Arc<Excerpt>>,
}

/// The file of the user's that an entry wrote to before its end. It counts only while nothing has written to it since.
pub(in crate::supervisor::state) struct FinishedFile {
    pub record: Arc<Terminal>,
    pub folder: PathBuf,
    pub pool: Arc<Pool>,
}

impl LogSource for FinishedFile {
    fn fetch(&self) -> Boxed<'_, Option<Fetched>> {
        let (record, folder) = (self.record.clone(), self.folder.clone());
        Box::pin(self.pool.run(move || {
            let Remains { log_end, last_output, .. } = *record.remains();
            let mut file = UsersFile::reopen(record.log_in_place()?.clone(), log_end)
                .ok()
                .filter(|file| file.last_write() == last_output)?;
            Some(Fetched { end: file.catch_up(&folder), last_output })
        }))
    }

    fn may_have_news(&self, _: &Terminal) -> bool {
        false
    }
}

impl Log {
    pub fn new(source: Option<Box<dyn LogSource>>) -> Self {
        Self { source, scanned: Mutex::default() }
    }
}

impl Handle {
    pub fn source(&self) -> Source {
        Source { folder: self.folder.clone(), size: self.now().size }
    }

    /// The length of the log at this instant. Reports of it are coalesced, and may be a little behind.
    pub fn log_end(&self) -> Offset {
        log::span(&self.folder).end.max(self.status.borrow().log_end)
    }

    /// The last line of the log before that offset.
    pub async fn last_line(&self, end: Offset) -> Option<String> {
        let folder = self.folder.clone();
        if end == Offset::START { None } else { blocking(move || plain::last_line(&folder, end)).await }
    }

    /// Brings the log up to date. Returns whether more can come, as far as termd knows.
    pub async fn refresh_log(&self) -> bool {
        let Some(source) = &self.log.source else { return self.abilities.has_keeper() };
        let Ok(fetched) = tokio::time::timeout(FETCH_TIMEOUT, source.fetch()).await else { return true };
        let Some(Fetched { end, last_output }) = fetched else { return false };
        self.status.send_if_modified(|status| {
            status.last_output = last_output.or(status.last_output);
            let is_news = end > status.log_end;
            status.log_end = end.max(status.log_end);
            is_news
        });
        true
    }

    /// Brings the log up to date and keeps it so, or says that the terminal has none.
    pub async fn follow_log(self: &Arc<Self>) -> Result<Following> {
        let _excerpt = self.log.source.as_ref().map(|_| in_place::keep_excerpt(&self.folder));
        if !self.refresh_log().await && log::span(&self.folder).is_empty() {
            let message = format!("{} was run by an agent, and termd has no file with its output", self.id);
            return Err(Error::refused(message).hint("a pipe is the agent's to read, and a file of yours that has changed since no longer counts; `termctl run` keeps a log"));
        }
        let (mut task, handle) = (JoinSet::new(), self.clone());
        if self.log.source.is_some() {
            task.spawn(async move {
                while tokio::time::timeout(FETCH_PERIOD, handle.ended()).await.is_err() {
                    handle.refresh_log().await;
                }
            });
        }
        Ok(Following { _task: task, _excerpt })
    }

    pub fn scanned(&self) -> Scanned {
        self.log.scanned.lock().clone()
    }

    pub fn set_scanned(&self, scanned: Scanned) {
        *self.log.scanned.lock() = scanned;
    }

    /// As `scanned`, once that covers all the output so far. Only a keeper's log is scanned, a moment behind at most.
    pub async fn fully_scanned(&self) -> Scanned {
        let end = if self.keeper.is_some() { self.log_end() } else { Offset::START };
        wait_briefly(SCAN_TIMEOUT, || self.log.scanned.lock().end >= end || self.now().has_ended()).await;
        self.scanned()
    }
}

impl SharedState {
    /// Brings the logs that are fetched up to date.
    pub async fn refresh_logs(&self) {
        let is_fetched =
            |live: &&Live| live.handle().log.source.as_ref().is_some_and(|source| source.may_have_news(live.record()));
        let handles: Vec<_> = self.read().all_live().filter(is_fetched).map(|live| live.handle().clone()).collect();
        let fetches: JoinSet<_> = handles.into_iter().map(|it| async move { it.refresh_log().await }).collect();
        fetches.join_all().await;
    }
}
