//! Passes a record unless one of its key has passed that is close to it in event time.

use plimsoll_batch::{Failure, Port, Row};
use plimsoll_state::{KeyedTable, List, PageVisitor, StateError, Stored, StoredKey};
use plimsoll_time::{Domain, Duration, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::operator::{Operator, Wake};
use crate::upcoming::Upcoming;

const TIME_BYTES: usize = size_of::<Timestamp>();

/// The times of one key's records that have passed, earliest first.
#[derive(Default, Serialize, Deserialize)]
pub struct Passed(List<Timestamp>);

impl Stored for Passed {
    fn size(&self) -> usize {
        self.0.len() * TIME_BYTES
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.0.visit_pages(visitor);
    }
}

pub struct Dedupe {
    pub within: Duration,
}

impl Dedupe {
    pub const DUPLICATES: Port = Port::tagged(0);

    /// A stored key's times.
    pub fn show(stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
        Ok(first_shown(stored.state::<Passed>()?.0.iter().copied().map(Holding::Passed)).collect())
    }

    /// A retry has its first try's timestamp, and so is often behind the watermark. It may be by up to `within`.
    fn is_late(&self, time: Timestamp, now: Now) -> bool {
        now.watermark.has_reached(time + self.within)
    }

    /// From then on, whatever is close to `time` is late.
    fn expiry(&self, time: Timestamp) -> Timestamp {
        time + self.within + self.within
    }
}

/// Whether the key is null, or a list of nulls. Records that lack their identifier are not thereby the same.
fn is_missing(key: &[u8]) -> bool {
    let parts = key.strip_prefix(b"[").and_then(|rest| rest.strip_suffix(b"]")).unwrap_or(key);
    parts.split(|&byte| byte == b',').all(|part| part == b"null")
}

impl Operator for Dedupe {
    type State = Passed;

    fn process(
        &mut self,
        keys: &mut KeyedTable<Passed>,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let time = row.timestamp().ok_or_else(Failure::no_timestamp)?;
        if is_missing(row.key()) {
            out.output().forward(Port::MAIN, row);
            return Ok(());
        }
        if self.is_late(time, now) {
            out.output().forward(Port::LATE, row);
            return Ok(());
        }
        let slot = keys.slot(index, row.key());
        let Passed(times) = &mut keys[slot];
        let place = times.partition_point(|&passed| passed < time - self.within);
        if times.get(place).is_some_and(|&passed| passed <= time + self.within) {
            out.output().forward(Self::DUPLICATES, row);
            return Ok(());
        }
        times.insert(place, time);
        keys.grow(TIME_BYTES as isize);
        keys.wake_by(slot, Domain::Event, self.expiry(time));
        out.output().forward(Port::MAIN, row);
        Ok(())
    }

    fn on_timer(
        &mut self,
        keys: &mut KeyedTable<Passed>,
        Wake { slot, domain, time, .. }: Wake,
        _: &mut Collector,
    ) -> Result<(), Failure> {
        keys.finish_wake(domain);
        while keys[slot].0.pop_front_if(|&passed| self.expiry(passed) <= time).is_some() {
            keys.grow(-(TIME_BYTES as isize));
        }
        match keys[slot].0.get(0) {
            Some(&oldest) => keys.wake_by(slot, domain, self.expiry(oldest)),
            None => keys.remove(slot),
        }
        Ok(())
    }
}
