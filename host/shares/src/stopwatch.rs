//! Time that is spent waiting, which another thread can read while the wait goes on.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Waits that overlap count once.
#[derive(Default)]
pub struct Stopwatch(Mutex<Timing>);

#[derive(Default)]
struct Timing {
    ended: Duration,
    waits: usize,
    since: Option<Instant>,
}

impl Stopwatch {
    fn timing(&self) -> MutexGuard<'_, Timing> {
        crate::lock(&self.0)
    }

    pub fn time<T>(&self, wait: impl FnOnce() -> T) -> T {
        let mut timing = self.timing();
        timing.waits += 1;
        timing.since.get_or_insert_with(Instant::now);
        drop(timing);

        let result = wait();

        let mut timing = self.timing();
        timing.waits -= 1;
        if timing.waits == 0
            && let Some(since) = timing.since.take()
        {
            timing.ended += since.elapsed();
        }
        result
    }

    pub fn is_running(&self) -> bool {
        self.timing().waits > 0
    }

    pub fn total(&self) -> Duration {
        let timing = self.timing();
        timing.ended + timing.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
