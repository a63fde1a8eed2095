//! The order in which keys wake: by time, then by the bytes of the key.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::Timestamp;
use crate::keyed::Slot;

/// Stale entries are tolerated up to this many, plus one per slot.
const STALE_ALLOWANCE: usize = 1024;

/// How many of the keys that wake together are drawn into the cache at once.
const WARMED_AT_ONCE: usize = 32;

/// Holds one wake-up time per key: a time before which that key has nothing to do.
///
/// A key's own state says what is really due. So a session that grows, or a timer that is deleted,
/// costs nothing here: the key wakes early, finds nothing, and asks again.
#[derive(Default)]
pub(super) struct TimerQueue {
    wake: Vec<Option<Timestamp>>,
    /// An entry is stale unless `wake` agrees with it.
    by_time: BTreeMap<Timestamp, SmallVec<[Slot; 4]>>,
    entries: usize,
    earliest: Option<Timestamp>,
    /// The keys that share `due_at`, the next one last.
    due: Vec<Slot>,
    due_at: Timestamp,
}

impl TimerQueue {
    #[inline]
    pub fn wake_by(&mut self, slot: Slot, time: Timestamp) {
        if self.wake_of(slot).is_none_or(|wake| time < wake) {
            self.schedule(slot, time);
        }
    }

    fn schedule(&mut self, slot: Slot, time: Timestamp) {
        if self.wake.len() <= slot.index() {
            self.wake.resize(slot.index() + 1, None);
        }
        self.wake[slot.index()] = Some(time);
        self.enter(slot, time);
        if self.entries > 2 * self.wake.len() + STALE_ALLOWANCE {
            let wake = std::mem::take(&mut self.wake);
            (self.by_time, self.entries, self.earliest) = Default::default();
            for (time, slot) in wake.iter().zip((0..).map(Slot)) {
                time.iter().for_each(|&time| self.enter(slot, time));
            }
            self.wake = wake;
        }
    }

    fn enter(&mut self, slot: Slot, time: Timestamp) {
        self.by_time.entry(time).or_default().push(slot);
        self.entries += 1;
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
    }

    pub fn cancel(&mut self, slot: Slot) {
        if let Some(wake) = self.wake.get_mut(slot.index()) {
            *wake = None;
        }
    }

    #[inline]
    pub fn next_wake(&self) -> Option<Timestamp> {
        match self.current() {
            Some((time, _)) => Some(time),
            None => self.earliest,
        }
    }

    /// Keys that have a wake-up time, the earliest first.
    pub fn soonest(&self) -> impl Iterator<Item = Slot> {
        let entries = self
            .by_time
            .iter()
            .flat_map(|(&time, slots)| slots.iter().map(move |&slot| (time, slot)));
        entries
            .take(STALE_ALLOWANCE)
            .filter(|&(time, slot)| self.wake_of(slot) == Some(time))
            .map(|(_, slot)| slot)
    }

    /// Makes the first key that is due by `limit` the current one.
    pub fn next_due<'a>(
        &mut self,
        limit: Timestamp,
        key_of: impl Fn(Slot) -> &'a [u8],
    ) -> Option<(Timestamp, Slot)> {
        while self.due.is_empty() {
            self.earliest.filter(|&time| time <= limit)?;
            let (time, slots) = self.by_time.pop_first()?;
            (self.due_at, self.entries) = (time, self.entries - slots.len());
            self.earliest = self.by_time.first_key_value().map(|(&time, _)| time);
            self.due.extend(slots.iter().filter(|slot| self.wake[slot.index()] == Some(time)));
            sort_last_first(&mut self.due, &key_of);
            self.due.dedup();
        }
        self.current()
    }

    /// Now and then, the keys that are due next.
    #[inline]
    pub fn unwarmed(&self) -> Option<&[Slot]> {
        self.due
            .last_chunk::<WARMED_AT_ONCE>()
            .filter(|_| self.due.len().is_multiple_of(WARMED_AT_ONCE))
            .map(|slots| &slots[..])
    }

    #[inline]
    pub fn current(&self) -> Option<(Timestamp, Slot)> {
        self.due.last().map(|&slot| (self.due_at, slot))
    }

    /// The current key has done all that was due, and has no wake-up time until it asks again.
    pub fn finish_current(&mut self) {
        if let Some(slot) = self.due.pop() {
            self.cancel(slot);
        }
    }

    #[inline]
    pub fn wake_of(&self, slot: Slot) -> Option<Timestamp> {
        self.wake.get(slot.index()).copied().flatten()
    }
}

fn sort_last_first<'a>(slots: &mut [Slot], key_of: impl Fn(Slot) -> &'a [u8]) {
    if slots.len() < WARMED_AT_ONCE {
        return slots.sort_unstable_by_key(|&slot| Reverse(key_of(slot)));
    }
    // Many keys would be a wait for memory at each comparison. So those mostly go by a copy of where they start to differ.
    let first = key_of(slots[0]);
    let shared = slots.iter().fold(first.len(), |shared, &slot| {
        first[..shared].iter().zip(key_of(slot)).take_while(|(a, b)| a == b).count()
    });
    let start_of = |slot| {
        let (mut start, rest) = ([0; 8], &key_of(slot)[shared..]);
        start.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(start)
    };
    let mut starts: Vec<_> = slots.iter().map(|&slot| (start_of(slot), slot)).collect();
    starts.sort_unstable_by_key(|&(start, _)| Reverse(start));
    for alike in starts.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|&(_, slot)| Reverse(key_of(slot)));
    }
    slots.iter_mut().zip(starts).for_each(|(slot, (_, sorted))| *slot = sorted);
}
