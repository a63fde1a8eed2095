//! The `timestamps` step: stamps one partition's records, and sends its watermarks and idleness.

mod leaps;
mod max_ahead;
mod runs;
mod years;

use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_batch::{
    Element, Failure, Inbox, Label, Merged, Moment, Phase, Port, Record, Row, RowKind, Rows,
    Segment,
};
use plimsoll_plan::{Behind, Clock, Stamp};
use plimsoll_time::watermark::leap::{self, Leaps};
use plimsoll_time::watermark::{AheadGuard, Due, Interval, Signal};
use plimsoll_time::{Now, TimeReader, Timestamp, Watermark, likelier_format};

use crate::context::Context;
use crate::fault::{self, Fault, Subject};
use crate::partitions::ranking::Rise;
use crate::partitions::stamping::{Stamped, Stamper};
use crate::partitions::time_state::TimeState;
use crate::partitions::work::Ticking;
use crate::stream::StepOutput;
use crate::tracer::Tracer;
use crate::{Leap, Observer, StepCounts};

pub(super) struct Timestamps {
    pub inbox: Inbox,
    pub out: StepOutput,
    step: usize,
    rules: plimsoll_plan::Timestamps,
    clock: Clock,
    stamper: Stamper,
    taken: u64,
    observer: Option<Arc<dyn Observer>>,
    pub tracer: Option<Box<Tracer>>,
}

impl Timestamps {
    pub fn new(context: &Context, step: usize, rules: &plimsoll_plan::Timestamps) -> Self {
        Self {
            inbox: context.wiring().inbox(step),
            stamper: Stamper::new(context, step, rules),
            out: StepOutput::new(context, step),
            step,
            rules: rules.clone(),
            clock: context.plan().clock,
            taken: 0,
            observer: context.options().observer.clone(),
            tracer: Tracer::new(context, step),
        }
    }

    /// `partition` is a source and a number. `inputs` counts the step's inputs that the partition reaches.
    pub fn state(&self, partition: (usize, u32), inputs: usize, can_be_silent: bool) -> TimeState {
        TimeState::new(self.out.context.plan(), &self.rules, partition, inputs, can_be_silent)
    }

    pub fn forget_counts(&mut self) {
        self.taken = 0;
        self.out.output.forget_counts();
    }

    pub fn counts(&self) -> StepCounts {
        self.out.counts(self.taken)
    }

    pub fn run(
        &mut self,
        state: &mut TimeState,
        ticking: Ticking,
        now: Timestamp,
        rises: &mut Vec<Rise>,
    ) -> Result<(), Box<Fault>> {
        let mut merged = Merged::default();
        self.inbox.take(&Label::at(Moment::LAST), usize::MAX, &mut merged);
        let rows =
            Rows::without_signals(merged.segments.iter().map(|&segment| merged.run(segment)));
        let mut run = Pass {
            step: self.step,
            rules: &self.rules,
            stamper: &mut self.stamper,
            out: &mut self.out,
            rows: &rows,
            wall_clock: (self.clock == Clock::Wall).then_some(now),
            state,
            rises,
            observer: self.observer.as_deref(),
            tracer: self.tracer.as_deref_mut(),
            sampled: VecDeque::new(),
            start: None,
        };
        let handled = run.handle_all(&merged, &mut self.taken);
        run.stamper.forget();
        handled.and_then(|()| match ticking {
            Ticking::No => Ok(()),
            Ticking::Replay { until } => run.replay_until(until),
            Ticking::Wall { moment, is_quiet } => run.beat(moment, is_quiet, now),
        })
    }
}

/// The step at work on one partition.
struct Pass<'a> {
    step: usize,
    rules: &'a plimsoll_plan::Timestamps,
    stamper: &'a mut Stamper,
    out: &'a mut StepOutput,
    /// The unit's records.
    rows: &'a Rows<'a>,
    /// `None` in a replay, where a record's label tells the time.
    wall_clock: Option<Timestamp>,
    state: &'a mut TimeState,
    rises: &'a mut Vec<Rise>,
    observer: Option<&'a dyn Observer>,
    tracer: Option<&'a mut Tracer>,
    /// What the next records have been stamped with, to find `start`.
    sampled: VecDeque<Result<Stamped, Failure>>,
    /// The partition's time, until it has a highest timestamp.
    start: Option<Timestamp>,
}

impl Pass<'_> {
    #[inline(always)]
    fn clock_at(&self, element: &Element) -> Timestamp {
        self.wall_clock.unwrap_or(Timestamp(element.moment.rank))
    }

    fn handle_all(&mut self, merged: &Merged, taken: &mut u64) -> Result<(), Box<Fault>> {
        // The index of the next record.
        let mut index = 0;
        for &segment in &merged.segments {
            let before = index;
            let handled = self.handle_segment(merged, segment, &mut index);
            *taken += (index - before) as u64;
            handled?;
        }
        Ok(())
    }

    fn handle_segment(
        &mut self,
        merged: &Merged,
        segment: Segment,
        index: &mut usize,
    ) -> Result<(), Box<Fault>> {
        let (run, mut next) = (merged.run(segment), 0);
        while next < run.elements.len() {
            let (pick, row, from_row) = (segment.pick(next), run.row(next), &run.elements[next..]);
            next += 1;
            // The step replaces the watermarks that come in.
            if row.element.signal().is_some_and(|signal| signal != Signal::End) {
                continue;
            }
            let clock = self.clock_at(row.element);
            if self.wall_clock.is_none() {
                self.replay_until(clock)?;
            }
            self.out.output.begin_with(merged, pick);
            let moment = &mut self.out.output.cause.moment;
            moment.beat = moment.beat.max(self.state.beats_after(moment.position));
            if row.element.is_signal() {
                self.end_input(clock)?;
                continue;
            }
            if self.state.is_starting() && self.start.is_none() && self.sampled.is_empty() {
                self.sample(*index);
            }
            self.speculate(*index);
            *index += 1;
            self.handle_record(row, *index - 1, clock)?;
            let passed = self
                .wall_clock
                .map_or(0, |clock| self.pass_run(row, &from_row[1..], *index, clock));
            (next, *index) = (next + passed, *index + passed);
        }
        Ok(())
    }

    /// Shows a guest the records from `index` on, if it is ready for more.
    #[inline]
    fn speculate(&mut self, index: usize) {
        let Some(guest) =
            self.stamper.guest().filter(|guest| guest.wants_batch() && self.sampled.is_empty())
        else {
            return;
        };
        let (state, wall_clock) = (&*self.state, self.wall_clock);
        let now_of =
            |element: &Element| state.now(wall_clock.unwrap_or(Timestamp(element.moment.rank)));
        let runs = self.rows.runs_in(index..self.rows.len());
        guest.speculate(runs, now_of, state.time.highest(), &state.guest_state);
    }

    /// `row` is the unit's record `index`.
    #[inline(always)]
    fn handle_record(
        &mut self,
        row: Row,
        index: usize,
        clock: Timestamp,
    ) -> Result<(), Box<Fault>> {
        let bytes = row.encode();
        let record = &Record { bytes: &bytes, ..row.record() };
        let time = self.state.time.highest().or(self.start);
        let bound = time.map_or(Timestamp::MAX, |time| self.state.bound(time, clock));
        let stamped = match self.sampled.pop_front() {
            Some(stamped) => stamped,
            None => self.stamp(index, clock, bound),
        };
        let mut stamped = match stamped {
            Ok(stamped) => stamped,
            // A deletion may have nothing but its key.
            Err(Failure::Bad(_)) if row.kind() == RowKind::Delete => {
                self.note_activity(clock);
                self.emit(Port::MAIN, record, Some(row), time.unwrap_or_default());
                return Ok(());
            }
            Err(failure) => {
                self.note_activity(clock);
                return fault::handle(failure, Subject::Record(record), self.out);
            }
        };
        if let Some(later) = stamped.later {
            stamped.timestamp = self.state.choose([stamped.timestamp, later]);
        }
        let calendar_clock = self.state.calendar_clock(clock);
        if let Some(leaps) = &mut self.state.leaps {
            if stamped.timestamp <= bound {
                leaps
                    .interrupt(Some(stamped.timestamp) > self.state.time.highest(), calendar_clock);
            } else if time
                .is_some_and(|time| leap::sets_the_clock(stamped.timestamp, time, calendar_clock))
            {
                *leaps = Leaps::default();
            } else if !leaps.count(stamped.timestamp, calendar_clock) {
                self.pass_leap(record, row, stamped.timestamp, clock);
                return Ok(());
            }
        }
        self.note_activity(clock);
        match self.rules.max_ahead.or(self.state.guard.as_ref().map(|guard| guard.max_ahead)) {
            Some(max_ahead) => self.guard(record, stamped, max_ahead, clock, Some(row)),
            None => self.admit(record, stamped, clock, Some(row)),
        }
    }

    #[inline(always)]
    fn note_activity(&mut self, clock: Timestamp) {
        if let Some(busy) = self.state.time.end_quiet() {
            self.out.output.signal(busy);
        }
        self.state.time.note_activity(clock);
    }

    #[inline(always)]
    fn stamp(
        &mut self,
        index: usize,
        clock: Timestamp,
        bound: Timestamp,
    ) -> Result<Stamped, Failure> {
        if let Stamp::Field(name, reader @ TimeReader::Yearless(yearless)) = &self.rules.stamp {
            return self.stamp_yearless((name, reader, yearless), index, clock);
        }
        let times = (self.state.now(clock), self.wall_clock);
        self.stamper.stamp((self.rows, index), times, &mut self.state.guest_state, bound)
    }

    /// `row` is `None` for a record that has been held, and so is no longer in a batch.
    #[inline(always)]
    fn emit(&mut self, port: Port, record: &Record, row: Option<Row>, timestamp: Timestamp) {
        let (output, timestamp) = (&mut self.out.output, Some(timestamp));
        match row {
            Some(Row { batch, element, .. }) => output.emit_shared(
                port,
                (&batch.records, element.record),
                timestamp,
                element.has_headers,
            ),
            None => output.emit(port, &Record { timestamp, ..*record }),
        }
    }

    #[inline(always)]
    fn admit(
        &mut self,
        record: &Record,
        stamped: Stamped,
        clock: Timestamp,
        row: Option<Row>,
    ) -> Result<(), Box<Fault>> {
        let (timestamp, now) = (stamped.timestamp, self.state.now(clock));
        let is_behind = self.rules.behind != Behind::Keep && self.state.time.is_behind(timestamp);
        let highest = self.state.time.highest().map_or(timestamp, |highest| highest.max(timestamp));
        let admitted = if is_behind && self.rules.behind == Behind::Fail {
            let watermark = Timestamp(now.watermark.0);
            Err(Failure::Fatal(format!(
                "its timestamp {timestamp} is behind the watermark {watermark}, and `behind` is `fail`"
            )))
        } else {
            self.stamper.admit(record, stamped, highest, now, &mut self.state.guest_state)
        };
        let watermarks = match admitted {
            Ok(watermarks) => watermarks,
            Err(failure) => return fault::handle(failure, Subject::Record(record), self.out),
        };
        self.doubt_unit_of_first(timestamp);
        if let Some((observer, origin)) = self.observer.zip(record.origin) {
            observer.stamped(self.step, origin, timestamp, clock, self.out.context.registry());
        }
        if self.tracer.is_some() {
            self.trace(record, timestamp, now, is_behind);
        }
        self.state.admit(timestamp);
        let port = if is_behind { Port::LATE } else { Port::MAIN };
        self.emit(port, record, row, timestamp);
        for watermark in watermarks.into_iter().flatten() {
            if watermark > self.state.time.watermark() {
                self.advance(watermark, clock);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn trace(&mut self, record: &Record, timestamp: Timestamp, now: Now, is_dropped: bool) {
        let (position, is_behind) =
            (self.out.output.cause.moment.position, self.state.time.is_behind(timestamp));
        let line = record.origin.map_or(0, |origin| origin.position);
        let leap = Leap {
            from: self.state.time.highest(),
            to: timestamp,
            position: line,
            clock: now.clock,
        };
        self.state.signs.note(leap, is_behind);
        if let Some(tracer) = &mut self.tracer {
            let late = self.out.output.count(Port::LATE) + u64::from(is_dropped);
            tracer.record(
                &Record { timestamp: Some(timestamp), ..*record },
                self.state.order_at(position),
                now,
                late,
            );
        }
    }

    #[inline(always)]
    fn doubt_unit_of_first(&self, timestamp: Timestamp) {
        if self.state.time.highest().is_none() {
            self.doubt_unit(timestamp);
        }
    }

    #[cold]
    fn doubt_unit(&self, first: Timestamp) {
        if let Some((format, what)) = likelier_format(first)
            && let Some(remedy) = self.rules.stamp.remedy_for_unit(format)
        {
            let message = format!(
                "its timestamps, such as {}, look like {what} and are read as milliseconds; {remedy}",
                first.0
            );
            self.out.log().warn_of("unit", &message);
        }
    }

    fn advance(&mut self, watermark: Watermark, clock: Timestamp) {
        self.state.time.advance(watermark, clock, |signal| self.out.output.signal(signal));
        if let Some(tracer) = &mut self.tracer {
            self.state.signs.risen_at = Some(clock);
            tracer.risen(
                self.state.order_at(self.out.output.cause.moment.position),
                self.state.now(clock),
            );
        }
        self.rises.push(Rise {
            moment: self.out.output.cause.moment,
            step: self.step,
            to: self.state.time.watermark(),
        });
    }

    fn end_input(&mut self, clock: Timestamp) -> Result<(), Box<Fault>> {
        self.state.open_inputs -= 1;
        if self.state.open_inputs == 0 {
            self.state.guard.iter_mut().for_each(AheadGuard::end);
            self.release_held(clock)?;
            self.believe_last_leaps(clock);
            if self.state.is_history && self.rules.interval != Interval::EachRecord {
                // The next source goes on from this watermark, and no final one will make up for a missed tick.
                self.tick(clock)?;
            }
            self.out.output.signal(Signal::End);
        }
        Ok(())
    }

    #[inline]
    fn replay_until(&mut self, until: Timestamp) -> Result<(), Box<Fault>> {
        while let Some((time, due)) = self.state.time.next_due().filter(|(time, _)| *time <= until)
        {
            let phase = if due == Due::Tick { Phase::Tick } else { Phase::Idleness };
            let mut moment = Moment::new(time.0, phase, self.state.partition, 0);
            moment.beat = (due == Due::Quiet).into();
            self.begin_at(moment);
            self.fire(due, time)?;
        }
        Ok(())
    }

    fn beat(&mut self, moment: Moment, is_quiet: bool, now: Timestamp) -> Result<(), Box<Fault>> {
        self.begin_at(moment);
        while let Some((_, due)) = self.state.next_due(is_quiet).filter(|(time, _)| *time <= now) {
            self.fire(due, now)?;
        }
        Ok(())
    }

    fn begin_at(&mut self, moment: Moment) {
        self.out.output.cause.moment = moment;
        self.out.output.cause.path.clear();
        self.out.output.cause.push_number(self.step as u64);
        self.out.output.begin();
    }

    fn fire(&mut self, due: Due, clock: Timestamp) -> Result<(), Box<Fault>> {
        match due {
            Due::Tick => return self.tick(clock),
            Due::Idleness => self.out.output.signal(self.state.time.go_idle()),
            Due::Quiet => {
                if self.state.time.highest().is_none()
                    && self.state.inherited > self.state.time.watermark()
                {
                    self.advance(self.state.inherited, clock);
                }
                self.out.output.signal(self.state.time.say_quiet(clock));
            }
        }
        Ok(())
    }

    fn tick(&mut self, clock: Timestamp) -> Result<(), Box<Fault>> {
        let ticked = self.stamper.tick(
            self.state.time.highest(),
            self.state.now(clock),
            &mut self.state.guest_state,
        );
        self.state.time.ticked(clock, matches!(ticked, Ok((_, true))));
        match ticked {
            Ok((Some(watermark), _)) => self.advance(watermark, clock),
            Ok((None, _)) => {}
            Err(failure) => {
                return fault::handle(
                    failure,
                    Subject::Tick { partition: self.state.partition },
                    self.out,
                );
            }
        }
        Ok(())
    }
}
