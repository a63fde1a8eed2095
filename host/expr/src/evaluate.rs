//! Works an expression out for one record.

use std::cell::Cell;

use plimsoll_core::window::Window;
use plimsoll_core::{Failure, Now, Record, TimeFormat, Timestamp};
use plimsoll_json::{Number, Scanner, Value};
use smallvec::SmallVec;

use crate::cast::cast;
use crate::datum::Outcome;
use crate::fields::Fields;
use crate::json::misread;
use crate::meter::Meter;
use crate::{Ambient, Comparison, Datum, Decimal, Expr, Field, Node, Op, Type, bad};

/// All the text that one record's expressions may read and make.
pub(crate) const MOST_TEXT_BYTES: usize = 256 << 20;
/// A constant that takes more than this is left to the records.
const MOST_CONSTANT_BYTES: usize = 4096;

/// A job's scalar functions.
pub trait Functions {
    /// `arguments` is a JSON array, and the result is JSON.
    fn call(&self, index: usize, arguments: &[u8], now: Now) -> Result<Vec<u8>, Failure>;
}

/// A record that has been scanned, and all else that an expression may ask about.
pub(crate) struct Row<'a> {
    bytes: &'a [u8],
    timestamp: Option<Timestamp>,
    fields: &'a Fields,
    root: &'a Scanner,
    /// Only a step of its own has these; see [`Expr::is_portable`].
    pub step: Option<(Now, &'a dyn Functions)>,
    pub window: Option<Window>,
    pub meter: &'a Meter,
    text_left: Cell<usize>,
}

impl Expr {
    pub(crate) fn constant(&self) -> Option<Datum<'static>> {
        let (fields, root, meter) = (Fields::default(), Scanner::default(), Meter::new(None, []));
        let row = Row::new(&Record::default(), &fields, &root, &meter);
        row.text_left.set(MOST_CONSTANT_BYTES);
        row.evaluate(self).ok().map(Datum::into_owned)
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn new(
        record: &Record<'a>,
        fields: &'a Fields,
        root: &'a Scanner,
        meter: &'a Meter,
    ) -> Self {
        let (bytes, timestamp) = (record.bytes, record.timestamp);
        Self {
            bytes,
            timestamp,
            fields,
            root,
            step: None,
            window: None,
            meter,
            text_left: Cell::new(MOST_TEXT_BYTES),
        }
    }

    /// Whether all are true. It stops at the first that is not.
    #[inline]
    pub fn passes(&self, conditions: &'a [Expr]) -> Result<bool, Failure> {
        for condition in conditions {
            if !self.evaluate(condition)?.is_true() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A field as it is spelt, if the expression is no more than that.
    #[inline(always)]
    pub fn spelt(&self, expr: &Expr) -> Option<Value<'a>> {
        self.fields.get(expr.as_field()?.slot, self.bytes, self.root)
    }

    #[inline]
    pub fn evaluate(&self, expr: &'a Expr) -> Outcome<'a> {
        match &expr.node {
            Node::Field(field) => self.read(field, &expr.ty),
            Node::Literal(datum) => Ok(datum.borrowed()),
            Node::Pattern(pattern) => Ok(Datum::Pattern(pattern)),
            Node::Ambient(ambient) => {
                Ok(self.ambient(*ambient).map_or(Datum::Null, |time| Datum::Time(time.0)))
            }
            Node::Call(op, operands) => self.call(op, operands, &expr.ty),
        }
    }

    #[inline]
    fn read(&self, field: &Field, ty: &Type) -> Outcome<'a> {
        let Some(value) = self.fields.get(field.slot, self.bytes, self.root) else {
            return Ok(Datum::Null);
        };
        self.spend(value.bytes().len())?;
        match Datum::read(value, ty) {
            Some(datum) => Ok(datum),
            None if field.is_lenient => Ok(Datum::Null),
            None => Err(misread(value, ty, &format!("`{}`", field.name.as_deref().unwrap_or("*")))),
        }
    }

    #[inline]
    pub fn spend(&self, bytes: usize) -> Result<(), Failure> {
        let Some(left) = self.text_left.get().checked_sub(bytes) else {
            return bad(format!(
                "its expressions handle more than {} MiB of text",
                MOST_TEXT_BYTES >> 20
            ));
        };
        self.text_left.set(left);
        self.meter.work(bytes)
    }

    fn ambient(&self, ambient: Ambient) -> Option<Timestamp> {
        match ambient {
            Ambient::Timestamp => self.timestamp,
            Ambient::Clock => Some(self.step?.0.clock),
            Ambient::Watermark => self.step?.0.watermark.time(),
            Ambient::WindowStart => Some(self.window?.start),
            Ambient::WindowEnd => Some(self.window?.end),
        }
    }

    /// The operations that choose which operands to work out, or give something for null.
    fn call(&self, op: &Op, operands: &'a [Expr], ty: &Type) -> Outcome<'a> {
        match (op, operands) {
            (Op::And | Op::Or, _) => {
                let (settles, mut has_null) = (*op == Op::Or, false);
                for operand in operands {
                    match self.evaluate(operand)? {
                        Datum::Boolean(boolean) if boolean == settles => {
                            return Ok(Datum::Boolean(settles));
                        }
                        other => has_null |= other.is_null(),
                    }
                }
                Ok(if has_null { Datum::Null } else { Datum::Boolean(!settles) })
            }
            (Op::IsNull, [operand]) => Ok(Datum::Boolean(self.evaluate(operand)?.is_null())),
            (Op::Same, [left, right]) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                Ok(Datum::Boolean((left.is_null() && right.is_null()) || left.equals(&right)))
            }
            (Op::In, [value, list @ ..]) => {
                let value = self.evaluate(value)?;
                let mut has_null = value.is_null();
                for member in list {
                    let member = self.evaluate(member)?;
                    if value.equals(&member) {
                        return Ok(Datum::Boolean(true));
                    }
                    has_null |= member.is_null();
                }
                Ok(if has_null { Datum::Null } else { Datum::Boolean(false) })
            }
            (Op::Case, [branches @ .., otherwise]) => {
                for branch in branches.chunks_exact(2) {
                    if self.evaluate(&branch[0])?.is_true() {
                        return self.evaluate(&branch[1]);
                    }
                }
                self.evaluate(otherwise)
            }
            (Op::Coalesce, _) => {
                let mut values = operands.iter().map(|operand| self.evaluate(operand));
                values.find(|value| !matches!(value, Ok(Datum::Null))).unwrap_or(Ok(Datum::Null))
            }
            (Op::Builtin(builtin), _) => {
                let arguments: SmallVec<[_; 4]> = operands
                    .iter()
                    .map(|operand| self.evaluate(operand))
                    .collect::<Result<_, _>>()?;
                builtin.run(&arguments, ty, self)
            }
            (Op::Guest(index, name), _) => self.call_guest(*index, name, operands),
            (Op::Refuse(cause), _) => bad(cause),
            (_, [operand]) => match self.evaluate(operand)? {
                Datum::Null => Ok(Datum::Null),
                datum => unary(op, datum, &operand.ty, ty),
            },
            (_, [left, right]) => match (self.evaluate(left)?, self.evaluate(right)?) {
                (Datum::Null, _) | (_, Datum::Null) => Ok(Datum::Null),
                (a, b) => binary(op, &a, &b, &right.ty, ty),
            },
            _ => Ok(Datum::Null),
        }
    }

    fn call_guest(&self, index: usize, name: &str, operands: &'a [Expr]) -> Outcome<'a> {
        let Some((now, functions)) = self.step else {
            return bad(format!("`{name}` cannot be called here"));
        };
        let mut arguments = vec![b'['];
        for (place, operand) in operands.iter().enumerate() {
            arguments.extend((place > 0).then_some(b','));
            self.evaluate(operand)?.write(&operand.ty, TimeFormat::Rfc3339, &mut arguments)?;
        }
        arguments.push(b']');
        let result =
            self.meter.excluding(|| functions.call(index, &arguments, now)).map_err(|failure| {
                match failure {
                    Failure::Bad(cause) => Failure::Bad(format!("in `{name}`, {cause}")),
                    Failure::Fatal(cause) => Failure::Fatal(format!("in `{name}`, {cause}")),
                }
            })?;
        self.spend(result.len())?;
        let value = Value::parse(&result)
            .or_else(|error| bad(format!("what `{name}` returned is {error}")))?;
        Datum::read_or_explain(value, &Type::Any, &format!("what `{name}` returned"))
            .map(Datum::into_owned)
    }
}

fn unary<'a>(op: &Op, datum: Datum<'a>, from: &Type, ty: &Type) -> Outcome<'a> {
    Ok(match (op, ty) {
        (Op::Not, _) => Datum::Boolean(!datum.is_true()),
        (Op::Loosen, _) if Number::is_localized(datum.text()) => {
            return bad(format!(
                "{} is text, and would not be put in order as a number",
                datum.shown()
            ));
        }
        (Op::Loosen, _) => {
            let text = datum.text().as_bytes();
            let is_whole = Number::is_json(text) && text.iter().all(u8::is_ascii_digit);
            datum.numeric().filter(|_| is_whole || Number::is_quantity(text)).unwrap_or(datum)
        }
        (Op::LoosenKey, _) => {
            datum.numeric().filter(|_| Number::is_json(datum.text().as_bytes())).unwrap_or(datum)
        }
        (Op::Cast, _) => cast(datum, from, ty)?,
        (Op::TryCast, _) => cast(datum, from, ty).unwrap_or_default(),
        (Op::Reinterpret, Type::Timestamp(_)) => Datum::Time(datum.integer()),
        (Op::Reinterpret, &Type::Decimal { scale, .. }) => {
            datum.exact().map_or(Datum::Null, |exact| Datum::Decimal(Decimal { scale, ..exact }))
        }
        (Op::Reinterpret, _) => Datum::Integer(datum.integer()),
        (Op::Extract(unit), _) => Datum::Integer(unit.of(datum.integer())?),
        (Op::Floor(unit), _) => Datum::Time(unit.floor(datum.integer())?),
        (Op::Ceil(unit), _) => Datum::Time(unit.ceil(datum.integer())?),
        _ => Datum::Null,
    })
}

#[inline]
fn binary(op: &Op, left: &Datum, right: &Datum, right_type: &Type, ty: &Type) -> Outcome<'static> {
    match op {
        Op::Arithmetic(arithmetic) => arithmetic.apply(left, right, right_type, ty),
        Op::Compare(Comparison::Equal) => Ok(Datum::Boolean(left.equals(right))),
        Op::Compare(Comparison::NotEqual) => Ok(Datum::Boolean(!left.equals(right))),
        Op::Compare(comparison) => match left.compare(right) {
            Some(order) => Ok(Datum::Boolean(match comparison {
                Comparison::Less => order.is_lt(),
                Comparison::AtMost => order.is_le(),
                Comparison::Greater => order.is_gt(),
                _ => order.is_ge(),
            })),
            None => bad(format!("{} cannot be compared with {}", left.shown(), right.shown())),
        },
        Op::Difference(unit) => match unit.between(left.integer(), right.integer())? {
            count if ty.holds(count) => Ok(Datum::Integer(count)),
            count => bad(format!("a difference of {count} overflows {ty}")),
        },
        Op::Element => {
            let nested = left.nested();
            let element = match right {
                Datum::Text(name) => nested
                    .members()
                    .filter(|(own, _)| own.text().as_ref() == Some(name))
                    .last()
                    .map(|(_, value)| value),
                _ => usize::try_from(right.integer())
                    .ok()
                    .and_then(|place| nested.elements().nth(place.checked_sub(1)?)),
            };
            Datum::read_or_explain(element.unwrap_or(Value::NULL), ty, "an element")
                .map(Datum::into_owned)
        }
        _ => Ok(Datum::Null),
    }
}
