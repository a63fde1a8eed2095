//! Walks a record's bytes and writes its JSON.

use std::sync::Arc;

use plimsoll_batch::append;
use plimsoll_json::{write_integer, write_uuid};
use plimsoll_plan::Size;

use crate::binary::avro::schema::{DURATION_PARTS, Logical};
use crate::binary::cursor::Cursor;
use crate::binary::misfit::{Outcome, deeper, misfit};
use crate::binary::spelling::{self, MILLISECOND};

/// Reads what one schema wrote, as another has it.
pub(in crate::binary) struct Decoder {
    pub(super) top: Step,
    /// Passes over a record, to find the one after a bad one.
    pub(super) skip: Step,
    /// Steps refer to records by their index here, as a record may contain itself.
    pub(super) records: Vec<Record>,
}

pub(super) enum Step {
    Null,
    Boolean,
    Integer,
    IntegerAsFloat,
    IntegerAsDouble,
    Float,
    FloatAsDouble,
    Double,
    Text,
    Date,
    /// These two have the nanoseconds of their unit.
    TimeOfDay(i64),
    Timestamp(i64),
    /// With its size if it is a fixed.
    Bytes(Option<usize>, Option<Logical>),
    Enum(Symbols),
    Array(Box<Step>),
    Map(Box<Step>),
    Union(Vec<Step>),
    Record(usize),
    /// The writer's type cannot be read as the reader's. That is a fault only in the records that get here.
    Mismatch(String),
}

/// Each symbol's JSON, or why the reader cannot have it.
pub(super) type Symbols = Arc<[Result<Vec<u8>, String>]>;

/// The writer's fields in its order, with the reader's other fields among them.
#[derive(Default)]
pub(super) struct Record {
    pub fields: Vec<FieldStep>,
    /// The indices of `fields` in the reader's order. Empty if they are in it already.
    pub order: Vec<usize>,
}

pub(super) struct FieldStep {
    pub name: String,
    /// The JSON before its value. Empty if the reader leaves it out.
    pub prefix: Vec<u8>,
    pub step: Step,
    /// What is read in place of the record's bytes, if the writer lacks the field.
    pub default: Option<Vec<u8>>,
}

impl Decoder {
    /// Reads one record from the start of `input`.
    #[inline]
    pub fn decode<'a>(&'a self, input: &mut Cursor<'a>, out: &mut Vec<u8>, limit: Size) -> Outcome {
        let mut walk = Walk::new(self, *input, out, limit);
        walk.write(&self.top, 0)?;
        *input = walk.input;
        Ok(())
    }

    pub fn skip<'a>(&'a self, input: &mut Cursor<'a>, limit: Size) -> Outcome {
        let mut nothing = Vec::new();
        let mut walk = Walk::new(self, *input, &mut nothing, limit);
        walk.skip(&self.skip, 0)?;
        *input = walk.input;
        Ok(())
    }
}

struct Walk<'a, 'o> {
    records: &'a [Record],
    input: Cursor<'a>,
    /// The length that `out` may reach.
    end: usize,
    out: &'o mut Vec<u8>,
    /// How many more values may be passed over that take no bytes. A few bytes can claim billions of those.
    empty_values: usize,
    limit: Size,
}

impl<'a, 'o> Walk<'a, 'o> {
    #[inline]
    fn new(decoder: &'a Decoder, input: Cursor<'a>, out: &'o mut Vec<u8>, limit: Size) -> Self {
        let end = out.len().saturating_add(limit.0);
        Self { records: &decoder.records, input, end, out, empty_values: limit.0, limit }
    }

    #[cold]
    fn too_long(&self) -> Outcome {
        misfit(format!("passes the `record` limit of {}", self.limit))
    }

    #[inline]
    fn check_length(&self) -> Outcome {
        if self.out.len() > self.end { self.too_long() } else { Ok(()) }
    }

    #[inline]
    fn pick<'s, T>(&mut self, all: &'s [T], what: &str) -> Outcome<&'s T> {
        let index = self.input.zigzag()?;
        let picked = usize::try_from(index).ok().and_then(|index| all.get(index));
        picked.map_or_else(|| misfit(format!("has {what} {index}, which its schema lacks")), Ok)
    }

    /// Calls `each` for the items of an array or a map.
    fn items(&mut self, mut each: impl FnMut(&mut Self) -> Outcome) -> Outcome {
        loop {
            let count = self.input.zigzag()?;
            match count {
                0 => return Ok(()),
                // The block's length in bytes comes next.
                ..0 => _ = self.input.varint()?,
                _ => {}
            }
            (0..count.unsigned_abs()).try_for_each(|_| each(self))?;
        }
    }

    /// The usual steps are taken here with no call.
    #[inline(always)]
    fn write(&mut self, mut step: &'a Step, depth: usize) -> Outcome {
        if let Step::Union(branches) = step {
            step = self.pick(branches, "the branch")?;
        }
        match step {
            Step::Null => self.out.extend_from_slice(b"null"),
            Step::Integer => write_integer(self.out, self.input.zigzag()?),
            Step::Text => spelling::text(self.out, self.input.zigzag_prefixed()?)?,
            Step::Record(index) => self.write_record(&self.records[*index], deeper(depth)?)?,
            _ => self.write_any(step, depth)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn write_any(&mut self, step: &'a Step, depth: usize) -> Outcome {
        let (input, out) = (&mut self.input, &mut *self.out);
        let start = out.len();
        match step {
            Step::Null | Step::Integer | Step::Text | Step::Record(_) | Step::Union(_) => {
                self.write(step, depth)?
            }
            Step::Boolean => match input.array()? {
                [byte @ (0 | 1)] => spelling::boolean(out, byte == 1),
                _ => misfit("is neither true nor false")?,
            },
            Step::IntegerAsFloat => spelling::float(out, input.zigzag()? as f32),
            Step::IntegerAsDouble => spelling::double(out, input.zigzag()? as f64),
            Step::Float => spelling::float(out, f32::from_le_bytes(input.array()?)),
            Step::FloatAsDouble => spelling::double(out, f32::from_le_bytes(input.array()?).into()),
            Step::Double => spelling::double(out, f64::from_le_bytes(input.array()?)),
            Step::Date => spelling::date(out, input.zigzag()?),
            Step::TimeOfDay(unit) => {
                spelling::time_of_day(out, input.zigzag()?.saturating_mul(*unit))?
            }
            Step::Timestamp(unit) => {
                let (time, in_millisecond) = (input.zigzag()?, MILLISECOND / unit);
                let nanos = time.rem_euclid(in_millisecond) * unit;
                spelling::instant(out, time.div_euclid(in_millisecond), nanos as u32)
            }
            Step::Bytes(size, logical) => write_bytes(out, bytes(input, *size)?, *logical)?,
            Step::Enum(symbols) => match self.pick(symbols, "the symbol")? {
                Ok(symbol) => self.out.extend_from_slice(symbol),
                Err(what) => misfit(what)?,
            },
            Step::Array(item) | Step::Map(item) => {
                let (is_map, depth) = (matches!(step, Step::Map(_)), deeper(depth)?);
                self.items(|walk| {
                    walk.out.push(b',');
                    if is_map {
                        spelling::text(walk.out, walk.input.zigzag_prefixed()?)?;
                        walk.out.push(b':');
                    }
                    walk.write(item, depth)?;
                    walk.check_length()
                })?;
                spelling::close(self.out, start, if is_map { b"{}" } else { b"[]" });
            }
            Step::Mismatch(what) => misfit(what)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn write_record(&mut self, record: &'a Record, depth: usize) -> Outcome {
        let (start, mut places) = (self.out.len(), Vec::new());
        for field in &record.fields {
            let before = append(self.out, &field.prefix) as usize - field.prefix.len();
            let written = match &field.default {
                _ if field.prefix.is_empty() => self.skip(&field.step, depth),
                None => self.write(&field.step, depth),
                Some(default) => {
                    let input = std::mem::replace(&mut self.input, Cursor(default));
                    self.write_any(&field.step, depth).map(|()| self.input = input)
                }
            };
            written.map_err(|misfit| misfit.within(&field.name))?;
            if !record.order.is_empty() {
                places.push(before - start..self.out.len() - start);
            }
        }
        if !record.order.is_empty() {
            let members = self.out.split_off(start);
            for &index in &record.order {
                self.out.extend_from_slice(&members[places[index].clone()]);
            }
        }
        spelling::close(self.out, start, b"{}");
        self.check_length()
    }

    fn skip(&mut self, step: &'a Step, depth: usize) -> Outcome {
        let (before, input) = (self.input.0.len(), &mut self.input);
        match step {
            Step::Null | Step::Mismatch(_) => {}
            Step::Boolean => _ = input.take(1)?,
            Step::Float | Step::FloatAsDouble => _ = input.take(4)?,
            Step::Double => _ = input.take(8)?,
            Step::Integer | Step::IntegerAsFloat | Step::IntegerAsDouble | Step::Enum(_) => {
                _ = input.varint()?
            }
            Step::Date | Step::TimeOfDay(_) | Step::Timestamp(_) => _ = input.varint()?,
            Step::Text => _ = input.zigzag_prefixed()?,
            Step::Bytes(size, _) => _ = bytes(input, *size)?,
            Step::Union(branches) => {
                let branch = self.pick(branches, "the branch")?;
                if !matches!(branch, Step::Null) {
                    self.skip(branch, depth)?;
                }
            }
            Step::Array(item) | Step::Map(item) => {
                let depth = deeper(depth)?;
                self.items(|walk| {
                    if matches!(step, Step::Map(_)) {
                        walk.input.zigzag_prefixed()?;
                    }
                    walk.skip(item, depth)
                })?
            }
            Step::Record(index) => {
                let depth = deeper(depth)?;
                for field in &self.records[*index].fields {
                    self.skip(&field.step, depth).map_err(|misfit| misfit.within(&field.name))?;
                }
            }
        }
        if self.input.0.len() == before {
            let Some(left) = self.empty_values.checked_sub(1) else { return self.too_long() };
            self.empty_values = left;
        }
        Ok(())
    }
}

fn bytes<'a>(input: &mut Cursor<'a>, size: Option<usize>) -> Outcome<&'a [u8]> {
    match size {
        Some(size) => input.take(size),
        None => input.zigzag_prefixed(),
    }
}

fn write_bytes(out: &mut Vec<u8>, bytes: &[u8], logical: Option<Logical>) -> Outcome {
    let (mut input, start) = (Cursor(bytes), out.len());
    match logical {
        Some(Logical::Decimal { scale, .. }) => spelling::decimal(out, bytes, scale as i64)?,
        Some(Logical::BigDecimal) => {
            spelling::decimal(out, input.zigzag_prefixed()?, input.zigzag()?)?
        }
        Some(Logical::Uuid) => write_uuid(out, &input.array::<16>()?),
        Some(Logical::Duration) => {
            for part in DURATION_PARTS {
                out.extend(spelling::member_prefix(part));
                write_integer(out, u32::from_le_bytes(input.array()?));
            }
            spelling::close(out, start, b"{}");
        }
        _ => spelling::bytes(out, bytes),
    }
    Ok(())
}
