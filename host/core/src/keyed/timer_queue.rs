//! The order in which keys wake: by time, then by the bytes of the key.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hint::black_box;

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

    /// From the current key on.
    pub fn due(&self) -> impl ExactSizeIterator<Item = Slot> {
        self.due.iter().rev().copied()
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

/// The first ones, with zeros for any that are lacking, as a number in the same order.
fn eight_bytes(bytes: &[u8]) -> u64 {
    (0..8).fold(0, |number, index| number << 8 | u64::from(bytes.get(index).copied().unwrap_or(0)))
}

fn sort_last_first<'a>(slots: &mut [Slot], key_of: impl Fn(Slot) -> &'a [u8]) {
    if slots.len() < WARMED_AT_ONCE {
        return slots.sort_unstable_by_key(|&slot| Reverse(key_of(slot)));
    }
    // Many keys would be a wait for memory at each comparison. So those mostly go by a copy of where they start to differ.
    let first = key_of(slots[0]);
    let (mut shared, mut starts) = (first.len(), Vec::with_capacity(slots.len()));
    for group in slots.chunks(WARMED_AT_ONCE) {
        group.iter().for_each(|&slot| _ = black_box(key_of(slot).len()));
        for &slot in group {
            let key = key_of(slot);
            let same = first[..shared].iter().zip(key).take_while(|(a, b)| a == b).count();
            // The copies so far must start earlier, with bytes that all of their keys have.
            for &byte in first[same..shared].iter().take(8).rev() {
                starts
                    .iter_mut()
                    .for_each(|(start, _)| *start = *start >> 8 | u64::from(byte) << 56);
            }
            shared = same;
            starts.push((eight_bytes(&key[shared..]), slot));
        }
    }
    starts.sort_unstable_by_key(|&(start, _)| Reverse(start));
    for alike in starts.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|&(_, slot)| Reverse(key_of(slot)));
    }
    slots.iter_mut().zip(starts).for_each(|(slot, (_, sorted))| *slot = sorted);
}

#[test]
fn many_keys_are_sorted_wherever_they_start_to_differ() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (stem, narrowing) = (b"abcdefghijklmnopqrstuvwxyz", random.usize(1..40));
        let keys = (0..100).map(|index| {
            let mut key = stem
                [..stem.len().saturating_sub(random.usize(0..=index) / narrowing * 11)]
                .to_vec();
            key.extend((0..random.usize(0..12)).map(|_| random.u8(b'a'..=b'c')));
            key
        });
        let keys: Vec<_> = keys.collect();
        let mut slots: Vec<_> = (0..100).map(Slot).collect();
        sort_last_first(&mut slots, |slot| &keys[slot.index()]);
        assert!(slots.iter().rev().map(|slot| &keys[slot.index()]).is_sorted());
        slots.sort();
        assert!(slots.into_iter().eq((0..100).map(Slot)));
    }
}
