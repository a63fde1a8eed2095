//! Drives an operator: hands it records in order, moves its time, fires what is due, and labels the
//! results. It can pause between any two of those.

use std::collections::VecDeque;
use std::time::Instant;

use plimsoll_core::watermark::{Signal, TimeChange, WatermarkMerge};
use plimsoll_core::window::FailedFiring;
use plimsoll_core::{
    Capture, Domain, Failure, LiveKeys, Now, Operator, StoredKey, Timestamp, Unreadable, Watermark,
};
use plimsoll_plan::Clock;

use crate::StepCounts;
use crate::context::Origins;
use crate::fault::{self, Fault, Subject};
use crate::monitor::{Holdings, Tracer};
use crate::stage::{Bounds, Stage, Stopped};
use crate::stream::{Channels, Content, Inbox, Label, Moment, Outlets, Phase, Pick};

/// How many rows are merged at a time for an operator that has no wish of its own.
const USUAL_LOOKAHEAD: usize = 256;

/// How many pieces of work it does before it looks whether another tenant is waiting.
const PIECES_PER_TURN: u32 = 256;

/// What a change of time sets off, in order. Each is a part of the results' labels.
const PROCESSING_TIMERS: u64 = 0;
const EVENT_TIMERS: u64 = 1;
const SIGNALS: u64 = 2;

pub(super) struct Driver<O> {
    operator: O,
    step: usize,
    inbox: Inbox,
    outlets: Outlets,
    channels: Channels,
    /// Records, and the signals that change the operator's time. Those before `next` have been handled.
    picks: Vec<Pick>,
    next: usize,
    /// What those signals change.
    changes: VecDeque<TimeChange>,
    tasks: VecDeque<Task>,
    may_emit_more: bool,
    clock: Clock,
    wall_clock: Timestamp,
    watermark: Watermark,
    last_moment: Moment,
    has_ended: bool,
    taken: u64,
    timer_label: Label,
    tracer: Option<Box<Tracer>>,
}

enum Task {
    Fire { under: Label, domain: Domain, limit: Timestamp, now: Now },
    PassOn { under: Label, change: TimeChange },
}

/// Takes the signal in, and notes what it changes, if anything.
#[inline(never)]
fn changes_time(
    inbox: &Inbox,
    pick: Pick,
    channels: &mut Channels,
    changes: &mut VecDeque<TimeChange>,
) -> bool {
    let row = inbox.row(pick);
    let change = row.signal().map(|signal| channels.handle(inbox.input(pick), row.moment, signal));
    change
        .filter(|change| *change != TimeChange::default())
        .map(|change| changes.push_back(change))
        .is_some()
}

impl<O: Operator> Driver<O> {
    pub fn new(Origins { context, resume }: Origins, step: usize, operator: O) -> Self {
        let (planned, clock) = (&context.plan().steps[step], context.plan().clock);
        let time = resume.and_then(|resume| resume.step(planned)?.time.as_ref());
        let channels = Channels::new(context, &planned.inputs, !planned.per_partition, time);
        let rank = resume.and_then(|resume| resume.replay_clock()).unwrap_or(Timestamp::MIN).0;
        Self {
            operator,
            step,
            watermark: channels.merge.current(),
            channels,
            inbox: Inbox::new(context.wiring().inlets(step)),
            outlets: Outlets::new(context, step),
            picks: Vec::new(),
            next: 0,
            changes: VecDeque::new(),
            tasks: VecDeque::new(),
            may_emit_more: false,
            clock,
            wall_clock: Timestamp::MIN,
            last_moment: Moment::new(rank, Phase::Tick, 0, 0),
            has_ended: false,
            taken: 0,
            timer_label: Label::at(Moment::FIRST),
            tracer: Tracer::new(context, step),
        }
    }

    #[inline]
    fn now(&self, moment: Moment) -> Now {
        let clock =
            if self.clock == Clock::Replay { Timestamp(moment.rank) } else { self.wall_clock };
        Now { watermark: self.watermark, clock, input_ended: false }
    }

    /// Merges the next rows, and shows the operator the records among them.
    #[inline(never)]
    fn look_ahead(&mut self, until: &Label) {
        let foresight = self.operator.foresight();
        let Self { inbox, picks, channels, changes, .. } = self;
        self.next = 0;
        loop {
            inbox.take(until, if foresight > 0 { foresight } else { USUAL_LOOKAHEAD }, picks);
            if picks.is_empty() {
                return;
            }
            picks.retain(|&pick| {
                !inbox.row(pick).is_signal() || changes_time(inbox, pick, channels, changes)
            });
            if !picks.is_empty() {
                break;
            }
        }
        self.operator.warm(self.picks.iter().map(|&pick| {
            let (batch, row) = self.inbox.in_batch(pick);
            batch.group(row)
        }));
        if foresight > 0 {
            let (mut watermark, mut changes) = (self.watermark, self.changes.iter());
            let mut records = Vec::with_capacity(self.picks.len());
            for &pick in &self.picks {
                match self.inbox.content(pick) {
                    Content::Record(record) => records
                        .push((record, Now { watermark, ..self.now(self.inbox.row(pick).moment) })),
                    Content::Signal(_) => {
                        watermark =
                            changes.next().and_then(|change| change.watermark).unwrap_or(watermark)
                    }
                    Content::Unreadable(_) => {}
                }
            }
            self.operator.foresee(&records);
        }
    }

    /// Hands over the next records for as long as they only change state, and so need no labels. `false` if none did.
    #[inline(always)]
    fn absorb(&mut self) -> bool {
        let first = self.next;
        if self.next_wake().is_some() {
            return false;
        }
        while let Some((batch, row)) =
            self.picks.get(self.next).map(|&pick| self.inbox.in_batch(pick))
            && let Some(record) = batch.brief(row)
            && self.operator.absorb(self.next, &record, self.watermark).is_some()
        {
            let now = self.now(row.moment);
            self.tracer.iter_mut().for_each(|tracer| {
                tracer.on_time(record.timestamp.unwrap_or_default(), row.moment, now)
            });
            self.next += 1;
        }
        self.taken += (self.next - first) as u64;
        if self.next > first {
            self.last_moment = self.inbox.row(self.picks[self.next - 1]).moment;
        }
        self.next > first
    }

    /// Queues the processing-time timers that are due before the next event, if there are any.
    #[inline]
    fn queue_clock_timers(&mut self, until: &Label) -> bool {
        let Some(wake) = self.next_wake() else { return false };
        let last = self.last_moment;
        let at_its_time = match self.clock {
            Clock::Replay => Moment::new(wake.0.max(last.rank), Phase::Timers, 0, 0),
            Clock::Wall if wake <= self.wall_clock => Moment::new(i64::MIN, Phase::Timers, 0, 0),
            Clock::Wall => return false,
        };
        let next = self.picks.get(self.next).copied();
        if at_its_time > next.map_or(until.moment, |pick| self.inbox.row(pick).moment) {
            return false;
        }
        // One that was registered in the past follows the moment that registered it.
        let under = if at_its_time >= last {
            Label::at(at_its_time)
        } else {
            Label::at(last).with_afterwards()
        };
        let under = under.with_number(self.step as u64);
        if !next.map_or(under < *until, |pick| self.inbox.compare(pick, &under).is_gt()) {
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

    #[inline]
    fn handle_record(&mut self, pick: Pick, bounds: &Bounds) -> Result<(), Box<Fault>> {
        self.taken += 1;
        let now = self.now(self.last_moment);
        let content = self.inbox.content(pick);
        let (Content::Record(record) | Content::Unreadable(record)) = &content else {
            return Ok(());
        };
        self.outlets.attribute_to(record);
        let result = match content {
            Content::Record(_) => self.operator.handle_record(record, now, &mut self.outlets),
            _ => Err(Failure::Bad(String::from_utf8_lossy(record.values).into())),
        };
        if let Some(tracer) = &mut self.tracer {
            tracer.record(record, self.last_moment, now, self.outlets.late());
        }
        self.may_emit_more = true;
        match result {
            Ok(()) => self.check_state(bounds, Subject::Record(record)),
            Err(failure) => fault::handle(failure, Subject::Record(record), &mut self.outlets),
        }
    }

    #[inline]
    fn check_state(&self, bounds: &Bounds, subject: Subject) -> Result<(), Box<Fault>> {
        let cause = match (bounds.state_bytes, self.outlets.step().0.plan().limits.state) {
            (Some((allowed, _)), _) if self.operator.state_bytes() <= allowed => return Ok(()),
            (Some((_, Some(ceiling))), _) => ceiling.advice(),
            (Some(_), Some(limit)) => format!(
                "the job passed the `state` limit of {limit}; raise it under [limits] if it needs more"
            ),
            _ => return Ok(()),
        };
        Err(fault::fail(&cause, subject, &self.outlets))
    }

    fn handle_time(&mut self, change: TimeChange) {
        let input_ended = change.status == Some(Signal::End);
        let before = Now { input_ended, ..self.now(self.last_moment) };
        self.watermark = change.watermark.unwrap_or(self.watermark);
        if let (Some(tracer), Some(watermark)) = (&mut self.tracer, change.watermark) {
            tracer.risen(self.last_moment, Now { watermark, ..before });
        }
        let wake = self.operator.next_wake(Domain::Event).filter(|_| change.watermark.is_some());
        if !input_ended && wake.is_none_or(|wake| !self.watermark.has_reached(wake)) {
            self.outlets.cause.push_number(SIGNALS);
            return self.pass_on(change);
        }
        let under = |part| self.outlets.cause.clone().with_number(part);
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

    fn pass_on(&mut self, change: TimeChange) {
        let lag = self.operator.watermark_lag();
        let watermark = change.watermark.map(|watermark| watermark.behind_by(lag));
        TimeChange { watermark, ..change }.signals().for_each(|signal| self.outlets.signal(signal));
    }

    /// Does a bounded part of a task, and puts it back unless it is done.
    fn work_on(&mut self, task: Task, bounds: &Bounds) -> Result<(), Box<Fault>> {
        let (under, domain, limit, now) = match task {
            Task::Fire { under, domain, limit, now } => (under, domain, limit, now),
            Task::PassOn { under, change } => {
                self.outlets.cause = under;
                self.outlets.begin();
                self.pass_on(change);
                return Ok(());
            }
        };
        let Some((time, key)) = self.operator.next_due(domain, limit) else {
            return Ok(());
        };
        let label = &mut self.timer_label;
        label.moment = under.moment;
        label.path.clone_from(&under.path);
        label.push_timer(time, key);
        let key_place = label.path.len() - 1 - key.len()..label.path.len() - 1;
        // A key fires again under one label if its timer sets one that is no later.
        if *label != self.outlets.cause {
            self.outlets.cause.moment = label.moment;
            self.outlets.cause.path.clone_from(&label.path);
            self.outlets.begin();
        }
        self.tasks.push_front(Task::Fire { under, domain, limit, now });
        self.may_emit_more = true;
        if let (Some(observer), Domain::Event) = (&self.outlets.step().0.options().observer, domain)
        {
            observer.woken(self.step, time, now);
        }
        let emitted = self.outlets.emitted();
        let result = self.operator.fire(domain, now, &mut self.outlets);
        // A key may also wake for nothing, or only to drop its state.
        let has_fired = self.outlets.emitted() > emitted || self.operator.has_more();
        if let (Some(tracer), Domain::Event, true) = (&mut self.tracer, domain, has_fired) {
            tracer.fired(time, self.last_moment, now);
        }
        let subject = Subject::Timer { domain, time, key: &self.timer_label.path[key_place] };
        match result {
            Ok(()) => self.check_state(bounds, subject),
            Err(failure) => fault::handle(failure, subject, &mut self.outlets),
        }
    }

    /// Does the next small piece of work. `false` if there is none before `bounds.until`.
    #[inline]
    fn advance(&mut self, bounds: &Bounds) -> Result<bool, Box<Fault>> {
        if self.may_emit_more {
            match self.operator.emit_more(&mut self.outlets).map_err(|failed| *failed) {
                Ok(false) => {}
                Ok(true) => return Ok(true),
                Err(FailedFiring { key, window, failure }) => {
                    let subject = Subject::Window { window, key: &key };
                    return fault::handle(failure, subject, &mut self.outlets).map(|()| true);
                }
            }
        }
        self.may_emit_more = false;
        if let Some(task) = self.tasks.pop_front() {
            return self.work_on(task, bounds).map(|()| true);
        }
        if self.next == self.picks.len() {
            self.look_ahead(bounds.until);
        }
        if self.absorb() && self.next == self.picks.len() {
            return Ok(true);
        }
        if self.queue_clock_timers(bounds.until) {
            return Ok(true);
        }
        let Some(&pick) = self.picks.get(self.next) else { return Ok(false) };
        self.next += 1;
        let change = self.changes.pop_front_if(|_| self.inbox.row(pick).is_signal());
        self.inbox.copy_label(pick, &mut self.outlets.cause);
        self.outlets.begin();
        self.last_moment = self.outlets.cause.moment;
        match change {
            Some(change) => self.handle_time(change),
            None => self.handle_record(pick, bounds)?,
        }
        Ok(true)
    }
}

impl<O: Operator> Stage for Driver<O> {
    fn inbox(&mut self) -> &mut Inbox {
        &mut self.inbox
    }

    fn outlets(&mut self) -> &mut Outlets {
        &mut self.outlets
    }

    fn channels(&mut self) -> &mut Channels {
        &mut self.channels
    }

    fn begin_partition(&mut self, merge: &mut WatermarkMerge, wall_clock: Timestamp) {
        (self.watermark, self.wall_clock) = (merge.current(), wall_clock);
        std::mem::swap(&mut self.channels.merge, merge);
    }

    fn end_partition(&mut self, merge: &mut WatermarkMerge) {
        std::mem::swap(&mut self.channels.merge, merge);
        self.changes.clear();
        self.inbox.take(&Label::at(Moment::LAST), usize::MAX, &mut self.picks);
        self.next = self.picks.len();
    }

    fn begin_round(&mut self, wall_clock: Timestamp) {
        if self.clock == Clock::Wall {
            (self.wall_clock, self.last_moment) = (wall_clock, Moment::FIRST);
            self.outlets.cause = Label::at(Moment::FIRST);
        }
    }

    fn run(&mut self, bounds: &Bounds) -> Stopped {
        let mut pieces = 0_u32;
        while self.outlets.bytes() < bounds.output_bytes {
            pieces = pieces.wrapping_add(1);
            if pieces.is_multiple_of(PIECES_PER_TURN) {
                plimsoll_shares::give_way();
            }
            if bounds.stop.is_some_and(|(stop, from)| stop.is_stopping() && Instant::now() >= from)
            {
                return Stopped::Interrupted;
            }
            match self.advance(bounds) {
                Ok(true) => {}
                Ok(false) => return Stopped::Reached,
                Err(fault) => return Stopped::Failed(fault),
            }
        }
        Stopped::Paused(self.outlets.next_label())
    }

    #[inline]
    fn next_wake(&self) -> Option<Timestamp> {
        self.operator.next_wake(Domain::Processing).filter(|_| !self.has_ended)
    }

    fn state_bytes(&self) -> usize {
        self.operator.state_bytes()
    }

    fn report(&mut self) -> Holdings {
        self.tracer.iter_mut().for_each(|tracer| tracer.flush());
        Holdings {
            state_bytes: self.state_bytes(),
            pending: self.operator.pending(self.now(self.last_moment)),
        }
    }

    fn counts(&self) -> StepCounts {
        self.outlets.counts(self.taken)
    }

    fn forget_counts(&mut self) {
        self.taken = 0;
        self.outlets.forget_counts();
    }

    fn keys(&mut self) -> Option<&mut dyn Capture> {
        self.operator.keys()
    }

    fn restore(&mut self, stored: &StoredKey) -> Result<(), Unreadable> {
        self.operator.restore(stored)
    }

    fn hand_over(&mut self) -> Option<LiveKeys> {
        self.operator.hand_over()
    }

    fn take_over(&mut self, keys: LiveKeys) -> Result<(), Unreadable> {
        self.operator.take_over(keys)
    }
}
