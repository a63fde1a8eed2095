//! What a partition has done beyond the cut.
//!
//! A finite job's partitions are read ahead of their merge, so at a cut some of their rows wait at the
//! steps that merge them. Those rows are cut to one plan, and an edited job could not use them. So a
//! checkpoint has the partition's state from before them and the units since, and a run that resumes
//! runs those units again.

use std::collections::VecDeque;

use plimsoll_batch::Moment;

use crate::partitions::chain::OperatorChain;
use crate::partitions::work::WorkUnit;

#[derive(Default)]
pub(super) struct Journal {
    stretches: VecDeque<Stretch>,
}

/// Some units, and the partition as it was before them.
pub(super) struct Stretch {
    pub last: Moment,
    pub chain: OperatorChain,
    units: Vec<WorkUnit>,
    /// Copying the state is paid for by at least as much input.
    bytes_left: usize,
    /// Nothing that its units did comes after this.
    reach: Moment,
}

impl Journal {
    /// Call this before the unit is run.
    pub fn note(&mut self, unit: &WorkUnit, last: Moment, chain: &OperatorChain) {
        if self.stretches.back().is_none_or(|stretch| stretch.bytes_left == 0) {
            let (bytes_left, reach) = (chain.state_bytes(), Moment::FIRST);
            self.stretches.push_back(Stretch {
                last,
                chain: chain.clone(),
                units: Vec::new(),
                bytes_left,
                reach,
            });
        }
        if let Some(stretch) = self.stretches.back_mut() {
            stretch.bytes_left =
                stretch.bytes_left.saturating_sub(unit.work.size() + size_of::<WorkUnit>());
            stretch.units.push(unit.clone());
        }
    }

    pub fn reach(&mut self, moment: Moment) {
        if let Some(stretch) = self.stretches.back_mut() {
            stretch.reach = stretch.reach.max(moment);
        }
    }

    /// With `keeps_unpaid`, a stretch that is still young is kept, to save a copy of the state.
    pub fn forget_before(&mut self, cut: Moment, keeps_unpaid: bool) {
        let is_done = |stretch: &mut Stretch| {
            stretch.reach < cut && (stretch.bytes_left == 0 || !keeps_unpaid)
        };
        while self.stretches.pop_front_if(is_done).is_some() {}
    }

    pub fn start(&self) -> Option<&Stretch> {
        self.stretches.front()
    }

    pub fn units(&self) -> impl Iterator<Item = &WorkUnit> {
        self.stretches.iter().flat_map(|stretch| &stretch.units)
    }
}
