//! Merges the batches that reach a step into the one order.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_core::append;

use crate::checkpoint::Place;
use crate::stream::{Batch, Content, Inlet, Label, Moment, Row};

pub(crate) struct Inbox {
    inlets: Vec<Inlet>,
    cursors: Vec<Cursor>,
    free: Vec<u32>,
    /// Cursors that have given their last row, which may still be in use.
    spent: Vec<u32>,
    /// A binary heap of the others, each with the moment of its next row.
    heap: Vec<(Moment, u32)>,
}

struct Cursor {
    batch: Arc<Batch>,
    input: usize,
    next: usize,
}

/// A row, valid until the inbox's next [`take`](Inbox::take).
#[derive(Clone, Copy)]
pub(crate) struct Pick {
    cursor: u32,
    row: u32,
}

impl Inbox {
    pub fn new(inlets: Vec<Inlet>) -> Self {
        Self { inlets, cursors: Vec::new(), free: Vec::new(), spent: Vec::new(), heap: Vec::new() }
    }

    pub fn inlets(&self) -> &[Inlet] {
        &self.inlets
    }

    pub fn add(&mut self, input: usize, batch: Arc<Batch>) {
        let Some(moment) = batch.rows.first().map(|row| row.moment) else { return };
        let cursor = Cursor { batch, input, next: 0 };
        let index = self.free.pop().unwrap_or(self.cursors.len() as u32);
        match self.cursors.get_mut(index as usize) {
            Some(reused) => *reused = cursor,
            None => self.cursors.push(cursor),
        }
        self.heap.push((moment, index));
        let mut child = self.heap.len() - 1;
        while child > 0 && self.precedes(child, (child - 1) / 2) {
            self.heap.swap(child, (child - 1) / 2);
            child = (child - 1) / 2;
        }
    }

    /// Lowers each partition's place in `first` to that of its first row that is waiting here.
    pub fn note_waiting(&self, first: &mut HashMap<u32, Place>) {
        // Between two rounds only partitions' batches wait, and each has one partition's rows.
        for (moment, _) in &self.heap {
            let place = first.entry(moment.partition()).or_insert(moment.place());
            *place = moment.place().min(*place);
        }
    }

    /// Replaces `picks` with the next rows that come before `until`, at most `most` of them.
    pub fn take(&mut self, until: &Label, most: usize, picks: &mut Vec<Pick>) {
        picks.clear();
        for index in self.spent.drain(..) {
            self.cursors[index as usize].batch = Arc::default();
            self.free.push(index);
        }
        while picks.len() < most
            && let Some(&(moment, index)) = self.heap.first()
            && (moment < until.moment || self.compare(self.head(index), until).is_lt())
        {
            // Rows before every other cursor's next moment need no closer look.
            let rivals = self.heap[1..].iter().take(2).map(|(moment, _)| *moment);
            let bound = rivals.fold(until.moment, Moment::min);
            let cursor = &mut self.cursors[index as usize];
            let rows = &cursor.batch.rows;
            let following = rows[cursor.next + 1..].iter().take(most - picks.len() - 1);
            let end = cursor.next
                + 1
                + following
                    .take_while(|row| row.moment.rank < bound.rank || row.moment < bound)
                    .count();
            picks.extend((cursor.next as u32..end as u32).map(|row| Pick { cursor: index, row }));
            cursor.next = end;
            match rows.get(cursor.next) {
                Some(row) => self.heap[0].0 = row.moment,
                None => self.spent.push(self.heap.swap_remove(0).1),
            }
            self.sift_down();
        }
    }

    #[inline]
    fn sift_down(&mut self) {
        let mut parent = 0;
        while 2 * parent + 1 < self.heap.len() {
            let (left, right) = (2 * parent + 1, 2 * parent + 2);
            let child =
                if right < self.heap.len() && self.precedes(right, left) { right } else { left };
            if !self.precedes(child, parent) {
                break;
            }
            self.heap.swap(child, parent);
            parent = child;
        }
    }

    #[inline]
    fn precedes(&self, a: usize, b: usize) -> bool {
        let ((moment_a, a), (moment_b, b)) = (self.heap[a], self.heap[b]);
        moment_a
            .cmp(&moment_b)
            .then_with(|| self.compare_paths(self.head(a), self.path(self.head(b))))
            .is_lt()
    }

    #[inline]
    fn head(&self, cursor: u32) -> Pick {
        Pick { cursor, row: self.cursors[cursor as usize].next as u32 }
    }

    /// A row's path as this step sees it: the sender's, and then which of its readers this is.
    #[inline]
    fn path(&self, pick: Pick) -> [&[u8]; 2] {
        let (cursor, row) = self.locate(pick);
        [cursor.batch.path(row), &self.inlets[cursor.input].branch]
    }

    fn compare_paths(&self, pick: Pick, other: [&[u8]; 2]) -> Ordering {
        let own = self.path(pick);
        let shared = own[0].len().min(other[0].len());
        own[0][..shared].cmp(&other[0][..shared]).then_with(|| {
            own[0][shared..].iter().chain(own[1]).cmp(other[0][shared..].iter().chain(other[1]))
        })
    }

    pub fn compare(&self, pick: Pick, label: &Label) -> Ordering {
        self.row(pick)
            .moment
            .cmp(&label.moment)
            .then_with(|| self.compare_paths(pick, [&label.path, &[]]))
    }

    #[inline(always)]
    fn locate(&self, pick: Pick) -> (&Cursor, &Row) {
        let cursor = &self.cursors[pick.cursor as usize];
        (cursor, &cursor.batch.rows[pick.row as usize])
    }

    #[inline]
    pub fn row(&self, pick: Pick) -> &Row {
        self.locate(pick).1
    }

    #[inline(always)]
    pub fn in_batch(&self, pick: Pick) -> (&Batch, &Row) {
        let (cursor, row) = self.locate(pick);
        (&cursor.batch, row)
    }

    /// The batch whose rows `picks` are, if they are all of one batch's and no others.
    pub fn sole_batch(&self, picks: &[Pick]) -> Option<&Batch> {
        let (first, last) = (picks.first()?, picks.last()?);
        let batch = &self.cursors[first.cursor as usize].batch;
        let is_all =
            (first.row, last.row as usize + 1, batch.rows.len()) == (0, picks.len(), picks.len());
        (is_all && first.cursor == last.cursor).then_some(batch)
    }

    #[inline]
    pub fn input(&self, pick: Pick) -> usize {
        self.locate(pick).0.input
    }

    #[inline(always)]
    pub fn content(&self, pick: Pick) -> Content<'_> {
        let (cursor, row) = self.locate(pick);
        cursor.batch.content(row, self.inlets[cursor.input].side)
    }

    #[inline(always)]
    pub fn copy_label(&self, pick: Pick, label: &mut Label) {
        label.moment = self.row(pick).moment;
        label.path.clear();
        for part in self.path(pick) {
            append(&mut label.path, part);
        }
    }
}
