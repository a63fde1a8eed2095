//! A bit for each row of a column.

use serde::{Deserialize, Serialize};

/// Bits past its words are clear, so a column with no nulls pays nothing for one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bitmap(Vec<u64>);

impl Bitmap {
    #[inline(always)]
    pub fn get(&self, row: usize) -> bool {
        self.0.get(row / 64).is_some_and(|word| word >> (row % 64) & 1 == 1)
    }

    #[inline]
    pub fn set(&mut self, row: usize) {
        if self.0.len() <= row / 64 {
            self.0.resize(row / 64 + 1, 0);
        }
        self.0[row / 64] |= 1 << (row % 64);
    }

    #[inline]
    pub fn is_clear(&self) -> bool {
        self.0.is_empty()
    }

    pub fn union(&self, other: &Self) -> Self {
        let word = |bitmap: &Self, index: usize| bitmap.0.get(index).copied().unwrap_or(0);
        let words = 0..self.0.len().max(other.0.len());
        Self(words.map(|index| word(self, index) | word(other, index)).collect())
    }
}
