//! Time that is spent waiting, which another thread can read while the wait goes on.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Waits that overlap count once.
#[derive(Default)]
pub struct Stopwatch(Mutex<Laps>);

#[derive(Default)]
struct Laps {
    ended: Duration,
    waits: usize,
    since: Option<Instant>,
}

impl Stopwatch {
    fn laps(&self) -> MutexGuard<'_, Laps> {
        crate::lock(&self.0)
    }

    pub fn time<T>(&self, wait: impl FnOnce() -> T) -> T {
        let mut laps = self.laps();
        laps.waits += 1;
        laps.since.get_or_insert_with(Instant::now);
        drop(laps);

        let result = wait();

        let mut laps = self.laps();
        laps.waits -= 1;
        if laps.waits == 0
            && let Some(since) = laps.since.take()
        {
            laps.ended += since.elapsed();
        }
        result
    }

    pub fn is_running(&self) -> bool {
        self.laps().waits > 0
    }

    pub fn total(&self) -> Duration {
        let laps = self.laps();
        laps.ended + laps.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
