//! The steps that run once per partition: sources, the maps that follow them, and `timestamps`.
//!
//! A worker has one copy of each step, and lends it the state of the partition whose turn it is.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use plimsoll_connectors::input::Chunk;
use plimsoll_core::watermark::{Signal, WatermarkMerge};
use plimsoll_core::{Failure, Port, Record, Side, Timestamp, Watermark};
use plimsoll_plan::{Clock, Feed, Kind, Plan};
use plimsoll_sandbox::SourceFunction;

use crate::StepCounts;
use crate::context::{Context, Origins};
use crate::fault::{self, Fault, Subject};
use crate::log::printable;
use crate::partitions::lane::{Lane, State};
use crate::partitions::ranking::Rise;
use crate::partitions::timestamps::Timestamps;
use crate::partitions::work::{Turn, Unread, Work};
use crate::stage::{self, Bounds, Stage, Stopped};
use crate::stream::{Batch, Content, Digest, Inbox, Label, Moment, Outlets, Packed};

enum Step {
    Source(Outlets, Option<Box<SourceFunction>>),
    Map(Box<dyn Stage>),
    Timestamps(Box<Timestamps>),
    AfterMerge,
}

pub(super) struct Pipeline {
    context: Context,
    steps: Vec<Step>,
    /// What is waiting to go to the merged steps and the sinks.
    pub packed: Vec<Packed>,
    pub rises: Vec<Rise>,
    pub fault: Option<Fault>,
    /// In a live job, the round that what is read now belongs to.
    pub round: Option<i64>,
    /// Whether a drain has come to the end of a partition.
    pub has_drained: bool,
    /// How many its sources have read.
    pub records: u64,
    /// By step.
    tombstones: Vec<u64>,
}

impl Step {
    fn inbox(&mut self) -> Option<&mut Inbox> {
        match self {
            Self::Map(stage) => Some(stage.inbox()),
            Self::Timestamps(timestamps) => Some(&mut timestamps.inbox),
            Self::Source(..) | Self::AfterMerge => None,
        }
    }

    fn outlets(&mut self) -> Option<&mut Outlets> {
        match self {
            Self::Source(outlets, _) => Some(outlets),
            Self::Map(stage) => Some(stage.outlets()),
            Self::Timestamps(timestamps) => Some(&mut timestamps.outlets),
            Self::AfterMerge => None,
        }
    }
}

impl Pipeline {
    pub fn new(context: &Context) -> Self {
        let steps = context.plan().steps.iter().enumerate().map(|(index, step)| match &step.kind {
            _ if !step.per_partition => Step::AfterMerge,
            Kind::Source(_) => Step::Source(
                Outlets::new(context, index),
                context.guest(index).map(SourceFunction::new).map(Box::new),
            ),
            Kind::Timestamps(rules) => {
                Step::Timestamps(Box::new(Timestamps::new(context, index, rules)))
            }
            _ => stage::build(Origins { context, resume: None }, index)
                .map_or(Step::AfterMerge, Step::Map),
        });
        Self {
            context: context.clone(),
            steps: steps.collect(),
            packed: Vec::new(),
            rises: Vec::new(),
            fault: None,
            round: context.plan().is_live.then_some(0),
            has_drained: false,
            records: 0,
            tombstones: vec![0; context.plan().steps.len()],
        }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn plan(&self) -> &Plan {
        self.context.plan()
    }

    pub fn lane(&self, partition: u32, source: usize, can_be_silent: bool) -> Lane {
        let plan = self.context.plan();
        let mut states: Vec<(usize, State)> = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let is_reached =
                |step: usize| step == source || states.iter().any(|(reached, _)| *reached == step);
            let reached: Vec<_> =
                plan.steps[index].inputs.iter().map(|input| is_reached(input.step)).collect();
            let state = match step {
                _ if !reached.contains(&true) => continue,
                Step::Map(_) => State::Map(
                    WatermarkMerge::new(plan.clock == Clock::Replay)
                        .restarted(&reached, Watermark::NONE),
                    reached,
                ),
                Step::Timestamps(timestamps) => {
                    let inputs = reached.into_iter().filter(|&is_reached| is_reached).count();
                    State::Timestamps(Box::new(timestamps.state(partition, inputs, can_be_silent)))
                }
                Step::Source(..) | Step::AfterMerge => continue,
            };
            states.push((index, state));
        }
        Lane { partition, source, states }
    }

    /// Takes the turn through every step of the lane, and returns its first fault.
    pub fn run(
        &mut self,
        lane: &mut Lane,
        Turn { work, ticking, now, .. }: Turn,
        digest: Option<&Digest>,
    ) -> Option<Fault> {
        self.rises.clear();
        let mut faults = Vec::from_iter(self.run_source(lane, work).err());
        self.hand_on(lane.source);
        for (index, state) in &mut lane.states {
            let result = match (&mut self.steps[*index], state) {
                (Step::Map(stage), State::Map(merge, _)) => run_map(&mut **stage, merge, now),
                (Step::Timestamps(step), State::Timestamps(state)) => {
                    let is_its = self.context.plan().steps[*index].inputs[0].step == lane.source;
                    step.run(state, digest.filter(|_| is_its), ticking, now, &mut self.rises)
                }
                _ => Ok(()),
            };
            faults.extend(result.err());
            self.hand_on(*index);
        }
        faults.into_iter().map(|fault| *fault).min()
    }

    /// `None` unless one `timestamps` step reads the source, and has a use for it.
    pub fn digest(&mut self, source: usize, chunk: &Chunk) -> Option<Digest> {
        let readers = self.context.wiring().readers(source).iter();
        let mut stamping = readers
            .filter(|reader| matches!(self.steps.get(reader.node), Some(Step::Timestamps(_))));
        let (Some(reader), None) = (stamping.next(), stamping.next()) else { return None };
        match &mut self.steps[reader.node] {
            Step::Timestamps(step) if reader.reads.port == Port::MAIN => step.digest(chunk),
            _ => None,
        }
    }

    pub fn fail(&mut self, fault: Fault) {
        self.fault = self.fault.take().into_iter().chain([fault]).min();
    }

    pub fn source_function(&mut self, lane: &Lane) -> Option<&mut SourceFunction> {
        match &mut self.steps[lane.source] {
            Step::Source(_, guest) => guest.as_deref_mut(),
            _ => None,
        }
    }

    pub fn fail_reading(&mut self, lane: &Lane, moment: Moment, cause: &str) {
        let (step, partition) =
            (&self.plan().steps[lane.source].name, self.context.roster().get(lane.partition));
        // The place in a followed partition counts the lines of all its files.
        let has_place = moment.position > 0 && !matches!(partition.feed, Feed::Followed);
        let place = has_place.then(|| format!(", after {}", partition.feed.place(moment.position)));
        let (name, place) = (&partition.name, place.unwrap_or_default());
        let message = printable(&format!("step `{step}` failed on {name}{place}: {cause}"));
        self.fail(Fault::new(Label::at(moment), message));
    }

    /// Files that are alike get one warning between them.
    pub fn warn_of_guess(&self, lane: &Lane, warning: &str) {
        let name = printable(&self.context.roster().get(lane.partition).name);
        self.context.log(lane.source).warn_of(warning, &format!("in {name}, {warning}"));
    }

    pub fn count_tombstones(&mut self, lane: &Lane, count: u64) {
        self.tombstones[lane.source] += count;
    }

    /// Steps of the lane get the rows as they were read. Other readers get what they need of them.
    fn run_source(&mut self, lane: &Lane, work: Work) -> Result<(), Box<Fault>> {
        let Step::Source(outlets, _) = &mut self.steps[lane.source] else { return Ok(()) };
        let (batch, result) = match work {
            Work::Nothing => return Ok(()),
            Work::Rows(batch, unread) => {
                let records = send_rows(&batch, outlets) + unread.len();
                self.records += records as u64;
                self.context
                    .options()
                    .progress
                    .records
                    .fetch_add(records as u64, Ordering::Relaxed);
                (batch, unread.into_iter().try_for_each(|record| set_aside(record, outlets)))
            }
            Work::End(moment) => {
                let mut batch = Batch::default();
                batch.push_signal(&Label::at(moment), Signal::End);
                for (port, moment) in [(Port::MAIN, moment), (Port::ERRORS, moment.next_beat())] {
                    outlets.cause = Label::at(moment);
                    outlets.send_signal(port, Signal::End);
                }
                (Arc::new(batch), Ok(()))
            }
        };
        let plan = self.context.plan();
        for reader in self
            .context
            .wiring()
            .readers(lane.source)
            .iter()
            .filter(|reader| reader.shares_chunks(plan))
        {
            if let Some(inbox) = self.steps[reader.node].inbox() {
                inbox.add(reader.input, batch.clone());
            }
        }
        result
    }

    fn hand_on(&mut self, step: usize) {
        for packed in self.steps[step].outlets().map(Outlets::take).unwrap_or_default() {
            match self.steps.get_mut(packed.node).and_then(Step::inbox) {
                Some(inbox) => inbox.add(packed.input, Arc::new(packed.batch)),
                None => self.packed.push(packed),
            }
        }
    }

    /// Hands samples to the monitor.
    pub fn flush_tracers(&mut self) {
        for step in &mut self.steps {
            if let Step::Timestamps(step) = step {
                step.tracer.iter_mut().for_each(|tracer| tracer.flush());
            }
        }
    }

    pub fn forget_counts(&mut self) {
        for step in &mut self.steps {
            match step {
                Step::Source(outlets, _) => outlets.forget_counts(),
                Step::Map(stage) => stage.forget_counts(),
                Step::Timestamps(timestamps) => timestamps.forget_counts(),
                Step::AfterMerge => {}
            }
        }
    }

    pub fn counts(&self) -> Vec<(usize, StepCounts)> {
        let counts =
            self.steps.iter().zip(&self.tombstones).map(|(step, &tombstones)| match step {
                Step::Source(outlets, _) => {
                    let counts = outlets.counts(0);
                    StepCounts {
                        taken: counts.emitted + counts.bad + tombstones,
                        tombstones,
                        ..counts
                    }
                }
                Step::Map(stage) => stage.counts(),
                Step::Timestamps(timestamps) => timestamps.counts(),
                Step::AfterMerge => StepCounts::default(),
            });
        let mut counts: Vec<_> = counts.enumerate().collect();
        for step in &self.steps {
            if let Step::Timestamps(timestamps) = step {
                timestamps
                    .outlets
                    .sifted()
                    .for_each(|(step, sifted)| counts[step].1.taken += sifted);
            }
        }
        counts
    }
}

/// Returns how many of the rows are records.
fn send_rows(batch: &Batch, outlets: &mut Outlets) -> usize {
    let records = batch.rows.iter().filter(|row| !row.is_signal()).count();
    if !outlets.is_read(Port::MAIN) {
        outlets.count(Port::MAIN, records);
        return records;
    }
    outlets.cause.path.clear();
    for row in &batch.rows {
        outlets.cause.moment = row.moment;
        match batch.content(row, Side::Left) {
            Content::Signal(signal) => outlets.send_signal(Port::MAIN, signal),
            Content::Record(record) | Content::Unreadable(record) => {
                outlets.send(Port::MAIN, &record, false)
            }
        }
    }
    records
}

fn set_aside(
    Unread { moment, line, bytes, cause }: Unread,
    outlets: &mut Outlets,
) -> Result<(), Box<Fault>> {
    let record = Record { bytes: &bytes, origin: moment.origin(line), ..Record::default() };
    outlets.cause = Label::at(moment);
    outlets.begin();
    outlets.attribute_to(&record);
    fault::handle(Failure::Bad(cause), Subject::Record(&record), outlets)
}

fn run_map(
    stage: &mut dyn Stage,
    merge: &mut WatermarkMerge,
    now: Timestamp,
) -> Result<(), Box<Fault>> {
    stage.begin_partition(merge, now);
    let hosting = stage.outlets().step().0.hosting();
    let most = hosting.map_or(u64::MAX, |hosting| hosting.resources.memory.limit());
    let stopped = stage.run(&Bounds {
        until: &Label::at(Moment::LAST),
        output_bytes: most as usize,
        state_bytes: None,
        stop: None,
    });
    stage.end_partition(merge);
    match stopped {
        Stopped::Failed(fault) => Err(fault),
        Stopped::Paused(_) => {
            let context = stage.outlets().step().0;
            context.hosting().inspect(|hosting| {
                _ = context.shared.overflow.set(hosting.resources.memory.exceeded())
            });
            Ok(())
        }
        Stopped::Reached | Stopped::Interrupted => Ok(()),
    }
}
