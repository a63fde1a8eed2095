//! The window function that numbers a window's records in some order, and may keep only the first few.

use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_batch::{Cell, Datum, Failure, Port, RowPacker, Schema, StoredRow, Type, as_bytes};
use plimsoll_state::Stored;
use plimsoll_time::{TimeFormat, Timestamp, Window};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::operator::FailedEvent;
use crate::window::contents::Contents;
use crate::window::function::{Arrival, Firing, WindowFunction};
use crate::window::result::BOUND_NAMES;

#[derive(Clone, Serialize, Deserialize)]
pub struct Ranked {
    /// Its sort key, which is compared as bytes. Ties stay in the order of the stream.
    #[serde(serialize_with = "as_bytes")]
    order: Arc<[u8]>,
    time: Timestamp,
    row: StoredRow,
}

impl Stored for Ranked {
    fn size(&self) -> usize {
        size_of::<Self>() + self.order.len() + self.row.size()
    }
}

impl Contents for Vec<Ranked> {
    fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.extend(first_shown(self.iter().map(|Ranked { time, row, .. }| Holding::Record {
            side: None,
            timestamp: Some(*time),
            bytes: row.encode().into(),
        })));
    }
}

/// Each result is `{"row", "time", "window_start", "window_end", "rank"}`, with times in milliseconds.
pub struct Ranking {
    limit: usize,
    /// Whether the last to come wins a tie. Only a limit of 1 has this.
    keeps_last: bool,
    backlog: VecDeque<(Window, std::iter::Enumerate<std::vec::IntoIter<Ranked>>)>,
    packer: RowPacker,
    /// The schema of results, for each schema of rows.
    schemas: Vec<(Option<Arc<Schema>>, Arc<Schema>)>,
}

impl Ranking {
    pub const ROW: &str = "row";
    pub const TIME: &str = "time";
    pub const RANK: &str = "rank";

    pub fn new(limit: Option<usize>, keeps_last: bool) -> Self {
        Self {
            limit: limit.unwrap_or(usize::MAX),
            keeps_last,
            backlog: VecDeque::new(),
            packer: RowPacker::default(),
            schemas: Vec::new(),
        }
    }

    fn schema_for(&mut self, row: &StoredRow) -> &Arc<Schema> {
        let is_its = |(of_rows, _): &(Option<_>, _)| {
            of_rows.as_ref().map(Arc::as_ptr) == row.schema().map(Arc::as_ptr)
        };
        let index = self.schemas.iter().position(is_its).unwrap_or_else(|| {
            let wrapped = StoredRow::add_member(Some(row), Self::ROW, Schema::builder());
            let times =
                [Self::TIME, BOUND_NAMES[0], BOUND_NAMES[1]].map(|name| (name, Type::TIMESTAMP));
            let columns = times.into_iter().chain([(Self::RANK, Type::BIGINT)]);
            let schema = columns
                .fold(wrapped, |schema, (name, ty)| schema.column(name, ty, TimeFormat::Millis));
            self.schemas.push((row.schema().cloned(), schema.finish().into()));
            self.schemas.len() - 1
        });
        &self.schemas[index].1
    }

    /// Sorts the records, and returns those beyond the limit.
    fn settle(&self, records: &mut Vec<Ranked>) -> Vec<Ranked> {
        records.sort_by(|a, b| a.order.cmp(&b.order));
        records.split_off(self.limit.min(records.len()))
    }
}

fn size(records: &[Ranked]) -> isize {
    records.iter().map(Ranked::size).sum::<usize>() as isize
}

impl WindowFunction for Ranking {
    type Contents = Vec<Ranked>;
    type Prepared = ();

    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Vec<Ranked>>,
        _: &Arrival,
    ) -> Result<(), Failure> {
        Ok(())
    }

    fn create(&mut self) -> Vec<Ranked> {
        Vec::new()
    }

    /// Records are let in until there are twice too many, so that each costs little however large the limit is.
    #[inline]
    fn add(
        &mut self,
        records: &mut Vec<Ranked>,
        &Arrival { row, time, .. }: &Arrival,
        (): (),
    ) -> isize {
        let ((keyed, index), mut growth) = (row.keyed(), 0);
        let order = if keyed.sort_keys.is_empty() { &[] } else { keyed.sort_keys.get(index) };
        if self.keeps_last && records.first().is_some_and(|kept| *kept.order >= *order) {
            growth -= size(&std::mem::take(records));
        }
        // The first few are mostly in order, so the last of them mostly decides.
        let is_beaten = |first: &[Ranked]| {
            first.len() <= 16 && first.iter().rev().all(|kept| *kept.order <= *order)
        };
        if records.get(..self.limit).is_some_and(is_beaten) {
            return growth;
        }
        records.push(Ranked { order: order.into(), time, row: self.packer.pack(row) });
        growth += size(&records[records.len() - 1..]);
        if records.len() / 2 >= self.limit {
            growth -= size(&self.settle(records));
        }
        growth
    }

    fn merge(&mut self, earlier: &mut Vec<Ranked>, later: Vec<Ranked>) -> isize {
        earlier.extend(later);
        0
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Vec<Ranked>>,
        _: &mut Collector,
    ) {
        let mut records = panes.flatten().cloned().collect();
        self.settle(&mut records);
        self.backlog.push_back((firing.window, records.into_iter().enumerate()));
    }

    fn has_more(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        let next =
            self.backlog.front_mut().and_then(|(window, records)| Some((*window, records.next()?)));
        let Some((window, (index, Ranked { time, row, .. }))) = next else {
            self.backlog.pop_front();
            return Ok(());
        };
        out.output().emit_row(
            Port::MAIN,
            Some(window.max_timestamp()),
            self.schema_for(&row),
            |writer| {
                StoredRow::write_member(Some(&row), writer);
                let times = [time, window.start, window.end].map(|time| Datum::Time(time.0));
                let rank = Datum::Integer(index as i64 + 1);
                times.into_iter().chain([rank]).for_each(|datum| writer.push(&Cell::Typed(datum)));
            },
        );
        Ok(())
    }
}
