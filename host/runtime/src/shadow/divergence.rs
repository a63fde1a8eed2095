//! The steps whose state a promotion must leave as the live version has it.
//!
//! Sessions and count windows end where their records say, so two versions may end them at different records. The shadow's open
//! windows then lack records that the live version has yet to write, or hold some that it has written.

use std::collections::BTreeSet;

use plimsoll_batch::Side;
use plimsoll_plan::{Plan, Sink};

use crate::checkpoint::{Manifest, StepState};
use crate::shadow::counterparts::keyed_steps;

/// Steps are indices in the shadow's plan.
#[derive(Default)]
pub(super) struct Divergence {
    /// Those whose windows have ended elsewhere than the live version's.
    pub origins: Vec<usize>,
    /// Those, and all later steps that the live version has state for. They have acted on its results.
    pub from_live: BTreeSet<usize>,
    /// The other later steps.
    from_shadow: BTreeSet<usize>,
}

impl Divergence {
    /// `live` and `shadow` are at one cut. The shadow has started without the state that is `dropped`.
    pub fn of(plan: &Plan, [live, shadow]: [&Manifest; 2], dropped: &[String]) -> Self {
        let watermark = |saved: &StepState| saved.time.as_ref().map(|time| time.watermark);
        let mut this = Self::default();
        for (index, step) in plan.steps.iter().enumerate() {
            let name = step.filed_name();
            let [old, new] =
                [live, shadow].map(|own| own.steps.iter().find(|own| own.name == name));
            let both = old.zip(new).filter(|(old, new)| {
                !dropped.contains(&name) && old.shape.is_stateless() == new.shape.is_stateless()
            });
            // A shadow that is still behind was asked to fire the live version's windows again.
            let differs = |(old, new): (&StepState, &StepState)| {
                old.firings != new.firings && watermark(old) <= watermark(new)
            };
            let is_later = step.inputs.iter().any(|input| {
                this.from_live.contains(&input.step) || this.from_shadow.contains(&input.step)
            });
            if !is_later && both.is_some_and(differs) {
                this.origins.push(index);
            } else if !is_later {
                continue;
            }
            if both.is_some() { &mut this.from_live } else { &mut this.from_shadow }.insert(index);
        }
        this.from_shadow.retain(|&step| plan.steps[step].kind.key(Side::Left).is_some());
        this
    }

    /// Whether the rows that the sink holds come from state that stays the live version's.
    pub fn keeps_rows_of(&self, plan: &Plan, sink: &Sink) -> bool {
        let before = keyed_steps(plan, sink);
        !before.is_disjoint(&self.from_live) && before.is_disjoint(&self.from_shadow)
    }
}
