//! When a window fires, and when it stops taking records.

use crate::{Domain, Duration, Now, Timestamp, Watermark};

/// The times from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Window {
    /// Stands for a count window or a global one, which has no bounds.
    pub const GLOBAL: Self = Self { start: Timestamp::MIN, end: Timestamp::MAX };

    /// The window fires when the watermark reaches this, and its result has this timestamp.
    #[inline]
    pub fn max_timestamp(self) -> Timestamp {
        self.end - Duration::MILLISECOND
    }
}

/// Why a window fired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Early,
    OnTime,
    Late,
}

/// When the windows of one step fire. Flink splits this among its triggers and `WindowOperator`.
#[derive(Clone, Copy, Debug)]
pub struct Trigger {
    pub domain: Domain,
    pub allowed_lateness: Duration,
    /// How often, on the clock, changed windows send their result so far.
    pub early: Option<Duration>,
}

impl Trigger {
    #[inline]
    pub fn cleanup_time(&self, max_timestamp: Timestamp) -> Timestamp {
        max_timestamp + self.allowed_lateness
    }

    /// A record is late if this holds for the last of its windows. Flink's `isWindowLate`.
    #[inline]
    pub fn is_late(&self, max_timestamp: Timestamp, progress: Watermark) -> bool {
        progress.has_reached(self.cleanup_time(max_timestamp))
    }

    /// How far the windows' time is complete. Records can still come at the clock's present
    /// instant, so processing time is complete up to the one before.
    #[inline]
    pub fn progress(&self, now: Now) -> Watermark {
        match self.domain {
            Domain::Event => now.watermark,
            Domain::Processing => Watermark::at(now.clock - self.lag()),
        }
    }

    /// How far the domain's time runs ahead of [`progress`](Self::progress).
    #[inline]
    pub fn lag(&self) -> Duration {
        match self.domain {
            Domain::Event => Duration::ZERO,
            Domain::Processing => Duration::MILLISECOND,
        }
    }
}
