//! Where work runs that must not hold up the daemon's one thread.

use std::time::Duration;

use termd_proto::{Error, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

/// Where a streaming call's messages go. It holds few, so a client that does not read holds up only its own task.
pub type Outbox<T> = tokio::sync::mpsc::Sender<Result<T>>;

/// Runs work that waits for the kernel alone, such as reading /proc.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    join(tokio::task::spawn_blocking(work)).await
}

/// Runs an operation to its end even if its caller goes away.
pub async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Error::failed("termd hit a bug").hint("termd.log has the details")))
}

/// Logs a failure that the operation can do without.
pub fn best_effort<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("{}", error.message)).ok()
}

/// Threads for one kind of work whose length a caller or a program controls. When they are all busy, nothing else waits.
pub struct Pool(Runtime);

impl Pool {
    pub fn new(threads: usize) -> Result<Self> {
        let runtime = Builder::new_current_thread().max_blocking_threads(threads).build();
        runtime.map(Self).map_err(|error| Error::failed(format!("cannot start: {error}")))
    }

    /// If the call is given up before a thread is free, the work is never begun.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let task = self.0.spawn_blocking(work);
        let _cancel = CancelOnDrop(task.abort_handle());
        join(task).await
    }
}

struct CancelOnDrop(tokio::task::AbortHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A panic of the task is a panic of whoever waits for it.
async fn join<T>(task: JoinHandle<T>) -> T {
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// For waits that are rare and short, and not worth a channel each.
pub async fn wait_briefly(timeout: Duration, is_over: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !is_over() && began.elapsed() < timeout {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
