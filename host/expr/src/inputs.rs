//! The expressions that belong to other steps: keys, what is aggregated or ranked, and timestamps.
//! All are portable, and share their pass over the record with whatever else reads it.

use plimsoll_core::window::{Function, Input};
use plimsoll_core::{Failure, Record, Timestamp};
use plimsoll_json::{FieldId, Number, Scanner, write_canonical};

use crate::evaluate::Row;
use crate::fields::Fields;
use crate::meter::Meter;
use crate::shortcut::millis_field;
use crate::{Datum, Expr, Pace, Type, bad};

/// What a keyed step takes from each record.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// A record for which these are not all true never reaches the step.
    pub filter: Vec<Expr>,
    pub key: Vec<Expr>,
    /// For each aggregate that has an argument, in order.
    pub aggregated: Vec<(Function, Expr)>,
    pub order: Vec<SortKey>,
}

#[derive(Clone, Debug)]
pub struct SortKey {
    pub expr: Expr,
    pub is_descending: bool,
    pub nulls_first: bool,
}

impl Inputs {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let aggregated = self.aggregated.iter().map(|(_, expr)| expr);
        self.filter
            .iter()
            .chain(&self.key)
            .chain(aggregated)
            .chain(self.order.iter().map(|key| &key.expr))
    }

    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let aggregated = self.aggregated.iter_mut().map(|(_, expr)| expr);
        self.filter
            .iter_mut()
            .chain(&mut self.key)
            .chain(aggregated)
            .chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}

/// [`Inputs`] on one worker.
pub struct InputReader {
    inputs: Inputs,
    fields: Fields,
    meter: Meter,
    scratch: Vec<u8>,
}

impl InputReader {
    pub fn new(inputs: &Inputs, pace: Pace, root: &mut Scanner) -> Self {
        let (mut inputs, mut fields) = (inputs.clone(), Fields::default());
        inputs.expressions_mut().for_each(|expr| fields.ready(expr, root));
        Self {
            meter: Meter::new(Some(pace), inputs.expressions()),
            inputs,
            fields,
            scratch: Vec::new(),
        }
    }

    /// Appends the record's key and values, and says whether any part of the key is null. `None` if
    /// the filter leaves it out. `root` must have scanned it.
    #[inline]
    pub fn read(
        &mut self,
        record: &Record,
        root: &Scanner,
        key: &mut Vec<u8>,
        values: &mut Vec<u8>,
    ) -> Result<Option<bool>, Failure> {
        self.fields.look_inside(record.bytes, root);
        self.meter.begin_record()?;
        let row = Row::new(record, &self.fields, root, &self.meter);
        if !row.passes(&self.inputs.filter)? {
            return Ok(None);
        }
        for (function, expr) in &self.inputs.aggregated {
            write_aggregated(&row, *function, expr, &mut self.scratch, values)?;
        }
        for key in &self.inputs.order {
            write_sortable(&row.evaluate(&key.expr)?, key, values)?;
        }
        match &self.inputs.key[..] {
            [] => key.extend_from_slice(b"null"),
            [only] => return write_key_part(&row, only, key).map(Some),
            parts => {
                let mut has_null = false;
                for (index, part) in parts.iter().enumerate() {
                    key.push(if index == 0 { b'[' } else { b',' });
                    has_null |= write_key_part(&row, part, key)?;
                }
                key.push(b']');
                return Ok(Some(has_null));
            }
        }
        Ok(Some(false))
    }
}

/// Returns whether it is null.
#[inline(always)]
fn write_key_part<'a>(row: &Row<'a>, part: &'a Expr, out: &mut Vec<u8>) -> Result<bool, Failure> {
    let start = out.len();
    match (row.spelt(part), &part.ty) {
        (Some(value), Type::Any) => write_canonical(out, value),
        (Some(value), Type::Text) if value.bytes().starts_with(b"\"") => {
            write_canonical(out, value)
        }
        _ => row.evaluate(part)?.write_canonical(&part.ty, out)?,
    }
    Ok(out.get(start) == Some(&b'n'))
}

#[inline(always)]
fn write_aggregated<'a>(
    row: &Row<'a>,
    function: Function,
    expr: &'a Expr,
    scratch: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    let input = match (row.evaluate(expr)?, function) {
        (Datum::Null, _) => None,
        (_, Function::Count) => Some(Input::Present),
        (
            Datum::Integer(integer) | Datum::Time(integer),
            Function::Total | Function::Min | Function::Max,
        ) => Some(Input::Number(Number::Integer(integer.into()))),
        (datum, Function::Total | Function::Min | Function::Max) => {
            Some(Input::Number(match datum {
                Datum::Boolean(boolean) => Number::Integer(boolean.into()),
                _ => match datum.needed_as_number()? {
                    Datum::Double(double) => Number::Float(double),
                    exact => Number::Integer(exact.exact().map_or(0, |decimal| decimal.unscaled)),
                },
            }))
        }
        (datum, _) => {
            scratch.clear();
            match function {
                Function::CountDistinct => datum.write_canonical(&expr.ty, scratch)?,
                _ => datum.write(&expr.ty, plimsoll_core::TimeFormat::Millis, scratch)?,
            }
            Some(Input::Json(scratch))
        }
    };
    Input::encode(input, out);
    Ok(())
}

/// Bytes that compare as the values do. Of undeclared ones, booleans come first, then numbers, then text.
fn write_sortable(datum: &Datum, key: &SortKey, out: &mut Vec<u8>) -> Result<(), Failure> {
    if datum.is_null() {
        out.push(if key.nulls_first { 0 } else { u8::MAX });
        return Ok(());
    }
    let start = out.len();
    match datum {
        Datum::Boolean(boolean) => out.extend([1, u8::from(*boolean)]),
        Datum::Text(text) => {
            out.push(3);
            // UTF-8 has no byte above 0xf4, so this frees 0 to end the text.
            out.extend(text.bytes().map(|byte| byte + 1).chain([0]));
        }
        Datum::Nested(_) => return bad(format!("{} has no order", datum.shown())),
        _ => {
            // Exact numbers that round to one float are told apart by their digits, which are of one scale.
            let (float, digits) = match *datum {
                Datum::Time(time) => (0.0, time.into()),
                Datum::Double(double) => (double + 0.0, double as i128),
                _ => (datum.double(), datum.exact().map_or(0, |decimal| decimal.unscaled)),
            };
            let bits = float.to_bits();
            out.push(2);
            out.extend((if float < 0.0 { !bits } else { bits | 1 << 63 }).to_be_bytes());
            out.extend((digits ^ i128::MIN).to_be_bytes());
        }
    }
    if key.is_descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
    Ok(())
}

/// A table's rowtime, on one worker.
pub struct TimeExpression {
    column: String,
    expr: Expr,
    fields: Fields,
    meter: Meter,
    /// A field that is the time, if it is a natural number up to this.
    shortcut: Option<(FieldId, u64)>,
}

impl TimeExpression {
    pub fn new(column: &str, expr: &Expr, pace: Pace, root: &mut Scanner) -> Self {
        let shortcut = millis_field(expr).map(|(name, most)| (root.want(name), most));
        let mut this = Self {
            shortcut,
            column: column.into(),
            expr: expr.clone(),
            fields: Fields::default(),
            meter: Meter::new(Some(pace), [expr]),
        };
        this.fields.ready(&mut this.expr, root);
        this
    }

    /// `root` must have scanned the record.
    #[inline(always)]
    pub fn read(&mut self, record: &Record, root: &Scanner) -> Result<Timestamp, Failure> {
        match self.shortcut.and_then(|(field, most)| {
            root.natural(record.bytes, field).filter(|millis| *millis <= most)
        }) {
            Some(millis) => Ok(Timestamp(millis as i64)),
            None => self.evaluate(record, root),
        }
    }

    #[inline(never)]
    fn evaluate(&mut self, record: &Record, root: &Scanner) -> Result<Timestamp, Failure> {
        self.fields.look_inside(record.bytes, root);
        self.meter.begin_record()?;
        match Row::new(record, &self.fields, root, &self.meter).evaluate(&self.expr)? {
            Datum::Null => bad(format!("the rowtime `{}` is null or missing", self.column)),
            time => Ok(Timestamp(time.integer())),
        }
    }
}
