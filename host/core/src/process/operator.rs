//! The process operator: calls the function for records and timers, and commits what it did.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::keyed::{Keyed, Slot, SortedMap};
use crate::process::{
    Effect, Effects, Event, Forecast, KeyState, Outcome, ProcessFunction, Upcoming,
};
use crate::{
    Capture, Domain, Duration, Failure, Holding, LiveKeys, Now, Operator, Output, Pending, Record,
    Stored, StoredKey, Timestamp, Unreadable, Watermark,
};

/// How many timers in a row one key's timers may set, where only the function could end the chain:
/// under the final watermark, or when each is no later than the one before.
pub const MAX_TIMER_CHAIN: u32 = 10_000;

const TIMER_BYTES: usize = 16;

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
}

#[derive(Default, Serialize, Deserialize)]
struct KeyEntry {
    state: KeyState,
    timers: [SortedMap<Timestamp, (), 2>; 2],
    state_expiry: Option<Timestamp>,
    chain: u32,
    /// How often this key is in `foreseen`, and its number in that forecast.
    #[serde(skip)]
    foreseen: u32,
    #[serde(skip)]
    number: u32,
    /// Whether something that the forecast did not know of has happened to this key.
    #[serde(skip)]
    diverged: bool,
}

impl Stored for KeyEntry {
    #[inline]
    fn touch(&self) -> usize {
        let first = self.state.entries().next().map_or(0, |(name, value)| name.len() + value.len());
        first ^ self.next_timer(Domain::Event).unwrap_or_default().0 as usize
    }

    fn versions(&self, note: &mut impl FnMut(u32)) {
        if !self.state.is_empty() {
            note(self.state.version);
        }
    }
}

/// A stored key's state and timers.
pub fn show(stored: &StoredKey) -> Result<Vec<Holding>, Unreadable> {
    let KeyEntry { state, timers, state_expiry, .. } = stored.state()?;
    let entries = state.entries().map(|(name, value)| Holding::State {
        name: name.into(),
        value: value.into(),
        version: state.version,
    });
    let timers =
        [Domain::Event, Domain::Processing].into_iter().zip(&timers).flat_map(|(domain, times)| {
            times.iter().map(move |(time, ())| Holding::Timer(domain, *time))
        });
    Ok(entries.chain(state_expiry.map(Holding::Expiry)).chain(timers).collect())
}

impl KeyEntry {
    #[inline]
    fn bytes(&self) -> usize {
        self.state.bytes() + self.timers.iter().map(SortedMap::len).sum::<usize>() * TIMER_BYTES
    }

    #[inline]
    fn next_timer(&self, domain: Domain) -> Option<Timestamp> {
        self.timers[domain as usize].first_key().copied()
    }

    #[inline]
    fn next_wake(&self, domain: Domain) -> Option<Timestamp> {
        let expiry =
            self.state_expiry.filter(|_| domain == Domain::Event && !self.state.is_empty());
        self.next_timer(domain).into_iter().chain(expiry).min()
    }

    /// `firing` is the domain and wake-up time, if the effects are a timer's.
    #[inline(always)]
    fn commit(
        &mut self,
        effects: &Effects,
        list: &[Effect],
        timestamp: Option<Timestamp>,
        firing: Option<(Domain, Timestamp, Now)>,
        out: &mut dyn Output,
    ) {
        for effect in list {
            match *effect {
                Effect::Emit { port, ref record, .. } => {
                    out.emit(port, timestamp, None, effects.slice(record));
                }
                Effect::RegisterTimer(domain, time) => {
                    if firing.is_none_or(|firing| self.may_chain(firing, domain, time, out)) {
                        self.timers[domain as usize].insert(time, ());
                    }
                }
                Effect::DeleteTimer(domain, time) => {
                    self.timers[domain as usize].remove(&time);
                }
                Effect::Log(ref message) => out.log(effects.slice(message)),
                Effect::Store { .. } | Effect::ClearState => {
                    effects.apply_to_state(effect, &mut self.state)
                }
                // Only a source is allowed these.
                Effect::Collect { .. } | Effect::Watermark(_) => {}
            }
        }
    }

    /// Whether a timer that is firing may register another.
    fn may_chain(
        &mut self,
        (firing_domain, wake, now): (Domain, Timestamp, Now),
        domain: Domain,
        time: Timestamp,
        out: &mut dyn Output,
    ) -> bool {
        if domain == Domain::Processing && now.input_ended {
            return false;
        }
        if domain != firing_domain || (time > wake && !is_endless(domain, now)) {
            return true;
        }
        self.chain = self.chain.saturating_add(1);
        if self.chain > MAX_TIMER_CHAIN {
            out.warn(&format!(
                "a chain of timers was cut after {MAX_TIMER_CHAIN} in a row for one key; a timer \
                 should set only later ones, and none once it is told that the input has ended"
            ));
        }
        self.chain <= MAX_TIMER_CHAIN
    }
}

/// Whether every timer that could be registered is already due.
fn is_endless(domain: Domain, now: Now) -> bool {
    domain == Domain::Event && now.watermark == Watermark::FINAL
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

    fn run_timer(
        &mut self,
        slot: Slot,
        time: Timestamp,
        firing @ (domain, _, now): (Domain, Timestamp, Now),
        out: &mut dyn Output,
    ) -> Result<(), Failure> {
        let (key, entry) = self.keys.key_and_state(slot);
        entry.timers[domain as usize].remove(&time);
        entry.diverged = true;
        self.effects.clear();
        self.function.call(
            Event::Timer { key, time, domain },
            now,
            &mut entry.state,
            &mut self.effects,
        )?;
        let timestamp = (domain == Domain::Event).then_some(time);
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
        keys.touch_wakes(Domain::Event)
            .touch(|entry| (entry.foreseen, entry.state_expiry, entry.bytes()))
            .touch(KeyEntry::touch);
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
        let due = |entry: &KeyEntry| entry.next_timer(domain).filter(|&time| time <= wake);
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
