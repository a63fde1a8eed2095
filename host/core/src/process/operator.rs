//! The process operator: calls the function for records and timers, and commits what it did.

use std::collections::VecDeque;

use crate::keyed::{Keyed, Slot};
use crate::process::entry::{KeyEntry, is_endless};
use crate::process::{
    Effects, Event, Forecast, KeyState, Outcome, ProcessFunction, Upcoming, UpcomingTimer,
};
use crate::{
    Capture, Domain, Duration, Failure, LiveKeys, Now, Operator, Output, Pending, Record, Stored,
    StoredKey, Timestamp, Unreadable,
};

pub struct Process<F> {
    function: F,
    state_ttl: Option<Duration>,
    keys: Keyed<KeyEntry>,
    bytes: usize,
    effects: Effects,
    forecast: Forecast,
    /// The keys of the records that have been foreseen and not yet handled.
    foreseen: VecDeque<Slot>,
    wasted: usize,
    timers: ForeseenTimers,
}

/// The first timers of keys that wake together.
#[derive(Default)]
struct ForeseenTimers {
    /// In the order in which they fire.
    keys: VecDeque<Slot>,
    forecast: Forecast,
    wasted: usize,
}

impl<F: ProcessFunction> Process<F> {
    pub fn new(function: F, state_ttl: Option<Duration>) -> Self {
        Self {
            function,
            state_ttl,
            keys: Keyed::default(),
            bytes: 0,
            effects: Effects::default(),
            forecast: Forecast::default(),
            foreseen: VecDeque::new(),
            wasted: 0,
            timers: ForeseenTimers::default(),
        }
    }

    #[inline(always)]
    fn run_record(
        &mut self,
        slot: Slot,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let entry = &mut self.keys[slot];
        match self.forecast.outcomes.pop_front() {
            Some(Outcome::Effects(list)) if !entry.diverged => {
                let effects = &self.forecast.effects;
                entry.commit(effects, &effects.list[list], record.timestamp, None, out);
            }
            unusable => {
                self.wasted += usize::from(unusable.is_some());
                entry.diverged = true;
                self.effects.clear();
                self.function.call(
                    Event::Record(record),
                    now,
                    &mut entry.state,
                    &mut self.effects,
                )?;
                entry.commit(&self.effects, &self.effects.list, record.timestamp, None, out);
            }
        }
        entry.chain = 0;
        if let Some(ttl) = self.state_ttl {
            let time = record.timestamp.or(now.watermark.time());
            entry.state_expiry = entry.state_expiry.max(time.map(|time| time + ttl));
        }
        Ok(())
    }

    /// Nothing happens to keys that wake together but their own timers. So the outcome of each one's first holds.
    fn foresee_timers(&mut self, (domain, wake, now): (Domain, Timestamp, Now)) {
        let (keys, timers) = (&self.keys, &mut self.timers);
        let awake = keys.awake_together(domain, self.function.timer_foresight());
        if awake.len() < 2 {
            return;
        }
        let due = |slot: Slot| keys[slot].due_timer(domain, wake);
        timers.keys.extend(awake.filter(|&slot| due(slot).is_some()));
        let mut upcoming = timers.keys.iter().filter_map(|&slot| {
            Some(UpcomingTimer { key: keys.key(slot), time: due(slot)?, state: &keys[slot].state })
        });
        timers.forecast.clear();
        let wasted = std::mem::take(&mut timers.wasted);
        self.function.forecast_timers(&mut upcoming, (domain, now), wasted, &mut timers.forecast);
    }

    fn run_timer(
        &mut self,
        slot: Slot,
        time: Timestamp,
        firing @ (domain, _, now): (Domain, Timestamp, Now),
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        if self.timers.keys.is_empty() {
            self.foresee_timers(firing);
        }
        let (key, entry) = self.keys.key_and_state(slot);
        entry.timers[domain as usize].remove(&time);
        entry.diverged = true;
        let timestamp = (domain == Domain::Event).then_some(time);
        let ForeseenTimers { keys, forecast: Forecast { outcomes, effects }, wasted } =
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

    /// Asks to be woken for the key's next timers, or forgets a key that holds nothing.
    #[inline(always)]
    fn reschedule(&mut self, slot: Slot) {
        let entry = &self.keys[slot];
        if entry.foreseen == 0 && entry.bytes() == 0 {
            return self.keys.remove(slot);
        }
        for domain in [Domain::Event, Domain::Processing] {
            if let Some(time) = self.keys[slot].next_wake(domain) {
                self.keys.wake_by(slot, domain, time);
            }
        }
    }
}

impl<F: ProcessFunction> Operator for Process<F> {
    fn foresight(&self) -> usize {
        self.function.foresight()
    }

    /// Keys are independent, so an outcome holds unless its own key has diverged by then.
    fn foresee(&mut self, records: &[(Record, Now)]) {
        let keys = self.keys.warm(records.iter().map(|(record, _)| record.group));
        keys.touch_wakes(Domain::Event).touch(KeyEntry::touch);
        let mut key_count = 0;
        for (index, (record, _)) in records.iter().enumerate() {
            let slot = self.keys.warmed_slot(index, record.group);
            let entry = &mut self.keys[slot];
            if entry.foreseen == 0 {
                (entry.number, entry.diverged) = (key_count, false);
                key_count += 1;
            }
            entry.foreseen += 1;
            self.foreseen.push_back(slot);
        }
        let mut keys_given = 0;
        let mut upcoming = records.iter().zip(&self.foreseen).map(|((record, now), &slot)| {
            let entry = &self.keys[slot];
            let is_first = entry.number == keys_given;
            keys_given += u32::from(is_first);
            Upcoming {
                record,
                now: *now,
                key_number: entry.number,
                state: is_first.then_some(&entry.state),
            }
        });
        self.forecast.clear();
        self.function.forecast(&mut upcoming, std::mem::take(&mut self.wasted), &mut self.forecast);
    }

    fn handle_record(
        &mut self,
        record: &Record,
        now: Now,
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let slot = match self.foreseen.pop_front() {
            Some(slot) => {
                self.keys[slot].foreseen -= 1;
                slot
            }
            None => self.keys.slot(record.group),
        };
        self.bytes -= self.keys[slot].bytes();
        let result = self.run_record(slot, record, now, out);
        self.bytes += self.keys[slot].bytes();
        self.reschedule(slot);
        result
    }

    fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        self.keys.next_wake(domain)
    }

    fn pending(&self, _: Now) -> Option<Pending> {
        [Domain::Event, Domain::Processing].into_iter().find_map(|domain| {
            let (time, key) = self.keys.soonest(domain, |entry| entry.next_timer(domain))?;
            Some(Pending { domain, time, key, window: None })
        })
    }

    fn next_due(&mut self, domain: Domain, limit: Timestamp) -> Option<(Timestamp, &[u8])> {
        self.keys.next_due(domain, limit)
    }

    fn fire(&mut self, domain: Domain, now: Now, out: &mut dyn Output) -> Result<(), Failure> {
        let Some((wake, slot)) = self.keys.awake(domain) else {
            return Ok(());
        };
        let due = |entry: &KeyEntry| entry.due_timer(domain, wake);
        self.bytes -= self.keys[slot].bytes();
        let result = match due(&self.keys[slot]) {
            Some(time) => self.run_timer(slot, time, (domain, wake, now), out),
            None => Ok(()),
        };
        let entry = &mut self.keys[slot];
        let finished = due(entry).is_none();
        if finished
            && domain == Domain::Event
            && entry.state_expiry.take_if(|at| *at <= wake).is_some()
        {
            (entry.state, entry.diverged) = (KeyState::default(), true);
        }
        self.bytes += entry.bytes();
        if finished {
            if !is_endless(domain, now) {
                entry.chain = 0;
            }
            self.keys.finish_wake(domain);
            self.reschedule(slot);
        }
        result
    }

    fn state_bytes(&self) -> usize {
        self.keys.bytes() + self.bytes
    }

    fn keys(&mut self) -> Option<&mut dyn Capture> {
        Some(&mut self.keys)
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable> {
        self.bytes += self.keys.restore(stored)?.bytes();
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
