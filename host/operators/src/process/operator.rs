//! The process operator: hands the function each record as it comes, and each timer as it is due.

use std::collections::VecDeque;

use plimsoll_batch::{Failure, Row, Side};
use plimsoll_state::{KeyedTable, Slot, prefetch};
use plimsoll_time::{Domain, Now, Timestamp};

use crate::collector::Collector;
use crate::operator::{Operator, Pending, Wake};
use crate::process::caller::Caller;
use crate::process::effects::{Outcome, Speculation};
use crate::process::entry::KeyEntry;
use crate::process::function::{ProcessFunction, UpcomingRecord, UpcomingTimer};
use crate::upcoming::{Upcoming, lookahead_for};

type Keys = KeyedTable<KeyEntry>;

/// So many plain calls in a row mean that the rest of the batch is of no use either, as when every key's timer has fired.
const MISSES_BEFORE_RETRY: usize = 8;
const MAX_RETRIES: usize = 2;

pub struct Process<F> {
    caller: Caller<F>,
    speculation: Speculation,
    /// The keys of the records that are in the speculative batch and not yet handled.
    speculated: VecDeque<Slot>,
    misses_in_a_row: usize,
    /// For the upcoming records.
    retries: usize,
    timers: SpeculatedTimers,
}

/// The first timers of keys that wake together.
#[derive(Default)]
struct SpeculatedTimers {
    /// In the order in which they fire.
    keys: VecDeque<Slot>,
    speculation: Speculation,
    wasted: usize,
}

impl<F: ProcessFunction> Process<F> {
    pub fn new(caller: Caller<F>) -> Self {
        Self {
            caller,
            speculation: Speculation::default(),
            speculated: VecDeque::new(),
            misses_in_a_row: 0,
            retries: 0,
            timers: SpeculatedTimers::default(),
        }
    }

    /// Takes the records from `first` up to the next broadcast. Keys are independent, so an outcome holds unless
    /// its own key has diverged by then.
    #[inline(never)]
    fn speculate(&mut self, keys: &mut Keys, upcoming: &Upcoming, first: usize) {
        if self.caller.function.speculation_size() == 0 {
            return;
        }
        let (indices, mut key_count) = (first..upcoming.len(), 0);
        let keyed = upcoming.rows(indices.clone()).take_while(|row| row.side != Side::Broadcast);
        for (index, row) in (first..).zip(keyed) {
            let slot = keys.slot(index, row.key());
            keys.prefetch_wake(slot, Domain::Event);
            // Another core may have read the record.
            let bytes = row.batch.records.bytes(row.index());
            bytes.first().into_iter().chain(bytes.last()).for_each(prefetch);
            let entry = &mut keys[slot];
            if entry.speculated == 0 {
                (entry.number, entry.diverged) = (key_count, false);
                key_count += 1;
            }
            entry.speculated += 1;
            self.speculated.push_back(slot);
        }
        self.speculation.clear();
        self.caller.with_broadcast(keys, |caller, keys| {
            let mut keys_given = 0;
            let records =
                upcoming.timed_rows(indices).zip(&self.speculated).map(|((row, now), &slot)| {
                    let entry = &keys[slot];
                    let is_first = entry.number == keys_given;
                    keys_given += u32::from(is_first);
                    let among @ (records, index) = row.among();
                    UpcomingRecord {
                        bytes: records.bytes(index),
                        among: Some(among),
                        timestamp: row.timestamp(),
                        side: row.side,
                        now,
                        key_number: entry.number,
                        first: is_first.then(|| (row.key(), &entry.state)),
                    }
                });
            caller.speculate(records, &mut self.speculation);
        });
    }

    /// Makes a new batch of the records from `first` on, if that is worth it.
    #[cold]
    fn retry(&mut self, keys: &mut Keys, upcoming: &Upcoming, first: usize) {
        self.misses_in_a_row = 0;
        let is_batched = self.caller.function.speculation_size() > 0;
        if is_batched
            && self.retries < MAX_RETRIES
            && self.speculated.len() > 2 * MISSES_BEFORE_RETRY
        {
            self.retries += 1;
            self.speculated.drain(..).for_each(|slot| keys[slot].speculated -= 1);
            self.speculate(keys, upcoming, first);
        }
    }

    /// Nothing happens to keys that wake together but their own timers. So the outcome of each one's first holds.
    fn run_timers_ahead(&mut self, keys: &mut Keys, Wake { domain, time, now, .. }: Wake) {
        let timers = &mut self.timers;
        let awake = keys.awake_together(domain, self.caller.function.timer_speculation_size());
        if awake.len() < 2 {
            return;
        }
        timers.keys.extend(awake.filter(|&slot| keys[slot].due_timer(domain, time).is_some()));
        timers.speculation.clear();
        self.caller.with_broadcast(keys, |caller, keys| {
            let upcoming = timers.keys.iter().filter_map(|&slot| {
                let (key, entry) = (keys.key(slot), &keys[slot]);
                Some(UpcomingTimer {
                    key,
                    time: entry.due_timer(domain, time)?,
                    state: &entry.state,
                })
            });
            let wasted = std::mem::take(&mut timers.wasted);
            caller.function.speculate_timers(
                upcoming,
                (domain, now),
                wasted,
                &mut timers.speculation,
            );
        });
    }

    fn run_timer(
        &mut self,
        table: &mut Keys,
        time: Timestamp,
        wake: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if self.timers.keys.is_empty() {
            self.run_timers_ahead(table, wake);
        }
        let SpeculatedTimers { keys, speculation: Speculation { outcomes, effects }, wasted } =
            &mut self.timers;
        match keys.pop_front_if(|next| *next == wake.slot).and_then(|_| outcomes.pop_front()) {
            Some(Outcome::Effects(list)) => {
                Caller::<F>::commit_timer(table, time, wake, (effects, list), out);
                Ok(())
            }
            unusable => {
                *wasted += usize::from(unusable.is_some());
                self.caller.call_for_timer(table, time, wake, out)
            }
        }
    }
}

/// Asks to be woken for the key's next timers, or forgets a key that holds nothing.
#[inline(always)]
fn reschedule(keys: &mut Keys, slot: Slot) {
    if keys[slot].forget_if_empty() && keys[slot].speculated == 0 {
        return keys.remove(slot);
    }
    for domain in [Domain::Event, Domain::Processing] {
        if let Some(time) = keys[slot].next_wake(domain) {
            keys.wake_by(slot, domain, time);
        }
    }
}

impl<F: ProcessFunction> Operator for Process<F> {
    type State = KeyEntry;

    fn lookahead(&self) -> usize {
        lookahead_for(self.caller.function.speculation_size())
    }

    fn prepare(&mut self, keys: &mut Keys, upcoming: &Upcoming) {
        (self.misses_in_a_row, self.retries) = (0, 0);
        self.speculate(keys, upcoming, 0);
    }

    #[inline]
    fn process(
        &mut self,
        keys: &mut Keys,
        (upcoming, index, row): (&Upcoming, usize, Row),
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let slot = match self.speculated.pop_front() {
            Some(slot) => {
                keys[slot].speculated -= 1;
                slot
            }
            None => keys.slot(index, row.key()),
        };
        let found = (self.speculation.outcomes.pop_front(), &self.speculation.effects);
        let is_committed =
            self.caller.commit_record(keys, slot, found, (row.timestamp(), now), out);
        self.misses_in_a_row = if is_committed { 0 } else { self.misses_in_a_row + 1 };
        let result = match is_committed {
            true => Ok(()),
            false => self.caller.call_for_record(keys, slot, &row.record(), now, out),
        };
        reschedule(keys, slot);
        if row.side == Side::Broadcast {
            self.speculate(keys, upcoming, index + 1);
        } else if self.misses_in_a_row >= MISSES_BEFORE_RETRY {
            self.retry(keys, upcoming, index + 1);
        }
        result
    }

    fn on_timer(
        &mut self,
        keys: &mut Keys,
        wake: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let Wake { slot, domain, time, .. } = wake;
        let result = match keys[slot].due_timer(domain, time) {
            Some(timer) => self.run_timer(keys, timer, wake, out),
            None => Ok(()),
        };
        if keys[slot].due_timer(domain, time).is_none() {
            let freed = keys[slot].finish_wake(wake);
            keys.grow(-(freed as isize));
            keys.finish_wake(domain);
            reschedule(keys, slot);
        }
        result
    }

    fn release_slots(&mut self, keys: &mut Keys) {
        self.speculated.drain(..).for_each(|slot| keys[slot].speculated -= 1);
        self.speculation.clear();
        self.timers.keys.clear();
    }

    fn pending(&self, keys: &Keys, _: Now) -> Option<Pending> {
        [Domain::Event, Domain::Processing].into_iter().find_map(|domain| {
            let (time, key) = keys.soonest(domain, |entry| entry.next_timer(domain))?;
            Some(Pending { domain, time, key, window: None })
        })
    }
}
