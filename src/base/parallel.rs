//! Work on many items that is spread over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Progress, json};

/// Fewer items are not worth a thread.
const LEAST_FOR_A_THREAD: usize = 16;
const MOST_THREADS: usize = 8;

/// Cuts the items into stretches, folds each on a thread, and gives the results in order.
pub fn fold<T: Sync, R: Default + Send>(items: &[T], progress: &Progress, add: impl Fn(&mut R, &T) + Sync) -> Vec<R> {
    let (cores, done) = (std::thread::available_parallelism().map_or(1, usize::from), AtomicUsize::new(0));
    let work = |stretch: &[T]| {
        let mut result = R::default();
        for item in stretch {
            add(&mut result, item);
            let _ = progress.reach(done.fetch_add(1, Ordering::Relaxed) + 1, items.len());
        }
        result
    };
    let stretches = items.chunks(items.len().div_ceil(cores.min(MOST_THREADS)).max(LEAST_FOR_A_THREAD));
    if stretches.len() < 2 {
        return stretches.map(work).collect();
    }
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(stretches.map(|it| (it, json::thread().spawn_scoped(scope, || work(it)))));
        let result = |(stretch, thread): (_, std::io::Result<std::thread::ScopedJoinHandle<'_, R>>)| {
            thread.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(|| work(stretch))
        };
        threads.into_iter().map(result).collect()
    })
}
