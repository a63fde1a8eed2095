//! Which steps of two versions close the same windows.

use std::collections::BTreeSet;

use plimsoll_batch::Side;
use plimsoll_plan::{Plan, Sink};
use plimsoll_time::Watermark;

/// By step, the watermark of each that has keys.
pub(crate) type Watermarks = Vec<Option<Watermark>>;

/// The steps with keys whose results reach the sink.
fn keyed_steps(plan: &Plan, sink: &Sink) -> BTreeSet<usize> {
    let mut reached: BTreeSet<_> = sink.inputs.iter().map(|input| input.step).collect();
    for (index, step) in plan.steps.iter().enumerate().rev() {
        if reached.contains(&index) {
            reached.extend(step.inputs.iter().map(|input| input.step));
        }
    }
    reached.retain(|&step| plan.steps[step].kind.key(Side::Left).is_some());
    reached
}

/// For each step of one version, the other version's steps that do its work.
pub(crate) struct Counterparts(Vec<Vec<usize>>);

impl Counterparts {
    /// That is the step of the same name. Without one, it is those before the same sink that have no namesake either.
    pub fn new(own: &Plan, other: &Plan) -> Self {
        let namesake = |of: &Plan, step: usize, among: &Plan| {
            among.steps.iter().position(|each| each.filed_name() == of.steps[step].filed_name())
        };
        let mut all: Vec<_> =
            (0..own.steps.len()).map(|step| Vec::from_iter(namesake(own, step, other))).collect();
        for sink in &own.sinks {
            let theirs = other.sinks.iter().filter(|each| each.name == sink.name);
            let theirs = theirs.flat_map(|each| keyed_steps(other, each));
            let renamed: Vec<_> =
                theirs.filter(|&step| namesake(other, step, own).is_none()).collect();
            for step in keyed_steps(own, sink) {
                all[step].extend(renamed.iter().filter(|_| namesake(own, step, other).is_none()));
            }
        }
        Self(all)
    }

    fn watermark(&self, step: usize, other: &Watermarks) -> Option<Watermark> {
        self.0[step].iter().filter_map(|&each| *other.get(each)?).min()
    }

    /// The steps that are behind their counterparts, each with the watermark that those have reached.
    pub fn behind(&self, own: &Watermarks, other: &Watermarks) -> Vec<(usize, Watermark)> {
        let behind = own.iter().enumerate().filter_map(|(step, own)| {
            let (own, other) = own.zip(self.watermark(step, other))?;
            (own < other).then_some((step, other))
        });
        behind.collect()
    }
}

/// The steps with keys before one sink of the shadow.
pub(super) struct StepsBefore(BTreeSet<usize>);

impl StepsBefore {
    pub fn new(plan: &Plan, sink: &str) -> Self {
        let sinks = plan.sinks.iter().filter(|own| own.name == sink);
        Self(sinks.flat_map(|own| keyed_steps(plan, own)).collect())
    }

    /// The live job's lowest watermark and the shadow's, among those of these steps that differ.
    pub fn gap(
        &self,
        counterparts: &Counterparts,
        [old, new]: [&Watermarks; 2],
    ) -> Option<[Watermark; 2]> {
        let both = self
            .0
            .iter()
            .filter_map(|&step| Some([counterparts.watermark(step, old)?, new[step]?]));
        both.filter(|[old, new]| old != new).reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1])])
    }
}
