//! The window join: every left with every right of its key and window.

use std::collections::VecDeque;
use std::sync::Arc;

use plimsoll_batch::{Failure, RowPacker, Side};
use plimsoll_state::{List, PageVisitor, Stored};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::holding::{Holding, first_shown};
use crate::join::pairs::Pairs;
use crate::join::waiting::Waiting;
use crate::operator::FailedEvent;
use crate::window::{Arrival, Contents, Firing, WindowFunction};

/// One pane's records on each side.
#[derive(Default, Serialize, Deserialize)]
pub struct Sides([List<Arc<Waiting>>; 2]);

impl Stored for Sides {
    const CHANGES_WHEN_READ: bool = Waiting::CHANGES_WHEN_READ;

    fn size(&self) -> usize {
        self.0.iter().map(List::size).sum()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.0.iter_mut().for_each(|side| side.visit_pages(visitor));
    }
}

impl Contents for Sides {
    fn show(&self, holdings: &mut Vec<Holding>) {
        for (side, records) in [Side::Left, Side::Right].into_iter().zip(&self.0) {
            holdings.extend(first_shown(records.iter().map(|record| record.show(side, None))));
        }
    }
}

/// A window can have far more pairs than records, so they are emitted a left record at a time.
pub struct WindowJoin {
    backlog: VecDeque<Task>,
    pairs: Pairs,
    packer: RowPacker,
}

impl WindowJoin {
    pub fn new(pairs: Pairs) -> Self {
        Self { backlog: VecDeque::new(), pairs, packer: RowPacker::default() }
    }
}

enum Task {
    Pair { lefts: std::vec::IntoIter<Arc<Waiting>>, rights: Vec<Arc<Waiting>>, time: Timestamp },
    Expire(Sides, Timestamp),
}

impl WindowFunction for WindowJoin {
    type Contents = Sides;
    type Prepared = Arc<Waiting>;

    #[inline]
    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Sides>,
        arrival: &Arrival,
    ) -> Result<Arc<Waiting>, Failure> {
        Ok(Waiting::new(arrival.row, &mut self.packer).into())
    }

    fn create(&mut self) -> Sides {
        Sides::default()
    }

    fn add(&mut self, Sides(sides): &mut Sides, arrival: &Arrival, record: Arc<Waiting>) -> isize {
        let size = record.size();
        sides[arrival.row.side as usize].push(record);
        size as isize
    }

    fn merge(&mut self, earlier: &mut Sides, later: Sides) -> isize {
        earlier.0.iter_mut().zip(later.0).for_each(|(earlier, later)| earlier.append(later));
        0
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Sides> + Clone,
        _: &mut Collector,
    ) {
        let side = |side: usize| {
            let records = panes.clone().flat_map(move |pane| pane.0[side].iter());
            records.filter(|record| record.can_match).cloned().collect::<Vec<_>>()
        };
        let rights = side(1);
        if !rights.is_empty() {
            let time = firing.window.max_timestamp();
            self.backlog.push_back(Task::Pair { lefts: side(0).into_iter(), rights, time });
        }
    }

    fn expire(&mut self, sides: Sides, at: Timestamp) {
        self.backlog.push_back(Task::Expire(sides, at));
    }

    fn has_more(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn emit_more(&mut self, out: &mut Collector) -> Result<(), Box<FailedEvent>> {
        match self.backlog.front_mut() {
            None => {}
            Some(Task::Pair { lefts, rights, time }) => {
                if let Some(left) = lefts.next() {
                    self.pairs.emit(rights.iter().map(|right| ([&*left, &**right], *time)), out);
                    return Ok(());
                }
            }
            Some(Task::Expire(Sides(sides), at)) => {
                for (side, records) in [Side::Left, Side::Right].into_iter().zip(sides) {
                    records
                        .iter()
                        .for_each(|record| self.pairs.emit_if_unmatched(record, side, *at, out));
                }
            }
        }
        self.backlog.pop_front();
        Ok(())
    }
}
