//! Settles a local time that occurs twice, in the hour that is repeated in autumn, by the order of its stream.

use serde::{Deserialize, Serialize};

use crate::{Duration, Timestamp};

/// Records that are this close belong to one reading, and none of them has gone back in time.
const JITTER: Duration = Duration(60_000);

/// How a partition's timestamps have moved so far. Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StreamOrder {
    /// Of the records that are not behind, and of all.
    front: Rhythm,
    latest: Rhythm,
    /// The longest of the last few steps forward.
    usual_step: Duration,
    /// The furthest that a record has been behind.
    disorder: Duration,
}

/// The last two readings of a stream.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Rhythm {
    /// The first timestamp of the last, and the step to that from the one before.
    time: Option<Timestamp>,
    step: Duration,
    /// How many records each has.
    records: u32,
    earlier_records: u32,
}

fn distance(one: Timestamp, other: Timestamp) -> Duration {
    one.max(other) - one.min(other)
}

impl Rhythm {
    #[inline]
    fn note(&mut self, timestamp: Timestamp) {
        let time = *self.time.get_or_insert(timestamp);
        if distance(timestamp, time) > JITTER {
            (self.time, self.step) = (Some(timestamp), timestamp - time);
            self.earlier_records = std::mem::take(&mut self.records);
        }
        self.records = self.records.saturating_add(1);
    }

    /// Of the two instants, the nearer to where the next reading is due.
    fn next(&self, instants: [Timestamp; 2]) -> Option<Timestamp> {
        let expected = self.time? + self.step;
        instants.into_iter().min_by_key(|&instant| distance(instant, expected))
    }

    /// `None` unless the local time is that of the last reading.
    fn same_or_next(&self, [earlier, later]: [Timestamp; 2]) -> Option<Timestamp> {
        let time = self.time?;
        let mut orders = [(earlier, later), (later, earlier)].into_iter();
        let (same, other) = orders.find(|&(same, _)| distance(same, time) <= JITTER)?;
        // In hourly data, this hour may already have as many records as the one before.
        let is_next =
            distance(other, time + self.step) <= JITTER && self.records >= self.earlier_records;
        Some(if is_next { other } else { same })
    }
}

impl StreamOrder {
    /// `highest` does not count `timestamp` yet.
    #[inline]
    pub fn note(&mut self, timestamp: Timestamp, highest: Option<Timestamp>) {
        let advance = timestamp - highest.unwrap_or(timestamp);
        if advance > Duration::ZERO {
            self.usual_step = advance.max(Duration(self.usual_step.0 - self.usual_step.0 / 4));
        }
        self.disorder = self.disorder.max(-advance);
        self.latest.note(timestamp);
        if -advance <= JITTER {
            self.front.note(timestamp);
        }
    }

    /// Which of the two instants the next record has.
    pub fn choose(
        &self,
        instants @ [earlier, later]: [Timestamp; 2],
        highest: Option<Timestamp>,
        max_delay: Duration,
    ) -> Timestamp {
        let Some(highest) = highest else { return earlier };
        let (behind, ahead) = (highest - earlier, later - highest);
        // As in a file that is sorted by device, or newest first.
        let has_own_order = highest > later
            && self.latest.time.is_some_and(|time| (highest - time).0 >= (later - earlier).0 / 2);
        let by_rhythm = match has_own_order {
            true => self.latest.same_or_next(instants).or(self.latest.next(instants)),
            false => self.front.same_or_next(instants),
        };
        // A sparse stream that has kept its order more likely leaves a gap than goes back.
        let usual_steps = if behind <= max_delay { 2 } else { 10 };
        let is_usual_gap = ahead.0 <= self.usual_step.0.saturating_mul(usual_steps);
        let is_later = ahead <= behind || (behind > self.disorder.max(JITTER) && is_usual_gap);
        by_rhythm.unwrap_or(if is_later { later } else { earlier })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MINUTE: i64 = 60_000;
    const HOUR: i64 = 60 * MINUTE;

    /// What is read of these instants, if the clocks go back by an hour at 0.
    fn read(instants: &[i64], max_delay: i64) -> Vec<i64> {
        let (mut order, mut highest) = (StreamOrder::default(), None);
        let read = |&instant: &i64| {
            let mut time = Timestamp(instant);
            if (-HOUR..HOUR).contains(&instant) {
                let later = instant.rem_euclid(HOUR);
                time = order.choose(
                    [later - HOUR, later].map(Timestamp),
                    highest,
                    Duration(max_delay),
                );
            }
            order.note(time, highest);
            highest = highest.max(Some(time));
            time.0
        };
        instants.iter().map(read).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn regular_readings_keep_their_instants(
            step in prop_oneof![1..=50_i64, Just(60)], phase in 0..60_i64, sensors in 1..4_usize, max_delay in 0..2 * HOUR,
        ) {
            let instants = (0..600 / step).map(|index| (index * step + phase - 300) * MINUTE);
            let instants: Vec<_> = instants.flat_map(|instant| std::iter::repeat_n(instant, sensors)).collect();
            prop_assert_eq!(read(&instants, max_delay), instants);
        }

        #[test]
        fn hourly_readings_may_be_some_seconds_off(offsets in prop::collection::vec(0..20_000_i64, 30), sensors in 1..4_usize) {
            let instants: Vec<_> = (0..10 * sensors).map(|index| ((index / sensors) as i64 - 5) * HOUR + offsets[index]).collect();
            prop_assert_eq!(read(&instants, 0), instants);
        }

        #[test]
        fn a_file_may_be_sorted_by_device_or_newest_first(step in prop_oneof![2..=50_i64, Just(60)], phase in 0..60_i64) {
            let instants: Vec<_> = (0..600 / step).map(|index| (index * step + phase - 300) * MINUTE).collect();
            for instants in [instants.repeat(3), instants.into_iter().rev().collect()] {
                prop_assert_eq!(read(&instants, 24 * HOUR), instants);
            }
        }

        #[test]
        fn a_busy_stream_keeps_its_stragglers(delays in prop::collection::vec(0..25 * MINUTE, 480), max_delay in 0..HOUR) {
            let delay = |index: usize| if index.is_multiple_of(3) { delays[index] } else { 0 };
            let instants: Vec<_> = (0..480).map(|index| index as i64 * 30_000 - 2 * HOUR - delay(index)).collect();
            prop_assert_eq!(read(&instants, max_delay), instants);
        }
    }
}
