//! Carries a watermark on from a source to the one that comes `after` it.
//!
//! An input of a merge does not hold the watermark back while it waits for its history. It takes over just before the
//! history's last input ends, at the highest watermark that the history has reached.

use std::collections::BTreeSet;

use plimsoll_batch::Side;
use plimsoll_plan::Plan;
use plimsoll_time::Watermark;
use plimsoll_time::watermark::{Signal, Status, WatermarkMerge};

/// For one merge. It stays empty in a job with no `after`.
#[derive(Default)]
pub(super) struct Seams {
    groups: Vec<Group>,
    /// By place in the merge: its group, and whether it has yet to end.
    places: Vec<(usize, bool)>,
}

/// The inputs of the merge whose records come from the same sources.
struct Group {
    side: Side,
    sources: BTreeSet<usize>,
    places: Vec<usize>,
    /// How many of its places have not ended.
    open: usize,
    /// How many of its places have been told to wait.
    suspended: usize,
    /// The groups that end before it starts.
    predecessors: Vec<usize>,
    is_waiting: bool,
}

impl Group {
    /// One side of a join is not the past of the other.
    fn precedes(&self, later: &Self, plan: &Plan) -> bool {
        let follows = |&source: &usize| {
            self.sources.iter().all(|own| plan.predecessors(source).any(|earlier| earlier == *own))
        };
        self.side == later.side && later.sources.iter().all(follows)
    }
}

impl Seams {
    /// Call this for each place in turn, once the merge has it.
    pub fn add(
        &mut self,
        plan: &Plan,
        merge: &WatermarkMerge,
        side: Side,
        sources: &BTreeSet<usize>,
    ) {
        let known =
            self.groups.iter().position(|group| group.side == side && group.sources == *sources);
        let index = known.unwrap_or_else(|| {
            let (places, predecessors, index) = (Vec::new(), Vec::new(), self.groups.len());
            let sources = sources.clone();
            let mut new = Group {
                side,
                sources,
                places,
                open: 0,
                suspended: 0,
                predecessors,
                is_waiting: true,
            };
            for (other, group) in self.groups.iter_mut().enumerate() {
                new.predecessors.extend(group.precedes(&new, plan).then_some(other));
                group.predecessors.extend(new.precedes(group, plan).then_some(index));
            }
            self.groups.push(new);
            index
        });
        // After a resume, an input that had ended is idle until it signals its end again.
        let (place, group) = (self.places.len(), &mut self.groups[index]);
        let is_open = !matches!(merge.input(place).1, Status::Idle | Status::Ended);
        group.places.push(place);
        group.open += usize::from(is_open);
        self.places.push((index, is_open));
    }

    /// Suspends the places that must wait for their history. Call this when places have been added.
    pub fn settle(&mut self, merge: &mut WatermarkMerge) {
        for index in 0..self.groups.len() {
            let is_waiting = self.groups[index].is_waiting && self.has_open_predecessor(index);
            let group = &mut self.groups[index];
            group.is_waiting = is_waiting;
            if is_waiting {
                group.places[group.suspended..].iter().for_each(|&place| merge.suspend(place));
                group.suspended = group.places.len();
            }
        }
    }

    fn has_open_predecessor(&self, group: usize) -> bool {
        self.groups[group].predecessors.iter().any(|&earlier| self.groups[earlier].open > 0)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Call this before the merge is given the signal.
    pub fn prepare(&mut self, merge: &mut WatermarkMerge, place: usize, signal: Signal) {
        let (own, is_open) = self.places[place];
        let is_end = signal == Signal::End && is_open;
        if !is_end && !self.groups[own].is_waiting {
            return;
        }
        self.places[place].1 &= !is_end;
        self.groups[own].open -= usize::from(is_end);
        for index in 0..self.groups.len() {
            // After an edit, a waiting group may send signals while its history is open. It must then count.
            if self.groups[index].is_waiting && (index == own || !self.has_open_predecessor(index))
            {
                let Group { places, predecessors, .. } = &self.groups[index];
                let earlier = predecessors.iter().flat_map(|&earlier| &self.groups[earlier].places);
                let reached =
                    earlier.map(|&place| merge.input(place).0).max().unwrap_or(Watermark::NONE);
                places.iter().for_each(|&place| merge.take_over(place, reached));
                self.groups[index].is_waiting = false;
            }
        }
    }
}
