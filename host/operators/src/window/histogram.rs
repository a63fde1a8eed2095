//! Percentiles from a histogram whose buckets grow with their values, as HdrHistogram's do.
//!
//! It is written here because its form is part of the checkpoint format, which no library promises to keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Values share a bucket if this many bits of their mantissas agree, and so they are within 0.8% of each other.
const MANTISSA_BITS: u32 = 7;

/// With its share of a tree's node.
const BUCKET_BYTES: usize = 48;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Histogram {
    buckets: BTreeMap<i32, Bucket>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bucket {
    count: u64,
    least: f64,
    most: f64,
}

/// Rises with the value.
fn bucket_of(value: f64) -> i32 {
    let magnitude = (value.abs().to_bits() >> (f64::MANTISSA_DIGITS - 1 - MANTISSA_BITS)) as i32;
    if value < 0.0 { -magnitude } else { magnitude }
}

fn between(low: f64, high: f64, share: f64) -> f64 {
    if share == 0.0 || low == high { low } else { low * (1.0 - share) + high * share }
}

impl Histogram {
    pub fn add(&mut self, value: f64) {
        self.add_bucket(bucket_of(value), Bucket { count: 1, least: value, most: value });
    }

    pub fn merge(&mut self, other: &Self) {
        other.buckets.iter().for_each(|(&index, &bucket)| self.add_bucket(index, bucket));
    }

    fn add_bucket(&mut self, index: i32, more: Bucket) {
        let bucket = self.buckets.entry(index).or_insert(Bucket { count: 0, ..more });
        bucket.count += more.count;
        (bucket.least, bucket.most) = (bucket.least.min(more.least), bucket.most.max(more.most));
    }

    /// Between the two nearest values, as Flink's `PERCENTILE` is. `None` if it is empty.
    pub fn percentile(&self, fraction: f64) -> Option<f64> {
        let last = self.buckets.values().map(|bucket| bucket.count).sum::<u64>().checked_sub(1)?;
        let rank = fraction * last as f64;
        Some(between(self.at(rank as u64)?, self.at(rank.ceil() as u64)?, rank.fract()))
    }

    /// The value of this rank, if those of a bucket are evenly spread.
    fn at(&self, mut rank: u64) -> Option<f64> {
        for &Bucket { count, least, most } in self.buckets.values() {
            if rank < count {
                return Some(between(least, most, rank as f64 / (count - 1).max(1) as f64));
            }
            rank -= count;
        }
        None
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.buckets.len() * BUCKET_BYTES
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Histogram;

    proptest! {
        #[test]
        fn a_percentile_is_within_one_percent_however_it_was_merged(
            sizes in prop::collection::vec(prop_oneof![0.0..1e9, 0.0..1e-3, 1e3..1.1e3], 1..400),
            is_negative: bool,
            fraction in 0.0..=1.0f64,
            cut: prop::sample::Index,
        ) {
            let sign = if is_negative { -1.0 } else { 1.0 };
            let mut values: Vec<f64> = sizes.into_iter().map(|size: f64| size * sign).collect();
            let (mut first, mut second) = (Histogram::default(), Histogram::default());
            let (earlier, later) = values.split_at(cut.index(values.len()));
            earlier.iter().for_each(|&value| first.add(value));
            later.iter().for_each(|&value| second.add(value));
            first.merge(&second);
            values.sort_by(f64::total_cmp);
            let rank = fraction * (values.len() - 1) as f64;
            let (low, high) = (values[rank as usize], values[rank.ceil() as usize]);
            let exact = low + (high - low) * rank.fract();
            prop_assert!((first.percentile(fraction).unwrap() - exact).abs() <= exact.abs() / 100.0);
            prop_assert_eq!(first.percentile(0.0), values.first().copied());
            prop_assert_eq!(first.percentile(1.0), values.last().copied());
        }
    }
}
