//! What a partition tells the monitor.

use plimsoll_connectors::input::Supply;
use plimsoll_core::{Timestamp, Watermark};

use crate::partitions::partition::{Input, Partition};
use crate::{PartitionVitals, Signs, Standing};

impl Partition {
    /// `is_held` is whether `max_drift` keeps it from being read.
    pub fn vitals(&mut self, is_held: bool, now: Timestamp, all: &mut Vec<PartitionVitals>) {
        let standing = match self.is_over() {
            true => Standing::Ended,
            false if self.supply() == Supply::Exhausted => Standing::Exhausted,
            false if is_held => Standing::Paused,
            false => Standing::Supplied,
        };
        let watermark = if let Input::Guest(polling) = &self.input {
            polling.watermark
        } else {
            Watermark::NONE
        };
        let in_source = PartitionVitals {
            number: self.number(),
            step: self.lane.source,
            standing,
            watermark,
            progress: watermark,
            highest: None,
            heard: self.heard,
            signs: Signs::NONE,
            as_of: now,
        };
        let in_steps = self.lane.times().map(|(step, state)| PartitionVitals {
            step,
            standing: if state.time.is_idle() && standing == Standing::Exhausted {
                Standing::Idle
            } else {
                standing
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
