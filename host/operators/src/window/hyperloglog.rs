//! Counts distinct values in at most 64 KiB: exactly while they are few, and then as a HyperLogLog.
//!
//! It is written here because its form and its hash are part of the checkpoint format.

use std::f64::consts::LN_2;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// This gives a standard error of 0.4%, so that an estimate is 2% off about once in a million.
const INDEX_BITS: u32 = 16;
const REGISTERS: usize = 1 << INDEX_BITS;
const HIGHEST_RANK: usize = (u64::BITS - INDEX_BITS + 1) as usize;

/// With its share of the set's free room.
const HASH_BYTES: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum HyperLogLog {
    Hashes(HashSet<u64>),
    Registers(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl Default for HyperLogLog {
    fn default() -> Self {
        Self::Hashes(HashSet::default())
    }
}

impl HyperLogLog {
    /// Takes canonical JSON.
    pub fn insert(&mut self, json: &[u8]) {
        self.insert_hash(xxh3_64(json));
    }

    fn insert_hash(&mut self, hash: u64) {
        match self {
            Self::Hashes(hashes) => {
                if hashes.insert(hash) && hashes.len() * HASH_BYTES > REGISTERS {
                    self.replace_by(vec![0; REGISTERS]);
                }
            }
            Self::Registers(registers) => {
                let rank = (hash << INDEX_BITS).leading_zeros() as usize + 1;
                if let Some(highest) =
                    registers.get_mut((hash >> (u64::BITS - INDEX_BITS)) as usize)
                {
                    *highest = (rank.min(HIGHEST_RANK) as u8).max(*highest);
                }
            }
        }
    }

    /// Keeps what it has counted so far.
    fn replace_by(&mut self, registers: Vec<u8>) {
        let counted = std::mem::replace(self, Self::Registers(registers));
        self.merge(&counted);
    }

    pub fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::Hashes(hashes)) => hashes.iter().for_each(|&hash| self.insert_hash(hash)),
            (Self::Hashes(_), Self::Registers(others)) => self.replace_by(others.clone()),
            (Self::Registers(own), Self::Registers(others)) => {
                own.iter_mut().zip(others).for_each(|(own, other)| *own = (*own).max(*other));
            }
        }
    }

    /// Ertl's estimator (arXiv:1702.01284), which needs no table of corrections.
    pub fn estimate(&self) -> u64 {
        let registers = match self {
            Self::Hashes(hashes) => return hashes.len() as u64,
            Self::Registers(registers) => registers,
        };
        let mut counts = [0u32; HIGHEST_RANK + 1];
        registers.iter().for_each(|&rank| counts[usize::from(rank).min(HIGHEST_RANK)] += 1);
        let all = REGISTERS as f64;
        let used = counts[1..].iter().rev().fold(0.0, |sum, &count| (sum + f64::from(count)) / 2.0);
        let empty = all * sigma(f64::from(counts[0]) / all);
        (all * all / (2.0 * LN_2) / (used + empty)).round() as u64
    }

    pub fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Hashes(hashes) => hashes.len() * HASH_BYTES,
                Self::Registers(registers) => registers.len(),
            }
    }
}

/// x + x^2 + 2 x^4 + 4 x^8 and so on, for x below 1.
fn sigma(share: f64) -> f64 {
    let terms = std::iter::successors(Some((share * share, 1.0)), |&(power, weight)| {
        Some((power * power, 2.0 * weight))
    });
    share + terms.take(64).map(|(power, weight)| power * weight).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::HyperLogLog;

    fn of(values: std::ops::Range<u64>) -> HyperLogLog {
        let mut counted = HyperLogLog::default();
        values.for_each(|value| counted.insert(value.to_string().as_bytes()));
        counted
    }

    #[test]
    fn it_is_exact_for_few_values_and_within_two_percent_for_many() {
        for count in [0, 1, 4096] {
            assert_eq!(of(0..count).estimate(), count);
        }
        for count in [4097, 10_000, 65_536, 170_000, 400_000, 3_000_000] {
            let counted = of(count..2 * count);
            assert!(counted.estimate().abs_diff(count) <= count / 50, "{count}");
            assert!(counted.size() < 66_000);
        }
    }

    #[test]
    fn merging_counts_what_both_have_once() {
        for (first, second) in [(10, 20), (3000, 6000), (100, 9000), (9000, 9001), (9000, 30_000)] {
            let (mut one, mut other) = (of(0..first), of(first / 2..second));
            one.merge(&other);
            other.merge(&of(0..first));
            assert_eq!([one.estimate(), other.estimate()], [of(0..second).estimate(); 2]);
        }
    }
}
