//! What a batch found for an extractor's next records. Most have only a timestamp.

use std::collections::VecDeque;
use std::ops::Range;

use plimsoll_operators::process::Outcome;
use plimsoll_time::{Timestamp, Watermark};

use crate::batch::log::Times;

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
    /// From a log that has every record.
    pub fn of_each(sent: usize, log: impl Iterator<Item = (Outcome, Times)>) -> Self {
        let mut this = Self { sent, timestamps: Vec::with_capacity(sent), ..Self::default() };
        for (index, event) in log.enumerate() {
            let (Outcome::Effects(effects), Times { timestamp: Some(timestamp), watermarks, .. }) =
                event
            else {
                this.ends_open = true;
                break;
            };
            this.timestamps.push(timestamp.0);
            if !effects.is_empty() || watermarks != [None; 2] {
                this.notes.push_back(Note { index, effects, watermarks });
            }
        }
        this.find_next_note();
        this
    }

    /// From a log that has only the notes. It is trusted as far as it keeps the rules.
    pub fn of_packed(
        sent: usize,
        mut timestamps: Vec<i64>,
        log: impl Iterator<Item = (Outcome, Times)>,
    ) -> Self {
        timestamps.truncate(sent);
        let (mut this, mut known) = (Self { sent, ..Self::default() }, 0);
        for (outcome, Times { timestamp, watermarks, .. }) in log {
            match (outcome, timestamp.and_then(|index| usize::try_from(index.0).ok())) {
                (Outcome::Effects(effects), Some(index))
                    if (known..timestamps.len()).contains(&index) =>
                {
                    this.notes.push_back(Note { index, effects, watermarks });
                    known = index + 1;
                }
                (Outcome::Unknown, Some(count)) if count == timestamps.len() => {
                    (known, this.ends_open) = (count, true);
                    break;
                }
                _ => break,
            }
        }
        timestamps.truncate(known);
        this.timestamps = timestamps;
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

    /// The timestamps that are taken from a batch of four, given the log's entries: an index, and whether it ends the log.
    fn trusted(timestamps: &[i64], log: &[(i64, bool)]) -> Vec<i64> {
        let log = log.iter().map(|&(index, ends)| {
            let outcome = if ends { Outcome::Unknown } else { Outcome::Effects(0..0) };
            (outcome, Times { timestamp: Some(Timestamp(index)), ..Times::default() })
        });
        let mut speculated = SpeculatedTimestamps::of_packed(4, timestamps.to_vec(), log);
        std::iter::from_fn(|| speculated.take()).map(|(time, _)| time.0).collect()
    }

    #[test]
    fn a_packed_log_is_trusted_only_as_far_as_it_keeps_the_rules() {
        let times = [10, 20, 30, 40];
        assert_eq!(trusted(&times, &[(1, false), (4, true)]), times);
        assert_eq!(trusted(&times[..2], &[(2, true)]), [10, 20]);
        assert_eq!(trusted(&times, &[(1, false)]), [10, 20], "it has no end");
        assert_eq!(trusted(&times, &[(2, false), (1, false), (4, true)]), [10, 20, 30]);
        assert_eq!(trusted(&times, &[(0, false), (4, false), (4, true)]), [10]);
        assert_eq!(trusted(&times, &[(-1, false), (4, true)]), [0; 0]);
        assert_eq!(trusted(&[10, 20, 30, 40, 50], &[(5, true)]), [0; 0], "more than were sent");
    }
}
