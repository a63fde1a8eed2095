//! The steps that run once per partition: sources, the maps that follow them, and `timestamps`.
//!
//! A worker has one copy of each step, and lends it the state of the partition whose turn it is.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use plimsoll_batch::{Batch, Decoder, Failure, Frame, Inbox, Label, Moment, Port, Record};
use plimsoll_connectors::input::Chunk;
use plimsoll_plan::{Clock, Feed, Kind, Plan};
use plimsoll_sandbox::SourceFunction;
use plimsoll_time::watermark::{Signal, WatermarkMerge};
use plimsoll_time::{Timestamp, Watermark};

use crate::StepCounts;
use crate::context::{Context, OpenContext};
use crate::decode_queue::Decode;
use crate::fault::{self, Fault, Subject};
use crate::log::printable;
use crate::partitions::chain::{OperatorChain, State};
use crate::partitions::histories::OUT_OF_TURN;
use crate::partitions::ranking::Rise;
use crate::partitions::timestamps::Timestamps;
use crate::partitions::work::{BatchBuilder, Unread, Work, WorkUnit, spans};
use crate::stage::{self, Bounds, Stage, Stopped};
use crate::stream::{Needs, RoutedBatch, Router, StepOutput, wanted_of_source};

enum Step {
    Source(Box<Source>),
    Map(Box<dyn Stage>),
    Timestamps(Box<Timestamps>),
    AfterMerge,
}

struct Source {
    out: StepOutput,
    guest: Option<SourceFunction>,
    /// `None` if no step reads fields of its records.
    decoder: Option<Decoder>,
    tombstones: u64,
}

pub(super) struct Pipeline {
    context: Context,
    steps: Vec<Step>,
    /// By step.
    routers: Vec<Option<Router>>,
    /// What the last unit has made for the merged steps and the sinks, each with its step. It is not ranked yet.
    pub unrouted: Vec<(usize, Port, Batch)>,
    /// What is waiting to go to those.
    pub routed: Vec<RoutedBatch>,
    pub rises: Vec<Rise>,
    pub fault: Option<Fault>,
    /// In a live job, the round that what is read now belongs to. Rounds are not counted while there is history.
    pub round: Option<i64>,
    /// Whether a drain has come to the end of a partition.
    pub has_drained: bool,
    /// How many its sources have read.
    pub records: u64,
    /// While the job has a shadow, this round's [visits](super::visits).
    pub visits: Option<Vec<u8>>,
}

impl Step {
    fn inbox(&mut self) -> Option<&mut Inbox> {
        match self {
            Self::Map(stage) => Some(stage.inbox()),
            Self::Timestamps(timestamps) => Some(&mut timestamps.inbox),
            Self::Source(..) | Self::AfterMerge => None,
        }
    }

    fn output(&mut self) -> Option<&mut StepOutput> {
        match self {
            Self::Source(source) => Some(&mut source.out),
            Self::Map(stage) => Some(stage.output()),
            Self::Timestamps(timestamps) => Some(&mut timestamps.out),
            Self::AfterMerge => None,
        }
    }
}

impl Pipeline {
    pub fn new(context: &Context) -> Self {
        let steps = context.plan().steps.iter().enumerate().map(|(index, step)| match &step.kind {
            _ if !step.per_partition => Step::AfterMerge,
            Kind::Source(_) => Step::Source(Box::new(Source {
                out: StepOutput::new(context, index),
                guest: context.guest(index).map(SourceFunction::new),
                decoder: wanted_of_source(context.plan(), index, |step, side| {
                    context.members(step, side)
                })
                .map(|fields| Decoder::new(fields.into())),
                tombstones: 0,
            })),
            Kind::Timestamps(rules) => {
                Step::Timestamps(Box::new(Timestamps::new(context, index, rules)))
            }
            _ => stage::build(OpenContext { context, resume: None }, index)
                .map_or(Step::AfterMerge, Step::Map),
        });
        let routers = context
            .plan()
            .steps
            .iter()
            .enumerate()
            .map(|(index, step)| step.per_partition.then(|| Router::new(context, index)));
        Self {
            context: context.clone(),
            steps: steps.collect(),
            routers: routers.collect(),
            unrouted: Vec::new(),
            routed: Vec::new(),
            rises: Vec::new(),
            fault: None,
            round: context
                .plan()
                .is_live
                .then(|| if context.plan().has_history() { OUT_OF_TURN } else { 0 }),
            has_drained: false,
            records: 0,
            visits: None,
        }
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn plan(&self) -> &Plan {
        self.context.plan()
    }

    pub fn chain(&self, partition: u32, source: usize, can_be_silent: bool) -> OperatorChain {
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
                    State::Timestamps(Box::new(timestamps.state(
                        (source, partition),
                        inputs,
                        can_be_silent,
                    )))
                }
                Step::Source(..) | Step::AfterMerge => continue,
            };
            states.push((index, state));
        }
        OperatorChain { partition, source, states }
    }

    /// Runs the unit through every step of the chain, and returns its first fault.
    pub fn run(
        &mut self,
        chain: &mut OperatorChain,
        WorkUnit { work, ticking, now, .. }: WorkUnit,
    ) -> Option<Fault> {
        self.rises.clear();
        let mut faults = Vec::from_iter(self.run_source(chain, work).err());
        self.hand_on(chain.source);
        for (index, state) in &mut chain.states {
            let result = match (&mut self.steps[*index], state) {
                (Step::Map(stage), State::Map(merge, _)) => run_map(&mut **stage, merge, now),
                (Step::Timestamps(step), State::Timestamps(state)) => {
                    step.run(state, ticking, now, &mut self.rises)
                }
                _ => Ok(()),
            };
            faults.extend(result.err());
            self.hand_on(*index);
        }
        faults.into_iter().map(|fault| *fault).min()
    }

    /// Sends what the last unit has made on its way, now that it is ranked.
    pub fn route(&mut self) {
        for (step, port, batch) in self.unrouted.drain(..) {
            if let Some(router) = &mut self.routers[step] {
                router.route(port, batch, &mut self.routed);
            }
        }
    }

    pub fn decodes(&self, source: usize) -> bool {
        matches!(&self.steps[source], Step::Source(source) if source.decoder.is_some())
    }

    pub fn fail(&mut self, fault: Fault) {
        self.fault = self.fault.take().into_iter().chain([fault]).min();
    }

    pub fn source_function(&mut self, chain: &OperatorChain) -> Option<&mut SourceFunction> {
        match &mut self.steps[chain.source] {
            Step::Source(source) => source.guest.as_mut(),
            _ => None,
        }
    }

    pub fn fail_reading(&mut self, chain: &OperatorChain, moment: Moment, cause: &str) {
        let (step, partition) =
            (&self.plan().steps[chain.source].name, self.context.registry().get(chain.partition));
        // The place in a followed partition counts the lines of all its files.
        let has_place = moment.position > 0
            && !matches!(partition.feed, Feed::Followed | Feed::FollowedObjects);
        let place = has_place.then(|| format!(", after {}", partition.feed.place(moment.position)));
        let (name, place) = (&partition.name, place.unwrap_or_default());
        let message = printable(&format!("step `{step}` failed on {name}{place}: {cause}"));
        self.fail(Fault::new(Label::at(moment), message));
    }

    /// Files that are alike get one warning between them.
    pub fn warn_of_guess(&self, chain: &OperatorChain, warning: &str) {
        let name = printable(&self.context.registry().get(chain.partition).name);
        self.context.log(chain.source).warn_of(warning, &format!("in {name}, {warning}"));
    }

    pub fn count_tombstones(&mut self, chain: &OperatorChain, count: u64) {
        if let Step::Source(source) = &mut self.steps[chain.source] {
            source.tombstones += count;
        }
    }

    fn run_source(&mut self, chain: &OperatorChain, work: Work) -> Result<(), Box<Fault>> {
        let Step::Source(source) = &mut self.steps[chain.source] else { return Ok(()) };
        let (batch, result) = match work {
            Work::Nothing => return Ok(()),
            Work::Rows(batch, unread) => {
                let readable = batch.elements.iter().filter(|element| !element.is_signal()).count();
                source.out.output.add_to_count(Port::MAIN, readable);
                let records = (readable + unread.len()) as u64;
                self.records += records;
                self.context.options().progress.records.fetch_add(records, Ordering::Relaxed);
                (
                    batch,
                    unread.into_iter().try_for_each(|record| set_aside(record, &mut source.out)),
                )
            }
            Work::End(moment) => {
                source.out.output.cause = Label::at(moment.next_beat());
                source.out.output.send_signal(Port::ERRORS, Signal::End);
                let mut batch = BatchBuilder::default();
                batch.signal(moment, Signal::End);
                (batch.finish(), Ok(()))
            }
        };
        self.deliver(chain.source, Port::MAIN, batch);
        result
    }

    fn hand_on(&mut self, step: usize) {
        for (port, batch) in self.steps[step].output().map(StepOutput::take).unwrap_or_default() {
            self.deliver(step, port, Arc::new(batch));
        }
    }

    /// Steps of the chain share the batch. Other readers get it once it is ranked.
    fn deliver(&mut self, step: usize, port: Port, batch: Arc<Batch>) {
        let (plan, wiring) = (self.context.plan(), self.context.wiring());
        for reader in wiring.readers(step).iter().filter(|reader| reader.reads.port == port) {
            let Some(inbox) = self.steps.get_mut(reader.node).and_then(Step::inbox) else {
                continue;
            };
            let mut batch = batch.clone();
            if batch.records.as_encoded().is_none()
                && Needs::of(plan, wiring, reader.node) == Needs::Bytes
            {
                Arc::make_mut(&mut batch).take_records(|_| true, true);
            }
            inbox.add(reader.input, batch);
        }
        if self.routers[step].as_ref().is_some_and(|router| router.has_readers(port)) {
            self.unrouted.push((step, port, Arc::unwrap_or_clone(batch)));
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
                Step::Source(source) => source.out.output.forget_counts(),
                Step::Map(stage) => stage.forget_counts(),
                Step::Timestamps(timestamps) => timestamps.forget_counts(),
                Step::AfterMerge => {}
            }
        }
    }

    pub fn counts(&self) -> Vec<(usize, StepCounts)> {
        let counts = self.steps.iter().map(|step| match step {
            Step::Source(source) => {
                let (counts, tombstones) = (source.out.counts(0), source.tombstones);
                StepCounts { taken: counts.emitted + counts.bad + tombstones, tombstones, ..counts }
            }
            Step::Map(stage) => stage.counts(),
            Step::Timestamps(timestamps) => timestamps.counts(),
            Step::AfterMerge => StepCounts::default(),
        });
        counts.enumerate().collect()
    }
}

impl Decode for Pipeline {
    fn decode(&mut self, source: usize, chunk: &Chunk) -> Option<Frame> {
        let Step::Source(source) = &mut self.steps[source] else { return None };
        let decoder = source.decoder.as_mut().filter(|_| chunk.columns.is_none())?;
        Some(decoder.decode(&chunk.bytes, &spans(chunk)))
    }
}

fn set_aside(
    Unread { moment, line, bytes, cause }: Unread,
    out: &mut StepOutput,
) -> Result<(), Box<Fault>> {
    let record = Record { bytes: &bytes, origin: moment.origin(line), ..Record::default() };
    out.output.cause = Label::at(moment);
    out.output.begin();
    out.output.attribute_to(line);
    fault::handle(Failure::Bad(cause), Subject::Record(&record), out)
}

fn run_map(
    stage: &mut dyn Stage,
    merge: &mut WatermarkMerge,
    now: Timestamp,
) -> Result<(), Box<Fault>> {
    stage.begin_partition(merge, now);
    let until = Label::at(Moment::LAST);
    let stopped = stage.run(&Bounds {
        until: &until,
        output_bytes: usize::MAX,
        state_bytes: None,
        stop: None,
    });
    stage.end_partition(merge);
    match stopped {
        Stopped::Failed(fault) => Err(fault),
        // A map has no keyed state, so it never stops as `Broken`.
        Stopped::Reached | Stopped::Paused(_) | Stopped::Broken(_) | Stopped::Interrupted => Ok(()),
    }
}
