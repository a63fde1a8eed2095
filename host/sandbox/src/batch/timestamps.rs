//! What a batch found for an extractor's next records. Most have only a timestamp.

use std::collections::VecDeque;
use std::ops::Range;

use plimsoll_operators::process::Outcome;
use plimsoll_time::{Timestamp, Watermark};

use crate::batch::log::Returned;

/// The watermarks that a record causes, in the order in which they are sent.
pub type Admitted = [Option<Watermark>; 2];

#[derive(Default)]
pub(crate) struct SpeculatedTimestamps {
    /// How many records the batch had, and how many of them have been handled.
    sent: usize,
    next: usize,
    /// Of those from the first on whose outcome is known.
    timestamps: Vec<i64>,
    /// Whether the guest left the one after those open, so that a new batch can follow it.
    ends_open: bool,
    notes: VecDeque<Note>,
    /// The index of the next note, or else the number of timestamps.
    plain_until: usize,
}

/// What a record has besides its timestamp.
#[derive(Default)]
pub(crate) struct Note {
    index: usize,
    pub effects: Range<usize>,
    pub watermarks: Admitted,
}

impl SpeculatedTimestamps {
    /// The log has only the notes, and is trusted as far as it keeps the rules. `is_whole` says that it has no more.
    pub fn new(
        sent: usize,
        mut timestamps: Vec<i64>,
        log: impl Iterator<Item = (Outcome, Returned)>,
        mut is_whole: bool,
    ) -> Self {
        timestamps.truncate(sent);
        let (mut this, mut known) = (Self { sent, ..Self::default() }, 0);
        for (outcome, Returned { number, watermarks, .. }) in log {
            match (outcome, number.and_then(|index| usize::try_from(index).ok())) {
                (Outcome::Effects(effects), Some(index))
                    if (known..timestamps.len()).contains(&index) =>
                {
                    this.notes.push_back(Note { index, effects, watermarks });
                    known = index + 1;
                }
                (_, index) => {
                    is_whole = index.is_some_and(|index| index >= timestamps.len());
                    break;
                }
            }
        }
        timestamps.truncate(if is_whole { usize::MAX } else { known });
        (this.timestamps, this.ends_open) = (timestamps, is_whole);
        this.find_next_note();
        this
    }

    fn find_next_note(&mut self) {
        self.plain_until = self.notes.front().map_or(self.timestamps.len(), |note| note.index);
    }

    /// How many of the batch's records are still to come.
    #[inline]
    pub fn left(&self) -> usize {
        self.sent.saturating_sub(self.next)
    }

    /// Whether the last record that was taken is the one that the guest left open.
    pub fn has_met_open(&self) -> bool {
        self.ends_open && self.next > self.timestamps.len()
    }

    /// The timestamps of the next records, as far as those have nothing else.
    #[inline(always)]
    pub fn plain(&self) -> &[i64] {
        self.timestamps.get(self.next..self.plain_until).unwrap_or_default()
    }

    #[inline(always)]
    pub fn skip_plain(&mut self, count: usize) {
        self.next += count;
    }

    #[inline]
    pub fn take(&mut self) -> Option<(Timestamp, Note)> {
        let index = self.next;
        self.next += 1;
        let timestamp = Timestamp(*self.timestamps.get(index)?);
        if index < self.plain_until {
            return Some((timestamp, Note::default()));
        }
        let note = self.notes.pop_front()?;
        self.find_next_note();
        Some((timestamp, note))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The timestamps that are taken from a batch of four, given the rows of its notes.
    fn trusted(timestamps: &[i64], notes: &[i64], is_whole: bool) -> Vec<i64> {
        let log = notes.iter().map(|&row| {
            (Outcome::Effects(0..0), Returned { number: Some(row), ..Returned::default() })
        });
        let mut speculated = SpeculatedTimestamps::new(4, timestamps.to_vec(), log, is_whole);
        std::iter::from_fn(|| speculated.take()).map(|(time, _)| time.0).collect()
    }

    #[test]
    fn a_log_is_trusted_only_as_far_as_it_keeps_the_rules() {
        let times = [10, 20, 30, 40];
        assert_eq!(trusted(&times, &[1], true), times);
        assert_eq!(trusted(&times[..2], &[], true), [10, 20]);
        assert_eq!(trusted(&times, &[1], false), [10, 20], "it was cut short");
        assert_eq!(trusted(&times, &[2, 1], true), [10, 20, 30]);
        assert_eq!(trusted(&times, &[-1], true), [0; 0]);
        assert_eq!(trusted(&[10, 20, 30, 40, 50], &[4], true), times, "more than were sent");
    }
}
