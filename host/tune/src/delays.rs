//! A distribution of durations, in memory that does not grow with their number.

use std::collections::BTreeMap;

use plimsoll_time::Duration;

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Values are rounded up to four digits, so the count above any value of four digits is exact.
const DIGITS: u32 = 4;

/// The durations that a person would write, from 0 up. None has more than four digits.
pub(crate) fn ladder() -> impl Iterator<Item = Duration> {
    const RUNGS: [(i64, &[i64]); 5] = [
        (1, &[0, 1, 2, 5, 10, 20, 50, 100, 200, 300, 500]),
        (SECOND, &[1, 2, 3, 5, 10, 20, 30]),
        (MINUTE, &[1, 2, 3, 5, 10, 15, 20, 30]),
        (HOUR, &[1, 2, 3, 6, 12, 18]),
        (DAY, &[1, 2, 3, 5, 7, 10, 20, 30, 60, 100, 200, 400, 1000, 4000, 10_000, 100_000]),
    ];
    RUNGS
        .into_iter()
        .flat_map(|(unit, counts)| counts.iter().map(move |count| Duration(count * unit)))
}

pub(crate) fn rung_from(least: i64) -> Option<Duration> {
    ladder().find(|rung| rung.0 >= least)
}

#[derive(Clone, Default)]
pub(crate) struct Delays {
    above_zero: BTreeMap<i64, u64>,
    pub count: u64,
    pub max: i64,
}

impl Delays {
    /// A negative one counts as 0.
    pub fn add(&mut self, millis: i64) {
        self.count += 1;
        if millis > 0 {
            let unit = 10_i64.pow((millis.ilog10() + 1).saturating_sub(DIGITS));
            *self.above_zero.entry(((millis - 1) / unit + 1).saturating_mul(unit)).or_default() +=
                1;
            self.max = self.max.max(millis);
        }
    }

    pub fn above(&self, rung: Duration) -> u64 {
        self.above_zero.range(rung.0 + 1..).map(|(_, count)| count).sum()
    }

    /// The nearest-rank percentile. `per_mille` is 990 for the 99th.
    pub fn percentile(&self, per_mille: u64) -> i64 {
        let mut higher = self.count - (self.count * per_mille).div_ceil(1000);
        let reaches = |(_, count): &(&i64, &u64)| {
            higher.checked_sub(**count).map(|left| higher = left).is_none()
        };
        self.above_zero.iter().rev().find(reaches).map_or(0, |(&millis, _)| millis.min(self.max))
    }

    /// The lowest rung with at least `percent` of the values at or below it, or with only the `hopeless` above it.
    pub fn rung_for(&self, percent: f64, hopeless: u64) -> Option<Duration> {
        // The margin keeps 99.9% of 1,000 at 999.
        let spare = (self.count as f64 * (100.0 - percent) / 100.0 + 1e-6) as u64;
        ladder().find(|&rung| self.above(rung) <= spare.max(hopeless))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn counts_are_exact_and_percentiles_close(drawn in prop::collection::vec((0..50_usize, -2..3_i64, 0..9_i64), 1..200)) {
            let rungs: Vec<_> = ladder().collect();
            let near = |(rung, off, part): (usize, i64, i64)| {
                let rung = rungs[rung % rungs.len()].0;
                (rung + off + if part > 5 { rung / part } else { 0 }).max(0)
            };
            let (mut values, mut delays): (Vec<_>, _) = (drawn.into_iter().map(near).collect(), Delays::default());
            values.iter().for_each(|&value| delays.add(value));
            values.sort_unstable();
            for rung in &rungs {
                prop_assert_eq!(delays.above(*rung), values.iter().filter(|&&value| value > rung.0).count() as u64);
            }
            for per_mille in [500, 990, 1000] {
                let exact = values[(values.len() * per_mille).div_ceil(1000) - 1];
                prop_assert!((exact..=exact + exact / 1000).contains(&delays.percentile(per_mille as u64)));
            }
        }
    }
}
