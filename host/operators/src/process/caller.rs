//! Calls a process function for one key's record or timer, and commits what it did.

use std::ops::Range;

use plimsoll_batch::{Failure, Record, Side};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp};

use crate::collector::Collector;
use crate::operator::Wake;
use crate::process::effects::{Effects, Outcome, Speculation};
use crate::process::entry::KeyEntry;
use crate::process::function::{Event, ProcessFunction, UpcomingRecord};

pub struct Caller<F> {
    pub(super) function: F,
    state_ttl: Option<Duration>,
    has_broadcast: bool,
    effects: Effects,
    /// The outcomes of the last batch that could not be used.
    wasted: usize,
}

/// What a process step keeps for a key.
pub(super) trait HasEntry: Stored + Default + AsMut<KeyEntry> {}

impl<S: Stored + Default + AsMut<KeyEntry>> HasEntry for S {}

/// Counts the change that `change` makes to the size of the key's entry.
#[inline(always)]
fn counting<S: HasEntry, T>(
    keys: &mut KeyedTable<S>,
    slot: Slot,
    change: impl FnOnce(&[u8], &mut KeyEntry) -> T,
) -> T {
    let (key, state) = keys.key_and_state(slot);
    let before = state.as_mut().size();
    let result = change(key, state.as_mut());
    let growth = state.as_mut().size() as isize - before as isize;
    keys.grow(growth);
    result
}

impl<F: ProcessFunction> Caller<F> {
    pub fn new(function: F, state_ttl: Option<Duration>, has_broadcast: bool) -> Self {
        Self { function, state_ttl, has_broadcast, effects: Effects::default(), wasted: 0 }
    }

    /// Lends the function the broadcast state for the length of `run`.
    #[inline]
    pub(super) fn with_broadcast<S: HasEntry, T>(
        &mut self,
        keys: &mut KeyedTable<S>,
        run: impl FnOnce(&mut Self, &mut KeyedTable<S>) -> T,
    ) -> T {
        let slot = self.has_broadcast.then(|| keys.broadcast_slot()).flatten();
        let swap = |function: &mut F, keys: &mut KeyedTable<S>| {
            slot.into_iter()
                .for_each(|slot| function.swap_broadcast_state(&mut keys[slot].as_mut().state));
        };
        swap(&mut self.function, keys);
        let result = run(self, keys);
        swap(&mut self.function, keys);
        result
    }

    pub(super) fn speculate<'a>(
        &mut self,
        records: impl Iterator<Item = UpcomingRecord<'a>>,
        speculation: &mut Speculation,
    ) {
        self.function.speculate(records, std::mem::take(&mut self.wasted), speculation);
    }

    /// Commits what a batch has found for a record. `false` if the record needs a call of its own.
    #[inline(always)]
    pub(super) fn commit_record<S: HasEntry>(
        &mut self,
        keys: &mut KeyedTable<S>,
        slot: Slot,
        (outcome, effects): (Option<Outcome>, &Effects),
        (timestamp, now): (Option<Timestamp>, Now),
        out: &mut Collector,
    ) -> bool {
        match outcome {
            Some(Outcome::Effects(list)) if !keys[slot].as_mut().diverged => {
                counting(keys, slot, |_, entry| {
                    entry.commit(effects, &effects.list[list], timestamp, None, out);
                    self.note_record(entry, timestamp, now);
                });
                true
            }
            unusable => {
                self.wasted += usize::from(unusable.is_some());
                false
            }
        }
    }

    #[inline(always)]
    fn note_record(&self, entry: &mut KeyEntry, timestamp: Option<Timestamp>, now: Now) {
        entry.chain = 0;
        if let Some(ttl) = self.state_ttl {
            let time = timestamp.or(now.watermark.time());
            entry.state_expiry = entry.state_expiry.max(time.map(|time| time + ttl));
        }
    }

    #[inline(never)]
    pub(super) fn call_for_record<S: HasEntry>(
        &mut self,
        keys: &mut KeyedTable<S>,
        slot: Slot,
        record: &Record,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.effects.clear();
        if record.side == Side::Broadcast {
            return self.call_for_broadcast(keys, slot, record, now, out);
        }
        self.with_broadcast(keys, |this, keys| {
            counting(keys, slot, |_, entry| {
                entry.diverged = true;
                this.function.call(
                    Event::Record(record),
                    now,
                    &mut entry.state,
                    &mut this.effects,
                )?;
                entry.commit(&this.effects, &this.effects.list, record.timestamp, None, out);
                this.note_record(entry, record.timestamp, now);
                Ok(())
            })
        })
    }

    /// Every worker makes the same call, and only the state's owner says what came of it.
    fn call_for_broadcast<S: HasEntry>(
        &mut self,
        keys: &mut KeyedTable<S>,
        slot: Slot,
        record: &Record,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let is_replica = keys.is_replica();
        counting(keys, slot, |_, entry| {
            let event = Event::Broadcast { record, is_replica };
            match self.function.call(event, now, &mut entry.state, &mut self.effects) {
                Ok(()) | Err(Failure::Bad(_)) if is_replica => Ok(()),
                called => called.map(|()| {
                    entry.commit(&self.effects, &self.effects.list, record.timestamp, None, out)
                }),
            }
        })
    }

    /// Fires the key's timer at `time`, by committing these effects of a batch.
    #[inline]
    pub(super) fn commit_timer<S: HasEntry>(
        keys: &mut KeyedTable<S>,
        time: Timestamp,
        wake: Wake,
        (effects, list): (&Effects, Range<usize>),
        out: &mut Collector,
    ) {
        counting(keys, wake.slot, |_, entry| {
            let timestamp = take_timer(entry, wake.domain, time);
            entry.commit(
                effects,
                &effects.list[list],
                timestamp,
                Some((wake.domain, wake.time, wake.now)),
                out,
            );
        });
    }

    pub(super) fn call_for_timer<S: HasEntry>(
        &mut self,
        keys: &mut KeyedTable<S>,
        time: Timestamp,
        Wake { slot, domain, time: wake, now }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        self.effects.clear();
        self.with_broadcast(keys, |this, keys| {
            counting(keys, slot, |key, entry| {
                let timestamp = take_timer(entry, domain, time);
                this.function.call(
                    Event::Timer { key, time, domain },
                    now,
                    &mut entry.state,
                    &mut this.effects,
                )?;
                entry.commit(
                    &this.effects,
                    &this.effects.list,
                    timestamp,
                    Some((domain, wake, now)),
                    out,
                );
                Ok(())
            })
        })
    }
}

/// Returns the timestamp of what the timer emits.
#[inline(always)]
fn take_timer(entry: &mut KeyEntry, domain: Domain, time: Timestamp) -> Option<Timestamp> {
    entry.timers[domain as usize].remove(&time);
    entry.diverged = true;
    (domain == Domain::Event).then_some(time)
}
