//! A process step with `ordered`: records wait for the watermark, and reach the function in the order of their
//! timestamps, with the timers in their places.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use plimsoll_batch::{Failure, Port, Record, Row, Side};
use plimsoll_state::{
    KeyedTable, List, PageVisitor, Slot, StateError, Stored, StoredKey, prefetch,
};
use plimsoll_time::{Domain, Now, Timestamp};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::operator::{FailedEvent, FailedWork, Operator, Pending, Wake};
use crate::process::caller::Caller;
use crate::process::effects::{Outcome, Speculation};
use crate::process::entry::KeyEntry;
use crate::process::function::{ProcessFunction, UpcomingRecord};
use crate::upcoming::Upcoming;

type Keys = KeyedTable<OrderedKey>;

#[derive(Default, Serialize, Deserialize)]
pub struct OrderedKey {
    entry: KeyEntry,
    /// In order of time, and then of the stream.
    held: List<HeldRecord>,
}

#[derive(Serialize, Deserialize)]
struct HeldRecord {
    time: Timestamp,
    side: Side,
    #[serde(with = "serde_bytes")]
    bytes: Box<[u8]>,
}

/// With its entry in [`OrderedProcess::order`].
fn held_size(bytes: &[u8]) -> usize {
    size_of::<HeldRecord>() + size_of::<(Timestamp, Slot)>() + bytes.len()
}

impl Stored for HeldRecord {
    fn size(&self) -> usize {
        held_size(&self.bytes)
    }
}

impl HeldRecord {
    fn record<'a>(&'a self, group: &'a [u8]) -> Record<'a> {
        Record {
            bytes: &self.bytes,
            timestamp: Some(self.time),
            group,
            side: self.side,
            ..Record::default()
        }
    }
}

impl OrderedKey {
    fn first_time(&self) -> Option<Timestamp> {
        self.held.get(0).map(|record| record.time)
    }
}

impl AsMut<KeyEntry> for OrderedKey {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut KeyEntry {
        &mut self.entry
    }
}

impl Stored for OrderedKey {
    fn size(&self) -> usize {
        self.entry.size() + self.held.size()
    }

    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.entry.versions(note);
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.entry.visit_pages(visitor);
        self.held.visit_pages(visitor);
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        self.held.prefetch(hops);
    }
}

/// A stored key's state, timers and records.
pub fn show_ordered(stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
    let OrderedKey { entry, held } = stored.state()?;
    let records = held.iter().map(|HeldRecord { time, bytes, .. }| Holding::Record {
        side: None,
        timestamp: Some(*time),
        bytes: bytes.to_vec(),
    });
    Ok(entry.show().chain(first_shown(records)).collect())
}

pub struct OrderedProcess<F> {
    caller: Caller<F>,
    /// The held records, so that the next ones can go in one batch. Those that have been on disk are not in it,
    /// and get plain calls.
    order: BinaryHeap<Reverse<(Timestamp, Slot)>>,
    /// Those that the next watermarks release, in order, each with the time that it will be then.
    next: VecDeque<(Timestamp, Slot, Now)>,
    /// For the first of `next`.
    speculation: Speculation,
    /// The time at each of the upcoming watermarks.
    releases: Vec<Now>,
    failed: Option<Box<FailedEvent>>,
}

fn is_late(time: Timestamp, now: Now) -> bool {
    now.watermark.has_reached(time)
}

/// The timestamp that a record waits for. `None` if it has none, or is late.
fn wait_of(row: Row, now: Now) -> Option<Timestamp> {
    row.timestamp().filter(|&time| !is_late(time, now))
}

impl<F: ProcessFunction> OrderedProcess<F> {
    pub fn new(caller: Caller<F>) -> Self {
        Self {
            caller,
            order: BinaryHeap::new(),
            next: VecDeque::new(),
            speculation: Speculation::default(),
            releases: Vec::new(),
            failed: None,
        }
    }

    /// Moves records from `order` to `next`, in the order in which their keys will wake.
    fn list_next(&mut self, keys: &Keys, now: Now, wanted: usize) {
        let later =
            &self.releases[self.releases.partition_point(|at| at.watermark <= now.watermark)..];
        let mut releases = std::iter::once(&now).chain(later).peekable();
        let mut slots = Vec::new();
        while let Some(&Reverse((time, _))) = self.order.peek().filter(|_| self.next.len() < wanted)
        {
            while releases.next_if(|at| !at.watermark.has_reached(time)).is_some() {}
            let Some(&&then) = releases.peek() else { return };
            while let Some(Reverse((_, slot))) =
                self.order.peek_mut().filter(|first| first.0.0 == time).map(PeekMut::pop)
            {
                slots.push(slot);
            }
            slots.sort_unstable_by_key(|&slot| keys.key(slot));
            self.next.extend(slots.drain(..).map(|slot| (time, slot, then)));
        }
    }

    /// Keys are independent, so an outcome holds unless its own key has diverged by then, or broadcast state has changed.
    fn speculate(&mut self, keys: &mut Keys, now: Now) {
        let wanted = self.caller.function.speculation_size();
        self.list_next(keys, now, wanted.max(1));
        for hops in 0..3 {
            self.next.iter().take(wanted).for_each(|&(_, slot, _)| match hops {
                0 => prefetch(&keys[slot]),
                _ => keys[slot].prefetch(hops),
            });
        }
        // Each record's place among those of its key.
        let (mut places, mut key_count) = (Vec::new(), 0);
        for &(time, slot, _) in self.next.iter().take(wanted) {
            let OrderedKey { entry, held } = &mut keys[slot];
            let is_next =
                |record: &HeldRecord| record.time == time && record.side != Side::Broadcast;
            if !held.get(entry.speculated as usize).is_some_and(is_next) {
                break;
            }
            held[entry.speculated as usize].bytes.iter().step_by(64).take(4).for_each(prefetch);
            if entry.speculated == 0 {
                (entry.number, entry.diverged) = (key_count, false);
                key_count += 1;
            }
            places.push(entry.speculated as usize);
            entry.speculated += 1;
        }
        self.speculation.clear();
        if places.is_empty() {
            return;
        }
        self.caller.with_broadcast(keys, |caller, keys| {
            let records = self.next.iter().zip(&places).map(|(&(_, slot, now), &place)| {
                let OrderedKey { entry, held } = &keys[slot];
                let HeldRecord { time, side, ref bytes } = held[place];
                let first = (place == 0).then(|| (keys.key(slot), &entry.state));
                let (timestamp, key_number) = (Some(time), entry.number);
                UpcomingRecord { bytes, among: None, timestamp, side, now, key_number, first }
            });
            caller.speculate(records, &mut self.speculation);
        });
        self.next
            .iter()
            .take(places.len())
            .for_each(|&(_, slot, _)| keys[slot].entry.speculated = 0);
    }

    /// Hands the key's first record to the function.
    fn release(
        &mut self,
        keys: &mut Keys,
        Wake { slot, time, now, .. }: Wake,
        out: &mut Collector,
    ) {
        if self.speculation.outcomes.is_empty() {
            self.speculate(keys, now);
        }
        let listed = self.next.pop_front_if(|next| (next.0, next.1) == (time, slot));
        let outcome = listed.and_then(|(.., then)| {
            let is_as_expected = (then.watermark, then.clock) == (now.watermark, now.clock);
            self.speculation
                .outcomes
                .pop_front()
                .map(|outcome| if is_as_expected { outcome } else { Outcome::Unknown })
        });
        let Some(held) = keys[slot].held.remove(0) else { return };
        keys.grow(-(held_size(&held.bytes) as isize));
        if self.caller.commit_record(
            keys,
            slot,
            (outcome, &self.speculation.effects),
            (Some(time), now),
            out,
        ) {
            return;
        }
        let key = keys.key(slot).to_vec();
        if let Err(failure) = self.call(keys, slot, &held.record(&key), now, out) {
            self.failed = Some(Box::new(FailedEvent {
                key,
                work: FailedWork::HeldRecord(time, held.bytes.into()),
                failure,
            }));
        }
    }

    fn call(
        &mut self,
        keys: &mut Keys,
        slot: Slot,
        record: &Record,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if record.side == Side::Broadcast {
            self.speculation.outcomes.clear();
        }
        self.caller.call_for_record(keys, slot, record, now, out)
    }
}

/// Asks to be woken for the key's next record or timers, or forgets a key that holds nothing.
fn reschedule(keys: &mut Keys, slot: Slot) {
    let first_time = keys[slot].first_time();
    if keys[slot].entry.forget_if_empty() && first_time.is_none() {
        return keys.remove(slot);
    }
    let wakes = [Domain::Event, Domain::Processing]
        .map(|domain| (domain, keys[slot].entry.next_wake(domain)));
    for (domain, time) in wakes.into_iter().chain([(Domain::Event, first_time)]) {
        time.into_iter().for_each(|time| keys.wake_by(slot, domain, time));
    }
}

impl<F: ProcessFunction> Operator for OrderedProcess<F> {
    type State = OrderedKey;

    /// The records are taken in already, so that a batch can have those that the next watermarks release. That
    /// changes nothing, as no watermark before a record reaches its time.
    fn prepare(&mut self, keys: &mut Keys, upcoming: &Upcoming) {
        self.releases.clear();
        self.releases.extend(
            upcoming
                .watermarks
                .iter()
                .map(|&(_, watermark, moment)| upcoming.now(moment, watermark)),
        );
        for (index, (row, now)) in upcoming.timed_rows(0..upcoming.len()).enumerate() {
            let Some(time) = wait_of(row, now) else { continue };
            let slot = keys.slot(index, row.key());
            let held = &mut keys[slot].held;
            let record = HeldRecord { time, side: row.side, bytes: row.record().bytes.into() };
            held.insert(held.partition_point(|earlier| earlier.time <= time), record);
            keys.wake_by(slot, Domain::Event, time);
            self.order.push(Reverse((time, slot)));
        }
    }

    fn process(
        &mut self,
        keys: &mut Keys,
        (_, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if wait_of(row, now).is_some() {
            keys.grow(held_size(row.record().bytes) as isize);
        } else if row.side == Side::Broadcast {
            let slot = keys.slot(index, row.key());
            let result = self.call(keys, slot, &row.record(), now, out);
            reschedule(keys, slot);
            return result;
        } else {
            row.timestamp().ok_or_else(Failure::no_timestamp)?;
            out.output().forward(Port::LATE, row);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        keys: &mut Keys,
        wake: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let Wake { slot, domain, time, .. } = wake;
        let due = |key: &OrderedKey| {
            let record = key.first_time().filter(|&first| domain == Domain::Event && first <= time);
            (record, key.entry.due_timer(domain, time))
        };
        let mut result = Ok(());
        match due(&keys[slot]) {
            (Some(record), timer) if timer.is_none_or(|timer| record <= timer) => {
                self.release(keys, wake, out)
            }
            (_, Some(timer)) => result = self.caller.call_for_timer(keys, timer, wake, out),
            (_, None) => {}
        }
        if due(&keys[slot]) == (None, None) {
            let freed = keys[slot].entry.finish_wake(wake);
            keys.grow(-(freed as isize));
            keys.finish_wake(domain);
            reschedule(keys, slot);
        } else {
            keys[slot].entry.forget_if_empty();
        }
        result
    }

    fn release_slots(&mut self, _: &mut Keys) {
        self.order = BinaryHeap::new();
        self.next.clear();
        self.speculation.clear();
    }

    fn has_more(&self) -> bool {
        self.failed.is_some()
    }

    fn emit_more(&mut self, _: &mut Collector) -> Result<(), Box<FailedEvent>> {
        self.failed.take().map_or(Ok(()), Err)
    }

    fn pending(&self, keys: &Keys, _: Now) -> Option<Pending> {
        [Domain::Event, Domain::Processing].into_iter().find_map(|domain| {
            let (time, key) = keys.soonest(domain, |key| {
                let record = key.first_time().filter(|_| domain == Domain::Event);
                record.into_iter().chain(key.entry.next_timer(domain)).min()
            })?;
            Some(Pending { domain, time, key, window: None })
        })
    }
}
