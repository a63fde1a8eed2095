//! Settles a local time that occurs twice, in the hour that is repeated in autumn, by the order of its stream.

use serde::{Deserialize, Serialize};

use crate::{Duration, Timestamp};

/// A record that is no further behind than this is only out of order.
const JITTER: Duration = Duration(60_000);

/// How a partition's timestamps have moved so far. Its serialized form is part of the checkpoint format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StreamOrder {
    last_step: Duration,
    /// The longest of the last few steps forward.
    usual_step: Duration,
    /// The furthest that a record has been behind.
    disorder: Duration,
    /// How many records have had the highest timestamp, and the one before it.
    ties: u32,
    earlier_ties: u32,
}

impl StreamOrder {
    /// `highest` does not count `timestamp` yet.
    #[inline]
    pub fn note(&mut self, timestamp: Timestamp, highest: Option<Timestamp>) {
        let step = timestamp - highest.unwrap_or(timestamp);
        if step > Duration::ZERO {
            let fading = Duration(self.usual_step.0 - self.usual_step.0 / 4);
            (self.last_step, self.usual_step) = (step, step.max(fading));
            (self.earlier_ties, self.ties) = (self.ties, 1);
        } else if step == Duration::ZERO {
            self.ties = self.ties.saturating_add(1);
        } else {
            self.disorder = self.disorder.max(-step);
        }
    }

    /// Which of the two instants the next record has: one out of order, or one after the clocks went back.
    pub fn choose(
        &self,
        [earlier, later]: [Timestamp; 2],
        highest: Option<Timestamp>,
        max_delay: Duration,
    ) -> Timestamp {
        let Some(highest) = highest else { return earlier };
        let (behind, ahead) = (highest - earlier, later - highest);
        let is_later = if behind == Duration::ZERO {
            // Hourly data: this hour already has as many records as the one before.
            self.last_step == ahead && self.ties >= self.earlier_ties
        } else {
            // A sparse stream that has kept its order more likely leaves a gap than goes back.
            let usual_steps = if behind <= max_delay { 2 } else { 10 };
            let is_usual_gap = ahead.0 <= self.usual_step.0.saturating_mul(usual_steps);
            ahead <= behind || (behind > self.disorder.max(JITTER) && is_usual_gap)
        };
        if is_later { later } else { earlier }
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
        fn a_busy_stream_keeps_its_stragglers(delays in prop::collection::vec(0..25 * MINUTE, 480), max_delay in 0..HOUR) {
            let delay = |index: usize| if index.is_multiple_of(3) { delays[index] } else { 0 };
            let instants: Vec<_> = (0..480).map(|index| index as i64 * 30_000 - 2 * HOUR - delay(index)).collect();
            prop_assert_eq!(read(&instants, max_delay), instants);
        }
    }
}
