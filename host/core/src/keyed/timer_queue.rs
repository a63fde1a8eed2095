//! The order in which keys wake: by time, then by the bytes of the key.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Timestamp;
use crate::keyed::Slot;

/// Stale entries are tolerated up to this many, plus one per slot.
const STALE_ALLOWANCE: usize = 1024;

/// Holds one wake-up time per key: a time before which that key has nothing to do.
///
/// A key's own state says what is really due. So a session that grows, or a timer that is deleted,
/// costs nothing here: the key wakes early, finds nothing, and asks again.
#[derive(Default)]
pub(super) struct TimerQueue {
    wake: Vec<Option<Timestamp>>,
    /// An entry is stale unless `wake` agrees with it.
    heap: BinaryHeap<Reverse<(Timestamp, Slot)>>,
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
        self.heap.push(Reverse((time, slot)));
        if self.heap.len() > 2 * self.wake.len() + STALE_ALLOWANCE {
            let wakes = self.wake.iter().zip((0..).map(Slot));
            self.heap = wakes.filter_map(|(wake, slot)| Some(Reverse(((*wake)?, slot)))).collect();
        }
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
            None => self.heap.peek().map(|Reverse((time, _))| *time),
        }
    }

    /// Keys that have a wake-up time. The earliest comes first, and early ones mostly before late ones.
    pub fn soonest(&self) -> impl Iterator<Item = Slot> {
        let entries = self.heap.iter().take(STALE_ALLOWANCE);
        entries
            .filter(|Reverse((time, slot))| self.wake_of(*slot) == Some(*time))
            .map(|Reverse((_, slot))| *slot)
    }

    /// Makes the first key that is due by `limit` the current one.
    pub fn next_due<'a>(
        &mut self,
        limit: Timestamp,
        key_of: impl Fn(Slot) -> &'a [u8],
    ) -> Option<(Timestamp, Slot)> {
        while self.due.is_empty() {
            self.due_at = self.next_wake().filter(|&time| time <= limit)?;
            while let Some(&Reverse((time, slot))) = self.heap.peek()
                && time == self.due_at
            {
                self.heap.pop();
                if self.wake_of(slot) == Some(time) {
                    self.due.push(slot);
                }
            }
            self.due.dedup();
            self.due.sort_unstable_by_key(|&slot| Reverse(key_of(slot)));
        }
        self.current()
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
