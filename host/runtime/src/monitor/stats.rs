//! What one worker reports.

use plimsoll_operators::Pending;
use plimsoll_state::StorageStats;
use plimsoll_time::{Duration, Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::figures::Totals;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct WorkerStats {
    pub as_of: Timestamp,
    pub totals: Totals,
    /// With their steps.
    pub holdings: Vec<(usize, StateStats)>,
    pub partitions: Vec<PartitionStats>,
    /// By sink, on the worker that has them.
    pub written: Vec<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StateStats {
    pub state_bytes: usize,
    pub storage: StorageStats,
    pub pending: Option<Pending>,
}

/// Of the last checkpoint that a run has stored.
#[derive(Clone, Copy)]
pub struct CheckpointStats {
    /// With the files that it shares with earlier ones, and without.
    pub bytes: u64,
    pub written_bytes: u64,
    /// From its cut until it was stored.
    pub time: std::time::Duration,
    /// The longest that a worker stood still for the cut.
    pub pause: std::time::Duration,
}

/// One partition in one `timestamps` step, or in its source if it reaches none.
#[derive(Clone, Serialize, Deserialize)]
pub struct PartitionStats {
    /// In the registry.
    pub number: u32,
    pub step: usize,
    pub status: PartitionStatus,
    pub watermark: Watermark,
    /// Its watermark, or the one that its next tick will send.
    pub progress: Watermark,
    pub highest: Option<Timestamp>,
    pub heard: Activity,
    pub signs: TimestampStats,
    /// Up to when all this is known to hold.
    pub as_of: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartitionStatus {
    /// It has records to read, or may have.
    Supplied,
    /// All that there is has been read.
    Exhausted,
    Idle,
    /// By `max_drift`.
    Paused,
    Ended,
    /// For the end of the source that it comes `after`.
    Waiting,
}

/// A partition's records in this run, by the wall clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Activity {
    pub records: u64,
    /// Until there is a record, both are when it was opened.
    pub first_at: Timestamp,
    pub last_at: Timestamp,
    /// The longest of its recent pauses.
    pub usual_gap: Duration,
}

impl Activity {
    pub(crate) fn nothing(now: Timestamp) -> Self {
        Self { records: 0, first_at: now, last_at: now, usual_gap: Duration::ZERO }
    }

    pub(crate) fn note(&mut self, records: u64, now: Timestamp) {
        if records > 0 {
            let (first_at, gap) =
                if self.records == 0 { (now, 0) } else { (self.first_at, (now - self.last_at).0) };
            // A long pause is forgotten over ten times its length.
            let usual_gap = Duration(gap.max(self.usual_gap.0 - (gap + 9) / 10));
            *self = Self { records: self.records + records, first_at, last_at: now, usual_gap };
        }
    }
}

/// What a partition's timestamps have been doing in this run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TimestampStats {
    /// The last rise of its highest timestamp that later ones have not made ordinary.
    pub leap: Option<Leap>,
    /// A timestamp beyond this is the next leap.
    outgrown_at: Timestamp,
    /// How many of its latest records were behind its watermark, and the last of those.
    pub behind_in_a_row: u64,
    pub last_behind: Timestamp,
    /// The clock when its watermark last rose.
    pub risen_at: Option<Timestamp>,
    /// How many of its timestamps were too far ahead to move its watermark: in all, and of its latest in a row.
    pub leaps: u64,
    pub leaps_in_a_row: u64,
    pub last_leap: Timestamp,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Leap {
    /// `None` for its first record.
    pub from: Option<Timestamp>,
    pub to: Timestamp,
    /// Of the record that did it, or 0.
    pub position: u64,
    pub clock: Timestamp,
}

impl TimestampStats {
    pub(crate) const NONE: Self = Self {
        leap: None,
        outgrown_at: Timestamp::MIN,
        behind_in_a_row: 0,
        last_behind: Timestamp::MIN,
        risen_at: None,
        leaps: 0,
        leaps_in_a_row: 0,
        last_leap: Timestamp::MIN,
    };

    pub(crate) fn note_leap(&mut self, timestamp: Timestamp) {
        self.leaps += 1;
        (self.leaps_in_a_row, self.last_leap) = (self.leaps_in_a_row + 1, timestamp);
    }

    /// `leap` is what the record would be, if it is one.
    #[inline(always)]
    pub(crate) fn note(&mut self, leap: Leap, is_behind: bool) {
        self.leaps_in_a_row = 0;
        if is_behind {
            (self.behind_in_a_row, self.last_behind) = (self.behind_in_a_row + 1, leap.to);
            return;
        }
        self.behind_in_a_row = 0;
        if leap.to > self.outgrown_at && Some(leap.to) > leap.from {
            self.outgrown_at = leap.to + (leap.to - leap.from.unwrap_or(leap.to));
            self.leap = Some(leap);
        }
    }
}
