//! The records that an operator is about to be handed.

use std::ops::Range;

use plimsoll_batch::{Merged, Moment, Row, Run};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Now, Timestamp, Watermark};

/// How many records an operator would like at a time, if its function works ahead on this many, or with 0 on none.
pub fn lookahead_for(speculation_size: usize) -> usize {
    const USUAL: usize = 256;
    if speculation_size == 0 { USUAL } else { speculation_size }
}

#[derive(Default)]
pub struct Upcoming {
    /// Its segments have only records that the step can read.
    pub merged: Merged,
    /// For each segment, the index of the record after its last.
    pub ends: Vec<usize>,
    /// The step's watermark from each of these records on. The first is for record 0. With each is the moment at
    /// which it comes.
    pub watermarks: Vec<(usize, Watermark, Moment)>,
    /// `None` in a replay, where a record's label tells the time.
    pub wall_clock: Option<Timestamp>,
}

impl Upcoming {
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The time at `moment`, with the step at this watermark.
    #[inline(always)]
    pub fn now(&self, moment: Moment, watermark: Watermark) -> Now {
        Now {
            watermark,
            clock: self.wall_clock.unwrap_or(Timestamp(moment.rank)),
            input_ended: false,
        }
    }

    /// The runs of these records, cut to size.
    #[inline]
    pub fn runs(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = Run<'_>> {
        let from = self.ends.partition_point(|&after| after <= start);
        self.merged.segments[from..].iter().zip(&self.ends[from..]).map_while(
            move |(&segment, &after)| {
                let first = Some(after - segment.length()).filter(|&first| first < end)?;
                Some(
                    self.merged
                        .run(segment)
                        .slice(start.saturating_sub(first)..after.min(end) - first),
                )
            },
        )
    }

    #[inline]
    pub fn rows(&self, indices: Range<usize>) -> impl Iterator<Item = Row<'_>> {
        self.runs(indices).flat_map(Run::rows)
    }

    /// The slots of these records' keys, as far as they have any.
    pub fn existing_slots<S: Stored + Default>(
        &self,
        keys: &mut KeyedTable<S>,
        indices: Range<usize>,
    ) -> Vec<Option<Slot>> {
        let rows = self.rows(indices.clone()).zip(indices);
        rows.map(|(row, index)| keys.existing_slot(index, row.key())).collect()
    }

    /// Each with the time at which it will be processed.
    #[inline]
    pub fn timed_rows(&self, indices: Range<usize>) -> impl Iterator<Item = (Row<'_>, Now)> {
        let started = self.watermarks.partition_point(|(first, ..)| *first <= indices.start);
        let mut watermarks = &self.watermarks[started.saturating_sub(1)..];
        self.rows(indices.clone()).zip(indices).map(move |(row, index)| {
            while let [_, later @ ..] = watermarks
                && later.first().is_some_and(|(first, ..)| *first <= index)
            {
                watermarks = later;
            }
            let watermark =
                watermarks.first().map_or(Watermark::NONE, |(_, watermark, _)| *watermark);
            (row, self.now(row.element.moment, watermark))
        })
    }
}
