//! The interval join: left + lower <= right <= left + upper.

use std::collections::VecDeque;

use crate::join::{Pairs, Waiting};
use crate::keyed::Keyed;
use crate::{
    Capture, Domain, Duration, Failure, Holding, LiveKeys, Now, Operator, Output, Pending, Port,
    Record, Side, Stored, StoredKey, Timestamp, Unreadable,
};

/// One key's records on each side, in order of time and then of the stream.
type Sides = [VecDeque<(Timestamp, Waiting)>; 2];

impl Stored for Sides {}

pub struct IntervalJoin {
    /// For each side, the lowest and highest distance from a record to its partners.
    reach: [(Duration, Duration); 2],
    keys: Keyed<Sides>,
    domain: Domain,
    pairs: Pairs,
    bytes: usize,
}

impl IntervalJoin {
    pub fn new(lower: Duration, upper: Duration, domain: Domain, pairs: Pairs) -> Self {
        let reach = [(lower, upper), (-upper, -lower)];
        Self { reach, keys: Keyed::default(), domain, pairs, bytes: 0 }
    }

    /// A stored key's records.
    pub fn show(stored: &StoredKey) -> Result<Vec<Holding>, Unreadable> {
        let sides: Sides = stored.state()?;
        let shown =
            [Side::Left, Side::Right].into_iter().zip(&sides).flat_map(|(side, records)| {
                records.iter().map(move |(time, record)| record.show(side, Some(*time)))
            });
        Ok(shown.collect())
    }

    /// A record is kept until no partner that is on time can come.
    fn expiry(&self, side: Side, time: Timestamp) -> Timestamp {
        // The clock's timers fire before the records of their instant.
        let grace = Duration((self.domain == Domain::Processing).into());
        time + self.reach[side as usize].1.max(Duration::ZERO) + grace
    }

    fn next_expiry(&self, sides: &Sides) -> Option<(Timestamp, Side)> {
        let oldest = |side: Side| Some((self.expiry(side, sides[side as usize].front()?.0), side));
        [Side::Left, Side::Right].into_iter().filter_map(oldest).min_by_key(|(expiry, _)| *expiry)
    }
}

impl Operator for IntervalJoin {
    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let is_event = self.domain == Domain::Event;
        let time =
            if is_event { record.timestamp.ok_or_else(Failure::no_timestamp)? } else { now.clock };
        // As in Flink, and unlike in a window, a record exactly at the watermark is on time.
        if is_event && now.watermark.time().is_some_and(|watermark| time < watermark) {
            out.forward(Port::LATE, record);
            return Ok(());
        }
        let own = record.side as usize;
        let waiting = Waiting::new(record, &mut self.pairs.scratch);
        let slot = self.keys.slot(record.group);
        let sides = &mut self.keys[slot];
        if waiting.can_match {
            let (others, (lowest, highest)) = (&sides[1 - own], self.reach[own]);
            let from = others.partition_point(|(other, _)| *other < time + lowest);
            let until = others.partition_point(|(other, _)| *other <= time + highest);
            for (other_time, other) in others.range(from..until) {
                let pair =
                    if record.side == Side::Left { [&waiting, other] } else { [other, &waiting] };
                self.pairs.emit(pair, time.max(*other_time), out);
            }
        }
        self.bytes += waiting.size();
        let index = sides[own].partition_point(|(earlier, _)| *earlier <= time);
        sides[own].insert(index, (time, waiting));
        self.keys.wake_by(slot, self.domain, self.expiry(record.side, time));
        Ok(())
    }

    fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        self.keys.next_wake(domain)
    }

    fn pending(&self, _: Now) -> Option<Pending> {
        let (time, key) =
            self.keys.soonest(self.domain, |sides| Some(self.next_expiry(sides)?.0))?;
        Some(Pending { domain: self.domain, time, key, window: None })
    }

    fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, &[u8])> {
        self.keys.next_due(domain, limit)
    }

    fn fire(&mut self, domain: Domain, _now: Now, out: &mut dyn Output) -> Result<(), Failure> {
        let Some((wake, slot)) = self.keys.awake(domain) else {
            return Ok(());
        };
        self.keys.finish_wake(domain);
        while let Some((expiry, side)) = self.next_expiry(&self.keys[slot]) {
            if expiry > wake {
                self.keys.wake_by(slot, domain, expiry);
                return Ok(());
            }
            if let Some((_, waiting)) = self.keys[slot][side as usize].pop_front() {
                self.bytes -= waiting.size();
                self.pairs.emit_if_unmatched(&waiting, side, expiry, out);
            }
        }
        self.keys.remove(slot);
        Ok(())
    }

    fn state_bytes(&self) -> usize {
        self.keys.bytes() + self.bytes
    }

    fn keys(&mut self) -> Option<&mut dyn Capture> {
        Some(&mut self.keys)
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable> {
        let records = self.keys.restore(stored)?.iter().flatten();
        self.bytes += records.map(|(_, record)| record.size()).sum::<usize>();
        Ok(())
    }

    fn hand_over(&mut self) -> Option<LiveKeys> {
        Some(LiveKeys::new((std::mem::take(&mut self.keys), self.bytes)))
    }

    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable> {
        (self.keys, self.bytes) = keys.open()?;
        Ok(())
    }
}
