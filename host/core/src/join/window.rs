//! The window join: every left with every right of its key and window.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::join::{Pairs, Waiting};
use crate::window::{Arrival, Contents, FailedFiring, Firing, WindowFunction};
use crate::{Failure, Holding, Output, Side, Stored, Timestamp};

/// One pane's records on each side.
pub type Sides = [Vec<Arc<Waiting>>; 2];

impl Stored for Sides {}

impl Contents for Sides {
    fn show(&self, holdings: &mut Vec<Holding>) {
        for (side, records) in [Side::Left, Side::Right].into_iter().zip(self) {
            holdings.extend(records.iter().map(|record| record.show(side, None)));
        }
    }
}

/// A window can have far more pairs than records, so they are emitted a left record at a time.
pub struct WindowJoin {
    backlog: VecDeque<Task>,
    pairs: Pairs,
    bytes: usize,
}

impl WindowJoin {
    pub fn new(pairs: Pairs) -> Self {
        Self { backlog: VecDeque::new(), pairs, bytes: 0 }
    }
}

enum Task {
    Pair { lefts: std::vec::IntoIter<Arc<Waiting>>, rights: Vec<Arc<Waiting>>, time: Timestamp },
    Expire(Sides, Timestamp),
}

impl WindowFunction for WindowJoin {
    type Contents = Sides;
    type Prepared = ();

    #[inline(always)]
    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Sides>,
        _: &Arrival,
    ) -> Result<(), Failure> {
        Ok(())
    }

    fn create(&mut self) -> Sides {
        Sides::default()
    }

    fn add(&mut self, sides: &mut Sides, Arrival { record, .. }: &Arrival, (): ()) {
        let waiting = Waiting::new(record, &mut self.pairs.scratch);
        self.bytes += waiting.size();
        sides[record.side as usize].push(Arc::new(waiting));
    }

    fn merge(&mut self, earlier: &mut Sides, later: Sides) {
        earlier.iter_mut().zip(later).for_each(|(earlier, later)| earlier.extend(later));
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Sides>,
        _: &mut dyn Output,
    ) {
        let mut all = Sides::default();
        for pane in panes {
            for (all, side) in all.iter_mut().zip(pane) {
                all.extend(side.iter().filter(|record| record.can_match).cloned());
            }
        }
        let [lefts, rights] = all;
        if !rights.is_empty() {
            let time = firing.window.max_timestamp();
            self.backlog.push_back(Task::Pair { lefts: lefts.into_iter(), rights, time });
        }
    }

    fn expire(&mut self, sides: Sides, at: Timestamp) {
        self.bytes -= sides.iter().flatten().map(|record| record.size()).sum::<usize>();
        self.backlog.push_back(Task::Expire(sides, at));
    }

    fn has_more(&self) -> bool {
        !self.backlog.is_empty()
    }

    fn emit_more(&mut self, out: &mut dyn Output) -> Result<bool, Box<FailedFiring>> {
        match self.backlog.front_mut() {
            None => return Ok(false),
            Some(Task::Pair { lefts, rights, time }) => {
                if let Some(left) = lefts.next() {
                    for right in rights {
                        self.pairs.emit([&left, right], *time, out);
                    }
                    return Ok(true);
                }
            }
            Some(Task::Expire(sides, at)) => {
                for (side, records) in [Side::Left, Side::Right].into_iter().zip(sides) {
                    records
                        .iter()
                        .for_each(|record| self.pairs.emit_if_unmatched(record, side, *at, out));
                }
            }
        }
        self.backlog.pop_front();
        Ok(true)
    }

    fn size(sides: &Sides) -> usize {
        sides.iter().flatten().map(|record| record.size()).sum()
    }

    fn adopt(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
