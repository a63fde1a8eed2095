//! The running value of one aggregate.

use std::cmp::Ordering;

use foldhash::HashSet;
use plimsoll_json::{Kind, Number, Value, write_integer};
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::window::Function;

/// What one entry of a set costs beyond its own bytes.
const SET_ENTRY_BYTES: usize = 32;

/// What one record gives to one aggregate.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Present,
    Number(Number),
    Json(&'a [u8]),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Accumulator {
    Count(u64),
    Sum(Sum),
    Extreme(Extreme, Option<Box<Number>>),
    Distinct(Box<Distinct>),
    First(Option<(Timestamp, Vec<u8>)>),
    Last(Option<(Timestamp, Vec<u8>)>),
    /// As JSON, which is empty before the first value.
    Outermost(Extreme, Vec<u8>),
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

/// Integers are added apart from floats, so that they stay exact.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[repr(Rust, packed(8))]
pub(super) struct Sum {
    integers: i128,
    floats: f64,
    count: u64,
    inexact: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "HashSet<Box<[u8]>>")]
pub(super) struct Distinct {
    values: HashSet<Box<[u8]>>,
    #[serde(skip)]
    bytes: usize,
}

impl From<HashSet<Box<[u8]>>> for Distinct {
    fn from(values: HashSet<Box<[u8]>>) -> Self {
        Self { bytes: values.iter().map(|value| value.len() + SET_ENTRY_BYTES).sum(), values }
    }
}

impl Sum {
    #[inline]
    fn add(&mut self, number: Number) {
        match number {
            Number::Integer(integer) if let Some(total) = self.integers.checked_add(integer) => {
                self.integers = total;
            }
            _ => (self.floats, self.inexact) = (self.floats + number.to_f64(), true),
        }
    }

    fn total(self) -> Number {
        if self.inexact {
            Number::Float(self.integers as f64 + self.floats)
        } else {
            Number::Integer(self.integers)
        }
    }
}

impl Accumulator {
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
        }
    }

    #[inline(always)]
    pub fn add(&mut self, input: Input, time: Timestamp) {
        match (self, input) {
            (Self::Count(count), _) => *count += 1,
            (Self::Sum(sum), Input::Number(number)) => {
                sum.add(number);
                sum.count += 1;
            }
            (keeper, input) => keeper.keep_if_wanted(input, time),
        }
    }

    #[inline(always)]
    pub fn add_natural(&mut self, natural: u64, time: Timestamp) {
        match self {
            Self::Sum(sum) if let Some(total) = sum.integers.checked_add(natural.into()) => {
                (sum.integers, sum.count) = (total, sum.count + 1)
            }
            _ => self.add(Input::Number(Number::Integer(natural.into())), time),
        }
    }

    /// Adds `records` at once. A sum takes the next of `sums` for them.
    #[inline]
    pub fn add_many(&mut self, records: u32, sums: &mut impl Iterator<Item = u64>) {
        match self {
            Self::Count(count) => *count += u64::from(records),
            Self::Sum(sum) => {
                sum.add(Number::Integer(sums.next().unwrap_or(0).into()));
                sum.count += u64::from(records);
            }
            _ => {}
        }
    }

    fn keep_if_wanted(&mut self, input: Input, time: Timestamp) {
        match (self, input) {
            (Self::Extreme(wanted, Some(best)), Input::Number(number))
                if number.compare(**best) == wanted.ordering() =>
            {
                **best = number;
            }
            (Self::Extreme(_, best @ None), Input::Number(number)) => {
                *best = Some(Box::new(number))
            }
            (Self::Distinct(distinct), Input::Json(value)) if !distinct.values.contains(value) => {
                distinct.values.insert(value.into());
                distinct.bytes += value.len() + SET_ENTRY_BYTES;
            }
            (Self::Outermost(wanted, best), Input::Json(value))
                if best.is_empty() || compare(value, best) == wanted.ordering() =>
            {
                value.clone_into(best);
            }
            (Self::First(kept), Input::Json(value))
                if kept.as_ref().is_none_or(|(at, _)| time < *at) =>
            {
                keep(kept, time, value);
            }
            (Self::Last(kept), Input::Json(value))
                if kept.as_ref().is_none_or(|(at, _)| time >= *at) =>
            {
                keep(kept, time, value);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn touch(&self) -> usize {
        match self {
            Self::Count(count) => *count as usize,
            Self::Sum(sum) => sum.integers as usize ^ sum.count as usize,
            _ => 0,
        }
    }

    /// Adds what another accumulator of the same aggregate holds.
    pub fn absorb(&mut self, other: &Self) {
        let any_time = Timestamp::MIN;
        match (&mut *self, other) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Sum(sum), Self::Sum(more)) => {
                sum.add(Number::Integer(more.integers));
                if more.inexact {
                    sum.add(Number::Float(more.floats));
                }
                sum.count += more.count;
            }
            (_, Self::Extreme(_, Some(number))) => self.add(Input::Number(**number), any_time),
            (_, Self::Outermost(_, value)) if !value.is_empty() => {
                self.add(Input::Json(value), any_time)
            }
            (_, Self::Distinct(more)) => {
                more.values.iter().for_each(|value| self.add(Input::Json(value), any_time));
            }
            (_, Self::First(Some((time, value))) | Self::Last(Some((time, value)))) => {
                self.add(Input::Json(value), *time);
            }
            _ => {}
        }
    }

    pub fn write(&self, function: Function, out: &mut Vec<u8>) {
        match self {
            Self::Count(count) => write_integer(out, *count),
            Self::Distinct(distinct) => write_integer(out, distinct.values.len()),
            Self::Sum(sum) if sum.count > 0 && function == Function::Avg => {
                Number::Float(sum.total().to_f64() / sum.count as f64).write(out);
            }
            // Whoever reads this finds it too large.
            Self::Sum(sum) if function == Function::Total && !sum.total().to_f64().is_finite() => {
                out.extend_from_slice(b"1e999")
            }
            Self::Outermost(_, value) if !value.is_empty() => out.extend_from_slice(value),
            Self::Sum(sum) if sum.count > 0 => sum.total().write(out),
            Self::Extreme(_, Some(number)) => number.write(out),
            Self::First(Some((_, value))) | Self::Last(Some((_, value))) => {
                out.extend_from_slice(value)
            }
            _ => out.extend_from_slice(b"null"),
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Distinct(distinct) => distinct.bytes,
                Self::Outermost(_, value) => value.len(),
                Self::First(Some((_, value))) | Self::Last(Some((_, value))) => value.len(),
                _ => 0,
            }
    }
}

/// By kind, and then by value.
fn compare(one: &[u8], other: &[u8]) -> Ordering {
    let [one, other] = [one, other].map(|json| Value::parse(json).unwrap_or(Value::NULL));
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
