//! What a live job's partitions do in a round, in the form in which its shadow does it again.
//!
//! A visit has what came from outside: records, and readings of the clock. Each version decides by itself what those make due.

use std::sync::Arc;

use anyhow::Result;
use plimsoll_batch::Batch;
use plimsoll_connectors::input::{Position, Read, Reader, Supply};
use plimsoll_plan::{Feed, Kind, Partition, Plan, Source};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::partitions::saved::SavedUnit;
use crate::partitions::work::{Work, WorkUnit};
use crate::shadow::encode;

#[derive(Serialize, Deserialize)]
pub(super) enum Visit<'a> {
    Clock {
        now: Timestamp,
        is_quiet: bool,
    },
    Records {
        #[serde(borrow)]
        unit: SavedUnit<'a>,
        /// Whether they were columns, and so have only the fields that the live version uses.
        were_columns: bool,
    },
    End {
        now: Timestamp,
        is_drained: bool,
    },
}

impl Visit<'_> {
    pub fn write(&self, partition: u32, visits: &mut Vec<u8>) {
        encode(&(partition, self), visits);
    }

    pub fn write_unit(unit: &WorkUnit, partition: u32, is_drained: bool, visits: &mut Vec<u8>) {
        let mut records = |unit, were_columns| {
            Visit::Records { unit: SavedUnit::of(unit), were_columns }.write(partition, visits)
        };
        match &unit.work {
            Work::Nothing => {}
            Work::End(_) => Visit::End { now: unit.now, is_drained }.write(partition, visits),
            Work::Rows(batch, _) if batch.records.as_encoded().is_some() => records(unit, false),
            Work::Rows(batch, unread) => {
                let mut encoded = Batch::clone(batch);
                encoded.take_records(|_| true, true);
                let unit =
                    WorkUnit { work: Work::Rows(Arc::new(encoded), unread.clone()), ..*unit };
                Visit::Records { unit: SavedUnit::of(&unit), were_columns: true }
                    .write(partition, visits)
            }
        }
    }
}

/// Stands in for a partition's reader in a shadow.
pub(super) struct NoReader {
    can_be_silent: bool,
}

impl NoReader {
    pub fn new(plan: &Plan, partition: &Partition) -> Self {
        let can_be_silent = match &plan.steps[partition.source].kind {
            Kind::Source(Source::Datagen(datagen)) => datagen.rows_per_second.is_some(),
            _ => !matches!(partition.feed, Feed::File(_) | Feed::Object(_)),
        };
        Self { can_be_silent }
    }
}

impl Reader for NoReader {
    fn can_be_silent(&self) -> bool {
        self.can_be_silent
    }

    fn supply(&mut self) -> Supply {
        Supply::Awaited
    }

    fn read(&mut self, _: usize) -> Result<Read> {
        Ok(Read::Silent)
    }

    fn position(&self) -> Option<Position> {
        None
    }
}
