//! The operators on single values. They define what each means; [`kernels`](crate::kernels) only saves time.

use plimsoll_batch::{Datum, Decimal, Outcome, Type, bad};
use plimsoll_json::{Number, Value};

use crate::cast::cast;
use crate::{Comparison, Op};

/// `datum` is not null.
#[inline]
pub(crate) fn unary<'a>(op: &Op, datum: Datum<'a>, from: &Type, ty: &Type) -> Outcome<'a> {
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

/// Neither operand is null.
#[inline]
pub(crate) fn binary(
    op: &Op,
    left: &Datum,
    right: &Datum,
    right_type: &Type,
    ty: &Type,
) -> Outcome<'static> {
    match op {
        Op::Arithmetic(arithmetic) => arithmetic.apply(left, right, right_type, ty),
        Op::Compare(Comparison::Equal) => Ok(Datum::Boolean(left.equals(right))),
        Op::Compare(Comparison::NotEqual) => Ok(Datum::Boolean(!left.equals(right))),
        Op::Compare(comparison) => match left.compare(right) {
            Some(order) => Ok(Datum::Boolean(comparison.holds(order))),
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
