//! Reading from processes that may be stuck. One that waits for a dead mount can hold its reader for ever.

use std::sync::{Arc, mpsc};
use std::time::Duration;

/// Far longer than a read takes on a busy machine.
const PATIENCE: Duration = Duration::from_millis(500);

/// Does the work for each item in turn, on another thread. An item that takes too long has no result, and its thread
/// is left to it.
pub fn map<T, R>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync + 'static) -> Vec<Option<R>>
where
    T: Clone + Send + 'static,
    R: Send + 'static,
{
    let (work, mut results) = (Arc::new(work), Vec::with_capacity(items.len()));
    while results.len() < items.len() {
        let (rest, work, (sender, receiver)) = (items[results.len()..].to_vec(), work.clone(), mpsc::channel());
        let _ = std::thread::Builder::new()
            .spawn(move || rest.into_iter().try_for_each(|item| sender.send(work(item)).ok()));
        results.extend(std::iter::from_fn(|| receiver.recv_timeout(PATIENCE).ok()).map(Some));
        if results.len() < items.len() {
            results.push(None);
        }
    }
    results
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_item_that_hangs_holds_up_no_other() {
        let results = super::map(vec![1, 2, 3], |number| {
            if number == 2 {
                std::thread::sleep(super::PATIENCE * 100);
            }
            number
        });
        assert_eq!(results, [Some(1), None, Some(3)]);
    }
}
