//! When the sources with `after` start, and where in the job's order.
//!
//! History is merged by watermark, even in a live job. Until all of it is merged, such a job's cut is the history's,
//! and what it reads of other sources has the lowest rank, so that it waits for nothing.

use std::collections::BTreeMap;

use plimsoll_batch::{Label, Moment, Phase};
use plimsoll_plan::Plan;
use plimsoll_time::Watermark;
use serde::{Deserialize, Serialize};

/// In a live job that has history left, the rank of what is read by rounds. History starts above it.
pub(super) const OUT_OF_TURN: i64 = i64::MIN;

/// By source, how many of its partitions are still open, and where the others ended. It is for one worker, or merged
/// for all, and has only partitions that merge by watermark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ends(BTreeMap<usize, SourceEnd>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct SourceEnd {
    open: usize,
    reached: Seam,
}

/// How far some partitions had got when they ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Seam {
    /// The lowest rank that comes after all of their records.
    pub rank: i64,
    pub watermark: Watermark,
}

impl Default for Seam {
    fn default() -> Self {
        Self { rank: OUT_OF_TURN + 1, watermark: Watermark::NONE }
    }
}

impl Seam {
    fn max(self, other: Self) -> Self {
        Self { rank: self.rank.max(other.rank), watermark: self.watermark.max(other.watermark) }
    }
}

impl Ends {
    pub fn merge(mut self, other: Self) -> Self {
        for (source, SourceEnd { open, reached }) in other.0 {
            let own = self.0.entry(source).or_default();
            (own.open, own.reached) = (own.open + open, own.reached.max(reached));
        }
        self
    }

    pub fn note_open(&mut self, source: usize) {
        self.0.entry(source).or_default().open += 1;
    }

    pub fn note_end(&mut self, source: usize, reached: Seam) {
        let own = self.0.entry(source).or_default();
        (own.open, own.reached) = (own.open.saturating_sub(1), own.reached.max(reached));
    }

    pub fn have_all_ended(&self) -> bool {
        self.0.values().all(|source| source.open == 0)
    }

    /// Where `source` starts. `None` until every source that it comes after has ended.
    fn start_of(&self, plan: &Plan, source: usize) -> Option<Seam> {
        let mut ends = plan.predecessors(source).filter_map(|earlier| self.0.get(&earlier));
        ends.try_fold(Seam::default(), |seam, end| (end.open == 0).then(|| seam.max(end.reached)))
    }
}

/// The sources that have not started. Every worker has the same.
pub(super) struct WaitingSources(Vec<usize>);

impl WaitingSources {
    pub fn new(plan: &Plan) -> Self {
        Self((0..plan.steps.len()).filter(|&step| plan.after[step].is_some()).collect())
    }

    pub fn contains(&self, source: usize) -> bool {
        self.0.contains(&source)
    }

    /// Takes out the sources that start now, each with its seam. It lowers `cut` so that it does not pass their first records.
    pub fn start(&mut self, plan: &Plan, ends: &Ends, cut: &mut Label) -> Vec<(usize, Seam)> {
        let ready =
            self.0.iter().filter_map(|&source| Some((source, ends.start_of(plan, source)?)));
        let mut ready: Vec<_> = ready.collect();
        for &(_, Seam { rank, .. }) in
            ready.iter().filter(|(source, _)| plan.merges_by_watermark(*source))
        {
            *cut = cut.clone().min(Label::at(Moment::new(rank, Phase::Tick, 0, 0)));
        }
        // What is read by rounds would overtake history that has been read and not yet merged.
        ready.retain(|&(source, Seam { rank, .. })| {
            plan.merges_by_watermark(source) || rank <= cut.moment.rank
        });
        self.0.retain(|waiting| ready.iter().all(|(source, _)| source != waiting));
        ready
    }
}
