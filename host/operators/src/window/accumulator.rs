//! The running value of one aggregate.

use std::cmp::Ordering;

use plimsoll_batch::{Cell, Column, Datum};
use plimsoll_json::{Kind, Number, Value};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::window::aggregate::{Fraction, Function};
use crate::window::distinct::Distinct;
use crate::window::histogram::Histogram;
use crate::window::hyperloglog::HyperLogLog;
use crate::window::moments::Moments;
use crate::window::sum::Sum;
use crate::window::value_list::ValueList;

/// Every key has some, so the large and rare kinds are boxed.
#[derive(Clone)]
pub(super) enum Accumulator {
    Count(u64),
    /// A [`Sum`], for as long as its parts fit.
    Sum {
        integers: i64,
        floats: f64,
        count: u32,
        inexact: bool,
    },
    LargeSum(Box<Sum>),
    Extreme(Extreme, Packed),
    /// An extreme of milliseconds, once there has been a time with nanoseconds after those.
    FineExtreme(Extreme, i64, u32),
    Distinct(Box<Distinct>),
    First(Option<Box<Picked>>),
    Last(Option<Box<Picked>>),
    /// As JSON, which is empty before the first value.
    Outermost(Extreme, Box<[u8]>),
    Moments(Box<Moments>),
    Histogram(Box<Histogram>),
    HyperLogLog(Box<HyperLogLog>),
    List(Box<ValueList>),
    /// The aggregate was added after some of the records had come. It is null, and so is all that it is merged with.
    Missing,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Extreme {
    Min,
    Max,
}

impl Extreme {
    /// How a value compares with the kept one if it is to replace that.
    fn ordering(self) -> Ordering {
        match self {
            Self::Min => Ordering::Less,
            Self::Max => Ordering::Greater,
        }
    }
}

const _: () = assert!(size_of::<Accumulator>() == 24);

/// An optional [`Number`], without the alignment that would make every accumulator larger.
#[derive(Clone, Copy)]
pub(super) enum Packed {
    None,
    Integer([u8; 16]),
    Float([u8; 8]),
}

impl Packed {
    #[inline(always)]
    pub fn get(self) -> Option<Number> {
        match self {
            Self::None => None,
            Self::Integer(bytes) => Some(Number::Integer(i128::from_ne_bytes(bytes))),
            Self::Float(bytes) => Some(Number::Float(f64::from_ne_bytes(bytes))),
        }
    }
}

impl From<Option<Number>> for Packed {
    #[inline(always)]
    fn from(number: Option<Number>) -> Self {
        match number {
            None => Self::None,
            Some(Number::Integer(integer)) => Self::Integer(integer.to_ne_bytes()),
            Some(Number::Float(float)) => Self::Float(float.to_ne_bytes()),
        }
    }
}

/// A record's value, and its time.
#[derive(Clone, Default)]
pub(super) struct Picked {
    pub time: Timestamp,
    pub json: SmallVec<[u8; 24]>,
}

impl Accumulator {
    #[inline]
    pub fn new(function: Function) -> Self {
        match function {
            Function::Count | Function::Timing => Self::Count(0),
            Function::Sum | Function::Avg | Function::Total => Self::of_sum(Sum::default()),
            Function::Min => Self::Extreme(Extreme::Min, Packed::None),
            Function::Max => Self::Extreme(Extreme::Max, Packed::None),
            Function::CountDistinct => Self::Distinct(Box::default()),
            Function::First | Function::FirstSeen => Self::First(None),
            Function::Last | Function::LastSeen => Self::Last(None),
            Function::Least => Self::Outermost(Extreme::Min, Box::default()),
            Function::Greatest => Self::Outermost(Extreme::Max, Box::default()),
            Function::Stddev => Self::Moments(Box::default()),
            Function::Percentile(_) => Self::Histogram(Box::default()),
            Function::ApproxCountDistinct => Self::HyperLogLog(Box::default()),
            Function::List => Self::List(Box::default()),
        }
    }

    #[inline]
    pub fn of_sum(sum @ Sum { floats, inexact, .. }: Sum) -> Self {
        match (sum.integers.try_into(), sum.count.try_into()) {
            (Ok(integers), Ok(count)) => Self::Sum { integers, floats, count, inexact },
            _ => Self::LargeSum(sum.into()),
        }
    }

    /// An empty sum for any other kind of accumulator.
    #[inline]
    pub fn sum(&self) -> Sum {
        match *self {
            Self::Sum { integers, floats, count, inexact } => {
                Sum { integers: integers.into(), floats, count: count.into(), inexact }
            }
            Self::LargeSum(ref sum) => **sum,
            _ => Sum::default(),
        }
    }

    #[inline(always)]
    fn add_to_sum(&mut self, more: Sum) {
        if let Self::Sum { integers, floats, count, inexact } = self
            && let Some(total) =
                more.integers.try_into().ok().and_then(|more| integers.checked_add(more))
            && let Ok(total_count) = (u64::from(*count) + more.count).try_into()
        {
            (*integers, *count) = (total, total_count);
            if more.inexact {
                (*floats, *inexact) = (*floats + more.floats, true);
            }
        } else {
            self.add_to_large_sum(more);
        }
    }

    #[cold]
    fn add_to_large_sum(&mut self, more: Sum) {
        if !matches!(self, Self::LargeSum(_)) {
            *self = Self::LargeSum(self.sum().into());
        }
        if let Self::LargeSum(sum) = self {
            sum.merge(&more);
        }
    }

    /// Adds one row of its argument, if it has one. Returns the change in its size.
    #[inline(always)]
    pub fn add(
        &mut self,
        function: Function,
        column: Option<&Column>,
        row: usize,
        time: Timestamp,
    ) -> isize {
        match (&mut *self, column) {
            (Self::Count(_), _) => {
                self.add_to_count(column.is_none_or(|column| !column.is_null(row)).into())
            }
            (Self::Extreme(..) | Self::FineExtreme(..), Some(column))
                if let Datum::FineTime(time, nanos) = column.datum(row) =>
            {
                self.offer_time(time, nanos)
            }
            (
                Self::Sum { .. }
                | Self::LargeSum(_)
                | Self::Extreme(..)
                | Self::FineExtreme(..)
                | Self::Moments(_),
                Some(column),
            ) => {
                column.number(row).into_iter().for_each(|number| self.add_number(number));
            }
            (Self::Histogram(histogram), Some(column)) => {
                let before = histogram.size();
                column.number(row).into_iter().for_each(|number| histogram.add(number.to_f64()));
                return (histogram.size() - before) as isize;
            }
            (_, Some(column)) => {
                let is_timeless = matches!(function, Function::FirstSeen | Function::LastSeen);
                return self.add_json(column, row, if is_timeless { Timestamp::MIN } else { time });
            }
            (_, None) => {}
        }
        0
    }

    #[inline(always)]
    pub fn add_to_count(&mut self, more: u64) {
        if let Self::Count(count) = self {
            *count += more;
        }
    }

    /// For a function that [folds numbers](Function::folds_numbers).
    #[inline(always)]
    pub fn add_number(&mut self, number: Number) {
        match self {
            Self::Sum { .. } | Self::LargeSum(_) => self.add_to_sum(Sum::of(number)),
            Self::Moments(moments) => add_to_moments(moments, number),
            _ => self.offer_number(number),
        }
    }

    #[inline]
    fn add_json(&mut self, column: &Column, row: usize, time: Timestamp) -> isize {
        let Some(value) = column.json(row).filter(|value| value.kind() != Kind::Null) else {
            return 0;
        };
        let before = self.size();
        self.offer(value.bytes(), time);
        self.size() as isize - before as isize
    }

    #[inline(always)]
    fn offer_number(&mut self, number: Number) {
        if let Self::Extreme(wanted, best) = self
            && best.get().is_none_or(|best| number.compare(best) == wanted.ordering())
        {
            *best = Some(number).into();
        } else if let (Self::FineExtreme(..), Number::Integer(time)) = (&self, number) {
            self.offer_time(time as i64, 0);
        }
    }

    #[cold]
    fn offer_time(&mut self, time: i64, nanos: u32) {
        let (wanted, best) = match *self {
            Self::Extreme(wanted, best) if let Some(Number::Integer(best)) = best.get() => {
                (wanted, Some((best as i64, 0)))
            }
            Self::Extreme(wanted, _) => (wanted, None),
            Self::FineExtreme(wanted, time, nanos) => (wanted, Some((time, nanos))),
            _ => return,
        };
        if best.is_none_or(|best| (time, nanos).cmp(&best) == wanted.ordering()) {
            *self = Self::FineExtreme(wanted, time, nanos);
        }
    }

    fn offer(&mut self, json: &[u8], time: Timestamp) {
        match self {
            Self::Distinct(distinct) => distinct.insert(json),
            Self::HyperLogLog(counted) => counted.insert(json),
            Self::List(list) => list.push(time, json),
            Self::Outermost(wanted, best)
                if best.is_empty() || compare(json, best) == wanted.ordering() =>
            {
                *best = json.into();
            }
            Self::First(kept) if kept.as_ref().is_none_or(|kept| time < kept.time) => {
                keep(kept, time, json)
            }
            Self::Last(kept) if kept.as_ref().is_none_or(|kept| time >= kept.time) => {
                keep(kept, time, json)
            }
            _ => {}
        }
    }

    /// Adds what another accumulator of the same aggregate holds.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        let any_time = Timestamp::MIN;
        match (&mut *self, other) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (_, Self::Missing) => *self = Self::Missing,
            (Self::Sum { .. } | Self::LargeSum(_), _) => self.add_to_sum(other.sum()),
            (_, Self::Extreme(_, best)) if let Some(number) = best.get() => {
                self.offer_number(number)
            }
            (_, &Self::FineExtreme(_, time, nanos)) => self.offer_time(time, nanos),
            (_, Self::Outermost(_, json)) if !json.is_empty() => self.offer(json, any_time),
            (Self::Distinct(distinct), Self::Distinct(more)) => distinct.merge(more),
            (Self::Moments(moments), Self::Moments(more)) => moments.merge(more),
            (Self::Histogram(histogram), Self::Histogram(more)) => histogram.merge(more),
            (Self::HyperLogLog(counted), Self::HyperLogLog(more)) => counted.merge(more),
            (Self::List(list), Self::List(more)) => list.merge(more),
            (_, Self::First(Some(picked)) | Self::Last(Some(picked))) => {
                self.offer(&picked.json, picked.time)
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn result(&self, function: Function) -> Cell<'_> {
        let number = match *self {
            Self::Count(count) => Number::Integer(count.into()),
            Self::Distinct(ref distinct) => Number::Integer(distinct.len() as i128),
            Self::Sum { .. } | Self::LargeSum(_)
                if let sum @ Sum { count: 1.., .. } = self.sum() =>
            {
                match function {
                    Function::Avg => Number::Float(sum.total().to_f64() / sum.count as f64),
                    _ => sum.total(),
                }
            }
            Self::Extreme(_, best) if let Some(number) = best.get() => number,
            Self::Moments(ref moments) if let Some(deviation) = moments.deviation() => {
                Number::Float(deviation)
            }
            Self::Histogram(ref histogram)
                if let Function::Percentile(Fraction(fraction)) = function
                    && let Some(percentile) = histogram.percentile(fraction) =>
            {
                Number::Float(percentile)
            }
            Self::HyperLogLog(ref counted) => Number::Integer(counted.estimate().into()),
            Self::List(ref list) if let Some(array) = list.to_json() => {
                return Cell::Typed(Datum::Nested(array.into()));
            }
            Self::FineExtreme(_, time, nanos) => return Cell::Typed(Datum::of_time(time, nanos)),
            Self::Outermost(_, ref json) => return Cell::Json(json),
            Self::First(Some(ref picked)) | Self::Last(Some(ref picked)) => {
                return Cell::Json(&picked.json);
            }
            _ => return Cell::Typed(Datum::Null),
        };
        match number {
            Number::Integer(integer) if let Ok(integer) = integer.try_into() => {
                Cell::Typed(Datum::Integer(integer))
            }
            // JSON has no infinity. Whoever reads SQL's sum finds this too large.
            Number::Float(float) if !float.is_finite() => {
                Cell::Json(if function == Function::Total { b"1e999" } else { b"null" })
            }
            _ => Cell::Typed(Datum::of_number(number)),
        }
    }

    /// The memory that it points to.
    #[inline]
    pub fn size(&self) -> usize {
        match self {
            Self::Distinct(distinct) => distinct.size(),
            Self::Histogram(histogram) => histogram.size(),
            Self::HyperLogLog(counted) => counted.size(),
            Self::List(list) => list.size(),
            Self::Outermost(_, json) => json.len(),
            Self::First(Some(picked)) | Self::Last(Some(picked)) => {
                size_of::<Picked>() + picked.json.len()
            }
            Self::Moments(_) => size_of::<Moments>(),
            _ => 0,
        }
    }
}

/// Apart, so that sums do not pay for the conversion.
#[inline(never)]
fn add_to_moments(moments: &mut Moments, number: Number) {
    moments.add(number.to_f64());
}

/// By kind, and then by value.
fn compare(one: &[u8], other: &[u8]) -> Ordering {
    let [one, other] = [one, other].map(Value::unchecked);
    match (one.kind(), other.kind()) {
        (Kind::Text, Kind::Text) => one.text().cmp(&other.text()),
        (Kind::Number, Kind::Number)
            if let Some((one, other)) = one.number().zip(other.number()) =>
        {
            one.compare(other)
        }
        (own, others) => (own as u8, one.bytes()).cmp(&(others as u8, other.bytes())),
    }
}

fn keep(kept: &mut Option<Box<Picked>>, time: Timestamp, value: &[u8]) {
    let picked = kept.get_or_insert_default();
    picked.time = time;
    picked.json.clear();
    picked.json.extend_from_slice(value);
}
