//! Accessing paths that a caller chose. Any of them may be on a mount that does not answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use termd_core::OsText;
use termd_proto::{Error, Result};

use crate::supervisor::tasks::Pool;

/// A thread that waits for a dead mount is lost until the mount answers. This many can be.
const THREADS: usize = 256;

type Paths = Vec<OsText>;

pub(super) struct Disk {
    pool: Pool,
    /// The accesses that have outlasted their callers. Repeating one would only lose another thread.
    overdue: Arc<Mutex<HashSet<Paths>>>,
}

impl Disk {
    pub fn new() -> Result<Self> {
        Ok(Self { pool: Pool::new(THREADS)?, overdue: Arc::default() })
    }

    /// Runs `work`, which touches these paths, on a thread of its own.
    pub async fn access<T: Send + 'static>(
        &self,
        paths: Paths,
        timeout: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if self.overdue.lock().contains(&paths) {
            return Err(no_answer(&paths));
        }
        let access = Arc::new(DiskAccess { paths, overdue: self.overdue.clone() });
        let for_thread = access.clone();
        let running = self.pool.run(move || {
            let _access = for_thread;
            work()
        });
        tokio::time::timeout(timeout, running).await.map_err(|_| {
            self.overdue.lock().insert(access.paths.clone());
            no_answer(&access.paths)
        })
    }
}

/// Shared by an access's caller and its thread. The last of the two to be done with it clears its mark.
struct DiskAccess {
    paths: Paths,
    overdue: Arc<Mutex<HashSet<Paths>>>,
}

impl Drop for DiskAccess {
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
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn an_overdue_access_is_not_repeated_until_it_has_returned() {
        let disk = Box::leak(Box::new(Disk::new().unwrap()));
        let (hung, short, long) = (|| vec![OsText::from("/hung")], Duration::from_millis(20), Duration::from_secs(60));
        // An access whose thread has not begun by its deadline is called off, and leaves no mark.
        let release = loop {
            let ((release, blocked), (begin, begun)) = (mpsc::channel::<()>(), mpsc::channel());
            assert!(disk.access(hung(), short, move || (begin.send(()), blocked.recv())).await.is_err());
            if begun.try_recv().is_ok() {
                break release;
            }
        };
        assert!(disk.access(hung(), long, || ()).await.unwrap_err().message.contains("/hung"));
        assert!(disk.access(vec!["/other".into()], long, || ()).await.is_ok());
        drop(release);
        while disk.access(hung(), long, || ()).await.is_err() {
            tokio::task::yield_now().await;
        }
    }
}
