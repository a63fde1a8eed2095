//! Records of several batches, in order.

use std::ops::Range;

use crate::batch::{Batch, Element, Row};
use crate::record::Side;

/// Elements that follow each other in one batch. What they share is looked up once for all of them.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub batch: &'a Batch,
    pub elements: &'a [Element],
    pub side: Side,
}

#[derive(Default)]
pub struct Rows<'a> {
    /// Each with the index of its first record. None is empty, and none has a signal.
    runs: Vec<(usize, Run<'a>)>,
    len: usize,
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub fn row(self, index: usize) -> Row<'a> {
        Row { batch: self.batch, element: &self.elements[index], side: self.side }
    }

    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> + Clone {
        self.elements.iter().map(move |element| Row { batch: self.batch, element, side: self.side })
    }

    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { elements: &self.elements[range], ..self }
    }

    /// The keys that their step groups the records by.
    #[inline(always)]
    pub fn keys(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.batch.keyed.keys.select(self.elements.iter().map(|element| element.keyed as usize))
    }
}

impl<'a> Rows<'a> {
    /// The batch's records, without its signals.
    pub fn of_batch(batch: &'a Batch) -> Self {
        Self::without_signals([Run { batch, elements: &batch.elements, side: Side::Left }])
    }

    pub fn without_signals(runs: impl IntoIterator<Item = Run<'a>>) -> Self {
        let parts = runs.into_iter().flat_map(|run| {
            run.elements.split(Element::is_signal).map(move |elements| Run { elements, ..run })
        });
        parts.collect()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The place in `runs` of the one that has record `index`.
    #[inline]
    fn run_with(&self, index: usize) -> usize {
        self.runs.partition_point(|(first, _)| *first <= index).saturating_sub(1)
    }

    /// This is a search, so go through many records with [`iter`](Self::iter).
    #[inline]
    pub fn get(&self, index: usize) -> Row<'a> {
        let (first, run) = self.runs[self.run_with(index)];
        run.row(index - first)
    }

    #[inline]
    pub fn runs(&self) -> impl Iterator<Item = Run<'a>> + Clone {
        self.runs.iter().map(|(_, run)| *run)
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Row<'a>> + Clone {
        self.runs().flat_map(Run::rows)
    }

    /// The runs of these records, cut to size.
    #[inline]
    pub fn runs_in(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = Run<'a>> {
        let runs = self.runs[self.run_with(start)..].iter();
        runs.take_while(move |(first, _)| *first < end).map(move |&(first, run)| {
            run.slice(start.saturating_sub(first)..run.elements.len().min(end - first))
        })
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        self.runs_in(range).collect()
    }
}

impl<'a> FromIterator<Run<'a>> for Rows<'a> {
    /// The runs must have only records.
    fn from_iter<I: IntoIterator<Item = Run<'a>>>(runs: I) -> Self {
        let mut rows = Self::default();
        for run in runs.into_iter().filter(|run| !run.elements.is_empty()) {
            rows.runs.push((rows.len, run));
            rows.len += run.elements.len();
        }
        rows
    }
}
