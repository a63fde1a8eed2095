//! What the step does about timestamps that [leap](leap) too far ahead to be believed.

use plimsoll_core::watermark::leap::{self, FIRST_SAMPLE, REAL_GAP};
use plimsoll_core::{Duration, Failure, Port, Record, Timestamp};

use plimsoll_plan::Kind;

use super::Run;
use crate::fault::Subject;

/// How long a partition with only leaps holds the others back, unless `idle_after` says.
const PATIENCE: Duration = Duration(1000);

impl Run<'_> {
    /// Stamps the partition's first records early, as the very first may be the wrong one. Each comes with its clock.
    #[cold]
    pub(super) fn sample<'r>(&mut self, records: impl Iterator<Item = (Record<'r>, Timestamp)>) {
        let (mut now, mut found) = (Timestamp::MAX, 0);
        for (record, clock) in records {
            let stamped = self.stamp(&record, clock, Timestamp::MAX);
            let is_fatal = matches!(stamped, Err(Failure::Fatal(_)));
            found += usize::from(stamped.is_ok());
            self.sampled.push_back(stamped);
            now = clock;
            if is_fatal || found == FIRST_SAMPLE {
                break;
            }
        }
        let times = self.sampled.iter().flatten().map(|stamped| stamped.timestamp);
        // A pipe or a live source may bring its first record alone, with only the clock to compare.
        let clock = self.state.calendar_clock(now).or(self.state.is_pipe.then_some(now));
        self.start = leap::start(times.collect()).map(|start| start.min(clock.unwrap_or(start)));
    }

    /// The end of the input shows that the leaps before it were a real gap.
    pub(super) fn believe_last_leaps(&mut self, clock: Timestamp) {
        let Some(highest) = self.state.leaps.and_then(|leaps| leaps.highest()) else { return };
        let plan = self.outlets.step().0.plan();
        // A step whose other partitions are idle would follow this one into the future.
        let can_go_idle = |kind: &Kind| matches!(kind, Kind::Timestamps(rules) if rules.silences.idle_after.or(rules.silences.advance_after).is_some());
        if !self.state.has_clock && !plan.steps.iter().any(|step| can_go_idle(&step.kind)) {
            let watermark = self.stamper.built_in_watermark(highest, clock);
            watermark.into_iter().for_each(|watermark| self.advance(watermark, clock));
        }
    }

    /// Sends the record on, unseen by the watermark's logic.
    #[cold]
    pub(super) fn pass_leap(&mut self, record: &Record, timestamp: Timestamp, clock: Timestamp) {
        let has_only_leaps =
            self.state.is_starting() || self.state.leaps.is_some_and(|leaps| leaps.is_run());
        if has_only_leaps && self.state.calendar_clock(clock).is_some() {
            self.state.time.expect_idleness(clock + PATIENCE);
        }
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
