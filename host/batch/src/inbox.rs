//! Merges the batches that reach a step into the one order.

use std::collections::HashMap;
use std::sync::Arc;

use crate::batch::{Batch, Element};
use crate::label::{Label, LocalMoment, Moment};
use crate::merged::{Inlet, Merged, Pick, Segment, compare_paths};

pub struct Inbox {
    inlets: Vec<Inlet>,
    /// A binary heap, by the labels of their next elements.
    cursors: Vec<Cursor>,
}

struct Cursor {
    /// That of its next element.
    moment: Moment,
    batch: Arc<Batch>,
    next: u32,
    input: u32,
    /// Its batch's index in the last [`Merged`] that it was in.
    merged_as: u32,
}

/// How many of the first elements come before `bound`. It looks ever further ahead, as runs are of any length.
#[inline(always)]
fn count_before(elements: &[Element], bound: Moment) -> usize {
    let is_before = |element: &Element| element.moment.rank < bound.rank || element.moment < bound;
    let (mut known, mut step) = (0, 1);
    while elements.get(known + step - 1).is_some_and(is_before) {
        (known, step) = (known + step, 2 * step);
    }
    known + elements[known..elements.len().min(known + step - 1)].partition_point(is_before)
}

impl Inbox {
    pub fn new(inlets: Vec<Inlet>) -> Self {
        Self { inlets, cursors: Vec::new() }
    }

    pub fn add(&mut self, input: usize, batch: Arc<Batch>) {
        let Some(moment) = batch.elements.first().map(|element| element.moment) else { return };
        self.cursors.push(Cursor { moment, batch, next: 0, input: input as u32, merged_as: 0 });
        let mut child = self.cursors.len() - 1;
        while child > 0 && self.precedes(child, (child - 1) / 2) {
            self.cursors.swap(child, (child - 1) / 2);
            child = (child - 1) / 2;
        }
    }

    pub fn clear(&mut self) {
        self.cursors.clear();
    }

    /// Lowers each partition's moment in `first` to that of its first element that is waiting here.
    pub fn note_waiting(&self, first: &mut HashMap<u32, LocalMoment>) {
        // Between two rounds only partitions' batches wait, and each has one partition's elements.
        for Cursor { moment, .. } in &self.cursors {
            let known = first.entry(moment.partition()).or_insert(moment.local());
            *known = moment.local().min(*known);
        }
    }

    /// Replaces `merged` with the next elements that come before `until`, at most `most` of them. Returns how many.
    pub fn take(&mut self, until: &Label, most: usize, merged: &mut Merged) -> usize {
        merged.clear();
        let mut taken = 0;
        while taken < most
            && let Some(first) = self.cursors.first()
            && (first.moment < until.moment
                || (first.moment == until.moment
                    && compare_paths(self.path(0), [&until.path, &[]]).is_lt()))
        {
            // Elements before every other cursor's next moment need no closer look.
            let rivals = self.cursors[1..].iter().take(2).map(|rival| rival.moment);
            let bound = rivals.fold(until.moment, Moment::min);
            let cursor = &mut self.cursors[0];
            let batch = Self::index_in(merged, cursor, &self.inlets);
            let elements = &cursor.batch.elements;
            let following = &elements[cursor.next as usize + 1..];
            let following = &following[..following.len().min(most - taken - 1)];
            let len = 1 + count_before(following, bound) as u32;
            let (first, end) = (Pick { batch, element: cursor.next }, cursor.next + len);
            match merged.segments.last_mut() {
                Some(last) if last.first.batch == batch => last.len += len,
                _ => merged.segments.push(Segment { first, len }),
            }
            taken += len as usize;
            match elements.get(end as usize) {
                Some(next) => (cursor.moment, cursor.next) = (next.moment, end),
                None => drop(self.cursors.swap_remove(0)),
            }
            self.sift_down();
        }
        taken
    }

    #[inline(always)]
    fn index_in(merged: &mut Merged, cursor: &mut Cursor, inlets: &[Inlet]) -> u32 {
        let is_there =
            merged.batches.get(cursor.merged_as as usize).is_some_and(|(batch, inlet)| {
                Arc::ptr_eq(batch, &cursor.batch) && inlet.index == cursor.input as usize
            });
        if !is_there {
            cursor.merged_as = merged.batches.len() as u32;
            merged.batches.push((cursor.batch.clone(), inlets[cursor.input as usize].clone()));
        }
        cursor.merged_as
    }

    #[inline]
    fn sift_down(&mut self) {
        let mut parent = 0;
        while 2 * parent + 1 < self.cursors.len() {
            let (left, right) = (2 * parent + 1, 2 * parent + 2);
            let child =
                if right < self.cursors.len() && self.precedes(right, left) { right } else { left };
            if !self.precedes(child, parent) {
                break;
            }
            self.cursors.swap(child, parent);
            parent = child;
        }
    }

    #[inline(always)]
    fn precedes(&self, one: usize, other: usize) -> bool {
        let moments = self.cursors[one].moment.cmp(&self.cursors[other].moment);
        moments.then_with(|| compare_paths(self.path(one), self.path(other))).is_lt()
    }

    #[inline(always)]
    fn path(&self, cursor: usize) -> [&[u8]; 2] {
        let Cursor { batch, next, input, .. } = &self.cursors[cursor];
        [batch.path(&batch.elements[*next as usize]), &self.inlets[*input as usize].branch]
    }
}
