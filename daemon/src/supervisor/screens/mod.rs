//! Terminals' screen models, and the replies to their programs' queries.
//!
//! How long a screen takes to draw is up to its program, so that work has threads of its own.

mod queries;

use std::sync::Arc;
use std::time::Duration;

use termd_core::offset::Offset;
use termd_output::screen::Screen;
use termd_output::screen::history::{self, Row};
use termd_output::screen::models::Models;
use termd_proto::Result;
use tokio::sync::Notify;

use super::state::Handle;
use super::tasks::Pool;
use crate::process::memory;

/// The bound on the models' memory holds for this many reads at a time.
const THREADS: usize = 2;
/// While there are models, the unused ones are looked for this often.
const CHECK_UNUSED: Duration = Duration::from_secs(15);

pub struct Screens {
    models: Models,
    log_limit: u64,
    pool: Pool,
    used: Notify,
}

impl Screens {
    pub fn new(log_limit: u64) -> Result<Self> {
        Ok(Self {
            models: Models::new(log_limit, memory::release_unused),
            log_limit,
            pool: Pool::new(THREADS)?,
            used: Notify::new(),
        })
    }

    pub fn count(&self) -> usize {
        self.models.count()
    }

    /// Reads a terminal's screen as it is now. `read` also gets the offset that a client would continue from.
    pub async fn read<T: Send + 'static>(
        &'static self,
        handle: &Arc<Handle>,
        read: impl Fn(&mut Screen, Offset) -> T + Send + 'static,
    ) -> T {
        let handle = handle.clone();
        self.run(move || self.models.at(handle.folder(), handle.log_end(), handle.now().size, read)).await
    }

    /// As `read`, with up to so many of the rows above the screen.
    pub async fn read_with_history<T: Send + 'static>(
        &'static self,
        handle: &Arc<Handle>,
        rows: usize,
        read: impl Fn(&mut Screen, Offset, Vec<Row>) -> T + Send + 'static,
    ) -> T {
        let folder = handle.folder().to_owned();
        let with_history = move |screen: &mut Screen, offset| {
            let history =
                if rows == 0 { Vec::new() } else { history::above(screen, &folder, offset, rows, self.log_limit) };
            read(screen, offset, history)
        };
        self.read(handle, with_history).await
    }

    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        self.used.notify_one();
        self.pool.run(work).await
    }

    /// It never returns, and sleeps while there is no model.
    pub async fn drop_unused_models(&'static self) {
        loop {
            self.used.notified().await;
            loop {
                tokio::time::sleep(CHECK_UNUSED).await;
                if !self.pool.run(|| self.models.drop_unused()).await {
                    break;
                }
            }
        }
    }
}
