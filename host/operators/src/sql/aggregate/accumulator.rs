//! What one aggregate keeps. Its serialized form is part of the checkpoint format.

use std::cmp::Ordering;

use plimsoll_batch::{Cell, Datum, Failure, Type};
use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sql::aggregate::call::{Call, Function};
use crate::sql::aggregate::counts::Counts;
use crate::sql::aggregate::guest::Folded;
use crate::sql::aggregate::sum::{Sum, float};
use crate::sql::aggregate::values::{of_counts, of_sequence};
use crate::sql::bag::Bag;
use crate::sql::packed::{Cells, Packed, compare, pack_datum};
use crate::window::{Distinct, Moments};

#[derive(Serialize, Deserialize)]
pub(super) enum Accumulator {
    Count(i64),
    Sum(Sum),
    Moments(Moments),
    /// The value that wins so far, where none is taken back. It is empty before the first.
    Winner(Packed),
    Counts(Box<Counts>),
    Sequence(Box<Bag<()>>),
    /// With the last row's rank, and what that was sorted by.
    Rank {
        rows: i64,
        rank: i64,
        last: Box<Packed>,
    },
    /// For `COUNT(DISTINCT ...)`, where none is taken back.
    Set(Box<Distinct>),
    /// The values that have been seen, and an accumulator that has each of them once.
    Distinct(#[serde(deserialize_with = "super::nesting::once")] Box<(Counts, Accumulator)>),
    Guest(Box<Folded>),
    Missing(Missing),
}

/// The call was added after some of the rows had come. It is null, and so is all that it is merged with.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Missing {
    /// It then keeps its place among the step's guests.
    pub is_guest: bool,
    /// The time of the last of those rows, if they will leave an `OVER`'s frame.
    pub until: Option<Timestamp>,
}

/// One row's arguments for one call.
pub(super) trait Values<'a>: Iterator<Item = &'a Datum<'a>> + Clone {}

impl<'a, T: Iterator<Item = &'a Datum<'a>> + Clone> Values<'a> for T {}

pub(super) fn packed<'a, 'b>(
    values: impl Iterator<Item = &'a Datum<'a>>,
    buffer: &'b mut Vec<u8>,
) -> &'b [u8] {
    buffer.clear();
    values.for_each(|value| pack_datum(value, buffer));
    buffer
}

impl Accumulator {
    /// `retracts` says whether rows may be taken back.
    pub fn new(call: &Call, retracts: bool) -> Self {
        let plain = match call.function {
            Function::Count if call.is_distinct && !retracts && call.arguments.len() == 1 => {
                return Self::Set(Box::default());
            }
            Function::Guest(_) => return Self::Guest(Folded::new(call.is_distinct).into()),
            Function::Count => Self::Count(0),
            Function::Sum => Self::Sum(Sum::default()),
            Function::SquaredDeviations => Self::Moments(Moments::default()),
            Function::Min | Function::Max | Function::FirstValue | Function::LastValue
                if !retracts =>
            {
                Self::Winner(Packed::default())
            }
            Function::Min
            | Function::Max
            | Function::SortedList
            | Function::Multiset
            | Function::Percentiles(_) => Self::Counts(Box::default()),
            Function::FirstValue
            | Function::LastValue
            | Function::List
            | Function::Array
            | Function::Lag(_) => Self::Sequence(Box::default()),
            Function::Rank | Function::DenseRank => {
                Self::Rank { rows: 0, rank: 0, last: Box::default() }
            }
        };
        if call.is_distinct { Self::Distinct((Counts::default(), plain).into()) } else { plain }
    }

    /// Adds a row with `sign` 1, or takes it back with -1.
    #[inline]
    pub fn apply<'a>(
        &mut self,
        function: &Function,
        values: impl Values<'a>,
        sign: i64,
        buffer: &mut Vec<u8>,
    ) {
        let first = values.clone().next().unwrap_or(&Datum::Null);
        match self {
            Self::Count(count) => *count += sign,
            Self::Sum(sum) => sum.add(first, sign),
            Self::Winner(winner) => {
                let order = || Cells(winner).datums().next().map(|known| compare(first, &known));
                let wins = match function {
                    Function::Min => order().is_none_or(Ordering::is_lt),
                    Function::Max => order().is_none_or(Ordering::is_gt),
                    Function::FirstValue => winner.is_empty(),
                    _ => true,
                };
                if wins {
                    *winner = packed(values, buffer).into();
                }
            }
            Self::Set(set) => {
                buffer.clear();
                // Only a nested value can fail, if it is read as a type.
                let _ = first.write_canonical(&Type::Any, buffer);
                set.insert(buffer);
            }
            _ => self.apply_rarer(function, values, sign, buffer),
        }
    }

    #[inline(never)]
    fn apply_rarer<'a>(
        &mut self,
        function: &Function,
        values: impl Values<'a>,
        sign: i64,
        buffer: &mut Vec<u8>,
    ) {
        let mut each = values.clone();
        match (self, function) {
            (Self::Moments(moments), _) if sign > 0 => {
                each.for_each(|value| moments.add(value.double()))
            }
            (Self::Moments(moments), _) => each.for_each(|value| moments.remove(value.double())),
            (Self::Counts(counts), Function::Percentiles(_)) => {
                let weight = each.nth(1).map_or(1, |weight| weight.integer().max(0));
                counts.add(packed(values.take(1), buffer), sign * weight);
            }
            (Self::Counts(counts), _) => _ = counts.add(packed(values, buffer), sign),
            (Self::Sequence(sequence), _) if sign < 0 => {
                sequence
                    .find(&(), packed(values, buffer))
                    .inspect(|&place| drop(sequence.remove(place)));
            }
            (Self::Sequence(sequence), _) => {
                sequence.insert((), packed(values, buffer).into(), ());
                if matches!(function, Function::Lag(rows) if sequence.len() - 1 > *rows) {
                    sequence.remove(0);
                }
            }
            (Self::Rank { rows, rank, last }, _) => {
                *rows += 1;
                if *rows == 1 || ***last != *packed(values.clone(), buffer) {
                    *rank = if *function == Function::Rank { *rows } else { *rank + 1 };
                    **last = packed(values, buffer).into();
                }
            }
            (Self::Distinct(both), _) => {
                if both.0.add(packed(values.clone(), buffer), sign) {
                    both.1.apply(function, values, sign, buffer);
                }
            }
            (Self::Guest(folded), _) => folded.see(packed(values, buffer), sign),
            (
                Self::Count(_) | Self::Sum(_) | Self::Winner(_) | Self::Set(_) | Self::Missing(_),
                _,
            ) => {}
        }
    }

    fn apply_packed(&mut self, function: &Function, packed: Cells, buffer: &mut Vec<u8>) {
        let values: Vec<_> = packed.datums().collect();
        self.apply(function, values.iter(), 1, buffer);
    }

    /// Adds the rows of `later`, which is of the same call.
    pub fn merge(&mut self, function: &Function, later: &Self, buffer: &mut Vec<u8>) {
        match (self, later) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Sum(sum), Self::Sum(more)) => sum.merge(more),
            (Self::Moments(moments), Self::Moments(more)) => moments.merge(more),
            (Self::Guest(folded), Self::Guest(more)) => folded.merge(more),
            (Self::Set(set), Self::Set(more)) => set.merge(more),
            (Self::Counts(counts), Self::Counts(more)) => {
                more.iter().for_each(|(values, count)| _ = counts.add(values.0, count));
            }
            (Self::Distinct(both), Self::Distinct(more)) => {
                for (values, count) in more.0.iter() {
                    if both.0.add(values.0, count) {
                        both.1.apply_packed(function, values, buffer);
                    }
                }
            }
            (own, Self::Missing(missing)) => *own = Self::Missing(*missing),
            (own, Self::Winner(winner)) if !winner.is_empty() => {
                own.apply_packed(function, Cells(winner), buffer)
            }
            (own, Self::Sequence(more)) => {
                more.iter().for_each(|entry| own.apply_packed(function, Cells(&entry.row), buffer));
            }
            _ => {}
        }
    }

    pub fn folded(&self) -> Option<&Folded> {
        if let Self::Guest(folded) = self { Some(folded) } else { None }
    }

    #[inline]
    pub fn misses_only_before(&self, time: Timestamp) -> bool {
        matches!(self, Self::Missing(Missing { until: Some(until), .. }) if *until < time)
    }

    pub fn is_of_guest(&self) -> bool {
        matches!(self, Self::Guest(_) | Self::Missing(Missing { is_guest: true, .. }))
    }

    /// The result of a built-in function. A guest has to be asked for its own.
    #[inline]
    pub fn result(&self, function: &Function, ty: &Type) -> Result<Cell<'_>, Failure> {
        Ok(Cell::Typed(match self {
            Self::Count(count) | Self::Rank { rank: count, .. } => Datum::Integer(*count),
            Self::Sum(sum) => return Ok(sum.total(ty)),
            Self::Moments(moments) => return Ok(float(moments.squares(), ty)),
            Self::Winner(winner) => Cells(winner).datums().next().unwrap_or_default(),
            Self::Counts(counts) => of_counts(function, counts, ty)?,
            Self::Sequence(sequence) => of_sequence(function, sequence, ty)?,
            Self::Set(set) => Datum::Integer(set.len() as i64),
            Self::Distinct(both) => return both.1.result(function, ty),
            Self::Guest(_) | Self::Missing(_) => Datum::Null,
        }))
    }

    /// The memory that it points to.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Count(_) | Self::Sum(_) | Self::Moments(_) | Self::Missing(_) => 0,
            Self::Winner(winner) => winner.size(),
            Self::Counts(counts) => counts.size(),
            Self::Sequence(sequence) => size_of::<Bag<()>>() + sequence.size(),
            Self::Rank { last, .. } => size_of::<Packed>() + last.size(),
            Self::Set(set) => size_of::<Distinct>() + set.size(),
            Self::Distinct(both) => size_of::<Self>() + both.0.size() + both.1.size(),
            Self::Guest(folded) => folded.size(),
        }
    }

    pub fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        match self {
            Self::Counts(counts) => counts.visit_pages(visitor),
            Self::Sequence(sequence) => sequence.visit_pages(visitor),
            Self::Set(set) => set.visit_pages(visitor),
            Self::Guest(folded) => folded.visit_pages(visitor),
            Self::Distinct(both) => {
                both.0.visit_pages(visitor);
                both.1.visit_pages(visitor);
            }
            Self::Count(_)
            | Self::Sum(_)
            | Self::Moments(_)
            | Self::Winner(_)
            | Self::Missing(_)
            | Self::Rank { .. } => {}
        }
    }
}
