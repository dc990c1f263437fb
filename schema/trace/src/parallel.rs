//! Parallel work whose results are used in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

struct Progress<T, E> {
    claimed: usize,
    consumed: usize,
    waiting: BTreeMap<usize, Result<T, E>>,
    error: Option<E>,
    stopped: bool,
}

struct Shared<T, E> {
    progress: Mutex<Progress<T, E>>,
    changed: Condvar,
}

impl<T, E> Shared<T, E> {
    fn lock(&self) -> MutexGuard<'_, Progress<T, E>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Releases the other workers if this one panics.
struct StopOnPanic<'a, T, E>(&'a Shared<T, E>);

impl<T, E> Drop for StopOnPanic<'_, T, E> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.lock().stopped = true;
            self.0.changed.notify_all();
        }
    }
}

/// Runs `map` over the items on rayon's threads and `consume` over its results in item order,
/// stopping at the first error. Only a few results per thread exist at a time, so memory does
/// not grow with the input, and nothing depends on the number of threads.
///
/// Neither closure may use rayon itself.
pub fn ordered<I: Sync, T: Send, E: Send>(
    items: &[I],
    map: impl Fn(&I) -> Result<T, E> + Sync,
    mut consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    if items.len() < 2 || rayon::current_num_threads() == 1 {
        return items.iter().try_for_each(|item| consume(map(item)?));
    }
    let ahead = rayon::current_num_threads() + 4;
    let progress =
        Progress { claimed: 0, consumed: 0, waiting: BTreeMap::new(), error: None, stopped: false };
    let (shared, consume) =
        (Shared { progress: Mutex::new(progress), changed: Condvar::new() }, Mutex::new(consume));
    let work = || {
        let _stop = StopOnPanic(&shared);
        let mut progress = shared.lock();
        while !progress.stopped {
            // `consumed` moves on only after its result is used, so one thread consumes at a time.
            let (next, index) = (progress.consumed, progress.claimed);
            if let Some(result) = progress.waiting.remove(&next) {
                drop(progress);
                let outcome = result.and_then(|value| {
                    consume.lock().unwrap_or_else(PoisonError::into_inner)(value)
                });
                progress = shared.lock();
                progress.consumed += 1;
                (progress.stopped, progress.error) =
                    (progress.stopped || outcome.is_err(), outcome.err());
                shared.changed.notify_all();
            } else if index == items.len() {
                break;
            } else if index < next + ahead {
                progress.claimed += 1;
                drop(progress);
                let result = map(&items[index]);
                progress = shared.lock();
                progress.waiting.insert(index, result);
            } else {
                progress = shared.changed.wait(progress).unwrap_or_else(PoisonError::into_inner);
            }
        }
    };
    rayon::scope(|scope| (0..rayon::current_num_threads()).for_each(|_| scope.spawn(|_| work())));
    shared.lock().error.take().map_or(Ok(()), Err)
}
