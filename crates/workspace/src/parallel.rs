//! Spreads file work over the cores, and keeps its results in order.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{panic, thread};

/// Work that ends sooner is not worth a thread.
const ALONE: Duration = Duration::from_micros(300);

/// Beyond a dozen, threads only queue up in the kernel.
static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |cores| cores.get().min(12)));

/// The threads at work here, in the whole process.
static WORKING: AtomicUsize = AtomicUsize::new(0);

struct Working;

impl Working {
    fn start() -> Self {
        WORKING.fetch_add(1, Ordering::Relaxed);
        Self
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        WORKING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What `work` gives for each of `items`, in their order. Each thread makes its own `state`.
pub fn filter_map<'a, T: Sync, S, R: Send>(
    items: &'a [T],
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &'a T) -> Option<R> + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = |between_items: &mut dyn FnMut(usize)| {
        let _working = Working::start();
        let (mut state, mut results) = (state(), Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return results };
            between_items(items.len() - index - 1);
            results.extend(work(&mut state, item).map(|result| (index, result)));
        }
    };
    let mut results = thread::scope(|scope| {
        let (mut helpers, mut alone_since) = (Vec::new(), Some(Instant::now()));
        let mut results = drain(&mut |left| {
            // While many subagents search at once, the cores are taken already.
            let idle = || THREADS.saturating_sub(WORKING.load(Ordering::Relaxed));
            if alone_since.take_if(|start| idle() > 0 && start.elapsed() > ALONE).is_some() {
                // Where no thread can be had, this one does it all.
                let spawn = |_| thread::Builder::new().spawn_scoped(scope, || drain(&mut |_| ()));
                helpers.extend((0..left.min(idle())).flat_map(spawn));
            }
        });
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
