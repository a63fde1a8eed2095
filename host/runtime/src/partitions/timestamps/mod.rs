//! The `timestamps` step: stamps one partition's records, and sends its watermarks and idleness.

mod briefs;
mod leaps;
mod max_ahead;

use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_connectors::input::Chunk;
use plimsoll_core::watermark::leap::{self, Leaps};
use plimsoll_core::watermark::{AheadGuard, Due, Signal};
use plimsoll_core::{Failure, Now, Port, Record, Timestamp, Watermark, likelier_format};
use plimsoll_plan::{Behind, Clock};

use crate::context::Context;
use crate::fault::{self, Fault, Subject};
use crate::monitor::Tracer;
use crate::partitions::ranking::Rise;
use crate::partitions::stamping::{Stamped, Stamper};
use crate::partitions::time_state::TimeState;
use crate::stream::{Content, Digest, Inbox, Label, Moment, Outlets, Phase, Pick, Row};
use crate::{Leap, Observer, StepCounts};

/// What the clock makes due, after the rows that are waiting.
#[derive(Clone, Copy)]
pub(super) enum Ticking {
    No,
    /// Everything up to `until`, each at its own moment.
    Replay {
        until: Timestamp,
    },
    /// Whatever is due now, at this moment.
    Wall {
        moment: Moment,
        is_quiet: bool,
    },
}

pub(super) struct Timestamps {
    pub inbox: Inbox,
    pub outlets: Outlets,
    step: usize,
    rules: plimsoll_plan::Timestamps,
    clock: Clock,
    stamper: Stamper,
    picks: Vec<Pick>,
    taken: u64,
    observer: Option<Arc<dyn Observer>>,
    pub tracer: Option<Box<Tracer>>,
}

impl Timestamps {
    pub fn new(context: &Context, step: usize, rules: &plimsoll_plan::Timestamps) -> Self {
        let mut outlets = Outlets::new(context, step);
        Self {
            inbox: Inbox::new(context.wiring().inlets(step)),
            stamper: Stamper::new(context, step, rules, outlets.main_scanner()),
            outlets,
            step,
            rules: rules.clone(),
            clock: context.plan().clock,
            picks: Vec::new(),
            taken: 0,
            observer: context.options().observer.clone(),
            tracer: Tracer::new(context, step),
        }
    }

    /// `inputs` counts the step's inputs that the partition reaches.
    pub fn state(&self, partition: u32, inputs: usize, can_be_silent: bool) -> TimeState {
        TimeState::new(self.outlets.step().0.plan(), &self.rules, partition, inputs, can_be_silent)
    }

    pub fn forget_counts(&mut self) {
        self.taken = 0;
        self.outlets.forget_counts();
    }

    pub fn counts(&self) -> StepCounts {
        self.outlets.counts(self.taken)
    }

    /// `None` if the step has no use for one. The chunk is from its only input.
    pub fn digest(&mut self, chunk: &Chunk) -> Option<Digest> {
        let ([inlet], Clock::Wall, None, None) =
            (self.inbox.inlets(), self.clock, self.rules.max_ahead, &self.observer)
        else {
            return None;
        };
        let first_output =
            Label { moment: Moment::FIRST, path: inlet.branch.clone() }.with_number(0);
        self.stamper.digest(chunk, &first_output.path, &mut self.outlets)
    }

    pub fn run(
        &mut self,
        state: &mut TimeState,
        digest: Option<&Digest>,
        ticking: Ticking,
        now: Timestamp,
        rises: &mut Vec<Rise>,
    ) -> Result<(), Box<Fault>> {
        let Self { inbox, outlets, step, rules, clock, stamper, picks, taken, observer, tracer } =
            self;
        inbox.take(&Label::at(Moment::LAST), usize::MAX, picks);
        let clock_at = |pick| {
            if *clock == Clock::Replay { Timestamp(inbox.row(pick).moment.rank) } else { now }
        };
        let mut run = Run {
            step: *step,
            rules,
            stamper,
            outlets,
            state,
            rises,
            observer: observer.as_deref(),
            tracer: tracer.as_deref_mut(),
            sampled: VecDeque::new(),
            start: None,
        };
        if let Some(guest) = run.stamper.guest() {
            guest.forget();
        }
        let chunk = inbox.sole_batch(picks).filter(|_| *clock == Clock::Wall);
        let mut next = 0;
        while let Some(&pick) = picks.get(next) {
            let index = next;
            next += 1;
            let (content, time) = (inbox.content(pick), clock_at(pick));
            // The step replaces the watermarks that come in.
            if matches!(content, Content::Signal(signal) if signal != Signal::End) {
                continue;
            }
            if *clock == Clock::Replay {
                run.replay_until(time)?;
            }
            inbox.copy_label(pick, &mut run.outlets.cause);
            let moment = &mut run.outlets.cause.moment;
            moment.beat = moment.beat.max(run.state.beats_after(moment.position));
            run.outlets.begin();
            let Content::Record(record) = content else {
                run.end_input(time)?;
                continue;
            };
            if run.state.is_starting() && run.start.is_none() && run.sampled.is_empty() {
                run.sample(picks[index..].iter().filter_map(|&pick| match inbox.content(pick) {
                    Content::Record(record) => Some((record, clock_at(pick))),
                    _ => None,
                }));
            }
            if run.sampled.is_empty()
                && let Some(guest) = run.stamper.guest().filter(|guest| guest.wants_foresight())
            {
                let (highest, stored) = (run.state.time.highest(), &run.state.guest_state);
                let packed = chunk.map(|chunk| {
                    (&chunk.bytes[..], chunk.rows[index..].iter().map_while(Row::unstamped_place))
                });
                let upcoming =
                    picks[index..].iter().filter_map(|&pick| match inbox.content(pick) {
                        Content::Record(record) => Some((record, run.state.now(clock_at(pick)))),
                        _ => None,
                    });
                if !packed.is_some_and(|(bytes, places)| {
                    guest.foresee_packed(bytes, places, run.state.now(now), highest, stored)
                }) {
                    guest.foresee(upcoming, highest, stored);
                }
            }
            *taken += 1;
            run.handle_record(&record, time)?;
            if let Some((digest, chunk)) = digest.zip(chunk) {
                let passed = run.pass_briefs(digest, chunk, next, &inbox.inlets()[0].branch, now);
                (next, *taken) = (next + passed, *taken + passed as u64);
            }
        }
        match ticking {
            Ticking::No => Ok(()),
            Ticking::Replay { until } => run.replay_until(until),
            Ticking::Wall { moment, is_quiet } => run.beat(moment, is_quiet, now),
        }
    }
}

/// The step at work on one partition.
struct Run<'a> {
    step: usize,
    rules: &'a plimsoll_plan::Timestamps,
    stamper: &'a mut Stamper,
    outlets: &'a mut Outlets,
    state: &'a mut TimeState,
    rises: &'a mut Vec<Rise>,
    observer: Option<&'a dyn Observer>,
    tracer: Option<&'a mut Tracer>,
    /// What the next records have been stamped with, to find `start`.
    sampled: VecDeque<Result<Stamped, Failure>>,
    /// The partition's time, until it has a highest timestamp.
    start: Option<Timestamp>,
}

impl Run<'_> {
    #[inline(always)]
    fn handle_record(&mut self, record: &Record, clock: Timestamp) -> Result<(), Box<Fault>> {
        self.outlets.attribute_to(record);
        let time = self.state.time.highest().or(self.start);
        let bound = time.map_or(Timestamp::MAX, |time| self.state.bound(time, clock));
        let is_scanned = self.stamper.scans() && self.sampled.is_empty();
        let stamped = match self.sampled.pop_front() {
            Some(stamped) => stamped,
            None => self.stamp(record, clock, bound),
        };
        let mut stamped = match stamped {
            Ok(stamped) => stamped,
            Err(failure) => {
                self.note_activity(clock);
                return fault::handle(failure, Subject::Record(record), self.outlets);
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
                self.pass_leap(record, stamped.timestamp, clock);
                return Ok(());
            }
        }
        self.note_activity(clock);
        match self.rules.max_ahead.or(self.state.guard.as_ref().map(|guard| guard.max_ahead)) {
            Some(max_ahead) => self.guard(record, stamped, max_ahead, clock, is_scanned),
            None => self.admit(record, stamped, clock, is_scanned),
        }
    }

    #[inline(always)]
    fn note_activity(&mut self, clock: Timestamp) {
        if let Some(busy) = self.state.time.end_quiet() {
            self.outlets.signal(busy);
        }
        self.state.time.note_activity(clock);
    }

    #[inline(always)]
    fn stamp(
        &mut self,
        record: &Record,
        clock: Timestamp,
        bound: Timestamp,
    ) -> Result<Stamped, Failure> {
        let (now, scanner) = (self.state.now(clock), self.outlets.main_scanner());
        self.stamper.stamp(record, now, scanner, &mut self.state.guest_state, bound)
    }

    #[inline(always)]
    fn admit(
        &mut self,
        record: &Record,
        stamped: Stamped,
        clock: Timestamp,
        is_scanned: bool,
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
            Err(failure) => return fault::handle(failure, Subject::Record(record), self.outlets),
        };
        self.doubt_unit_of_first(timestamp);
        if let Some((observer, origin)) = self.observer.zip(record.origin) {
            observer.stamped(self.step, origin, timestamp, clock, self.outlets.step().0.roster());
        }
        if self.tracer.is_some() {
            self.trace(record, timestamp, now, is_behind);
        }
        self.state.admit(timestamp);
        let port = if is_behind { Port::LATE } else { Port::MAIN };
        self.outlets.emit_record(
            port,
            &Record { timestamp: Some(timestamp), ..*record },
            is_scanned && !is_behind,
        );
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
            (self.outlets.cause.moment.position, self.state.time.is_behind(timestamp));
        let line = record.origin.map_or(0, |origin| origin.position);
        let leap = Leap {
            from: self.state.time.highest(),
            to: timestamp,
            position: line,
            clock: now.clock,
        };
        self.state.signs.note(leap, is_behind);
        self.outlets.sends_whole = is_behind;
        if let Some(tracer) = &mut self.tracer {
            let late = self.outlets.late() + u64::from(is_dropped);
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
            self.outlets.step_log().warn_of("unit", &message);
        }
    }

    fn advance(&mut self, watermark: Watermark, clock: Timestamp) {
        self.state.time.advance(watermark, clock, |signal| self.outlets.signal(signal));
        if let Some(tracer) = &mut self.tracer {
            self.state.signs.risen_at = Some(clock);
            tracer.risen(
                self.state.order_at(self.outlets.cause.moment.position),
                self.state.now(clock),
            );
        }
        self.rises.push(Rise {
            moment: self.outlets.cause.moment,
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
            self.outlets.signal(Signal::End);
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
        self.outlets.cause.moment = moment;
        self.outlets.cause.path.clear();
        self.outlets.cause.push_number(self.step as u64);
        self.outlets.begin();
    }

    fn fire(&mut self, due: Due, clock: Timestamp) -> Result<(), Box<Fault>> {
        match due {
            Due::Tick => return self.tick(clock),
            Due::Idleness => self.outlets.signal(self.state.time.go_idle()),
            Due::Quiet => self.outlets.signal(self.state.time.say_quiet(clock)),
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
                    self.outlets,
                );
            }
        }
        Ok(())
    }
}
