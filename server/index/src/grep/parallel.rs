//! Spreads a long scan over spare cores, with threads that last only as long as it does.

use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::ScanBudget;

/// Fewer do not repay starting a thread.
const ITEMS_PER_HELPER: usize = 64;
/// A short query wakes a dozen times, and each time could wait out a scan's whole time slice.
const YIELD_AFTER: Duration = Duration::from_micros(400);

/// Shared by all queries, so that a busy server does not start more threads than it has cores.
static SPARE_CORES: LazyLock<AtomicUsize> =
    LazyLock::new(|| thread::available_parallelism().map_or(0, |cores| cores.get() - 1).into());

struct Core;

impl Core {
    fn claim() -> Option<Self> {
        SPARE_CORES.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(1)).ok().map(|_| Self)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        SPARE_CORES.fetch_add(1, Relaxed);
    }
}

/// Works on the items until `stop` says so. The results, in no order, are those of a prefix of
/// `items` that holds at least the first.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    allowed: ScanBudget,
    stop: impl Fn() -> bool + Sync,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let mut results = Vec::new();
        let mut since = Instant::now();
        while let Some(item) = items.get(next.fetch_add(1, Relaxed)) {
            results.push(work(item));
            if stop() {
                break;
            }
            if allowed.is_contended && since.elapsed() > YIELD_AFTER {
                thread::yield_now();
                since = Instant::now();
            }
        }
        results
    };
    let wanted = allowed.helpers.min(items.len() / ITEMS_PER_HELPER);
    let cores: Vec<_> = std::iter::from_fn(Core::claim).take(wanted).collect();
    thread::scope(|scope| {
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = cores.iter().filter_map(spawn).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
