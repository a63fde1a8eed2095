//! The interval join: left + lower <= right <= left + upper.

use plimsoll_batch::{Failure, Port, Row, RowPacker, Side};
use plimsoll_state::{KeyedTable, List, PageVisitor, StateError, Stored, StoredKey};
use plimsoll_time::{Domain, Duration, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::join::pairs::Pairs;
use crate::join::waiting::Waiting;
use crate::operator::{Operator, Pending, Wake};
use crate::upcoming::Upcoming;

/// One key's records on each side, in order of time and then of the stream.
#[derive(Default, Serialize, Deserialize)]
pub struct Buffers([List<(Timestamp, Waiting)>; 2]);

impl Stored for Buffers {
    fn size(&self) -> usize {
        self.0.iter().map(List::size).sum()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.0.iter_mut().for_each(|side| side.visit_pages(visitor));
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.0.iter().for_each(|side| side.prefetch(hops));
    }
}

pub struct IntervalJoin {
    /// For each side, the lowest and highest distance from a record to its partners.
    reach: [(Duration, Duration); 2],
    domain: Domain,
    pairs: Pairs,
    packer: RowPacker,
}

impl IntervalJoin {
    pub fn new(lower: Duration, upper: Duration, domain: Domain, pairs: Pairs) -> Self {
        Self {
            reach: [(lower, upper), (-upper, -lower)],
            domain,
            pairs,
            packer: RowPacker::default(),
        }
    }

    /// A stored key's records.
    pub fn show(stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
        let Buffers(sides) = stored.state()?;
        let shown =
            [Side::Left, Side::Right].into_iter().zip(&sides).flat_map(|(side, records)| {
                first_shown(
                    records.iter().map(move |(time, record)| record.show(side, Some(*time))),
                )
            });
        Ok(shown.collect())
    }

    /// As in Flink, and unlike in a window, a record exactly at the watermark is on time.
    fn is_late(&self, time: Timestamp, now: Now) -> bool {
        self.domain == Domain::Event
            && now.watermark.time().is_some_and(|watermark| time < watermark)
    }

    /// A record is kept until no partner that is on time can come.
    #[inline]
    fn expiry(&self, side: Side, time: Timestamp) -> Timestamp {
        // The clock's timers fire before the records of their instant.
        let grace = Duration((self.domain == Domain::Processing).into());
        time + self.reach[side as usize].1.max(Duration::ZERO) + grace
    }

    #[inline]
    fn next_expiry(&self, Buffers(sides): &Buffers) -> Option<(Timestamp, Side)> {
        let oldest = |side: Side| Some((self.expiry(side, sides[side as usize].get(0)?.0), side));
        match (oldest(Side::Left), oldest(Side::Right)) {
            (Some(left), Some(right)) if right.0 < left.0 => Some(right),
            (left, right) => left.or(right),
        }
    }
}

impl Operator for IntervalJoin {
    type State = Buffers;

    fn process(
        &mut self,
        keys: &mut KeyedTable<Buffers>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let time = match self.domain {
            Domain::Event => row.timestamp().ok_or_else(Failure::no_timestamp)?,
            Domain::Processing => now.clock,
        };
        // No two times are within such bounds, so no record need wait, and none is late.
        if self.reach[0].0 > self.reach[0].1 {
            self.pairs.emit_if_unmatched(&Waiting::new(row, &mut self.packer), row.side, time, out);
            return Ok(());
        }
        if self.is_late(time, now) {
            out.output().forward(Port::LATE, row);
            return Ok(());
        }
        let (own, slot) = (row.side as usize, keys.slot(index, row.key()));
        keys.prefetch_wake(slot, self.domain);
        let record = Waiting::new(row, &mut self.packer);
        keys.grow((time.size() + record.size()) as isize);
        let Buffers(sides) = &mut keys[slot];
        let (others, (lowest, highest)) = (&sides[1 - own], self.reach[own]);
        if record.can_match && !others.is_empty() {
            let from = others.partition_point(|(other, _)| *other < time + lowest);
            let until = others.partition_point(|(other, _)| *other <= time + highest);
            let candidates = others.range(from..until).map(|(other_time, other)| {
                let pair = if row.side == Side::Left { [&record, other] } else { [other, &record] };
                (pair, time.max(*other_time))
            });
            self.pairs.emit(candidates, out);
        }
        let place = sides[own].partition_point(|(earlier, _)| *earlier <= time);
        sides[own].insert(place, (time, record));
        keys.wake_by(slot, self.domain, self.expiry(row.side, time));
        Ok(())
    }

    fn on_timer(
        &mut self,
        keys: &mut KeyedTable<Buffers>,
        Wake { slot, domain, time, .. }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        keys.finish_wake(domain);
        while let Some((expiry, side)) = self.next_expiry(&keys[slot]) {
            if expiry > time {
                keys.wake_by(slot, domain, expiry);
                return Ok(());
            }
            if let Some((at, record)) = keys[slot].0[side as usize].remove(0) {
                keys.grow(-((at.size() + record.size()) as isize));
                self.pairs.emit_if_unmatched(&record, side, expiry, out);
            }
        }
        keys.remove(slot);
        Ok(())
    }

    fn pending(&self, keys: &KeyedTable<Buffers>, _: Now) -> Option<Pending> {
        let (time, key) = keys.soonest(self.domain, |sides| Some(self.next_expiry(sides)?.0))?;
        Some(Pending { domain: self.domain, time, key, window: None })
    }
}
