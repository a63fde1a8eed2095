//! The order in which keys wake: by time, then by the bytes of the key.

use std::cmp::Reverse;
use std::hint::black_box;

use plimsoll_time::Timestamp;

use crate::calendar_queue::CalendarQueue;
use crate::index::Slot;
use crate::prefetch::prefetch;

/// Stale entries are tolerated up to this many, plus one per slot.
const STALE_ALLOWANCE: usize = 1024;

/// How many keys are fetched from memory at once, to be sorted.
const FETCHED_AT_ONCE: usize = 32;

/// Holds one wake-up time per key: a time before which that key has nothing to do.
///
/// A key's own state says what is really due. So a session that grows, or a timer that is deleted,
/// costs nothing here: the key wakes early, finds nothing, and asks again.
#[derive(Default)]
pub(crate) struct TimerQueue {
    wake: Vec<Option<Timestamp>>,
    /// An entry is stale unless `wake` agrees with it.
    by_time: CalendarQueue,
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
        self.by_time.push(time, slot);
        if self.by_time.len() > 2 * self.wake.len() + STALE_ALLOWANCE {
            self.by_time = CalendarQueue::default();
            for (time, slot) in self.wake.iter().zip((0..).map(Slot)) {
                time.iter().for_each(|&time| self.by_time.push(time, slot));
            }
        }
    }

    #[inline]
    pub fn cancel(&mut self, slot: Slot) {
        if let Some(wake) = self.wake.get_mut(slot.index()) {
            *wake = None;
        }
    }

    #[inline]
    pub fn next_wake(&self) -> Option<Timestamp> {
        match self.current() {
            Some((time, _)) => Some(time),
            None => self.by_time.earliest(),
        }
    }

    /// Keys that have a wake-up time, roughly the earliest first.
    pub fn soonest(&self) -> impl Iterator<Item = Slot> {
        self.by_time
            .iter()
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
            let time = self.by_time.earliest().filter(|&time| time <= limit)?;
            self.due_at = time;
            self.by_time.pop_earliest(|slot| {
                if self.wake[slot.index()] == Some(time) {
                    self.due.push(slot);
                }
            });
            sort_last_first(&mut self.due, &key_of);
            self.due.dedup();
        }
        self.current()
    }

    /// The key that probably wakes this many places after the current one.
    #[inline(always)]
    pub fn due_later(&self, places: usize) -> Option<Slot> {
        match places.checked_sub(self.due.len()) {
            Some(beyond) => self.by_time.peek(beyond),
            None => self.due.iter().nth_back(places).copied(),
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: Slot) {
        self.wake.get(slot.index()).into_iter().for_each(prefetch);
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
    #[inline]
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
#[inline]
fn eight_bytes(bytes: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    u64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded))
}

fn sort_last_first<'a>(slots: &mut [Slot], key_of: impl Fn(Slot) -> &'a [u8]) {
    if slots.len() < FETCHED_AT_ONCE {
        return slots.sort_unstable_by_key(|&slot| Reverse(key_of(slot)));
    }
    // Many keys would be a wait for memory at each comparison. So those mostly go by a copy of where they start to differ.
    let first = key_of(slots[0]);
    let (mut shared, mut starts) = (first.len(), Vec::with_capacity(slots.len()));
    for group in slots.chunks(FETCHED_AT_ONCE) {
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
