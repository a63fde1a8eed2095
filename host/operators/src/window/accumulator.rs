//! The running value of one aggregate. Its serialized form is part of the checkpoint format.

use std::cmp::Ordering;

use plimsoll_batch::{Cell, Column, Datum};
use plimsoll_json::{Kind, Number, Value};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};

use crate::window::aggregate::{Fraction, Function};
use crate::window::distinct::Distinct;
use crate::window::histogram::Histogram;
use crate::window::hyperloglog::HyperLogLog;
use crate::window::moments::Moments;
use crate::window::value_list::ValueList;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Accumulator {
    Count(u64),
    Sum(Sum),
    Extreme(Extreme, Option<Packed>),
    Distinct(Box<Distinct>),
    First(Option<(Timestamp, Vec<u8>)>),
    Last(Option<(Timestamp, Vec<u8>)>),
    /// As JSON, which is empty before the first value.
    Outermost(Extreme, Vec<u8>),
    Moments(Moments),
    Histogram(Box<Histogram>),
    HyperLogLog(Box<HyperLogLog>),
    List(Box<ValueList>),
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

/// Without the alignment of 16 bytes that would make every accumulator larger.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(Rust, packed(8))]
pub(super) struct Packed(Number);

/// Integers are added apart from floats, so that they stay exact.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(Rust, packed(8))]
pub(super) struct Sum {
    integers: i128,
    floats: f64,
    count: u64,
    inexact: bool,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, number: Number) {
        self.add_uncounted(number);
        self.count += 1;
    }

    #[inline(always)]
    fn add_uncounted(&mut self, number: Number) {
        match number {
            Number::Integer(integer) if let Some(total) = self.integers.checked_add(integer) => {
                self.integers = total;
            }
            Number::Integer(integer) => self.add_beyond_integers(integer),
            Number::Float(float) => (self.floats, self.inexact) = (self.floats + float, true),
        }
    }

    /// The conversion is a slow call, which the compiler would make for every integer if this were inlined.
    #[cold]
    #[inline(never)]
    fn add_beyond_integers(&mut self, integer: i128) {
        self.add_uncounted(Number::Float(integer as f64));
    }

    #[inline]
    fn total(self) -> Number {
        if self.inexact {
            Number::Float(self.integers as f64 + self.floats)
        } else {
            Number::Integer(self.integers)
        }
    }
}

impl Accumulator {
    #[inline]
    pub fn new(function: Function) -> Self {
        match function {
            Function::Count | Function::Timing => Self::Count(0),
            Function::Sum | Function::Avg | Function::Total => Self::Sum(Sum::default()),
            Function::Min => Self::Extreme(Extreme::Min, None),
            Function::Max => Self::Extreme(Extreme::Max, None),
            Function::CountDistinct => Self::Distinct(Box::default()),
            Function::First | Function::FirstSeen => Self::First(None),
            Function::Last | Function::LastSeen => Self::Last(None),
            Function::Least => Self::Outermost(Extreme::Min, Vec::new()),
            Function::Greatest => Self::Outermost(Extreme::Max, Vec::new()),
            Function::Stddev => Self::Moments(Moments::default()),
            Function::Percentile(_) => Self::Histogram(Box::default()),
            Function::ApproxCountDistinct => Self::HyperLogLog(Box::default()),
            Function::List => Self::List(Box::default()),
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
            (Self::Sum(_) | Self::Extreme(..) | Self::Moments(_), Some(column)) => {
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
            Self::Sum(sum) => sum.add(number),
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
            && best.is_none_or(|Packed(best)| number.compare(best) == wanted.ordering())
        {
            *best = Some(Packed(number));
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
                json.clone_into(best);
            }
            Self::First(kept) if kept.as_ref().is_none_or(|(at, _)| time < *at) => {
                keep(kept, time, json)
            }
            Self::Last(kept) if kept.as_ref().is_none_or(|(at, _)| time >= *at) => {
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
            (Self::Sum(sum), Self::Sum(more)) => {
                sum.add_uncounted(Number::Integer(more.integers));
                if more.inexact {
                    sum.add_uncounted(Number::Float(more.floats));
                }
                sum.count += more.count;
            }
            (_, &Self::Extreme(_, Some(Packed(number)))) => self.offer_number(number),
            (_, Self::Outermost(_, json)) if !json.is_empty() => self.offer(json, any_time),
            (Self::Distinct(distinct), Self::Distinct(more)) => distinct.merge(more),
            (Self::Moments(moments), Self::Moments(more)) => moments.merge(more),
            (Self::Histogram(histogram), Self::Histogram(more)) => histogram.merge(more),
            (Self::HyperLogLog(counted), Self::HyperLogLog(more)) => counted.merge(more),
            (Self::List(list), Self::List(more)) => list.merge(more),
            (_, Self::First(Some((time, json))) | Self::Last(Some((time, json)))) => {
                self.offer(json, *time)
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn result(&self, function: Function) -> Cell<'_> {
        let number = match *self {
            Self::Count(count) => Number::Integer(count.into()),
            Self::Distinct(ref distinct) => Number::Integer(distinct.len() as i128),
            Self::Sum(sum) if sum.count > 0 && function == Function::Avg => {
                Number::Float(sum.total().to_f64() / sum.count as f64)
            }
            Self::Sum(sum) if sum.count > 0 => sum.total(),
            Self::Extreme(_, Some(Packed(number))) => number,
            Self::Moments(moments) if let Some(deviation) = moments.deviation() => {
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
            Self::Outermost(_, ref json)
            | Self::First(Some((_, ref json)))
            | Self::Last(Some((_, ref json))) => {
                return Cell::Json(json);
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
            Self::Outermost(_, json)
            | Self::First(Some((_, json)))
            | Self::Last(Some((_, json))) => json.len(),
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

fn keep(kept: &mut Option<(Timestamp, Vec<u8>)>, time: Timestamp, value: &[u8]) {
    let (at, bytes) = kept.get_or_insert_default();
    *at = time;
    value.clone_into(bytes);
}
