//! All the aggregates of one step.

use plimsoll_batch::{Cell, Datum, Failure};
use plimsoll_state::{PageVisitor, Stored, prefetch};
use plimsoll_time::{Now, Timestamp};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::holding::Holding;
use crate::sql::aggregate::accumulator::{Accumulator, packed};
use crate::sql::aggregate::call::Call;
use crate::sql::aggregate::guest::{Caller, Change, Folded, Guests, filed_version};
use crate::sql::logic::Arguments;
use crate::sql::packed::{pack, pack_datum};

/// What the aggregates keep of some rows.
#[derive(Default, Serialize, Deserialize)]
pub struct Accumulators {
    pub(in crate::sql) rows: i64,
    /// One for each call, once there has been a row. The first two lie here, which saves a wait for memory.
    pub(super) each: SmallVec<[Accumulator; 2]>,
}

impl Stored for Accumulators {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        for (place, each) in self.each.iter().filter(|each| each.is_of_guest()).enumerate() {
            let versions = each.folded().into_iter().flat_map(Folded::versions);
            versions.for_each(|version| note(filed_version(place, version)));
        }
    }

    #[inline]
    fn size(&self) -> usize {
        let own = if self.each.spilled() { size_of_val(&self.each[..]) } else { 0 };
        own + self.each.iter().map(Accumulator::size).sum::<usize>()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        self.each.iter_mut().for_each(|each| each.visit_pages(visitor));
    }

    #[inline]
    fn prefetch(&self, hops: usize) {
        if hops == 1 && self.each.spilled() {
            self.each.iter().for_each(prefetch);
        }
    }
}

impl Accumulators {
    /// Whether a call is null only for rows from before `time`, which have left the frame.
    #[inline]
    pub(in crate::sql) fn misses_only_before(&self, time: Timestamp) -> bool {
        self.each.iter().any(|each| each.misses_only_before(time))
    }

    pub(in crate::sql) fn show(&self, holdings: &mut Vec<Holding>) {
        holdings.push(Holding::Rows(self.rows));
    }

    /// No guest is called, so a guest's value is the one that it last emitted, if that is kept.
    pub(in crate::sql) fn present_value(&self, place: usize, call: &Call) -> Option<Cell<'_>> {
        let accumulator = self.each.get(place)?;
        match accumulator.folded() {
            Some(folded) => folded.last_value().map(Cell::Json),
            None => accumulator.result(&call.function, &call.ty).ok(),
        }
    }
}

pub(in crate::sql) struct Aggregator {
    calls: Vec<Call>,
    retracts: bool,
    buffer: Vec<u8>,
    pub guests: Guests,
    /// Whether guests are asked for their values with every row, so that a row with no result changes nothing.
    pub keeps_values: bool,
}

impl Aggregator {
    /// `retracts` says whether rows may be taken back.
    pub fn new(calls: &[Call], retracts: bool) -> Self {
        Self {
            calls: calls.into(),
            retracts,
            buffer: Vec::new(),
            guests: Guests::new(),
            keeps_values: false,
        }
    }

    /// Sets the time that guests see.
    #[inline]
    pub fn set_now(&mut self, now: Now) {
        self.guests.iter_mut().flatten().for_each(|guest| guest.set_now(now));
    }

    #[inline]
    fn prepare(&self, all: &mut Accumulators) {
        if all.each.len() != self.calls.len() {
            all.each =
                self.calls.iter().map(|call| Accumulator::new(call, self.retracts)).collect();
        }
    }

    pub fn of_no_rows(&self) -> Accumulators {
        let mut all = Accumulators::default();
        self.prepare(&mut all);
        all
    }

    /// Readies them for being given the rows from `time` on again. A call stays null if it has missed any of those.
    pub fn clear(&self, all: &mut Accumulators, time: Timestamp) {
        all.rows = 0;
        for (call, each) in self.calls.iter().zip(&mut all.each) {
            if !matches!(each, Accumulator::Missing(_)) || each.misses_only_before(time) {
                *each = Accumulator::new(call, self.retracts);
            }
        }
    }

    /// Adds a row, or takes it back. `arguments` are all that the step has. After a failure nothing has changed.
    #[inline]
    pub fn apply(
        &mut self,
        all: &mut Accumulators,
        arguments: &[Datum],
        is_retraction: bool,
    ) -> Result<(), Failure> {
        let changes = self.ask_guests([&*all].into_iter(), arguments, is_retraction)?;
        self.commit(all, arguments, is_retraction, changes);
        Ok(())
    }

    /// As [`apply`](Self::apply), for a row that has been kept.
    #[inline]
    pub fn apply_packed<'a>(
        &mut self,
        all: &mut Accumulators,
        arguments: impl Iterator<Item = Datum<'a>>,
        is_retraction: bool,
    ) -> Result<(), Failure> {
        self.apply(all, &arguments.collect::<Arguments>(), is_retraction)
    }

    /// Does all that can fail about a row. `panes` are those that will be merged to take it.
    #[inline]
    pub fn ask_guests<'a>(
        &mut self,
        panes: impl Iterator<Item = &'a Accumulators>,
        arguments: &[Datum],
        is_retraction: bool,
    ) -> Result<Vec<Change>, Failure> {
        if self.guests.is_empty() {
            return Ok(Vec::new());
        }
        self.changes(&panes.collect::<SmallVec<[_; 2]>>(), arguments, is_retraction)
    }

    /// What the row changes for each call of a guest.
    #[inline(never)]
    fn changes(
        &mut self,
        panes: &[&Accumulators],
        arguments: &[Datum],
        is_retraction: bool,
    ) -> Result<Vec<Change>, Failure> {
        let has_result = !is_retraction || panes.iter().map(|pane| pane.rows).sum::<i64>() > 1;
        let mut changes = Vec::new();
        for (place, call) in self.calls.iter().enumerate() {
            let Some(function) = call.guest() else { continue };
            if panes
                .iter()
                .any(|pane| matches!(pane.each.get(place), Some(Accumulator::Missing(_))))
            {
                continue;
            }
            let (mut caller, mut change) =
                (Caller::new(function, &mut self.guests)?, Change::default());
            let mut each = panes.iter().filter_map(|pane| pane.each.get(place)?.folded());
            let mut merged = Folded::new(call.is_distinct);
            let folded = if panes.len() == 1 {
                each.next().unwrap_or(&merged)
            } else {
                each.for_each(|pane| merged.merge(pane));
                &merged
            };
            let row =
                packed(call.arguments.iter().map(|&index| &arguments[index]), &mut self.buffer);
            if call.takes(arguments) && folded.is_moved_by(row, is_retraction) {
                let before = caller.total(folded)?;
                change.accumulator = Some(caller.apply(before, row, is_retraction)?);
            }
            if self.keeps_values
                && has_result
                && (change.accumulator.is_some() || !folded.has_value())
            {
                change.value = Some(caller.value(change.accumulator.clone(), &call.ty)?.0);
            }
            changes.push(change);
        }
        Ok(changes)
    }

    /// `changes` are what [`ask_guests`](Self::ask_guests) has given for this row.
    #[inline]
    pub fn commit(
        &mut self,
        all: &mut Accumulators,
        arguments: &[Datum],
        is_retraction: bool,
        changes: Vec<Change>,
    ) {
        self.prepare(all);
        let sign = if is_retraction { -1 } else { 1 };
        all.rows += sign;
        for (call, accumulator) in self.calls.iter().zip(&mut all.each) {
            if call.takes(arguments) {
                let values = call.arguments.iter().map(|&index| &arguments[index]);
                accumulator.apply(&call.function, values, sign, &mut self.buffer);
            }
        }
        let folded = all.each.iter_mut().filter_map(|accumulator| match accumulator {
            Accumulator::Guest(folded) => Some(folded),
            _ => None,
        });
        changes.into_iter().zip(folded).for_each(|(change, folded)| folded.commit(change));
    }

    pub fn merge(&mut self, all: &mut Accumulators, later: &Accumulators) {
        self.prepare(all);
        all.rows += later.rows;
        for ((call, accumulator), later) in self.calls.iter().zip(&mut all.each).zip(&later.each) {
            accumulator.merge(&call.function, later, &mut self.buffer);
        }
    }

    /// Packs the calls' results, in place of what `out` had. There must have been a row.
    #[inline]
    pub fn write(&mut self, all: &Accumulators, out: &mut Vec<u8>) -> Result<(), Failure> {
        out.clear();
        for (call, accumulator) in self.calls.iter().zip(&all.each) {
            match accumulator.folded().zip(call.guest()) {
                None => pack(&accumulator.result(&call.function, &call.ty)?, out),
                Some((folded, function)) => {
                    let result = Caller::new(function, &mut self.guests)?.result(folded, &call.ty);
                    pack_datum(&result?, out)
                }
            }
        }
        Ok(())
    }
}
