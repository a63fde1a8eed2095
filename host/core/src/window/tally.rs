//! Counts and sums that belong to a key's newest pane, and have not been added to it yet.
//!
//! A tally lies right beside its key. So most records wait for memory once, and the panes stay out of the cache.

use std::ops::Range;

use crate::Timestamp;
use crate::window::aggregate::naturals;

pub(super) const MOST_SUMS: usize = 2;

/// The default takes no record.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    from: Timestamp,
    length: u32,
    pub(super) count: u32,
    pub(super) sums: [u64; MOST_SUMS],
}

impl Tally {
    /// For those of `times` that are within some weeks of `near`.
    pub(super) fn over(times: Range<Timestamp>, near: Timestamp) -> Self {
        let from = times.start.0.max(near.0.saturating_sub(i32::MAX.into()));
        let length = times.end.0.saturating_sub(from).clamp(0, u32::MAX.into()) as u32;
        Self { from: Timestamp(from), length, ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn is_open(&self) -> bool {
        self.length > 0
    }

    #[inline(always)]
    pub(super) fn covers(&self, time: Timestamp) -> bool {
        (time.0.wrapping_sub(self.from.0) as u64) < self.length.into()
    }

    /// `None` leaves the record to be added in another way.
    #[inline(always)]
    pub(super) fn add(&mut self, time: Timestamp, values: &[u8]) -> Option<()> {
        if !self.covers(time) {
            return None;
        }
        let [first, second] = naturals(values)?;
        (self.count, self.sums) = (
            self.count.checked_add(1)?,
            [self.sums[0].checked_add(first)?, self.sums[1].checked_add(second)?],
        );
        Some(())
    }
}
