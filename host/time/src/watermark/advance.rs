//! `advance_after`: merges a step's partitions, and follows the clock while all of them are quiet.

use crate::watermark::{Signal, Status, TimeChange, WatermarkMerge};
use crate::{Timestamp, Watermark};

pub struct Advance {
    pub merge: WatermarkMerge,
    /// For each partition, when its `advance_after` ran out, while it is quiet.
    quiet_since: Vec<Option<Timestamp>>,
    /// How many are neither quiet nor ended.
    busy: usize,
    /// When the last of them went quiet.
    since: Timestamp,
}

impl Advance {
    pub fn new(merge: WatermarkMerge) -> Self {
        Self { merge, quiet_since: Vec::new(), busy: 0, since: Timestamp::MIN }
    }

    pub fn add_input(
        &mut self,
        watermark: Watermark,
        status: Status,
        quiet_since: Option<Timestamp>,
    ) -> usize {
        self.quiet_since.push(quiet_since);
        self.busy += usize::from(quiet_since.is_none());
        self.since = self.since.max(quiet_since.unwrap_or(Timestamp::MIN));
        self.merge.add_input(watermark, status)
    }

    pub fn quiet_since(&self, input: usize) -> Option<Timestamp> {
        self.quiet_since[input]
    }

    /// The watermark may be no higher than an earlier one, and the status may be an old one again.
    pub fn handle(&mut self, input: usize, signal: Signal) -> TimeChange {
        let TimeChange { mut watermark, status } = self.merge.handle(input, signal);
        match signal {
            Signal::Quiet { since, .. } => self.set_quiet(input, Some(since)),
            Signal::End => self.set_quiet(input, Some(Timestamp::MIN)),
            Signal::Busy => self.set_quiet(input, None),
            _ => {}
        }
        let is_advancing = self.busy == 0 && self.since > Timestamp::MIN;
        if let (Signal::Quiet { clock, .. }, true) = (signal, is_advancing) {
            // From the highest, as no partition is behind once none has anything to say.
            let highest = self.merge.highest().time();
            watermark = highest.map(|highest| Watermark::at(highest + (clock - self.since)));
        }
        let status = match status {
            Some(Signal::End) => Signal::End,
            _ if self.merge.is_idle() && !is_advancing => Signal::Idle,
            _ => Signal::Active,
        };
        TimeChange { watermark, status: Some(status) }
    }

    fn set_quiet(&mut self, input: usize, since: Option<Timestamp>) {
        let before = std::mem::replace(&mut self.quiet_since[input], since);
        self.busy = self.busy + usize::from(since.is_none()) - usize::from(before.is_none());
        self.since = self.since.max(since.unwrap_or(Timestamp::MIN));
    }
}
