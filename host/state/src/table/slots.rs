//! Sets of slots.

use std::cmp::Reverse;

use crate::index::Slot;

const KEYS_THAT_STAY_CACHED: usize = 256;

/// Hands slots out in order, so that keys which come together lie together in memory.
#[derive(Default)]
pub(super) struct FreeSlots {
    pub slots: Vec<Slot>,
    /// How many at the end have come since they were last sorted.
    unsorted: usize,
}

impl FreeSlots {
    #[inline]
    pub fn push(&mut self, slot: Slot) {
        self.slots.push(slot);
        self.unsorted += 1;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Slot> {
        // A few that have just been freed are still cached.
        if self.unsorted > KEYS_THAT_STAY_CACHED.max(self.slots.len() / 2) {
            self.slots.sort_unstable_by_key(|&slot| Reverse(slot));
            self.unsorted = 0;
        }
        self.unsorted = self.unsorted.saturating_sub(1);
        self.slots.pop()
    }
}

/// A bit for each slot.
#[derive(Default)]
pub(super) struct SlotSet {
    words: Vec<u64>,
    /// The words before this one are zero.
    first: usize,
}

impl SlotSet {
    /// At least the first `count` slots.
    pub fn all(count: usize) -> Self {
        Self { words: vec![u64::MAX; count.div_ceil(64)], first: 0 }
    }

    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        let word = slot.index() / 64;
        if self.words.len() <= word {
            self.words.resize(word + 1, 0);
        }
        self.words[word] |= 1 << (slot.0 % 64);
        self.first = 0;
    }

    /// Returns whether it was there.
    #[inline]
    pub fn remove(&mut self, slot: Slot) -> bool {
        let bit = 1 << (slot.0 % 64);
        self.words
            .get_mut(slot.index() / 64)
            .is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }

    #[inline]
    pub fn first(&mut self) -> Option<Slot> {
        self.first += self.words[self.first..].iter().take_while(|&&word| word == 0).count();
        Some(Slot(self.first as u32 * 64 + self.words.get(self.first)?.trailing_zeros()))
    }
}
