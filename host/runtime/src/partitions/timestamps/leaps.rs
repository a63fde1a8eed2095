//! What the step does about timestamps that [leap](leap) too far ahead to be believed.

use plimsoll_batch::{Failure, Port, Record, Row};
use plimsoll_plan::Kind;
use plimsoll_time::Timestamp;
use plimsoll_time::watermark::leap::{self, FIRST_SAMPLE, REAL_GAP};

use super::Pass;
use crate::fault::Subject;

impl Pass<'_> {
    /// Stamps the partition's first records early, as the very first may be the wrong one.
    #[cold]
    pub(super) fn sample(&mut self, first: usize) {
        let (mut now, mut found) = (Timestamp::MAX, 0);
        for index in first..self.rows.len() {
            let clock = self.clock_at(self.rows.get(index).element);
            let stamped = self.stamp(index, clock, Timestamp::MAX);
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
        let plan = self.out.context.plan();
        // A step whose other partitions are idle would follow this one into the future.
        let can_go_idle = |kind: &Kind| matches!(kind, Kind::Timestamps(rules) if rules.silences.idle_after.or(rules.silences.advance_after).is_some());
        if !self.state.has_clock && !plan.steps.iter().any(|step| can_go_idle(&step.kind)) {
            let watermark = self.stamper.built_in_watermark(highest, clock);
            watermark.into_iter().for_each(|watermark| self.advance(watermark, clock));
        }
    }

    /// Sends the record on, unseen by the watermark's logic.
    #[cold]
    pub(super) fn pass_leap(
        &mut self,
        record: &Record,
        row: Row,
        timestamp: Timestamp,
        clock: Timestamp,
    ) {
        self.state.limit_wait_for_leaps(clock);
        let context = &self.out.context;
        self.out.log().leap(|| {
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
            observer.on_leap(self.step, origin, timestamp, context.registry());
        }
        self.state.signs.note_leap(timestamp);
        self.doubt_unit_of_first(timestamp);
        self.emit(Port::MAIN, record, Some(row), timestamp);
    }
}
