//! What a partition tells the monitor.

use plimsoll_connectors::input::Supply;
use plimsoll_time::{Timestamp, Watermark};

use crate::partitions::partition::{Input, Partition};
use crate::{PartitionStats, PartitionStatus, TimestampStats};

impl Partition {
    /// `is_held` is whether `max_drift` keeps it from being read.
    pub fn stats(&mut self, is_held: bool, now: Timestamp, all: &mut Vec<PartitionStats>) {
        let status = match self.is_over() {
            true => PartitionStatus::Ended,
            false if self.is_waiting => PartitionStatus::Waiting,
            false if self.supply() == Supply::Exhausted => PartitionStatus::Exhausted,
            false if is_held => PartitionStatus::Paused,
            false => PartitionStatus::Supplied,
        };
        let watermark = if let Input::Guest(polling) = &self.input {
            polling.watermark
        } else {
            Watermark::NONE
        };
        let in_source = PartitionStats {
            number: self.number(),
            step: self.chain.source,
            status,
            watermark,
            progress: watermark,
            highest: None,
            heard: self.heard,
            signs: TimestampStats::NONE,
            as_of: now,
        };
        let in_steps = self.chain.times().map(|(step, state)| PartitionStats {
            step,
            status: if state.time.is_idle() && status == PartitionStatus::Exhausted {
                PartitionStatus::Idle
            } else {
                status
            },
            watermark: state.time.watermark(),
            progress: state.progress().unwrap_or(state.time.watermark()),
            highest: state.time.highest(),
            signs: state.signs,
            ..in_source
        });
        let before = all.len();
        all.extend(in_steps);
        if all.len() == before {
            all.push(in_source);
        }
    }
}
