//! The order in which keys wake: by time, then by the bytes of the key.

use std::cmp::Reverse;
use std::hint::black_box;

use plimsoll_time::Timestamp;

use crate::calendar_queue::CalendarQueue;
use crate::index::Slot;
use crate::prefetch::prefetch;
use crate::store::eight_bytes;

/// Stale entries are tolerated up to this many, plus one per slot.
const STALE_ALLOWANCE: usize = 1024;

/// How many keys are fetched from memory at once, to be sorted.
const FETCHED_AT_ONCE: usize = 32;

/// An optional time, in nine bytes where an `Option` would take sixteen.
#[derive(Clone, Copy, Default)]
struct Wake(Option<[u8; 8]>);

impl Wake {
    #[inline(always)]
    fn get(self) -> Option<Timestamp> {
        self.0.map(|bytes| Timestamp(i64::from_ne_bytes(bytes)))
    }
}

/// Holds one wake-up time per key: a time before which that key has nothing to do.
///
/// A key's own state says what is really due. So a session that grows, or a timer that is deleted,
/// costs nothing here: the key wakes early, finds nothing, and asks again.
#[derive(Default)]
pub(crate) struct TimerQueue {
    wake: Vec<Wake>,
    /// An entry is stale unless `wake` agrees with it.
    by_time: CalendarQueue,
    /// The keys that share `due_at`, the next one last.
    due: Vec<Slot>,
    due_at: Timestamp,
}

impl TimerQueue {
    /// Whether the key would otherwise sleep past `time`.
    #[inline(always)]
    pub fn sleeps_past(&self, slot: Slot, time: Timestamp) -> bool {
        self.wake_of(slot).is_none_or(|wake| time < wake)
    }

    pub fn schedule(&mut self, slot: Slot, time: Timestamp) {
        if self.wake.len() <= slot.index() {
            self.wake.resize(slot.index() + 1, Wake(None));
        }
        self.wake[slot.index()] = Wake(Some(time.0.to_ne_bytes()));
        self.by_time.push(time, slot);
        if self.by_time.len() > 2 * self.wake.len() + STALE_ALLOWANCE {
            self.drop_stale();
        }
    }

    fn drop_stale(&mut self) {
        self.by_time = CalendarQueue::default();
        for (time, slot) in self.wake.iter().zip((0..).map(Slot)) {
            time.get().into_iter().for_each(|time| self.by_time.push(time, slot));
        }
    }

    /// Call this after keys that may be due have been cancelled, and before their slots are used again.
    pub fn forget_cancelled(&mut self) {
        self.due.retain(|slot| self.wake[slot.index()].get() == Some(self.due_at));
    }

    /// Each of `moves` is a key's old slot and its new one. No slot from `slots` on is left.
    pub fn relocate(&mut self, moves: &[(Slot, Slot)], slots: usize) {
        // The keys that are due are found again by their times.
        self.due = Vec::new();
        for &(old, new) in moves {
            if let Some(&wake) = self.wake.get(old.index()) {
                self.wake[new.index()] = wake;
            }
        }
        self.wake.truncate(slots);
        self.wake.shrink_to_fit();
        self.drop_stale();
    }

    #[inline]
    pub fn cancel(&mut self, slot: Slot) {
        if let Some(wake) = self.wake.get_mut(slot.index()) {
            *wake = Wake(None);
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
        if self.by_time.earliest().is_some_and(|time| time <= self.due_at) && !self.due.is_empty() {
            self.add_to_due(&key_of);
        }
        while self.due.is_empty() {
            let time = self.by_time.earliest().filter(|&time| time <= limit)?;
            self.due_at = time;
            self.by_time.pop_earliest(|slot| {
                if self.wake[slot.index()].get() == Some(time) {
                    self.due.push(slot);
                }
            });
            sort_last_first(&mut self.due, &key_of);
            self.due.dedup();
        }
        self.current()
    }

    /// Keys that have been read from the disk take their places among those that are due at their time.
    #[inline(never)]
    fn add_to_due<'a>(&mut self, key_of: impl Fn(Slot) -> &'a [u8]) {
        if self.by_time.earliest() < Some(self.due_at) {
            return self.due.drain(..).for_each(|slot| self.by_time.push(self.due_at, slot));
        }
        let mut added = Vec::new();
        self.by_time.pop_earliest(|slot| {
            added.extend((self.wake[slot.index()].get() == Some(self.due_at)).then_some(slot));
        });
        let Some(last) = added.iter().map(|&slot| key_of(slot)).max() else { return };
        let later = self.due.len()
            - self.due.iter().rev().take_while(|&&slot| key_of(slot) <= last).count();
        added.extend(self.due.drain(later..));
        sort_last_first(&mut added, key_of);
        added.dedup();
        self.due.append(&mut added);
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
    pub fn due(&self) -> impl ExactSizeIterator<Item = Slot> + Clone {
        self.due.iter().rev().copied()
    }

    /// The current key has done all that was due, and has no wake-up time until it asks again.
    #[inline]
    pub fn finish_current(&mut self) -> Option<(Timestamp, Slot)> {
        let slot = self.due.pop()?;
        self.cancel(slot);
        Some((self.due_at, slot))
    }

    #[inline]
    pub fn wake_of(&self, slot: Slot) -> Option<Timestamp> {
        self.wake.get(slot.index()).and_then(|wake| wake.get())
    }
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
