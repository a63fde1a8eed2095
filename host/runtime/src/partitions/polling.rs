//! A partition of a source function: when to poll it, and the moments of what it collects.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use plimsoll_batch::{Batch, Moment, Record};
use plimsoll_operators::process::{Effect, Effects};
use plimsoll_operators::window::Versioned;
use plimsoll_sandbox::SourceFunction;
use plimsoll_time::watermark::Signal;
use plimsoll_time::{Now, Timestamp, Watermark};

use crate::partitions::work::BatchBuilder;

pub(super) struct Polling {
    /// Its index among its source's partitions, and their count.
    place: (u32, u32),
    pub position: Option<Versioned>,
    pub watermark: Watermark,
    /// When the guest has asked to be polled again, until the clock is seen to get there.
    pub waits_until: Option<Timestamp>,
    pub has_ended: bool,
}

impl Polling {
    pub fn new(index: u32, count: u32) -> Self {
        Self {
            place: (index, count),
            position: None,
            watermark: Watermark::NONE,
            waits_until: None,
            has_ended: false,
        }
    }

    pub fn has_watermark(&self) -> bool {
        self.watermark != Watermark::NONE
    }

    /// `last` is the partition's last moment, which this moves on.
    pub fn poll(
        &mut self,
        guest: &mut SourceFunction,
        last: &mut Moment,
        clock: Timestamp,
    ) -> Result<Arc<Batch>> {
        let now = Now { watermark: self.watermark, clock, input_ended: false };
        let wait = guest.poll(self.place, &mut self.position, now);
        let wait = wait.map_err(|failure| anyhow!(failure.into_cause()))?;
        self.has_ended = wait.is_none();
        self.waits_until = wait.map(|wait| clock + wait).filter(|&due| due > clock);
        Ok(self.label(&guest.effects, last))
    }

    /// It takes turns with other partitions until it has a watermark to go by.
    fn label(&mut self, collected: &Effects, last: &mut Moment) -> Arc<Batch> {
        let mut batch = BatchBuilder::default();
        for effect in &collected.list {
            match *effect {
                Effect::Collect { ref record, timestamp } => {
                    last.rank = last.rank.saturating_add((!self.has_watermark()).into());
                    (last.position, last.beat) = (last.position + 1, 0);
                    let record =
                        Record { bytes: collected.slice(record), timestamp, ..Record::default() };
                    batch.record(*last, last.position, &record);
                }
                Effect::Watermark(watermark) if watermark > self.watermark => {
                    (self.watermark, *last) = (watermark, last.next_beat());
                    batch.signal(*last, Signal::Watermark(watermark));
                    *last = last.next_beat();
                    last.rank = last.rank.max(watermark.0);
                }
                _ => {}
            }
        }
        batch.finish()
    }
}
