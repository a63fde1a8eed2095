//! The built-in aggregates: what they read from a record, and the result that they write.

use plimsoll_json::{self as json, Kind, Number, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::window::accumulator::{Accumulator, Input};
use crate::window::result::label;
use crate::window::tally::MOST_SUMS;
use crate::window::{
    Arrival, Contents, Firing, ResultShape, ResultWriter, Tally, Timing, Window, WindowFunction,
};
use crate::{Failure, Output, Port, Stored, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Min,
    Max,
    Avg,
    First,
    Last,
    Timing,
    /// From here on they are SQL's. This is a sum whose overflow cannot be taken for null.
    Total,
    /// These two take text as well as numbers.
    Least,
    Greatest,
    /// These two go by the order of the stream alone.
    FirstSeen,
    LastSeen,
}

impl Function {
    pub fn takes_numbers(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max | Self::Avg | Self::Total)
    }
}

/// One output field of a window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    pub name: String,
    pub function: Function,
    pub field: Option<String>,
}

// Each value in `Record::values` starts with one of these.
const SKIPPED: u8 = 0;
const PRESENT: u8 = 1;
const INTEGER: u8 = 2;
const FLOAT: u8 = 3;
const JSON: u8 = 4;
const NATURAL: u8 = 5;

impl Aggregate {
    /// Appends the value of this aggregate's field to a record's `values`. Call it for each
    /// aggregate that has a field, in order. The error is why the record is bad.
    #[inline(always)]
    pub fn encode(&self, value: Option<Value>, out: &mut Vec<u8>) -> Result<(), String> {
        let Some(value) = value.filter(|value| value.kind() != Kind::Null) else {
            out.push(SKIPPED);
            return Ok(());
        };
        match self.function {
            Function::Count | Function::Timing => out.push(PRESENT),
            Function::Sum | Function::Min | Function::Max | Function::Avg | Function::Total => {
                Input::encode(Some(Input::Number(self.number(value)?)), out)
            }
            Function::CountDistinct => encode_json(out, |out| json::write_canonical(out, value)),
            _ => encode_json(out, |out| json::write_on_one_line(out, value)),
        }
        Ok(())
    }

    #[inline]
    fn number(&self, value: Value) -> Result<Number, String> {
        if value.kind() == Kind::Boolean {
            return Ok(Number::Integer((value.bytes() == b"true").into()));
        }
        value.number().ok_or_else(|| {
            let (field, found) =
                (self.field.as_deref().unwrap_or_default(), json::excerpt(value.bytes()));
            format!("aggregate `{}` needs a number in `{field}`, but found {found}", self.name)
        })
    }
}

impl Input<'_> {
    #[inline(always)]
    pub fn encode_natural(natural: u64, out: &mut Vec<u8>) {
        let mut encoded = [NATURAL; 9];
        encoded[1..].copy_from_slice(&natural.to_le_bytes());
        out.extend_from_slice(&encoded);
    }

    /// As [`Aggregate::encode`], for a value that has been worked out. `None` is skipped.
    #[inline(always)]
    pub fn encode(input: Option<Self>, out: &mut Vec<u8>) {
        match input {
            None => out.push(SKIPPED),
            Some(Self::Present) => out.push(PRESENT),
            Some(Self::Number(Number::Integer(integer))) => {
                out.push(INTEGER);
                out.extend_from_slice(&integer.to_le_bytes());
            }
            Some(Self::Number(Number::Float(float))) => {
                out.push(FLOAT);
                out.extend_from_slice(&float.to_le_bytes());
            }
            Some(Self::Json(json)) => encode_json(out, |out| out.extend_from_slice(json)),
        }
    }
}

fn encode_json(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[JSON, 0, 0, 0, 0]);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

#[inline(always)]
fn decode<'a>(values: &mut &'a [u8]) -> Option<Input<'a>> {
    #[inline]
    fn take<const N: usize>(values: &mut &[u8]) -> Option<[u8; N]> {
        values.split_off(..N)?.try_into().ok()
    }
    match *values.split_off_first()? {
        NATURAL => Some(Input::Number(Number::Integer(u64::from_le_bytes(take(values)?).into()))),
        PRESENT => Some(Input::Present),
        INTEGER => Some(Input::Number(Number::Integer(i128::from_le_bytes(take(values)?)))),
        FLOAT => Some(Input::Number(Number::Float(f64::from_le_bytes(take(values)?)))),
        JSON => {
            let length = u32::from_le_bytes(take(values)?) as usize;
            values.split_off(..length).map(Input::Json)
        }
        _ => None,
    }
}

/// A record's values if they are natural numbers and few enough for a tally, with zeros for the rest.
#[inline(always)]
pub(super) fn naturals(values: &[u8]) -> Option<[u64; MOST_SUMS]> {
    match values.as_chunks::<9>() {
        ([[NATURAL, only @ ..]], []) => Some([u64::from_le_bytes(*only), 0]),
        ([[NATURAL, first @ ..], [NATURAL, second @ ..]], []) => {
            Some([*first, *second].map(u64::from_le_bytes))
        }
        ([], []) => Some([0; MOST_SUMS]),
        _ => None,
    }
}

#[inline(never)]
fn add_decoded(accumulator: &mut Accumulator, values: &mut &[u8], time: Timestamp) {
    decode(values).into_iter().for_each(|input| accumulator.add(input, time));
}

/// The window function that computes [`Aggregate`]s.
pub struct Aggregates {
    aggregates: Vec<Aggregate>,
    labels: Vec<Vec<u8>>,
    writer: ResultWriter,
    /// Whether no record can make a pane larger.
    has_fixed_size: bool,
    can_tally: bool,
    bytes: usize,
}

/// The first two lie in the pane itself, which saves a wait for memory.
#[derive(Serialize, Deserialize)]
pub struct Accumulators(SmallVec<[Accumulator; 2]>);

impl Stored for Accumulators {
    #[inline]
    fn touch(&self) -> usize {
        self.0.last().map_or(0, Accumulator::touch)
    }
}

impl Contents for Accumulators {
    fn add_tally(&mut self, Tally { count, sums, .. }: Tally) {
        let mut sums = sums.into_iter();
        self.0.iter_mut().for_each(|accumulator| accumulator.add_many(count, &mut sums));
    }
}

impl Accumulators {
    fn bytes(&self) -> usize {
        self.0.iter().map(Accumulator::bytes).sum()
    }
}

impl Aggregates {
    pub fn new(shape: ResultShape, aggregates: Vec<Aggregate>) -> Self {
        let labels = aggregates.iter().map(|each| label(&each.name)).collect();
        let is_fixed = |function: Function| {
            function.takes_numbers() || matches!(function, Function::Count | Function::Timing)
        };
        let sums = aggregates
            .iter()
            .filter(|each| matches!(each.function, Function::Sum | Function::Avg | Function::Total))
            .count();
        let counts = aggregates.iter().filter(|each| each.field.is_none()).count();
        Self {
            can_tally: sums <= MOST_SUMS && sums + counts == aggregates.len(),
            has_fixed_size: aggregates.iter().all(|each| is_fixed(each.function)),
            aggregates,
            labels,
            writer: ResultWriter::new(shape),
            bytes: 0,
        }
    }

    #[inline]
    pub(super) fn result<'a>(
        &mut self,
        key: &[u8],
        window: Window,
        timing: Timing,
        panes: impl Iterator<Item = &'a Accumulators>,
    ) -> Option<&[u8]> {
        let mut panes = panes.peekable();
        let mut total = panes.next()?;
        let mut combined;
        if panes.peek().is_some() {
            combined = Accumulators(total.0.clone());
            panes.for_each(|pane| absorb(&mut combined, pane));
            total = &combined;
        }
        let result = self.writer.begin(key, window);
        for ((aggregate, label), accumulator) in
            self.aggregates.iter().zip(&self.labels).zip(&total.0)
        {
            result.push(b',');
            result.extend_from_slice(label);
            match (aggregate.function, timing) {
                (Function::Timing, Timing::Early) => result.extend_from_slice(b"\"early\""),
                (Function::Timing, Timing::OnTime) => result.extend_from_slice(b"\"on_time\""),
                (Function::Timing, Timing::Late) => result.extend_from_slice(b"\"late\""),
                (function, _) => accumulator.write(function, result),
            }
        }
        result.push(b'}');
        Some(result)
    }
}

fn absorb(total: &mut Accumulators, part: &Accumulators) {
    total.0.iter_mut().zip(&part.0).for_each(|(total, part)| total.absorb(part));
}

impl WindowFunction for Aggregates {
    type Contents = Accumulators;
    type Prepared = ();

    #[inline(always)]
    fn prepare<'a>(
        &mut self,
        _: impl Iterator<Item = &'a Accumulators>,
        _: &Arrival,
    ) -> Result<(), Failure> {
        Ok(())
    }

    fn create(&mut self) -> Accumulators {
        let empty = self.aggregates.iter().map(|each| Accumulator::new(each.function));
        let mut contents = Accumulators(SmallVec::with_capacity(self.aggregates.len()));
        contents.0.extend(empty);
        self.bytes += contents.bytes();
        contents
    }

    #[inline(always)]
    fn add(&mut self, contents: &mut Accumulators, arrival: &Arrival, (): ()) {
        let (mut values, time) = (arrival.record.values, arrival.time);
        for (aggregate, accumulator) in self.aggregates.iter().zip(&mut contents.0) {
            let input =
                if aggregate.field.is_some() { decode(&mut values) } else { Some(Input::Present) };
            match input {
                Some(input @ Input::Json(_)) => {
                    self.bytes -= accumulator.bytes();
                    let is_timeless =
                        matches!(aggregate.function, Function::FirstSeen | Function::LastSeen);
                    accumulator.add(input, if is_timeless { Timestamp::MIN } else { time });
                    self.bytes += accumulator.bytes();
                }
                Some(input) => accumulator.add(input, time),
                None => {}
            }
        }
    }

    #[inline(always)]
    fn absorb(&mut self, contents: &mut Accumulators, mut values: &[u8], time: Timestamp) -> bool {
        if !self.has_fixed_size {
            return false;
        }
        for (aggregate, accumulator) in self.aggregates.iter().zip(&mut contents.0) {
            match (&aggregate.field, values.split_first_chunk::<9>()) {
                (None, _) => accumulator.add(Input::Present, time),
                (_, Some((&[NATURAL, natural @ ..], rest))) => {
                    accumulator.add_natural(u64::from_le_bytes(natural), time);
                    values = rest;
                }
                _ => add_decoded(accumulator, &mut values, time),
            }
        }
        true
    }

    #[inline]
    fn can_tally(&self) -> bool {
        self.can_tally
    }

    fn merge(&mut self, earlier: &mut Accumulators, later: Accumulators) {
        self.bytes -= earlier.bytes() + later.bytes();
        absorb(earlier, &later);
        self.bytes += earlier.bytes();
    }

    fn fire<'a>(
        &mut self,
        firing: &Firing,
        panes: impl Iterator<Item = &'a Accumulators>,
        out: &mut dyn Output,
    ) {
        if let Some(result) = self.result(firing.key, firing.window, firing.timing, panes) {
            out.emit(Port::MAIN, Some(firing.window.max_timestamp()), None, result);
        }
    }

    fn expire(&mut self, contents: Accumulators, _at: Timestamp) {
        self.bytes -= contents.bytes();
    }

    fn size(contents: &Accumulators) -> usize {
        contents.bytes()
    }

    fn adopt(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
