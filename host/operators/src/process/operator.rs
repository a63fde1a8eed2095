//! The process operator: calls the function for records and timers, and commits what it did.

use std::collections::VecDeque;

use plimsoll_batch::{Failure, Row};
use plimsoll_state::{KeyedTable, Slot, Stored};
use plimsoll_time::{Domain, Duration, Now, Timestamp};

use crate::collector::Collector;
use crate::operator::{Operator, Pending, Wake};
use crate::process::effects::{Effects, Outcome, Speculation};
use crate::process::entry::{KeyEntry, is_endless};
use crate::process::function::{Event, ProcessFunction, UpcomingRecord, UpcomingTimer};
use crate::process::state::KeyState;
use crate::upcoming::Upcoming;

type Keys = KeyedTable<KeyEntry>;

pub struct Process<F> {
    function: F,
    state_ttl: Option<Duration>,
    effects: Effects,
    speculation: Speculation,
    /// The keys of the records that are in the speculative batch and not yet handled.
    speculated: VecDeque<Slot>,
    wasted: usize,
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
    pub fn new(function: F, state_ttl: Option<Duration>) -> Self {
        Self {
            function,
            state_ttl,
            effects: Effects::default(),
            speculation: Speculation::default(),
            speculated: VecDeque::new(),
            wasted: 0,
            timers: SpeculatedTimers::default(),
        }
    }

    #[inline(always)]
    fn run_record(
        &mut self,
        entry: &mut KeyEntry,
        row: Row,
        now: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        match self.speculation.outcomes.pop_front() {
            Some(Outcome::Effects(list)) if !entry.diverged => {
                let effects = &self.speculation.effects;
                entry.commit(effects, &effects.list[list], row.timestamp(), None, out);
            }
            unusable => {
                self.wasted += usize::from(unusable.is_some());
                entry.diverged = true;
                self.effects.clear();
                self.function.call(
                    Event::Record(&row.record()),
                    now,
                    &mut entry.state,
                    &mut self.effects,
                )?;
                entry.commit(&self.effects, &self.effects.list, row.timestamp(), None, out);
            }
        }
        entry.chain = 0;
        if let Some(ttl) = self.state_ttl {
            let time = row.timestamp().or(now.watermark.time());
            entry.state_expiry = entry.state_expiry.max(time.map(|time| time + ttl));
        }
        Ok(())
    }

    /// Nothing happens to keys that wake together but their own timers. So the outcome of each one's first holds.
    fn run_timers_ahead(&mut self, keys: &Keys, (domain, wake, now): (Domain, Timestamp, Now)) {
        let timers = &mut self.timers;
        let awake = keys.awake_together(domain, self.function.timer_speculation_size());
        if awake.len() < 2 {
            return;
        }
        let due = |slot: Slot| keys[slot].due_timer(domain, wake);
        timers.keys.extend(awake.filter(|&slot| due(slot).is_some()));
        let mut upcoming = timers.keys.iter().filter_map(|&slot| {
            Some(UpcomingTimer { key: keys.key(slot), time: due(slot)?, state: &keys[slot].state })
        });
        timers.speculation.clear();
        let wasted = std::mem::take(&mut timers.wasted);
        self.function.speculate_timers(
            &mut upcoming,
            (domain, now),
            wasted,
            &mut timers.speculation,
        );
    }

    fn run_timer(
        &mut self,
        table: &mut Keys,
        slot: Slot,
        time: Timestamp,
        firing @ (domain, _, now): (Domain, Timestamp, Now),
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if self.timers.keys.is_empty() {
            self.run_timers_ahead(table, firing);
        }
        let (key, entry) = table.key_and_state(slot);
        entry.timers[domain as usize].remove(&time);
        entry.diverged = true;
        let timestamp = (domain == Domain::Event).then_some(time);
        let SpeculatedTimers { keys, speculation: Speculation { outcomes, effects }, wasted } =
            &mut self.timers;
        match keys.pop_front_if(|next| *next == slot).and_then(|_| outcomes.pop_front()) {
            Some(Outcome::Effects(list)) => {
                entry.commit(effects, &effects.list[list], timestamp, Some(firing), out);
                return Ok(());
            }
            unusable => *wasted += usize::from(unusable.is_some()),
        }
        self.effects.clear();
        self.function.call(
            Event::Timer { key, time, domain },
            now,
            &mut entry.state,
            &mut self.effects,
        )?;
        entry.commit(&self.effects, &self.effects.list, timestamp, Some(firing), out);
        Ok(())
    }
}

/// Asks to be woken for the key's next timers, or forgets a key that holds nothing.
#[inline(always)]
fn reschedule(keys: &mut Keys, slot: Slot) {
    let entry = &mut keys[slot];
    if entry.size() == 0 {
        if entry.speculated == 0 {
            return keys.remove(slot);
        }
        // It stays only for the batch's sake, and must act as if it had gone.
        entry.state_expiry = None;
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
        Some(self.function.speculation_size()).filter(|size| *size > 0).unwrap_or(256)
    }

    /// Keys are independent, so an outcome holds unless its own key has diverged by then.
    fn prepare(&mut self, keys: &mut Keys, upcoming: &Upcoming) {
        if self.function.speculation_size() == 0 {
            return;
        }
        let mut key_count = 0;
        for (index, row) in upcoming.rows(0..upcoming.len()).enumerate() {
            let slot = keys.slot(index, row.key());
            keys.prefetch_wake(slot, Domain::Event);
            let entry = &mut keys[slot];
            if entry.speculated == 0 {
                (entry.number, entry.diverged) = (key_count, false);
                key_count += 1;
            }
            entry.speculated += 1;
            self.speculated.push_back(slot);
        }
        let mut keys_given = 0;
        let mut records = upcoming.timed_rows(0..upcoming.len()).zip(&self.speculated).map(
            |((row, now), &slot)| {
                let entry = &keys[slot];
                let is_first = entry.number == keys_given;
                keys_given += u32::from(is_first);
                let state = is_first.then_some(&entry.state);
                UpcomingRecord { record: row.record(), now, key_number: entry.number, state }
            },
        );
        self.speculation.clear();
        self.function.speculate(
            &mut records,
            std::mem::take(&mut self.wasted),
            &mut self.speculation,
        );
    }

    #[inline]
    fn process(
        &mut self,
        keys: &mut Keys,
        (_, index, row): (&Upcoming, usize, Row),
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
        let before = keys[slot].size();
        let result = self.run_record(&mut keys[slot], row, now, out);
        keys.grow(keys[slot].size() as isize - before as isize);
        reschedule(keys, slot);
        result
    }

    fn on_timer(
        &mut self,
        keys: &mut Keys,
        Wake { slot, domain, time: wake, now }: Wake,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        let (due, before) = (|entry: &KeyEntry| entry.due_timer(domain, wake), keys[slot].size());
        let result = match due(&keys[slot]) {
            Some(time) => self.run_timer(keys, slot, time, (domain, wake, now), out),
            None => Ok(()),
        };
        let entry = &mut keys[slot];
        let finished = due(entry).is_none();
        if finished
            && domain == Domain::Event
            && entry.state_expiry.take_if(|at| *at <= wake).is_some()
        {
            (entry.state, entry.diverged) = (KeyState::default(), true);
        }
        if finished && !is_endless(domain, now) {
            entry.chain = 0;
        }
        keys.grow(keys[slot].size() as isize - before as isize);
        if finished {
            keys.finish_wake(domain);
            reschedule(keys, slot);
        }
        result
    }

    fn pending(&self, keys: &Keys, _: Now) -> Option<Pending> {
        [Domain::Event, Domain::Processing].into_iter().find_map(|domain| {
            let (time, key) = keys.soonest(domain, |entry| entry.next_timer(domain))?;
            Some(Pending { domain, time, key, window: None })
        })
    }
}
