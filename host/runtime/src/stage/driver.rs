//! Drives an operator: hands it records in order, moves its time, fires its timers, and labels the
//! results. It can pause between any two of those.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use plimsoll_batch::{
    BROADCAST_KEY, Element, Failure, Inbox, Label, Merged, Moment, Phase, Pick, Port, Record, Run,
    Segment, Side, worker_of_key,
};
use plimsoll_operators::{Collector, FailedEvent, FailedWork, Operator, Upcoming, Wake};
use plimsoll_plan::Clock;
use plimsoll_state::{KeyedState, KeyedTable, StateError};
use plimsoll_time::watermark::{Signal, TimeChange, WatermarkMerge};
use plimsoll_time::{Domain, Now, Timestamp, Watermark};

use crate::context::OpenContext;
use crate::fault::{self, Fault, Subject};
use crate::log::StepLog;
use crate::monitor::StateStats;
use crate::stage::interface::{Bounds, Stage, Stopped};
use crate::stream::{Channels, StepOutput};
use crate::summary::StepCounts;
use crate::tracer::Tracer;

/// How many records and timers it handles before it looks whether another tenant is waiting.
const WORK_BETWEEN_YIELDS: u64 = 256;

/// Timers read keys from the disk, as records do.
const MOST_TIMERS_BETWEEN_MAINTENANCE: usize = 256;

/// What a change of time sets off, in order. Each is a part of the results' labels.
const PROCESSING_TIMERS: u64 = 0;
const EVENT_TIMERS: u64 = 1;
const SIGNALS: u64 = 2;

pub(super) struct Driver<O: Operator> {
    operator: O,
    keys: KeyedTable<O::State>,
    inbox: Inbox,
    out: StepOutput,
    log: Arc<StepLog>,
    channels: Channels,
    /// The next records, of which those before `next` have been handled.
    upcoming: Upcoming,
    next: usize,
    /// The index of the segment that has record `next`.
    segment: usize,
    /// All else that has come with them, each with the index of the record that it precedes.
    events: VecDeque<(usize, Pick, Event)>,
    /// Where the next `upcoming` is put together.
    segments: Vec<Segment>,
    tasks: VecDeque<Task>,
    watermark: Watermark,
    last_moment: Moment,
    has_ended: bool,
    taken: u64,
    timers_until_maintenance: usize,
    /// A failure to read its keys while it was not running.
    broken: Option<StateError>,
    timer_label: Label,
    tracer: Option<Box<Tracer>>,
    raise: Option<(Label, Watermark)>,
}

enum Event {
    Time(TimeChange),
    UnreadableRecord,
}

impl Event {
    /// For a signal or an unreadable record. `None` for a signal that changes nothing.
    #[inline]
    fn of(merged: &Merged, pick: Pick, channels: &mut Channels) -> Option<Self> {
        let element = merged.element(pick);
        let Some(signal) = element.signal() else { return Some(Self::UnreadableRecord) };
        let change = channels.handle(merged.inlet(pick).index, element.moment, signal);
        (change != TimeChange::default()).then_some(Self::Time(change))
    }
}

enum Task {
    Fire { under: Label, domain: Domain, limit: Timestamp, now: Now },
    PassOn { under: Label, change: TimeChange },
}

impl<O: Operator> Driver<O> {
    const IS_KEYED: bool = size_of::<O::State>() > 0;

    pub fn new(OpenContext { context, resume }: OpenContext, step: usize, operator: O) -> Self {
        let planned = &context.plan().steps[step];
        let time = resume.and_then(|resume| resume.step(planned)?.time.as_ref());
        let channels = Channels::new(context, &planned.inputs, !planned.per_partition, time);
        let rank = resume.and_then(|resume| resume.replay_clock()).unwrap_or(Timestamp::MIN).0;
        let wall_clock = (context.plan().clock == Clock::Wall).then_some(Timestamp::MIN);
        let waited = context.monitor().map(|monitor| monitor.disk_wait(step)).unwrap_or_default();
        let environment = context.state().environment((context.worker, context.workers()), waited);
        let keys = KeyedTable::new(
            environment,
            worker_of_key(BROADCAST_KEY, context.workers()) != context.worker,
        );
        Self {
            operator,
            keys,
            watermark: channels.merge.current(),
            channels,
            inbox: context.wiring().inbox(step),
            out: StepOutput::new(context, step),
            log: context.shared.logs[step].clone(),
            upcoming: Upcoming { wall_clock, ..Upcoming::default() },
            next: 0,
            segment: 0,
            events: VecDeque::new(),
            segments: Vec::new(),
            tasks: VecDeque::new(),
            last_moment: Moment::new(rank, Phase::Tick, 0, 0),
            has_ended: false,
            taken: 0,
            timers_until_maintenance: 0,
            broken: None,
            timer_label: Label::at(Moment::FIRST),
            tracer: Tracer::new(context, step),
            raise: None,
        }
    }

    #[inline(always)]
    fn now(&self, moment: Moment) -> Now {
        self.upcoming.now(moment, self.watermark)
    }

    /// The next record, signal or unreadable record.
    fn peek(&self) -> Option<Pick> {
        match self.events.front() {
            Some(&(before, pick, _)) if before == self.next => Some(pick),
            _ => self.rest_of_segment().map(|rest| rest.pick(0)),
        }
    }

    /// The next records, as far as they follow each other in one batch.
    #[inline(always)]
    fn rest_of_segment(&self) -> Option<Segment> {
        let whole = self.upcoming.merged.segments.get(self.segment)?;
        let left = self.upcoming.ends[self.segment] - self.next;
        Some(whole.slice(whole.length() - left..whole.length()))
    }

    /// Merges the next elements, and shows the operator the records among them.
    #[inline(never)]
    fn look_ahead(&mut self, until: &Label) {
        let most = self.operator.lookahead().min(self.keys.keys_at_once());
        let Self { inbox, upcoming, channels, events, segments, .. } = self;
        let Upcoming { merged, ends, watermarks, .. } = upcoming;
        (self.next, self.segment) = (0, 0);
        ends.clear();
        watermarks.clear();
        watermarks.push((0, self.watermark, self.last_moment));
        let mut records = 0;
        while records == 0 && events.is_empty() && inbox.take(until, most, merged) > 0 {
            segments.clear();
            for &segment in &merged.segments {
                let mut start = 0;
                let is_event = |element: &Element| element.is_signal() || element.is_unreadable;
                for part in merged.run(segment).elements.split(is_event) {
                    let end = start + part.len();
                    if start < end {
                        records += part.len();
                        segments.push(segment.slice(start..end));
                        ends.push(records);
                    }
                    start = end + 1;
                    if end < segment.length()
                        && let Some(event) = Event::of(merged, segment.pick(end), channels)
                    {
                        if let Event::Time(TimeChange { watermark: Some(watermark), .. }) = event {
                            watermarks.push((
                                records,
                                watermark,
                                merged.element(segment.pick(end)).moment,
                            ));
                        }
                        events.push_back((records, segment.pick(end), event));
                    }
                }
            }
            std::mem::swap(segments, &mut merged.segments);
        }
        if records > 0 {
            self.prefetch_keys();
            self.operator.prepare(&mut self.keys, &self.upcoming);
        }
    }

    #[inline(never)]
    fn prefetch_keys(&mut self) {
        if Self::IS_KEYED {
            self.keys.prefetch(|| self.upcoming.runs(0..self.upcoming.len()).map(Run::keys));
        }
    }

    /// Moves keys to disk if memory is short. The operator must have nothing more to emit.
    #[inline(never)]
    fn maintain_keys(&mut self) -> Result<(), StateError> {
        self.timers_until_maintenance =
            self.keys.keys_at_once().min(MOST_TIMERS_BETWEEN_MAINTENANCE);
        let has_records = self.rest_of_segment().is_some();
        if Self::IS_KEYED
            && let bytes @ 1.. = self.keys.maintain(has_records || !self.tasks.is_empty())?
        {
            self.operator.release_slots(&mut self.keys);
            self.keys.spill(bytes)?;
            if has_records {
                self.prefetch_keys();
            }
        }
        Ok(())
    }

    /// Queues the processing-time timers that are due before the next element, if there are any.
    #[inline]
    fn queue_clock_timers(&mut self, until: &Label) -> bool {
        let Some(wake) = self.next_wake() else { return false };
        let (last, merged) = (self.last_moment, &self.upcoming.merged);
        let at_its_time = match self.upcoming.wall_clock {
            None => Moment::new(wake.0.max(last.rank), Phase::Timers, 0, 0),
            Some(clock) if wake <= clock => Moment::new(i64::MIN, Phase::Timers, 0, 0),
            Some(_) => return false,
        };
        let next = self.peek();
        if at_its_time > next.map_or(until.moment, |pick| merged.element(pick).moment) {
            return false;
        }
        // One that was registered in the past follows the moment that registered it.
        let under = if at_its_time >= last {
            Label::at(at_its_time)
        } else {
            Label::at(last).with_afterwards()
        };
        let under = under.with_number(self.out.step as u64);
        if !next.map_or(under < *until, |pick| merged.compare(pick, &under).is_gt()) {
            return false;
        }
        self.last_moment = under.moment;
        let now = self.now(under.moment);
        self.tasks.push_back(Task::Fire {
            under,
            domain: Domain::Processing,
            limit: now.clock,
            now,
        });
        true
    }

    /// Processes the records of a segment, or stops sooner if something else needs doing first.
    #[inline(never)]
    fn process_records(&mut self, segment: Segment, bounds: &Bounds) -> Result<(), Box<Fault>> {
        let (merged, most_state) = (&self.upcoming.merged, bounds.most_state());
        let most_output = bounds.output_bytes.min(self.out.output.most_bytes());
        let (run, mut done) = (merged.run(segment), 0);
        let result = loop {
            // A timer on the clock can come due between any two records.
            let rest = run.slice(done..segment.length());
            if self.keys.next_wake(Domain::Processing).is_none()
                && let count @ 1.. = self.operator.process_run(
                    &mut self.keys,
                    (self.next + done, rest),
                    self.watermark,
                )
            {
                if let Some(tracer) = &mut self.tracer {
                    let late = self.out.output.count(Port::LATE);
                    for row in rest.slice(0..count).rows() {
                        tracer.row(
                            row,
                            self.upcoming.now(row.element.moment, self.watermark),
                            late,
                        );
                    }
                }
                done += count;
                if self.keys.bytes() > most_state {
                    self.out.output.begin_with(merged, segment.pick(done - 1));
                    break Ok(());
                } else if done == segment.length() {
                    break Ok(());
                }
            }
            let (row, pick) = (run.row(done), segment.pick(done));
            let (now, index) =
                (self.upcoming.now(row.element.moment, self.watermark), self.next + done);
            let mut out = Collector::for_record(&mut self.out.output, &*self.log, merged, pick);
            let result =
                self.operator.process(&mut self.keys, (&self.upcoming, index, row), now, &mut out);
            done += 1;
            let needs_label =
                result.is_err() || self.operator.has_more() || self.keys.bytes() > most_state;
            if needs_label {
                out.output();
            }
            if let Some(tracer) = &mut self.tracer {
                tracer.row(row, now, self.out.output.count(Port::LATE));
            }
            if needs_label
                || done == segment.length()
                || self.keys.next_wake(Domain::Processing).is_some()
                || self.out.output.bytes() > most_output
                || bounds.stop.is_some_and(|(control, _)| control.is_stopping())
            {
                break result;
            }
        };
        self.last_moment = run.elements[done - 1].moment;
        self.next += done;
        if run.side != Side::Broadcast || !self.keys.is_replica() {
            self.taken += done as u64;
        }
        self.segment += usize::from(done == segment.length());
        if result.is_ok() && self.keys.bytes() <= most_state {
            return Ok(());
        }
        self.conclude_record(segment.pick(done - 1), result, bounds)
    }

    #[cold]
    fn conclude_record(
        &mut self,
        pick: Pick,
        result: Result<(), Failure>,
        bounds: &Bounds,
    ) -> Result<(), Box<Fault>> {
        let row = self.upcoming.merged.row(pick);
        let bytes = row.encode();
        let record = Record { bytes: &bytes, ..row.record() };
        conclude(result, self.keys.bytes(), bounds, Subject::Record(&record), &mut self.out)
    }

    fn handle_event(
        &mut self,
        pick: Pick,
        event: Event,
        bounds: &Bounds,
    ) -> Result<(), Box<Fault>> {
        self.out.output.begin_with(&self.upcoming.merged, pick);
        self.last_moment = self.out.output.cause.moment;
        match event {
            Event::Time(change) => {
                self.handle_time(change);
                Ok(())
            }
            Event::UnreadableRecord => {
                self.taken += 1;
                let cause = self.upcoming.merged.row(pick).cause().unwrap_or_default();
                self.conclude_record(pick, Err(Failure::Bad(cause.into())), bounds)
            }
        }
    }

    fn handle_time(&mut self, change: TimeChange) {
        let input_ended = change.status == Some(Signal::End);
        let before = Now { input_ended, ..self.now(self.last_moment) };
        self.watermark = change.watermark.unwrap_or(self.watermark);
        if let (Some(tracer), Some(watermark)) = (&mut self.tracer, change.watermark) {
            tracer.risen(self.last_moment, Now { watermark, ..before });
        }
        let wake = self.keys.next_wake(Domain::Event).filter(|_| change.watermark.is_some());
        if !input_ended && wake.is_none_or(|wake| !self.watermark.has_reached(wake)) {
            self.out.output.cause.push_number(SIGNALS);
            return self.pass_on(change);
        }
        let under = |part| self.out.output.cause.clone().with_number(part);
        if input_ended {
            self.has_ended = true;
            let (domain, limit) = (Domain::Processing, Timestamp::MAX);
            self.tasks.push_back(Task::Fire {
                under: under(PROCESSING_TIMERS),
                domain,
                limit,
                now: before,
            });
        }
        let (now, limit) =
            (Now { watermark: self.watermark, ..before }, Timestamp(self.watermark.0));
        self.tasks.push_back(Task::Fire {
            under: under(EVENT_TIMERS),
            domain: Domain::Event,
            limit,
            now,
        });
        self.tasks.push_back(Task::PassOn { under: under(SIGNALS), change });
    }

    /// `None` unless its watermark was to be raised before `until`.
    #[cold]
    fn begin_raise(&mut self, until: &Label) -> Option<()> {
        let (at, to) = self.raise.take_if(|(at, _)| *at < *until)?;
        (to > self.watermark).then(|| {
            self.channels.merge.resume_at(to);
            (self.last_moment, self.out.output.cause) = (at.moment, at);
            self.out.output.begin();
            self.handle_time(TimeChange { watermark: Some(to), status: None });
        })
    }

    fn pass_on(&mut self, change: TimeChange) {
        let lag = self.operator.watermark_lag();
        let watermark = change.watermark.map(|watermark| watermark.behind_by(lag));
        TimeChange { watermark, ..change }
            .signals()
            .for_each(|signal| self.out.output.signal(signal));
    }

    /// Fires the next timer of the first task, or else finishes that task.
    #[inline(never)]
    fn fire_timer(&mut self, bounds: &Bounds) -> Result<(), Box<Fault>> {
        let due = match self.tasks.front() {
            Some(&Task::Fire { ref under, domain, limit, now }) => self
                .keys
                .next_due(domain, limit)
                .map(|(time, slot)| (under, Wake { slot, domain, time, now })),
            _ => None,
        };
        let Some((under, wake @ Wake { slot, domain, time, now })) = due else {
            if let Some(Task::PassOn { under, change }) = self.tasks.pop_front() {
                self.out.output.cause = under;
                self.out.output.begin();
                self.pass_on(change);
            }
            return Ok(());
        };
        let (label, key, output) =
            (&mut self.timer_label, self.keys.key(slot), &mut self.out.output);
        label.set_to_timer(under, time, key);
        let key_place = label.path.len() - 1 - key.len()..label.path.len() - 1;
        // A key fires again under one label if its timer sets one that is no later.
        if *label != output.cause {
            std::mem::swap(label, &mut output.cause);
            output.begin();
        }
        if let (Some(observer), Domain::Event) = (&self.out.context.options().observer, domain) {
            observer.woken(self.out.step, time, now);
        }
        let emitted = output.emitted();
        let result =
            self.operator.on_timer(&mut self.keys, wake, &mut Collector::new(output, &*self.log));
        // A key may also wake for nothing, or only to drop its state.
        let has_fired = output.emitted() > emitted || self.operator.has_more();
        if let (Some(tracer), Domain::Event, true) = (&mut self.tracer, domain, has_fired) {
            tracer.fired(time, self.last_moment, now);
        }
        if result.is_ok() && self.keys.bytes() <= bounds.most_state() {
            return Ok(());
        }
        let key = output.cause.path[key_place].to_vec();
        conclude(
            result,
            self.keys.bytes(),
            bounds,
            Subject::Timer { domain, time, key: &key },
            &mut self.out,
        )
    }

    fn emit_more(&mut self) -> Result<(), Box<Fault>> {
        let emitted =
            self.operator.emit_more(&mut Collector::new(&mut self.out.output, &*self.log));
        emitted.or_else(|failed| {
            let FailedEvent { ref key, ref work, failure } = *failed;
            let subject = match *work {
                FailedWork::Firing(window) => Subject::Window { window, key },
                FailedWork::HeldRecord(time, ref bytes) => Subject::Held { time, key, bytes },
            };
            fault::handle(failure, subject, &mut self.out)
        })
    }

    /// Does the next small piece of work. The error is why the stage stops.
    #[inline(always)]
    fn advance(&mut self, bounds: &Bounds) -> Result<(), Stopped> {
        if self.operator.has_more() {
            return self.emit_more().map_err(Stopped::Failed);
        }
        if !self.tasks.is_empty() {
            match self.timers_until_maintenance.checked_sub(1) {
                Some(left) => self.timers_until_maintenance = left,
                None => self.maintain_keys().map_err(Stopped::Broken)?,
            }
            return self.fire_timer(bounds).map_err(Stopped::Failed);
        }
        if self.peek().is_none() {
            self.maintain_keys().map_err(Stopped::Broken)?;
            self.look_ahead(bounds.until);
        }
        if self.queue_clock_timers(bounds.until) {
            return Ok(());
        }
        let handled = match self.events.pop_front_if(|(before, ..)| *before == self.next) {
            Some((_, pick, event)) => self.handle_event(pick, event, bounds),
            None if let Some(rest) = self.rest_of_segment() => self.process_records(rest, bounds),
            None => return self.begin_raise(bounds.until).ok_or(Stopped::Reached),
        };
        handled.map_err(Stopped::Failed)
    }

    fn run_until_stopped(&mut self, bounds: &Bounds) -> Stopped {
        let (mut pieces, mut yielded_at) = (0, self.taken);
        while self.out.output.bytes() < bounds.output_bytes && !self.out.output.has_overflowed() {
            pieces += 1;
            if self.taken + pieces >= yielded_at + WORK_BETWEEN_YIELDS {
                yielded_at = self.taken + pieces;
                plimsoll_shares::give_way();
            }
            if bounds.stop.is_some_and(|(stop, from)| stop.is_stopping() && Instant::now() >= from)
            {
                return Stopped::Interrupted;
            }
            if let Err(stopped) = self.advance(bounds) {
                return stopped;
            }
        }
        Stopped::Paused(self.out.output.next_label())
    }
}

/// For a record or timer that has failed, or has made the step's state too large.
#[cold]
fn conclude(
    result: Result<(), Failure>,
    state_bytes: usize,
    bounds: &Bounds,
    subject: Subject,
    out: &mut StepOutput,
) -> Result<(), Box<Fault>> {
    let cause = match (result, bounds.state_bytes, out.context.plan().limits.state) {
        (Err(failure), ..) => return fault::handle(failure, subject, out),
        _ if state_bytes <= bounds.most_state() => return Ok(()),
        (_, Some((_, Some(ceiling))), _) => ceiling.advice(),
        (_, _, Some(limit)) => {
            format!(
                "the job passed the `state` limit of {limit}; raise it under [limits] if it needs more"
            )
        }
        _ => return Ok(()),
    };
    Err(fault::fail(&cause, subject, out))
}

impl<O: Operator> Stage for Driver<O> {
    fn inbox(&mut self) -> &mut Inbox {
        &mut self.inbox
    }

    fn output(&mut self) -> &mut StepOutput {
        &mut self.out
    }

    fn channels(&mut self) -> &mut Channels {
        &mut self.channels
    }

    fn begin_partition(&mut self, merge: &mut WatermarkMerge, wall_clock: Timestamp) {
        self.watermark = merge.current();
        self.upcoming.wall_clock = self.upcoming.wall_clock.and(Some(wall_clock));
        std::mem::swap(&mut self.channels.merge, merge);
    }

    fn end_partition(&mut self, merge: &mut WatermarkMerge) {
        std::mem::swap(&mut self.channels.merge, merge);
        self.events.clear();
        self.inbox.clear();
        self.upcoming.merged.clear();
        self.upcoming.ends.clear();
        (self.next, self.segment) = (0, 0);
    }

    fn begin_round(&mut self, wall_clock: Timestamp) {
        if let Some(clock) = &mut self.upcoming.wall_clock {
            (*clock, self.last_moment) = (wall_clock, Moment::FIRST);
            self.out.output.cause = Label::at(Moment::FIRST);
        }
    }

    fn run(&mut self, bounds: &Bounds) -> Stopped {
        let stopped = self
            .broken
            .clone()
            .map_or_else(|| StateError::catch(|| self.run_until_stopped(bounds)), Err);
        match stopped {
            Err(error) | Ok(Stopped::Broken(error)) => {
                Stopped::Broken(self.broken.insert(error).clone())
            }
            Ok(stopped) => stopped,
        }
    }

    fn maintain(&mut self) -> Result<(), StateError> {
        if self.broken.is_none() && !self.operator.has_more() {
            self.broken = StateError::catch(|| self.maintain_keys()).flatten().err();
        }
        self.broken.clone().map_or(Ok(()), Err)
    }

    #[inline]
    fn next_wake(&self) -> Option<Timestamp> {
        self.keys.next_wake(Domain::Processing).filter(|_| !self.has_ended)
    }

    fn raise_watermark(&mut self, at: Label, to: Watermark) {
        self.raise = Some((at, to));
    }

    fn state_bytes(&self) -> usize {
        self.keys.bytes()
    }

    fn report(&mut self) -> StateStats {
        self.tracer.iter_mut().for_each(|tracer| tracer.flush());
        let pending = StateError::catch(|| {
            if self.broken.is_none() && self.tasks.is_empty() {
                self.keys.load_soonest();
            }
            self.operator.pending(&self.keys, self.now(self.last_moment))
        });
        let pending = pending.inspect_err(|error| self.broken = Some(error.clone())).ok().flatten();
        StateStats { state_bytes: self.state_bytes(), storage: self.keys.storage(), pending }
    }

    fn counts(&self) -> StepCounts {
        self.out.counts(self.taken)
    }

    fn forget_counts(&mut self) {
        self.taken = 0;
        self.out.output.forget_counts();
    }

    fn keys(&mut self) -> Option<&mut dyn KeyedState> {
        Self::IS_KEYED.then_some(&mut self.keys)
    }
}
