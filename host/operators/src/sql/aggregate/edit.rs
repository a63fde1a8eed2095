//! What the calls keep of some rows, for a step whose calls have been edited.

use plimsoll_time::Timestamp;

use crate::sql::aggregate::accumulator::{Accumulator, Missing, packed};
use crate::sql::aggregate::aggregator::{Accumulators, Aggregator};
use crate::sql::aggregate::call::Call;
use crate::sql::aggregate::sum::Sum;
use crate::sql::packed::Cells;
use crate::window::Partial;

fn missing(call: &Call, until: Option<Timestamp>) -> Accumulator {
    Accumulator::Missing(Missing { is_guest: call.guest().is_some(), until })
}

impl Accumulators {
    /// `origins` has each call's old place, if it had one. `until` is as a [`Missing`] has it.
    pub(crate) fn edited(
        self,
        calls: &[Call],
        origins: &[Option<usize>],
        retracts: bool,
        until: Option<Timestamp>,
    ) -> Self {
        let mut old: Vec<_> = self.each.into_iter().map(Some).collect();
        let each = calls.iter().zip(origins).enumerate().map(|(place, (call, origin))| {
            let Some(origin) = *origin else { return missing(call, until) };
            let is_shared = origins[place + 1..].contains(&Some(origin));
            let moved = old.get_mut(origin).and_then(|old| old.take_if(|_| !is_shared));
            moved.unwrap_or_else(|| {
                // There is nothing to copy if the only rows are still waiting for their time.
                let (mut copy, shared) = (Accumulator::new(call, retracts), old.get(origin));
                let shared = shared.into_iter().flatten();
                shared.for_each(|shared| copy.merge(&call.function, shared, &mut Vec::new()));
                copy
            })
        });
        Self { rows: self.rows, each: each.collect() }
    }

    /// `panes` come oldest first.
    pub(crate) fn merged(calls: &[Call], retracts: bool, panes: Vec<&Self>) -> Self {
        let (mut aggregator, mut total) = (Aggregator::new(calls, retracts), Self::default());
        panes.into_iter().for_each(|pane| aggregator.merge(&mut total, pane));
        total
    }

    /// Of the call at `place`, which a job file's aggregates can compute too.
    pub(crate) fn partial(&self, place: usize) -> Partial {
        match self.each.get(place) {
            Some(Accumulator::Count(count)) => Partial::Count(count.unsigned_abs()),
            Some(Accumulator::Set(set)) => Partial::Distinct(set.clone()),
            Some(Accumulator::Sum(sum)) => {
                let (digits, floats, count) = sum.parts();
                Partial::Sum(digits, floats, count.unsigned_abs())
            }
            Some(Accumulator::Winner(winner)) => {
                Partial::Winner(Cells(winner).datums().next().unwrap_or_default().into_owned())
            }
            _ => Partial::Missing,
        }
    }

    /// For rows that are never taken back, of which it then matters only that there are some.
    pub(crate) fn of_partials(calls: &[Call], partials: Vec<Partial>) -> Self {
        let mut rows = 1;
        let each = calls.iter().zip(partials).map(|(call, partial)| match partial {
            Partial::Missing => missing(call, None),
            Partial::Count(count) => {
                rows = rows.max(count as i64);
                Accumulator::Count(count as i64)
            }
            Partial::Distinct(set) => Accumulator::Set(set),
            Partial::Sum(digits, floats, count) => {
                Accumulator::Sum(Sum::of_parts(digits, floats, count as i64))
            }
            Partial::Winner(value) if value.is_null() => Accumulator::new(call, false),
            Partial::Winner(value) => {
                Accumulator::Winner(packed([&value].into_iter(), &mut Vec::new()).into())
            }
        });
        let each = each.collect();
        Self { rows, each }
    }
}
