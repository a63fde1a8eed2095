//! Keeps one wrong clock from making every other record late.
//!
//! A *leap* is a timestamp so far beyond its partition's time that it is not believed. Its record goes on
//! as usual, but moves no watermark.

use serde::{Deserialize, Serialize};

use crate::{Duration, Timestamp};

pub const YEAR: Duration = Duration(366 * Duration::DAY.0);
const HOUR: Duration = Duration(3_600_000);

/// This many leaps in a row show that time has really jumped.
pub const REAL_GAP: u32 = 100;

/// A partition's time starts at the median of this many of its first timestamps.
pub const FIRST_SAMPLE: usize = 15;

/// The highest timestamp that is no leap from `time`. `clock` is `None` if the job has none to judge by.
#[inline]
pub fn bound(time: Timestamp, clock: Option<Timestamp>) -> Timestamp {
    (time + YEAR).min(clock.map_or(Timestamp::MAX, |clock| time.max(clock) + HOUR))
}

/// Of two in the middle, the lower, because a watermark that is too low loses no record.
pub fn median(mut timestamps: Vec<Timestamp>) -> Option<Timestamp> {
    timestamps.sort_unstable();
    timestamps.get(timestamps.len().checked_sub(1)? / 2).copied()
}

/// A partition's latest leaps. Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Leaps {
    count: u32,
    latest: Timestamp,
}

impl Leaps {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Counts a timestamp beyond the [`bound`]. Returns whether it ends a real gap, and so is believed.
    pub fn count(&mut self, timestamp: Timestamp, clock: Option<Timestamp>) -> bool {
        // A real gap may have wrong clocks in it too, so two records must agree, unless none ever do.
        let agrees = timestamp <= bound(self.latest, clock);
        *self = Self { count: self.count + 1, latest: timestamp };
        let is_gap = self.count >= if agrees { REAL_GAP } else { 2 * REAL_GAP };
        if is_gap {
            self.count = 0;
        }
        is_gap
    }

    /// A timestamp within the [`bound`] has come.
    #[inline]
    pub fn interrupt(&mut self, clock: Option<Timestamp>) {
        if self.count > 0 {
            // If the leaps are not in the future, the wrong clock may be this record's, stuck in 1970.
            // A few such records must not hold a live job back for ever, so the majority wins.
            let may_be_right = clock.is_some_and(|clock| self.latest <= clock + HOUR);
            self.count = if may_be_right { self.count - 1 } else { 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The highest timestamp that is believed.
    fn believed(times: impl IntoIterator<Item = i64>, clock: Option<Timestamp>) -> i64 {
        let (mut highest, mut leaps) = (Timestamp(0), Leaps::default());
        for time in times.into_iter().map(Timestamp) {
            if time <= bound(highest, clock) {
                leaps.interrupt(clock);
            } else if !leaps.count(time, clock) {
                continue;
            }
            highest = highest.max(time);
        }
        highest.0
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn short_runs_from_the_future_never_count(
            runs in prop::collection::vec((0..REAL_GAP as usize, 2 * YEAR.0..i64::MAX, 0..YEAR.0), 1..8),
            has_clock: bool,
        ) {
            let times = runs.iter().flat_map(|&(length, wrong, right)| std::iter::repeat_n(wrong, length).chain([right]));
            let highest = runs.iter().map(|run| run.2).max().unwrap_or(0);
            prop_assert_eq!(believed(times, has_clock.then_some(Timestamp(YEAR.0))), highest);
        }

        #[test]
        fn a_long_run_is_believed_however_sparse(step in 0..3 * YEAR.0) {
            let times = (0..2 * i64::from(REAL_GAP)).map(|index| 2 * YEAR.0 + index * step);
            prop_assert_eq!(believed(times, None), 2 * YEAR.0 + 199 * step);
        }

        #[test]
        fn clocks_stuck_in_1970_do_not_hold_a_live_job_back(every in 3..50_i64) {
            let now = 50 * YEAR.0;
            let times = (0..400).map(|index| if index % every == 0 { 0 } else { now });
            prop_assert_eq!(believed(times, Some(Timestamp(now))), now);
        }
    }
}
