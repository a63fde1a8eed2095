//! Pairs one sink's results of two versions by their causes.
//!
//! A result that has no partner when its round ends is only one version's. The exception is a result that lies between the
//! two versions' watermarks: it waits, as the other version has yet to close that window.

use std::collections::{BTreeMap, HashMap, VecDeque};

use plimsoll_time::{Timestamp, Watermark};
use serde::{Deserialize, Serialize};

use crate::shadow::corrections::Corrections;
use crate::shadow::diff::SinkDiff;
use crate::shadow::output::{Cause, Output};

/// With this many results unpaired, those that can be are paired before the round ends.
const FEW_UNPAIRED: usize = 4096;

/// Indices into arrays that have something for each version.
pub(super) const OLD: usize = 0;
pub(super) const NEW: usize = 1;

/// By time and cause.
type Waiting = BTreeMap<(Timestamp, Cause), VecDeque<Output>>;

/// Each version's results of one cause, in order.
type Group = [VecDeque<Output>; 2];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Comparison {
    pub diff: SinkDiff,
    /// For a sink that needs them.
    pub corrections: Option<Corrections>,
    /// By version.
    waiting: [Waiting; 2],
    /// What the results in `waiting` and `unpaired` take.
    bytes: usize,
    #[serde(skip)]
    unpaired: BTreeMap<Cause, Group>,
    /// How many causes were left unpaired by the last try.
    #[serde(skip)]
    left_over: usize,
}

impl Comparison {
    pub fn bytes(&self) -> usize {
        self.bytes + self.corrections.as_ref().map_or(0, |own| own.bytes)
    }

    pub fn add(&mut self, version: usize, output: Output) {
        self.bytes += output.size();
        self.unpaired.entry(output.cause.clone()).or_default()[version].push_back(output);
        if self.unpaired.len() >= FEW_UNPAIRED.max(2 * self.left_over) {
            let mut unpaired = std::mem::take(&mut self.unpaired);
            // The others may lack some of their results yet.
            let is_even = |group: &Group| group[OLD].len() == group[NEW].len();
            for (_, mut group) in unpaired.extract_if(.., |_, group| is_even(group)) {
                self.pair(&mut group);
            }
            (self.left_over, self.unpaired) = (unpaired.len(), unpaired);
        }
    }

    /// Equal results pair first, and the others in their order. At least one version has none left.
    fn pair(&mut self, group: &mut Group) {
        if group.iter().any(VecDeque::is_empty) {
            return;
        }
        let size = |group: &Group| group.iter().flatten().map(Output::size).sum::<usize>();
        self.bytes -= size(group);
        let mut places = HashMap::<_, Vec<usize>>::new();
        for (place, old) in group[OLD].iter().enumerate().rev() {
            places.entry((old.kind as u8, &old.bytes)).or_default().push(place);
        }
        let mut is_paired = group.each_ref().map(|own| vec![false; own.len()]);
        for (place, new) in group[NEW].iter().enumerate() {
            if let Some(partner) = places.get_mut(&(new.kind as u8, &new.bytes)).and_then(Vec::pop)
            {
                (is_paired[OLD][partner], is_paired[NEW][place]) = (true, true);
                self.diff.same += 1;
            }
        }
        for (own, is_paired) in group.iter_mut().zip(is_paired) {
            let mut is_paired = is_paired.into_iter();
            own.retain(|_| is_paired.next() == Some(false));
        }
        let [olds, news] = &mut *group;
        let pairs = olds.len().min(news.len());
        for (old, new) in olds.drain(..pairs).zip(news.drain(..pairs)) {
            self.corrections.iter_mut().for_each(|own| own.add(Some(&old), Some(&new)));
            self.diff.add_pair((old.kind, &old.bytes), (new.kind, &new.bytes));
        }
        self.bytes += size(group);
    }

    /// `watermarks` are the two versions', if they differ.
    pub fn end_round(&mut self, watermarks: Option<[Watermark; 2]>) {
        let has_passed =
            |version: usize, time| watermarks.map(|both| both[version].has_reached(time));
        for (cause, mut group) in std::mem::take(&mut self.unpaired) {
            self.take_waiting(&cause, &mut group);
            self.pair(&mut group);
            for (version, outputs) in group.into_iter().enumerate() {
                for output in outputs {
                    let is_early = |&time: &Timestamp| {
                        (has_passed(version, time), has_passed(1 - version, time))
                            == (Some(true), Some(false))
                    };
                    match output.timestamp.filter(is_early) {
                        Some(time) => {
                            let same_cause = self.waiting[version].entry((time, cause.clone()));
                            same_cause.or_default().push_back(output);
                            self.diff.waiting += 1;
                        }
                        None => self.settle(version, &output),
                    }
                }
            }
        }
        for version in [OLD, NEW] {
            while let Some(first) = self.waiting[version].first_entry()
                && has_passed(1 - version, first.key().0) != Some(false)
            {
                for output in first.remove() {
                    self.diff.waiting -= 1;
                    self.settle(version, &output);
                }
            }
        }
        self.left_over = 0;
    }

    /// Puts the waiting results that have the group's cause and one of its times in front of it.
    fn take_waiting(&mut self, cause: &Cause, group: &mut Group) {
        if self.diff.waiting == 0 {
            return;
        }
        let mut times: Vec<_> = group.iter().flatten().flat_map(|own| own.timestamp).collect();
        times.dedup();
        for key in times.into_iter().map(|time| (time, cause.clone())) {
            for (waiting, own) in self.waiting.iter_mut().zip(&mut *group) {
                let earlier = waiting.remove(&key).unwrap_or_default();
                self.diff.waiting -= earlier.len() as u64;
                earlier.into_iter().rev().for_each(|each| own.push_front(each));
            }
        }
    }

    fn settle(&mut self, version: usize, output: &Output) {
        self.bytes -= output.size();
        let [old, new] = [OLD, NEW].map(|own| (own == version).then_some(output));
        self.corrections.iter_mut().for_each(|own| own.add(old, new));
        self.diff.add_unpaired(version == NEW, (output.kind, &output.bytes));
    }
}
