//! Looking at paths that a caller chose. Any of them may be on a mount that does not answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_proto::{Error, Result};

use crate::model::OsText;
use crate::supervisor::tasks::Pool;

/// A thread that waits for a dead mount is lost until the mount answers. This many can be.
const THREADS: usize = 256;

type Paths = Vec<OsText>;

pub(super) struct Disk {
    pool: Pool,
    /// The looks that have outlasted their callers. Repeating one would only lose another thread.
    overdue: Arc<Mutex<HashSet<Paths>>>,
}

impl Disk {
    pub fn new() -> Result<Self> {
        Ok(Self { pool: Pool::new(THREADS)?, overdue: Arc::default() })
    }

    /// Runs `work`, which touches these paths, on a thread of its own.
    pub async fn look<T: Send + 'static>(
        &self,
        paths: Paths,
        patience: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if self.overdue.lock().contains(&paths) {
            return Err(no_answer(&paths));
        }
        let look = Arc::new(Look { paths, overdue: self.overdue.clone() });
        let for_thread = look.clone();
        let running = self.pool.run(move || {
            let _look = for_thread;
            work()
        });
        tokio::time::timeout(patience, running).await.map_err(|_| {
            self.overdue.lock().insert(look.paths.clone());
            no_answer(&look.paths)
        })
    }
}

/// Shared by a look's caller and its thread. The last of the two to be done with it clears its mark.
struct Look {
    paths: Paths,
    overdue: Arc<Mutex<HashSet<Paths>>>,
}

impl Drop for Look {
    fn drop(&mut self) {
        self.overdue.lock().remove(&self.paths);
    }
}

fn no_answer(paths: &[OsText]) -> Error {
    let mut paths: Vec<_> = paths.iter().map(OsText::to_string).collect();
    paths.dedup();
    Error::failed(format!("the file system does not answer for {}; nothing was changed", paths.join(" or ")))
        .hint("check your network and FUSE mounts; a terminal can still be named by its id")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_overdue_look_is_not_repeated_until_it_has_returned() {
        let disk = Box::leak(Box::new(Disk::new().unwrap()));
        let (hung, short, long) = (|| vec![OsText::from("/hung")], Duration::from_millis(20), Duration::from_secs(60));
        let (release, blocked) = std::sync::mpsc::channel::<()>();
        assert!(disk.look(hung(), short, move || blocked.recv()).await.is_err());
        assert!(disk.look(hung(), long, || ()).await.unwrap_err().message.contains("/hung"));
        assert!(disk.look(vec!["/other".into()], long, || ()).await.is_ok());
        drop(release);
        while disk.look(hung(), long, || ()).await.is_err() {
            tokio::task::yield_now().await;
        }
    }
}
