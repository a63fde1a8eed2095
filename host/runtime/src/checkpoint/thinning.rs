//! Which checkpoints `retain` keeps: all of the last moments, and ever fewer with age.

use plimsoll_time::{Duration, Timestamp};

/// The gap between two kept checkpoints is at most this part of their age, unless the job took none in between.
const GAP_PART: i64 = 8;

/// The checkpoints on both sides of this many of the newest deploys are never thinned out.
const KEPT_DEPLOYS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Retention {
    pub period: Duration,
    pub now: Timestamp,
}

impl Retention {
    /// `all` has each checkpoint's time and version of the job, oldest first. Returns the indices of those to keep.
    pub fn keeps(&self, all: &[(Timestamp, Option<u64>)]) -> Vec<usize> {
        // The newest before the period stays, as it has the state at the period's start.
        let first = all.iter().rposition(|&(time, _)| time <= self.now - self.period).unwrap_or(0);
        let deploys = (1..all.len()).rev().filter(|&index| all[index - 1].1 != all[index].1);
        let at_deploys: Vec<_> =
            deploys.take(KEPT_DEPLOYS).flat_map(|index| [index - 1, index]).collect();
        let mut kept: Vec<usize> = Vec::new();
        for index in first..all.len() {
            let is_spare =
                kept.last().zip(all.get(index + 1)).is_some_and(|(&last, &(next, _))| {
                    (next - all[last].0).0 <= (self.now - next).0 / GAP_PART
                });
            if !is_spare || at_deploys.contains(&index) {
                kept.push(index);
            }
        }
        kept
    }
}

#[test]
fn a_day_of_checkpoints_stays_few_and_has_one_near_any_time() {
    let (every, period, deployed_at) = (10_000, Duration::DAY, 150_000_000);
    let (mut all, end) = (Vec::new(), 2 * period.0);
    for now in (0..=end).step_by(every as usize) {
        all.push((Timestamp(now), Some(u64::from(now >= deployed_at))));
        let retention = Retention { period, now: Timestamp(now) };
        all = retention.keeps(&all).into_iter().map(|index| all[index]).collect();
        assert!(all.len() < 130, "{}", all.len());
    }
    let times: Vec<_> = all.iter().map(|(time, _)| time.0).collect();
    assert!(times[0] <= end - period.0 && times[1] > end - period.0);
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] <= every.max((end - pair[1]) / 8)));
    assert!(times.contains(&deployed_at) && times.contains(&(deployed_at - every)));
}
