//! What the step does about timestamps that [leap](leap) too far ahead to be believed.

use plimsoll_core::watermark::leap::{self, FIRST_SAMPLE, REAL_GAP};
use plimsoll_core::{Failure, Port, Record, Timestamp};

use super::Run;
use crate::fault::Subject;

impl Run<'_> {
    /// Stamps the partition's first records early, as the very first may be the wrong one. Each comes with its clock.
    #[cold]
    pub(super) fn sample<'r>(&mut self, records: impl Iterator<Item = (Record<'r>, Timestamp)>) {
        let mut now = Timestamp::MAX;
        for (record, clock) in records.take(FIRST_SAMPLE) {
            let stamped = self.stamp(&record, clock, Timestamp::MAX);
            let is_fatal = matches!(stamped, Err(Failure::Fatal(_)));
            self.sampled.push_back(stamped);
            now = clock;
            if is_fatal {
                break;
            }
        }
        let times = self.sampled.iter().flatten().map(|stamped| stamped.timestamp);
        // A pipe or a live source may bring its first record alone, with only the clock to compare.
        let clock = self.state.calendar_clock(now).or(self.state.is_pipe.then_some(now));
        self.start =
            leap::median(times.collect()).map(|median| median.min(clock.unwrap_or(median)));
    }

    /// Sends the record on, unseen by the watermark's logic.
    #[cold]
    pub(super) fn pass_leap(&mut self, record: &Record, timestamp: Timestamp, clock: Timestamp) {
        let (context, _) = self.outlets.step();
        self.outlets.step_log().leap(|| {
            let time = self.state.time.highest().or(self.start).unwrap_or(clock);
            let beyond = if timestamp - time > leap::YEAR {
                format!("over a year beyond its partition's time, {time}")
            } else {
                "over an hour beyond both its partition's time and the clock".into()
            };
            let cause = format!(
                "its timestamp {timestamp} is {beyond}, so it moves no watermark. It still goes to its own window, and {REAL_GAP} such records in a row move time on"
            );
            Subject::Record(record).describe(context, &cause)
        });
        if let Some((observer, origin)) = self.observer.zip(record.origin) {
            observer.leapt(self.step, origin, timestamp, context.roster());
        }
        self.state.signs.note_doubted(timestamp);
        self.doubt_unit_of_first(timestamp);
        self.outlets.emit_record(
            Port::MAIN,
            &Record { timestamp: Some(timestamp), ..*record },
            false,
        );
    }
}
