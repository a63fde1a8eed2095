//! Who reads each stream, and which sources' records reach it.

use std::collections::BTreeSet;

use plimsoll_batch::{Inbox, Inlet, Label, Moment, Port, Side};
use plimsoll_plan::{Input, Kind, Plan};

/// A *node* is a step, or after the last step, all sinks together.
pub(crate) struct Wiring {
    /// For each node, its inputs. The sinks' inputs are listed sink by sink.
    inlets: Vec<Vec<Inlet>>,
    /// For each of the sinks' inputs, which sink it belongs to.
    sinks: Vec<usize>,
    /// For each step, who reads it.
    readers: Vec<Vec<Reader>>,
    /// For each step, the sources that its records come from.
    sources: Vec<BTreeSet<usize>>,
    /// The outputs whose records are set aside, each with its step. They count as sinks after the job's own.
    kept: Vec<(usize, Port)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub node: usize,
    pub input: usize,
    pub reads: Input,
    pub sink: usize,
}

impl Reader {
    /// Whether it only sets records aside, and is no step or sink of the job's.
    pub fn is_keeping(&self, plan: &Plan) -> bool {
        self.node == plan.steps.len() && self.sink >= plan.sinks.len()
    }

    pub fn is_per_partition(&self, plan: &Plan) -> bool {
        plan.steps.get(self.node).is_some_and(|step| step.per_partition)
    }
}

impl Wiring {
    pub fn new(plan: &Plan, kept: Vec<(usize, Port)>) -> Self {
        let steps = plan.steps.iter().enumerate().map(|(node, step)| (node, 0, &step.inputs));
        let last_reader = |&(step, port)| {
            vec![Input { step, port, side: Side::Left, turn: usize::MAX, holds_watermark: true }]
        };
        let kept_inputs: Vec<_> = kept.iter().map(last_reader).collect();
        let sinks = plan.sinks.iter().map(|sink| &sink.inputs).chain(&kept_inputs);
        let sinks = sinks.enumerate().map(|(sink, inputs)| (plan.steps.len(), sink, inputs));
        let mut wiring = Self {
            inlets: vec![Vec::new(); plan.steps.len() + 1],
            sinks: Vec::new(),
            readers: vec![Vec::new(); plan.steps.len()],
            sources: sources_by_step(plan),
            kept,
        };
        for (node, sink, inputs) in steps.chain(sinks) {
            for &reads in inputs {
                let index = wiring.inlets[node].len();
                let inlet = Inlet { index, side: reads.side, branch: Default::default() };
                wiring.sinks.extend((node == plan.steps.len()).then_some(sink));
                wiring.readers[reads.step].push(Reader { node, input: index, reads, sink });
                wiring.inlets[node].push(inlet);
            }
        }
        wiring.number_branches();
        wiring
    }

    fn number_branches(&mut self) {
        for readers in &mut self.readers {
            readers.sort_by_key(|reader| (reader.reads.port.0, reader.reads.turn));
            for stream in readers
                .chunk_by(|a, b| a.reads.port == b.reads.port)
                .filter(|stream| stream.len() > 1)
            {
                for (turn, reader) in stream.iter().enumerate() {
                    self.inlets[reader.node][reader.input].branch =
                        Label::at(Moment::FIRST).with_number(turn as u64).path.into();
                }
            }
        }
    }

    pub fn inbox(&self, node: usize) -> Inbox {
        Inbox::new(self.inlets[node].clone())
    }

    /// Which sink this input of the sinks belongs to.
    #[inline]
    pub fn sink_of(&self, input: usize) -> usize {
        self.sinks[input]
    }

    pub fn kept(&self) -> &[(usize, Port)] {
        &self.kept
    }

    pub fn readers(&self, step: usize) -> &[Reader] {
        &self.readers[step]
    }

    /// Those that the step's records come from.
    pub fn sources(&self, step: usize) -> &BTreeSet<usize> {
        &self.sources[step]
    }

    pub fn reaches(&self, source: usize, step: usize) -> bool {
        self.sources[step].contains(&source)
    }

    /// Whether more partitions may come to reach the step.
    pub fn has_live_source(&self, plan: &Plan, step: usize) -> bool {
        let is_live = |&source: &usize| matches!(&plan.steps[source].kind, Kind::Source(source) if source.is_live());
        self.sources[step].iter().any(is_live)
    }
}

fn sources_by_step(plan: &Plan) -> Vec<BTreeSet<usize>> {
    let mut by_step: Vec<BTreeSet<usize>> = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let through_inputs = step.inputs.iter().flat_map(|input| &by_step[input.step]).copied();
        by_step.push(through_inputs.chain(step.inputs.is_empty().then_some(index)).collect());
    }
    by_step
}
