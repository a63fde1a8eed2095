//! How far a live job's partitions are apart, for `max_drift`.

use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::partitions::partition::Partition;

/// The progress of the slowest partition that is active.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Slowest(Watermark);

impl Slowest {
    pub const UNKNOWN: Self = Self(Watermark::NONE);

    pub fn of<'a>(partitions: impl Iterator<Item = &'a Partition>) -> Self {
        Self(partitions.filter_map(Partition::progress).min().unwrap_or(Watermark::FINAL))
    }

    /// Neither the slowest nor an idle partition is ever held back, so some partition can always move.
    pub fn holds_back(self, partition: &Partition) -> bool {
        let ahead = |progress: Watermark| Timestamp(progress.0) - Timestamp(self.0.0);
        partition
            .max_drift
            .is_some_and(|drift| partition.progress().is_some_and(|own| ahead(own) > drift))
    }
}
