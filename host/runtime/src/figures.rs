//! A hosted job's counters and watermarks. Checkpoints hold them, so each record is counted once.

use plimsoll_plan::{Kind, Plan, Shape};
use plimsoll_time::Watermark;
use serde::{Deserialize, Serialize};

use crate::StepCounts;

/// Its serialized form is part of the checkpoint format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    pub steps: Vec<StepFigures>,
    pub written: u64,
    pub state_bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StepFigures {
    pub name: String,
    pub type_name: String,
    pub is_source: bool,
    pub counts: StepCounts,
    /// For a `timestamps` step, the lowest of its partitions'.
    pub watermark: Option<Watermark>,
}

/// What one worker has done in one run. The lists are by step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub counts: Vec<(usize, StepCounts)>,
    pub watermarks: Vec<(usize, Watermark)>,
    pub written: u64,
    pub state_bytes: usize,
}

impl Figures {
    /// By all sources.
    pub fn read(&self) -> u64 {
        self.steps.iter().filter(|step| step.is_source).map(|step| step.counts.taken).sum()
    }

    /// These, for the steps that `plan` still has, and what a run of it has added.
    pub(crate) fn plus<'a>(
        &self,
        plan: &Plan,
        all_totals: impl Iterator<Item = &'a Totals>,
    ) -> Self {
        let steps = plan.steps.iter().map(|step| {
            let name = step.filed_name();
            let before = self.steps.iter().find(|before| before.name == name);
            StepFigures {
                name,
                type_name: Shape::of(&step.kind).type_name,
                is_source: matches!(step.kind, Kind::Source(_)),
                counts: before.map(|before| before.counts).unwrap_or_default(),
                watermark: None,
            }
        });
        let mut sum = Self { steps: steps.collect(), written: self.written, state_bytes: 0 };
        for totals in all_totals {
            totals.counts.iter().for_each(|&(step, counts)| sum.steps[step].counts += counts);
            for &(step, watermark) in &totals.watermarks {
                let lowest = sum.steps[step].watermark.get_or_insert(watermark);
                *lowest = watermark.min(*lowest);
            }
            (sum.written, sum.state_bytes) = (sum.written + totals.written, totals.state_bytes);
        }
        sum
    }
}
