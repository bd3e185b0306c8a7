//! Reading from processes that may be stuck. One that waits for a dead mount can hold its reader for ever.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, SendError, Sender};
use std::time::Duration;

use parking_lot::Mutex;

/// Far longer than a read takes on a busy machine.
const TIMEOUT: Duration = Duration::from_millis(500);

/// Does the work for each item in turn, on another thread. An item that takes too long has no result, and its thread
/// is left to it.
pub fn map<T, R>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync + 'static) -> Vec<Option<R>>
where
    T: Clone + Send + 'static,
    R: Send + 'static,
{
    map_with_late(items, work, drop)
}

/// As [`map`]. A result that comes after all goes to `late`.
pub fn map_with_late<T, R>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync + 'static, late: fn(R)) -> Vec<Option<R>>
where
    T: Clone + Send + 'static,
    R: Send + 'static,
{
    let (work, mut results) = (Arc::new(work), Vec::with_capacity(items.len()));
    while results.len() < items.len() {
        let (rest, its_work, (sender, receiver)) = (items[results.len()..].to_vec(), work.clone(), mpsc::channel());
        let worker = run_on_a_reader(Box::new(move || {
            if let Err(SendError(result)) = rest.into_iter().try_for_each(|item| sender.send(its_work(item))) {
                late(result);
            }
        }));
        if worker.is_err() {
            results.push(Some(work(items[results.len()].clone())));
            continue;
        }
        results.extend(std::iter::from_fn(|| receiver.recv_timeout(TIMEOUT).ok()).map(Some));
        if results.len() < items.len() {
            results.push(None);
        }
    }
    results
}

type Job = Box<dyn FnOnce() + Send>;

/// The thread that has nothing to read. A new one for each read would look like a birth, and so call for a new census.
static IDLE: Mutex<Option<Sender<Job>>> = Mutex::new(None);

fn run_on_a_reader(job: Job) -> io::Result<()> {
    let idle = IDLE.lock().take();
    if let Some(reader) = idle {
        return reader.send(job).map_err(|_| io::ErrorKind::BrokenPipe.into());
    }
    let serve = move || {
        let mut next = Some(job);
        while let Some(job) = next {
            job();
            // Another reader that takes this one's place ends it.
            let (sender, jobs) = mpsc::channel();
            *IDLE.lock() = Some(sender);
            next = jobs.recv().ok();
        }
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicI32, Ordering};
    use std::time::Instant;

    use super::*;

    #[test]
    fn an_item_that_hangs_holds_up_no_other_and_its_result_comes_late() {
        static LATE: AtomicI32 = AtomicI32::new(0);
        let (release, hang) = mpsc::channel::<()>();
        let hang = parking_lot::Mutex::new(hang);
        let work = move |number| {
            if number == 2 {
                let _ = hang.lock().recv();
            }
            number
        };
        let results = map_with_late(vec![1, 2, 3], work, |number| LATE.store(number, Ordering::Relaxed));
        assert_eq!(results, [Some(1), None, Some(3)]);
        drop(release);
        let began = Instant::now();
        while LATE.load(Ordering::Relaxed) != 2 {
            assert!(began.elapsed().as_secs() < 60);
            std::thread::yield_now();
        }
    }
}
