//! The delay at which no record of some files is late.

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use plimsoll_plan::{OnError, PartitionRegistry, Plan};
use plimsoll_runtime::{Duration, Job, Observer, Options, Origin, Timestamp};

#[derive(Default)]
struct Delays {
    /// The highest timestamp so far, by partition.
    highest: Mutex<HashMap<u32, Timestamp>>,
    largest: AtomicI64,
}

impl Observer for Delays {
    fn stamped(
        &self,
        _: usize,
        origin: Origin,
        time: Timestamp,
        _: Timestamp,
        _: &PartitionRegistry,
    ) {
        let mut all = self.highest.lock().unwrap_or_else(PoisonError::into_inner);
        let highest = all.entry(origin.partition).or_insert(time);
        *highest = time.max(*highest);
        self.largest.fetch_max((*highest - time).0, Ordering::Relaxed);
    }
}

/// `job` only reads the files and gives timestamps. Whatever is wrong with them is left for the query to report.
pub(super) fn largest(job: &Job) -> Duration {
    let (mut plan, delays) = (Plan::clone(&job.plan), Arc::new(Delays::default()));
    plan.steps.iter_mut().for_each(|step| step.on_error = OnError::Skip);
    job.with_plan(plan).run(Options { observer: Some(delays.clone()), ..Options::default() });
    Duration(delays.largest.load(Ordering::Relaxed))
}
