//! Numbers, times and intervals as they are written.

use plimsoll_batch::calendar::Unit;
use plimsoll_batch::{Datum, Decimal, Type};
use plimsoll_expr::Expr;
use sqlparser::ast::{self, DataType, Value};

use crate::{Problem, parse_duration, suggest};

/// Where `is_declared` is false, an integer has no declared type either.
pub(super) fn value(value: &Value, is_declared: bool) -> Result<Expr, Problem> {
    match value {
        Value::Null => Ok(Expr::NULL),
        Value::Boolean(boolean) => Ok(Expr::boolean(*boolean)),
        Value::SingleQuotedString(text) => Ok(Expr::text(text)),
        Value::Number(digits, _) => number(digits, is_declared),
        _ => Err(Problem::new(
            "this kind of value is not supported",
            "write a number, or text in 'single quotes'",
        )),
    }
}

pub(super) fn number(digits: &str, is_declared: bool) -> Result<Expr, Problem> {
    let number = match digits.parse::<i64>() {
        Ok(integer) if !is_declared => Some(Expr::integer(integer, Type::Whole)),
        Ok(integer) => Some(Expr::integer(
            integer,
            if i32::try_from(integer).is_ok() { Type::INT } else { Type::BIGINT },
        )),
        Err(_) if digits.contains(['e', 'E']) => {
            let double = digits.parse().ok().filter(|double: &f64| double.is_finite());
            double.map(|double| Expr::literal(Datum::Double(double), Type::Double))
        }
        Err(_) => Decimal::literal(digits).map(|(decimal, precision)| {
            Expr::literal(
                Datum::Decimal(decimal),
                Type::Decimal { precision, scale: decimal.scale },
            )
        }),
    };
    number.ok_or_else(|| {
        Problem::new(
            "the number is too long or too large",
            "write at most 38 digits, or a DOUBLE such as 1.5e40",
        )
    })
}

/// Such as `DATE '2025-06-01'`.
pub(super) fn time(written: &DataType, value: &Value) -> Result<Expr, Problem> {
    let (ty, text) = match (written, value) {
        (DataType::Date, Value::SingleQuotedString(text)) => (Type::Date, text),
        (DataType::Timestamp(..), Value::SingleQuotedString(text)) => {
            let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
            (
                Type::Timestamp(
                    fraction.bytes().take(9).take_while(u8::is_ascii_digit).count() as u8
                ),
                text,
            )
        }
        _ => {
            return Err(Problem::new(
                "only DATE and TIMESTAMP have such literals",
                "write `CAST('...' AS TYPE)`",
            ));
        }
    };
    let time = Some(Expr::text(text).converted(&ty)).filter(|time| time.as_literal().is_some());
    time.ok_or_else(|| {
        Problem::new(
            format!("'{text}' is not a time"),
            "write it as '2025-06-01' or '2025-06-01 09:00:00'",
        )
    })
}

/// With `is_length`, a mere part of a time such as `DOW` will not do.
pub(super) fn unit(word: &str, is_length: bool) -> Result<Unit, Problem> {
    let word = word.to_uppercase();
    let known = Unit::ALL.into_iter().filter(|(_, unit)| !is_length || unit.length().is_some());
    known
        .clone()
        .find(|(name, _)| *name == word.strip_suffix('S').unwrap_or(&word))
        .map(|(_, unit)| unit)
        .ok_or_else(|| {
            Problem::new(
                format!("`{word}` is not a unit here"),
                suggest(&word, &known.map(|(name, _)| name).collect::<Vec<_>>(), "use one of"),
            )
        })
}

pub(super) fn interval(written: &ast::Interval) -> Result<Expr, Problem> {
    let wrong = || {
        Problem::new(
            "this is not an interval",
            "write it as in `INTERVAL '5' SECOND`, `INTERVAL '0.25' SECOND` or `INTERVAL '1:30' HOUR TO MINUTE`",
        )
    };
    let ast::Expr::Value(ast::ValueWithSpan {
        value: Value::SingleQuotedString(text) | Value::Number(text, _),
        ..
    }) = &*written.value
    else {
        return Err(wrong());
    };
    let Some(first) = &written.leading_field else {
        return parse_duration(text)
            .map(|length| Expr::integer(length.0, Type::Interval))
            .map_err(|_| wrong());
    };
    let first = unit(&first.to_string(), true)?;
    let last =
        written.last_field.as_ref().map_or(Ok(first), |last| unit(&last.to_string(), true))?;
    let spanned = Unit::ALL.get(first as usize..=last as usize).unwrap_or_default().iter();
    let units: Vec<_> = spanned
        .map(|(_, unit)| *unit)
        .filter(|unit| first == last || *unit != Unit::Quarter)
        .collect();
    let (sign, magnitude) =
        text.trim().strip_prefix('-').map_or((1, text.trim()), |rest| (-1, rest));
    let parts: Vec<_> = magnitude.split([' ', ':', '-']).collect();
    let (_, ty) = first.length().filter(|_| parts.len() == units.len()).ok_or_else(wrong)?;
    let sum = parts.iter().zip(units).try_fold(0_i64, |sum, (part, unit)| {
        let (length, _) = unit.length().filter(|(_, own)| *own == ty)?;
        let Decimal { unscaled, scale } = Decimal::literal(part)?.0;
        let (scaled, divisor) = (unscaled.checked_mul(length.into())?, 10_i128.pow(scale.into()));
        sum.checked_add((scaled % divisor == 0).then_some(scaled / divisor)?.try_into().ok()?)
    });
    Ok(Expr::integer(sign * sum.ok_or_else(wrong)?, ty))
}
