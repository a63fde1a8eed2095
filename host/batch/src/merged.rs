//! The next elements of a step's inputs, in the one order.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::batch::{Batch, Element, Row};
use crate::label::Label;
use crate::record::Side;
use crate::rows::Run;
use crate::short::append;

/// One input of a step, or of the sinks.
#[derive(Clone)]
pub struct Inlet {
    /// Its place among the inputs.
    pub index: usize,
    pub side: Side,
    /// Which of the stream's readers this is, as a part of a label. Empty for the only one.
    pub branch: SmallVec<[u8; 16]>,
}

/// An element of a [`Merged`].
#[derive(Clone, Copy)]
pub struct Pick {
    pub(crate) batch: u32,
    pub(crate) element: u32,
}

/// Elements of a [`Merged`] that follow each other in one batch. It is never empty.
#[derive(Clone, Copy)]
pub struct Segment {
    pub(crate) first: Pick,
    pub(crate) len: u32,
}

#[derive(Default)]
pub struct Merged {
    pub(crate) batches: Vec<(Arc<Batch>, Inlet)>,
    pub segments: Vec<Segment>,
}

impl Segment {
    #[inline(always)]
    pub fn length(self) -> usize {
        self.len as usize
    }

    #[inline(always)]
    pub fn pick(self, index: usize) -> Pick {
        Pick { element: self.first.element + index as u32, ..self.first }
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { first: self.pick(range.start), len: range.len() as u32 }
    }
}

/// Compares two paths, each given in two parts.
#[inline]
pub(crate) fn compare_paths(one: [&[u8]; 2], other: [&[u8]; 2]) -> Ordering {
    let shared = one[0].len().min(other[0].len());
    one[0][..shared].cmp(&other[0][..shared]).then_with(|| {
        one[0][shared..].iter().chain(one[1]).cmp(other[0][shared..].iter().chain(other[1]))
    })
}

impl Merged {
    /// Lets go of the batches.
    pub fn clear(&mut self) {
        self.batches.clear();
        self.segments.clear();
    }

    #[inline]
    pub fn picks(&self) -> impl Iterator<Item = Pick> {
        self.segments
            .iter()
            .flat_map(|&segment| (0..segment.length()).map(move |at| segment.pick(at)))
    }

    /// For a signal, only the row's `element` means anything.
    #[inline(always)]
    pub fn row(&self, pick: Pick) -> Row<'_> {
        let (batch, inlet) = &self.batches[pick.batch as usize];
        Row { batch, element: &batch.elements[pick.element as usize], side: inlet.side }
    }

    #[inline(always)]
    pub fn element(&self, pick: Pick) -> &Element {
        self.row(pick).element
    }

    #[inline]
    pub fn inlet(&self, pick: Pick) -> &Inlet {
        &self.batches[pick.batch as usize].1
    }

    #[inline(always)]
    pub fn run(&self, Segment { first, len }: Segment) -> Run<'_> {
        let (batch, inlet) = &self.batches[first.batch as usize];
        let elements = &batch.elements[first.element as usize..][..len as usize];
        Run { batch, elements, side: inlet.side }
    }

    /// An element's path as its reader sees it: the sender's, and then which of the sender's readers this is.
    #[inline(always)]
    fn path(&self, pick: Pick) -> [&[u8]; 2] {
        let Row { batch, element, .. } = self.row(pick);
        [batch.path(element), &self.inlet(pick).branch]
    }

    pub fn compare(&self, pick: Pick, label: &Label) -> Ordering {
        let moments = self.element(pick).moment.cmp(&label.moment);
        moments.then_with(|| compare_paths(self.path(pick), [&label.path, &[]]))
    }

    #[inline(always)]
    pub fn copy_label(&self, pick: Pick, label: &mut Label) {
        label.moment = self.element(pick).moment;
        label.path.clear();
        for part in self.path(pick) {
            append(&mut label.path, part);
        }
    }
}
