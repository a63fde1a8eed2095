//! A step's or a sink's time: which watermark each signal belongs to, and their merge.

use std::collections::{BTreeMap, HashMap};

use plimsoll_batch::Moment;
use plimsoll_plan::{Clock, Feed, Input, Kind, Partition};
use plimsoll_time::Watermark;
use plimsoll_time::watermark::{Advance, Signal, Status, TimeChange, WatermarkMerge};

use crate::checkpoint::{Channel, InputTime, Time};
use crate::context::Context;
use crate::stream::seams::Seams;

const NEW: Channel = (Watermark::NONE, Status::Counts, None);

pub(crate) struct Channels {
    pub merge: WatermarkMerge,
    seams: Seams,
    inputs: Vec<Inflow>,
}

/// One input's watermarks.
struct Inflow {
    input: Input,
    /// Its place in the merge, unless its partitions have places of their own there.
    whole: Option<usize>,
    /// For a stream that is still in partitions, each one's place in `advance`, or else in the merge.
    partitions: Option<HashMap<u32, usize, foldhash::fast::RandomState>>,
    /// As in [`InputTime`], for earlier runs.
    ended: BTreeMap<String, Watermark>,
    advance: Option<Box<Advance>>,
    /// Those of the merge in `advance`.
    seams: Seams,
}

fn stream_name(context: &Context, input: &Input) -> (String, usize, usize) {
    (context.plan().steps[input.step].filed_name(), input.port.0, input.side as usize)
}

impl Channels {
    /// `merges_partitions` is false for a step that runs per partition.
    pub fn new(
        context: &Context,
        inputs: &[Input],
        merges_partitions: bool,
        saved: Option<&Time>,
    ) -> Self {
        let plan = context.plan();
        let new_merge = || WatermarkMerge::new(plan.clock == Clock::Replay);
        let mut this = Self { merge: new_merge(), seams: Seams::default(), inputs: Vec::new() };
        for &input in inputs {
            let (sender, name) = (&plan.steps[input.step], stream_name(context, &input));
            let saved =
                saved.and_then(|time| time.inputs.iter().find(|saved| saved.stream == name));
            if !input.holds_watermark {
                this.inputs.push(Inflow {
                    input,
                    whole: None,
                    partitions: None,
                    ended: BTreeMap::new(),
                    advance: None,
                    seams: Seams::default(),
                });
                continue;
            }
            let is_partitioned = merges_partitions && sender.per_partition;
            let advances = matches!(&sender.kind, Kind::Timestamps(rules) if rules.silences.advance_after.is_some());
            let mut advance =
                (is_partitioned && advances).then(|| Box::new(Advance::new(new_merge())));
            let whole = (!is_partitioned || advances).then(|| {
                let (watermark, status, _) = saved.and_then(|saved| saved.whole).unwrap_or(NEW);
                this.merge.add_input(watermark, status)
            });
            if whole.is_some() && merges_partitions && plan.has_history() {
                this.seams.add(plan, &this.merge, input.side, context.wiring().sources(input.step));
            }
            if is_partitioned
                && !context.drains()
                && context.wiring().has_live_source(plan, input.step)
            {
                advance.as_mut().map_or(&mut this.merge, |advance| &mut advance.merge).keep_open();
            }
            let partitions = is_partitioned.then(HashMap::default);
            let (ended, seams) = Default::default();
            let mut inflow = Inflow { input, whole, partitions, ended, advance, seams };
            if is_partitioned {
                inflow.add_first_partitions(context, saved, (&mut this.merge, &mut this.seams));
            }
            this.inputs.push(inflow);
        }
        this.settle_seams();
        if let Some(saved) = saved {
            this.merge.resume_at(saved.watermark);
        }
        this
    }

    pub fn add_partition(&mut self, context: &Context, number: u32, partition: &Partition) {
        for inflow in &mut self.inputs {
            inflow.add(context, number, partition, NEW, (&mut self.merge, &mut self.seams));
        }
        self.settle_seams();
    }

    fn settle_seams(&mut self) {
        self.seams.settle(&mut self.merge);
        for Inflow { advance, seams, .. } in &mut self.inputs {
            advance.iter_mut().for_each(|advance| seams.settle(&mut advance.merge));
        }
    }

    /// Lets the inputs take over that have waited for this signal.
    #[inline(never)]
    fn cross_seams(&mut self, input: usize, moment: Moment, signal: Signal) {
        let Inflow { whole, partitions, advance, seams, .. } = &mut self.inputs[input];
        let own = partitions.as_ref().and_then(|places| places.get(&moment.partition())).copied();
        let (place, signal) = match (advance, own) {
            (Some(advance), Some(own)) => {
                seams.prepare(&mut advance.merge, own, signal);
                // Only the end of its last partition is that of the input.
                let is_passed_on = signal != Signal::End || advance.merge.has_one_open();
                (*whole, if is_passed_on { signal } else { Signal::Active })
            }
            (_, own) => (own.or(*whole), signal),
        };
        if let Some(place) = place {
            self.seams.prepare(&mut self.merge, place, signal);
        }
    }

    #[inline]
    pub fn handle(&mut self, input: usize, moment: Moment, signal: Signal) -> TimeChange {
        if !self.seams.is_empty() {
            self.cross_seams(input, moment, signal);
        }
        let Inflow { whole, partitions, advance, .. } = &mut self.inputs[input];
        let own = partitions.as_ref().and_then(|places| places.get(&moment.partition())).copied();
        match (advance, own, *whole) {
            (Some(advance), Some(own), Some(whole)) => {
                let changes = advance
                    .handle(own, signal)
                    .signals()
                    .map(|each| self.merge.handle(whole, each));
                changes.fold(TimeChange::default(), |earlier, later| TimeChange {
                    watermark: later.watermark.or(earlier.watermark),
                    status: later.status.or(earlier.status),
                })
            }
            (_, own, whole) => own
                .or(whole)
                .map_or(TimeChange::default(), |place| self.merge.handle(place, signal)),
        }
    }

    pub fn save(&self, context: &Context) -> Time {
        let inputs = self.inputs.iter().map(|inflow| inflow.save(context, &self.merge));
        Time { watermark: self.merge.current(), inputs: inputs.collect() }
    }
}

impl Inflow {
    fn add_first_partitions(
        &mut self,
        context: &Context,
        saved: Option<&InputTime>,
        (merge, seams): (&mut WatermarkMerge, &mut Seams),
    ) {
        let known = saved.iter().flat_map(|saved| &saved.partitions);
        let known: HashMap<_, _> =
            known.map(|(source, name, channel)| ((source, name), *channel)).collect();
        for number in context.first_partitions() {
            let partition = context.registry().get(number);
            let name = (&context.plan().steps[partition.source].name, &partition.name);
            self.add(
                context,
                number,
                &partition,
                known.get(&name).copied().unwrap_or(NEW),
                (merge, seams),
            );
        }
        let sources = context.wiring().sources(self.input.step);
        self.ended = saved.map(|saved| saved.ended.clone()).unwrap_or_default();
        self.ended
            .retain(|name, _| sources.iter().any(|&own| context.plan().steps[own].name == *name));
        let merge = self.advance.as_mut().map_or(merge, |advance| &mut advance.merge);
        self.ended.values().for_each(|&watermark| merge.note_ended(watermark));
        if let Some((advance, watermark)) =
            self.advance.as_mut().zip(saved.and_then(|saved| saved.merged))
        {
            advance.merge.resume_at(watermark);
        }
    }

    fn add(
        &mut self,
        context: &Context,
        number: u32,
        partition: &Partition,
        (watermark, status, quiet_since): Channel,
        (merge, seams): (&mut WatermarkMerge, &mut Seams),
    ) {
        if let Some(places) = &mut self.partitions
            && context.wiring().reaches(partition.source, self.input.step)
        {
            let place = match &mut self.advance {
                Some(advance) => advance.add_input(watermark, status, quiet_since),
                None => merge.add_input(watermark, status),
            };
            places.insert(number, place);
            if context.plan().has_history() {
                let (merge, seams) = match &self.advance {
                    Some(advance) => (&advance.merge, &mut self.seams),
                    None => (&*merge, seams),
                };
                seams.add(context.plan(), merge, self.input.side, &[partition.source].into());
            }
        }
    }

    fn save(&self, context: &Context, merge: &WatermarkMerge) -> InputTime {
        let channel = |merge: &WatermarkMerge, place, quiet_since| {
            let (watermark, status) = merge.input(place);
            (watermark, status, quiet_since)
        };
        let mut places: Vec<_> = self.partitions.iter().flatten().collect();
        places.sort_unstable();
        let (mut partitions, mut ended) = (Vec::new(), self.ended.clone());
        for (&number, &place) in places {
            let channel = match &self.advance {
                Some(advance) => channel(&advance.merge, place, advance.quiet_since(place)),
                None => channel(merge, place, None),
            };
            let partition = context.registry().get(number);
            let source = context.plan().steps[partition.source].name.clone();
            // If its name comes back, that is a new partition.
            if matches!(partition.feed, Feed::Followed) && channel.1 == Status::Ended {
                let highest = ended.entry(source).or_insert(channel.0);
                *highest = channel.0.max(*highest);
            } else {
                partitions.push((source, partition.name.clone(), channel));
            }
        }
        InputTime {
            stream: stream_name(context, &self.input),
            whole: self.whole.map(|place| channel(merge, place, None)),
            merged: self.advance.as_ref().map(|advance| advance.merge.current()),
            partitions,
            ended,
        }
    }
}
