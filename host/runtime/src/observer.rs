//! A look at a job's times, from inside its steps.

use plimsoll_batch::Origin;
use plimsoll_plan::PartitionRegistry;
use plimsoll_time::{Now, Timestamp};

/// It is called on the workers' threads, and for one partition in order.
pub trait Observer: Send + Sync {
    /// A `timestamps` step has admitted a record.
    fn stamped(
        &self,
        _step: usize,
        _origin: Origin,
        _timestamp: Timestamp,
        _clock: Timestamp,
        _roster: &PartitionRegistry,
    ) {
    }

    /// A `timestamps` step has passed a record on whose timestamp leaps too far ahead to move its watermark.
    fn on_leap(
        &self,
        _step: usize,
        _origin: Origin,
        _timestamp: Timestamp,
        _roster: &PartitionRegistry,
    ) {
    }

    /// A key has been woken for what was due at `due`, in event time.
    fn woken(&self, _step: usize, _due: Timestamp, _now: Now) {}
}
