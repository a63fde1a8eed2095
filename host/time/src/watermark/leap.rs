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

/// A partition's [`start`] is found from this many of its first timestamps.
pub const FIRST_SAMPLE: usize = 15;

/// The highest timestamp that is no leap from `time`. `clock` is `None` if the job has none to judge by.
#[inline]
pub fn bound(time: Timestamp, clock: Option<Timestamp>) -> Timestamp {
    (time + YEAR).min(clock.map_or(Timestamp::MAX, |clock| time.max(clock) + HOUR))
}

/// Where a partition's time starts: the median, but no higher than the fourth lowest. A watermark that is too low loses no record.
pub fn start(mut first: Vec<Timestamp>) -> Option<Timestamp> {
    first.sort_unstable();
    first.get((first.len().checked_sub(1)? / 2).min(3)).copied()
}

/// Whether `time` is from a clock that was never set, and `timestamp` from one that has been.
pub fn sets_the_clock(timestamp: Timestamp, time: Timestamp, clock: Option<Timestamp>) -> bool {
    let is_present = |clock| (clock - Duration::DAY..=clock + HOUR).contains(&timestamp);
    time.0 < YEAR.0 && clock.is_some_and(is_present)
}

/// A partition's latest leaps. Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Leaps {
    count: u32,
    latest: Timestamp,
    highest: Timestamp,
}

impl Leaps {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Whether there are several, so that the partition may have no right clock at all.
    pub fn is_run(&self) -> bool {
        self.count >= 3
    }

    pub fn highest(&self) -> Option<Timestamp> {
        (self.count > 0).then_some(self.highest)
    }

    /// Counts a timestamp beyond the [`bound`]. Returns whether it ends a real gap, and so is believed.
    pub fn count(&mut self, timestamp: Timestamp, clock: Option<Timestamp>) -> bool {
        // A real gap may have wrong clocks in it too, so two records must agree, unless none ever do.
        let agrees = timestamp <= bound(self.latest, clock);
        let highest = self.highest().map_or(timestamp, |highest| highest.max(timestamp));
        *self = Self { count: self.count + 1, latest: timestamp, highest };
        let is_gap = self.count >= if agrees { REAL_GAP } else { 2 * REAL_GAP };
        if is_gap {
            self.count = 0;
        }
        is_gap
    }

    /// A timestamp within the [`bound`] has come. `rises` says whether it is the partition's highest so far.
    #[inline]
    pub fn interrupt(&mut self, rises: bool, clock: Option<Timestamp>) {
        if self.count > 0 {
            // If the leaps are not in the future, or this record stands still, its clock may be the wrong
            // one, stuck in 1970. A few such records must not hold a job back for ever, so the majority wins.
            let may_be_right = clock.map_or(!rises, |clock| self.latest <= clock + HOUR);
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
                leaps.interrupt(time > highest, clock);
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
            runs in prop::collection::vec((0..REAL_GAP as usize, 2 * YEAR.0..i64::MAX), 1..8),
            has_clock: bool,
        ) {
            let highest = runs.len() as i64;
            let times = runs.iter().zip(1..).flat_map(|(&(length, wrong), right)| std::iter::repeat_n(wrong, length).chain([right]));
            prop_assert_eq!(believed(times, has_clock.then_some(Timestamp(YEAR.0))), highest);
        }

        #[test]
        fn a_long_run_is_believed_however_sparse(step in 0..3 * YEAR.0) {
            let times = (0..2 * i64::from(REAL_GAP)).map(|index| 2 * YEAR.0 + index * step);
            prop_assert_eq!(believed(times, None), 2 * YEAR.0 + 199 * step);
        }

        #[test]
        fn clocks_stuck_in_1970_do_not_hold_a_job_back(every in 3..50_i64, has_clock: bool) {
            let now = 50 * YEAR.0;
            let times = (0..400).map(|index| if index % every == 0 { 0 } else { now });
            prop_assert_eq!(believed(times, has_clock.then_some(Timestamp(now))), now);
        }
    }
}
