//! Which of a live job's partitions must wait for others: for `max_drift`, or for files that are read first.

use plimsoll_plan::Plan;
use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::partitions::partition::Partition;

/// Where the partitions stand that others wait for. That of several workers is the least of theirs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Slowest {
    /// The number of the first file that is not merged and has not ended, or else the highest. Later partitions wait.
    first_unread: u32,
    /// Of the slowest partition that is active.
    progress: Watermark,
}

impl Slowest {
    /// Before any worker has said.
    pub fn unknown(plan: &Plan) -> Self {
        let reads_first = plan.is_live && !(0..plan.steps.len()).all(|step| plan.is_merged(step));
        Self { first_unread: if reads_first { 0 } else { u32::MAX }, progress: Watermark::NONE }
    }

    /// `partitions` are those that have not ended.
    pub fn of<'a>(partitions: impl Iterator<Item = &'a Partition> + Clone, plan: &Plan) -> Self {
        let unread = partitions.clone().filter(|partition| !plan.is_merged(partition.source()));
        Self {
            first_unread: unread.map(Partition::number).min().unwrap_or(u32::MAX),
            progress: partitions.filter_map(Partition::progress).min().unwrap_or(Watermark::FINAL),
        }
    }

    /// Neither the slowest nor an idle partition is held back for its time, so some partition can always move.
    pub fn holds_back(self, partition: &Partition) -> bool {
        let ahead = |progress: Watermark| Timestamp(progress.0) - Timestamp(self.progress.0);
        let drifts = partition
            .max_drift
            .is_some_and(|drift| partition.progress().is_some_and(|own| ahead(own) > drift));
        drifts || (!partition.is_ranked && partition.number() > self.first_unread)
    }
}
