//! One worker's loop.
//!
//! Work goes in rounds. In each, the workers read their partitions and agree on a *cut*: the label
//! before which all input is known. Then each step in turn handles its input up to the cut and
//! hands on its output. Between two rounds, every step has seen exactly what comes before the cut.

mod shadow;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use plimsoll_batch::{Batch, Label, Moment};
use plimsoll_plan::Clock;
use plimsoll_shares::{Claim, Exceeded, lock};
use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Capture, Directive, Resume, Schedule, WorkerSnapshot};
use crate::clock::WallClock;
use crate::context::{Context, OpenContext};
use crate::control::STOP_PATIENCE;
use crate::fault::Fault;
use crate::figures::Totals;
use crate::inquiries::Mailbox;
use crate::mesh::{Mesh, PeerLost};
use crate::monitor::{STATS_PERIOD, WorkerStats};
use crate::partitions::{Partitions, Reading};
use crate::shadow::{ResultObserver, Round};
use crate::sinks::{CheckpointUrgency, CutReason, Sinks};
use crate::stage::{Inbound, Stages};
use crate::stream::RoutedBatch;
use crate::{Ending, StepCounts};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Message {
    /// Each with the node and the input that it is for.
    batches: Vec<(usize, usize, Arc<Batch>)>,
    status: Status,
}

/// What a worker tells all others with each exchange. Merged, it is what they have agreed.
#[derive(Clone, Serialize, Deserialize)]
struct Status {
    /// For the partitions, or else for each stage of a level: its output is complete before this.
    frontiers: Vec<Label>,
    fault: Option<Fault>,
    /// The job ends here and now: a sink has stopped, or a stop cannot wait.
    halt: Option<Halt>,
    state_bytes: usize,
    /// These two come with a round's first exchange.
    reading: Option<Reading>,
    order: Directive,
    /// How soon the sinks in the processes after the first need a checkpoint.
    urgency: CheckpointUrgency,
    /// In a shadow, the live job's round that comes next.
    replayed: Option<Arc<Round>>,
    /// In a promotion, the watermarks that steps move up to in this round.
    raises: Vec<(usize, Watermark)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Halt {
    Interrupted,
    /// The first worker of some process knows why.
    ByFirstWorker,
}

impl Status {
    fn at(frontiers: Vec<Label>, fault: Option<Fault>) -> Self {
        Self {
            frontiers,
            fault,
            halt: None,
            state_bytes: 0,
            reading: None,
            order: Directive::GoOn,
            urgency: CheckpointUrgency::None,
            replayed: None,
            raises: Vec::new(),
        }
    }

    fn merge(self, other: Self) -> Self {
        Self {
            frontiers: self
                .frontiers
                .into_iter()
                .zip(other.frontiers)
                .map(|(own, other)| own.min(other))
                .collect(),
            fault: self.fault.into_iter().chain(other.fault).min(),
            halt: self.halt.max(other.halt),
            state_bytes: self.state_bytes + other.state_bytes,
            reading: self.reading.into_iter().chain(other.reading).reduce(Reading::merge),
            order: self.order.max(other.order),
            urgency: self.urgency.min(other.urgency),
            replayed: self.replayed.or(other.replayed),
            raises: self.raises.max(other.raises),
        }
    }
}

pub(crate) struct Report {
    pub ending: Ending,
    pub steps: Vec<(usize, StepCounts)>,
    pub written: u64,
}

struct Worker<'a, 'm> {
    context: &'a Context,
    mesh: &'a mut Mesh<'m, Message>,
    clock: WallClock,
    partitions: Partitions,
    stages: Stages,
    /// The first worker of each process that writes has these, and the first of all has the schedule.
    sinks: Option<Sinks>,
    schedule: Option<Schedule>,
    capture: Option<Capture>,
    /// In a host, for questions about its keys.
    mailbox: Option<Mailbox>,
    /// The first worker has one in a job that has a shadow, and in that shadow.
    observer: Option<ResultObserver>,
    /// For the next round's [`Status`].
    raises: Vec<(usize, Watermark)>,
    /// Why the sinks or the checkpoints have stopped.
    halt: Option<Ending>,
    /// The first fault that is known, which ends the job when everything before it is written.
    fault: Option<Fault>,
    /// Why its keys can no longer be used, if that came out between rounds.
    state_fault: Option<Fault>,
    /// For each step, the label before which its output is complete on all workers.
    frontiers: Vec<Label>,
    cut: Moment,
    /// The clock of the last round.
    round_clock: Timestamp,
    /// The job's state on all workers, as of the last exchange.
    state_bytes: usize,
    /// In a host, this worker's extractors' state as of the last round, and all its state's part of the tenant's.
    extractor_bytes: usize,
    state_claim: Option<Claim>,
    /// For the state that cannot go to disk, which counts towards the tenant's memory.
    pinned_claim: Option<Claim>,
    /// How long this round's steps have run.
    busy: Duration,
    /// When it last posted its statistics.
    reported_at: Instant,
}

pub(crate) fn run(
    context: &Context,
    resume: Option<Arc<Resume>>,
    mesh: &mut Mesh<Message>,
) -> Report {
    let opening = OpenContext { context, resume: resume.as_deref() };
    context.state().wake_with(context.worker, mesh.waker());
    mesh.spins = context.decode_queue().is_some();
    let schedule = (context.worker == 0).then(|| {
        context.control().wake_with(mesh.waker());
        context
            .coordinator()
            .iter()
            .for_each(|coordinator| _ = coordinator.waker.set(mesh.waker()));
        Schedule::new(context)
    });
    let writers =
        (0..context.plan().sinks.len()).map(|sink| context.writers_of(sink)).max().unwrap_or(1);
    let has_sinks = context.worker == context.own_workers().start && context.process() < writers;
    let opened = has_sinks.then(|| Sinks::open(opening, &mesh.waker()));
    let (sinks, halt) =
        opened.transpose().map_or_else(|ending| (None, Some(ending)), |sinks| (sinks, None));
    let _seat = context.hosting().map(|hosting| hosting.resources.cpu.take_seat());
    let (mut partitions, mut stages) =
        (Partitions::new(opening, mesh.waker()), Stages::new(opening));
    if let Err(error) = stages.restore(opening) {
        partitions.fail(&error);
    }
    let resets_watermarks = resume.is_some_and(|resume| resume.options.reset_watermarks);
    let mut worker = Worker {
        context,
        clock: WallClock::default(),
        partitions,
        mailbox: context
            .hosting()
            .map(|own| own.findings.inquiries.mailbox(context.worker, mesh.waker())),
        mesh,
        stages,
        sinks,
        schedule,
        capture: context
            .coordinator()
            .and_then(|coordinator| coordinator.take_sender(context.worker))
            .map(|coordinator| Capture::new(context, coordinator)),
        observer: None,
        raises: Vec::new(),
        halt,
        fault: None,
        state_fault: None,
        frontiers: vec![Label::at(Moment::FIRST); context.plan().steps.len()],
        cut: Moment::FIRST,
        round_clock: Timestamp::MIN,
        state_bytes: 0,
        extractor_bytes: 0,
        state_claim: context.hosting().map(|hosting| hosting.resources.state.claim()),
        pinned_claim: context.hosting().map(|hosting| hosting.resources.memory.claim()),
        busy: Duration::ZERO,
        reported_at: Instant::now(),
    };
    worker.open_shadow(resets_watermarks);
    let work = if context.replay().is_some() { Worker::replay } else { Worker::work };
    let ending = loop {
        if let Err(ending) = work(&mut worker) {
            break ending;
        }
    };
    worker.finish(ending)
}

impl Worker<'_, '_> {
    /// Runs a round, and takes a checkpoint if one is called for. The error is why the job ends.
    fn work(&mut self) -> Result<(), Ending> {
        let order = self.wait_for_work();
        if order == Directive::Checkpoint {
            self.choose_recording(self.context.control().note_order());
        }
        let order = self.round(order, None)?;
        if order != Directive::GoOn && self.cut != Moment::LAST {
            // A second round sends on what was read while the workers waited for each other.
            self.round(Directive::GoOn, None)?;
        }
        if order >= Directive::Stop && self.cut != Moment::LAST && self.partitions.is_recorded() {
            self.meet_shadow()?;
        }
        if let Some(hosting) = self.context.hosting() {
            let totals = self.totals();
            lock(&hosting.findings.all_totals).insert(self.context.worker, totals);
        }
        if self.reported_at.elapsed() >= STATS_PERIOD {
            self.report();
        }
        let is_finished = self.cut == Moment::LAST;
        if order == Directive::GoOn && !is_finished {
            self.advance_capture(false);
            return Ok(());
        }
        self.begin_capture(order, is_finished);
        self.partitions.is_paused = false;
        match order {
            _ if is_finished => Err(Ending::Finished),
            Directive::Stop | Directive::HandOver => Err(Ending::Stopped),
            Directive::GoOn | Directive::Checkpoint => Ok(()),
        }
    }

    /// Returns what any worker has ordered.
    fn round(&mut self, order: Directive, replayed: Option<&Round>) -> Result<Directive, Ending> {
        replayed.inspect(|round| self.partitions.replay(round));
        let before = (self.partitions.rank(), self.partitions.registered());
        while self.partitions.advance() {}
        if self.state_claim.is_some() {
            self.extractor_bytes = self.partitions.state_bytes();
        }
        let (routed, mut frontier, fault) = self.partitions.publish();
        if let (Some(round), None) = (replayed, &fault) {
            frontier = Label::at(round.cut);
        }
        let fault = fault.into_iter().chain(self.state_fault.take()).min();
        let clock = replayed.map_or_else(|| self.clock.now(), |round| round.clock);
        let reading = Some(self.partitions.reading(clock));
        let raises = std::mem::take(&mut self.raises);
        let status = Status { reading, order, raises, ..Status::at(vec![frontier], fault) };
        let Status { mut frontiers, reading, order, raises, .. } = self.exchange(routed, status)?;
        if !raises.is_empty() {
            self.raise_watermarks(&raises, before.0);
        }
        let (frontier, mut reading) = frontiers.pop().zip(reading).ok_or_else(peer_lost)?;
        replayed.inspect(|round| self.partitions.find_as_in(round, &mut reading));
        let now = self.clock.catch_up(reading.wall_clock());
        self.round_clock = now;
        self.partitions.is_paused |= order != Directive::GoOn;
        if let Some(schedule) = &mut self.schedule {
            (schedule.has_news, schedule.has_pipe_backlog) = (true, reading.has_pipe_backlog);
        }
        for (number, partition) in self.partitions.register(&reading) {
            self.stages.add_partition(self.context, number, &partition);
            self.sinks.iter_mut().for_each(|sinks| sinks.add_partition(number, &partition));
        }
        let cut = self.partitions.agree(frontier, &reading);
        self.frontiers.fill(cut.clone());
        self.stages.begin_round(now);
        self.busy = Duration::ZERO;
        loop {
            for level in 0..self.stages.levels().len() {
                self.run_level(level, !raises.is_empty())?;
            }
            let complete = self.frontiers.iter().min().unwrap_or(&cut).clone();
            if let (Some(sinks), None) = (&mut self.sinks, &self.halt) {
                self.halt = sinks.write(&complete, self.observer.as_mut()).err();
            }
            if let Some(fault) = self.fault.take_if(|fault| fault.label <= complete) {
                if let Some(hosting) = self.context.hosting() {
                    *lock(&hosting.findings.culprit) = fault.culprit;
                    hosting.findings.recurs.store(fault.recurs, Ordering::Relaxed);
                }
                return Err(Ending::Failed(fault.message));
            }
            if complete == cut {
                let observed = self.observe_round(cut.moment, before);
                self.halt = self.halt.take().or(observed.err().map(Ending::from));
                self.cut = cut.moment;
                return Ok(order);
            }
            self.stages.forget_pauses(&complete);
        }
    }

    /// Sleeps until there is input, a deadline passes, or another worker starts a round.
    fn wait_for_work(&mut self) -> Directive {
        loop {
            let mut patience = self.partitions.tend();
            let (mut order, mut is_held_up) = (Directive::GoOn, false);
            if let (Some(sinks), None) = (&self.sinks, &self.halt) {
                let failure =
                    self.context.coordinator().and_then(|coordinator| coordinator.failure());
                self.halt = sinks.check().err().or(failure.cloned().map(Ending::Failed));
                if let Some(schedule) = &self.schedule {
                    (order, is_held_up) = (schedule.order(sinks), schedule.is_held_up(sinks));
                    patience = patience.into_iter().chain(schedule.patience(sinks)).min();
                }
            }
            self.state_fault = self.stages.maintain(self.context);
            if let (Some(mailbox), None) = (&mut self.mailbox, &self.state_fault) {
                let has_input = || !is_held_up && self.partitions.has_news();
                mailbox.answer(has_input, |step, key| self.stages.copy_key(step, key));
            }
            let has_work = || self.mesh.is_awaited() || self.partitions.has_news();
            let must_act =
                self.halt.is_some() || self.state_fault.is_some() || order != Directive::GoOn;
            if must_act || (!is_held_up && { has_work }()) {
                return order;
            }
            let deadline =
                self.stages.next_wake().into_iter().chain(self.partitions.next_deadline()).min();
            let deadline =
                deadline.filter(|_| self.context.plan().clock == Clock::Wall && !is_held_up);
            let timeout = deadline.map(|deadline| self.clock.time_until(deadline));
            if timeout == Some(Duration::ZERO) {
                return order;
            }
            let now =
                (self.advance_capture(false) || self.partitions.help()).then_some(Duration::ZERO);
            let timeout = [now, timeout, patience].into_iter().flatten().min();
            match self.context.monitor().filter(|_| now.is_none() && !is_held_up) {
                Some(monitor) => {
                    self.report();
                    monitor.rest(self.context.worker, || self.mesh.wait(timeout));
                }
                None => self.mesh.wait(timeout),
            }
        }
    }

    /// Work that `must_finish` is not given up for a stop.
    fn run_level(&mut self, level: usize, must_finish: bool) -> Result<(), Ending> {
        // What came through a pipe would be lost, as no earlier checkpoint has it.
        let has_piped = self.context.reads_pipes() && self.context.stores_checkpoints();
        let may_give_up = !must_finish && !has_piped;
        let other_state_bytes = self.state_bytes.saturating_sub(self.stages.state_bytes());
        let (mut status, mut steps, mut routed) =
            (Status::at(Vec::new(), None), Vec::new(), Vec::new());
        for index in self.stages.levels()[level].clone() {
            let started = Instant::now();
            let give_up_at = may_give_up.then(|| started + STOP_PATIENCE.saturating_sub(self.busy));
            let inbound = Inbound { frontiers: &self.frontiers, other_state_bytes, give_up_at };
            let ran = self.stages.run(index, self.context, inbound);
            self.busy += started.elapsed();
            for routed_batch in ran.routed {
                match routed_batch.worker == self.context.worker {
                    true => self.deliver(
                        routed_batch.node,
                        routed_batch.input,
                        Arc::new(routed_batch.batch),
                    ),
                    false => routed.push(routed_batch),
                }
            }
            // The level's later stages read only this worker's part of its output.
            self.frontiers[ran.step] = ran.frontier.clone();
            steps.push(ran.step);
            status.frontiers.push(ran.frontier);
            status.fault = status.fault.into_iter().chain(ran.fault).min();
            status.halt = status.halt.max(ran.is_interrupted.then_some(Halt::Interrupted));
        }
        let agreed = self.exchange(routed, status)?.frontiers;
        steps.into_iter().zip(agreed).for_each(|(step, frontier)| self.frontiers[step] = frontier);
        Ok(())
    }

    /// Hands batches to the workers that they are for, and takes in those for this one.
    fn exchange(&mut self, routed: Vec<RoutedBatch>, mut status: Status) -> Result<Status, Ending> {
        status.state_bytes = self.stages.state_bytes() + self.extractor_bytes;
        self.claim_state(&mut status);
        self.note_overflow();
        status.halt = status.halt.max(self.halt.as_ref().map(|_| Halt::ByFirstWorker));
        if let (Some(sinks), None) = (&self.sinks, &self.schedule) {
            status.urgency = sinks.urgency();
        }
        let mut messages = vec![Message { batches: Vec::new(), status }; self.context.workers()];
        for RoutedBatch { worker, node, input, batch } in routed {
            messages[worker].batches.push((node, input, Arc::new(batch)));
        }
        let use_time = || {
            self.partitions.advance()
                || self
                    .capture
                    .as_mut()
                    .is_some_and(|capture| capture.advance(self.stages.each(), false))
                || self.partitions.help()
        };
        let received = self.mesh.exchange(messages, use_time).map_err(|PeerLost| peer_lost())?;
        let statuses = received.into_iter().map(|Message { batches, status }| {
            batches.into_iter().for_each(|(node, input, batch)| self.deliver(node, input, batch));
            status
        });
        let mut agreed = statuses.reduce(Status::merge).ok_or_else(peer_lost)?;
        if agreed.halt.is_some() {
            self.note_overflow();
            return Err(Ending::Interrupted);
        }
        self.fault = self.fault.take().into_iter().chain(agreed.fault.take()).min();
        self.state_bytes = agreed.state_bytes;
        self.schedule.iter_mut().for_each(|schedule| schedule.urgency_elsewhere = agreed.urgency);
        Ok(agreed)
    }

    fn claim_state(&mut self, status: &mut Status) {
        let (Some(claim), Some(pinned)) = (&mut self.state_claim, &mut self.pinned_claim) else {
            return;
        };
        // A step that passes the ceiling names its record. This is for extractors and restores.
        let claimed =
            claim.try_set(status.state_bytes as u64).map_err(Exceeded::advice).and_then(|()| {
                let claimed = pinned.try_set(self.stages.pinned_bytes());
                claimed.map_err(|exceeded| {
                    format!("too much of the job's state cannot go to disk: {}", exceeded.advice())
                })
            });
        if let (Err(cause), None) = (claimed, &status.fault) {
            status.fault =
                status.frontiers.iter().min().map(|label| Fault::new(label.clone(), cause));
        }
    }

    fn note_overflow(&mut self) {
        if let Some(exceeded) = self.context.shared.overflow.get() {
            let cause = format!("too many records are on their way at once: {}", exceeded.advice());
            self.halt.get_or_insert(Ending::Failed(cause));
        }
    }

    fn totals(&mut self) -> Totals {
        let mut counts = self.partitions.counts();
        counts.extend(self.stages.each().map(|(step, stage)| (step, stage.counts())));
        Totals {
            counts,
            watermarks: self.partitions.watermarks().chain(self.stages.watermarks()).collect(),
            written: self.sinks.as_ref().map_or(0, |sinks| sinks.written.iter().sum()),
            state_bytes: self.state_bytes,
        }
    }

    /// Posts its statistics to the monitor, if there is one.
    fn report(&mut self) {
        let Some(monitor) = self.context.monitor() else { return };
        let as_of = self.clock.now();
        let stats = WorkerStats {
            as_of,
            totals: self.totals(),
            holdings: self.stages.each().map(|(step, stage)| (step, stage.report())).collect(),
            partitions: self.partitions.report(as_of),
            written: self.sinks.as_ref().map(|sinks| sinks.written.clone()).unwrap_or_default(),
        };
        monitor.post(self.context.worker, stats);
        self.reported_at = Instant::now();
    }

    fn deliver(&mut self, node: usize, input: usize, batch: Arc<Batch>) {
        let of_sinks = self.sinks.as_mut().map(|sinks| &mut sinks.inbox);
        if let Some(inbox) = self.stages.inbox(node).or(of_sinks) {
            inbox.add(input, batch);
        }
    }

    /// `false` if there is no capture to work on, or if that waits for a file and this does not `wait`.
    fn advance_capture(&mut self, wait: bool) -> bool {
        plimsoll_shares::give_way();
        self.capture.as_mut().is_some_and(|capture| capture.advance(self.stages.each(), wait))
    }

    /// Takes the cut. The keys are written while the job goes on.
    fn begin_capture(&mut self, order: Directive, is_finished: bool) {
        let paused_at = Instant::now();
        while self.advance_capture(true) {}
        let (totals, is_last) = (self.totals(), is_finished || order >= Directive::Stop);
        let mut part = WorkerSnapshot { is_last, is_finished, totals, ..WorkerSnapshot::default() };
        self.save_shadow(order, &mut part);
        let Some(capture) = self.capture.as_mut().filter(|_| self.halt.is_none()) else { return };
        let reason = match order {
            _ if is_finished => CutReason::End,
            Directive::HandOver => CutReason::Handover,
            Directive::Stop => CutReason::Stop,
            _ => CutReason::Checkpoint,
        };
        if let Some(sinks) = &mut self.sinks {
            match sinks.cut(reason) {
                Ok(cuts) => part.sinks = cuts,
                Err(ending) => return self.halt = Some(ending),
            }
            part.set_aside = self.context.shared.set_aside.positions();
            sinks.inbox.note_waiting(&mut part.unmerged);
            self.schedule.iter_mut().for_each(Schedule::note_cut);
        }
        self.partitions.save(&mut part);
        self.stages.save(self.context, &mut part);
        part.live_keys =
            (reason == CutReason::Handover).then(|| self.stages.hand_over(self.context));
        let is_storing = self.context.stores_checkpoints() && part.live_keys.is_none();
        capture.begin(part, self.stages.each().filter(|_| is_storing), paused_at);
        // A small one is then done, and does not wait for a round that may be slow.
        (0..self.stages.len().max(1)).for_each(|_| _ = self.advance_capture(false));
    }

    fn finish(mut self, ending: Ending) -> Report {
        // Its keys are as they were at its cut, whatever has happened since.
        while self.advance_capture(true) {}
        self.report();
        let Totals { counts: steps, written, .. } = self.totals();
        let ending = self.halt.unwrap_or(ending);
        let closing =
            self.sinks.and_then(|sinks| plimsoll_shares::aside(|| sinks.close(&ending)).err());
        let ending = match (ending, closing) {
            (ending @ (Ending::Failed(_) | Ending::Refused(_)), _) | (ending, None) => ending,
            (_, Some(failure)) => failure,
        };
        Report { ending, steps, written }
    }
}

fn peer_lost() -> Ending {
    Ending::Failed("a worker crashed".into())
}
