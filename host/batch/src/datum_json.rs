//! Values from and to JSON, by their type.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use plimsoll_json::{
    Kind, Number, Value, excerpt, write_canonical, write_integer, write_on_one_line, write_string,
};
use plimsoll_time::{TimeFormat, TimeReader, Timestamp};

use crate::calendar;
use crate::datum::Datum;
use crate::decimal::Wide;
use crate::failure::{Failure, bad};
use crate::types::Type;

static TIMES: TimeReader = TimeReader::Usual(TimeZone::UTC);

impl<'a> Datum<'a> {
    /// `None` if it is no value of that type.
    #[inline]
    pub fn read(value: Value<'a>, ty: &Type) -> Option<Self> {
        match (Number::parse_short_natural(value.bytes()), ty) {
            (Some(Number::Integer(short)), Type::Any | Type::Whole | Type::Integer(_)) => {
                ty.holds(short as i64).then_some(Self::Integer(short as i64))
            }
            _ => Self::read_any(value, ty),
        }
    }

    fn read_any(value: Value<'a>, ty: &Type) -> Option<Self> {
        let spelt = || value.text().unwrap_or_else(|| String::from_utf8_lossy(value.bytes()));
        match (value.kind(), ty) {
            (Kind::Null, _) | (_, Type::Null) => Some(Self::Null),
            (Kind::Text, Type::Text | Type::Any) => value.text().map(Self::Text),
            (_, Type::Text) => Some(Self::Text(spelt())),
            (Kind::Boolean, Type::Boolean | Type::Any) => {
                Some(Self::Boolean(value.bytes() == b"true"))
            }
            (Kind::Text, Type::Boolean) => {
                spelt().trim().to_lowercase().parse().ok().map(Self::Boolean)
            }
            (Kind::Number, Type::Any) => value.number().map(Self::of_number),
            (Kind::Array, Type::Array(_) | Type::Any)
            | (Kind::Object, Type::Map(_) | Type::Row(_) | Type::Any) => {
                Some(Self::Nested(Cow::Borrowed(value.bytes())))
            }
            (_, Type::Integer(_) | Type::Whole | Type::Interval | Type::Months) => {
                let integer = match value.number()? {
                    Number::Integer(integer) => integer.try_into().ok()?,
                    Number::Float(_) => {
                        Wide::parse(spelt().trim()).filter(|wide| wide.is_whole())?.truncated()?
                    }
                };
                ty.holds(integer).then_some(Self::Integer(integer))
            }
            (_, Type::Float | Type::Double) => Self::of_float(value.number()?.to_f64(), ty),
            (_, Type::Decimal { .. }) => {
                Wide::parse(spelt().trim())?.fitted(ty.digits()?).map(Self::Decimal)
            }
            (_, Type::Date | Type::Timestamp(_)) => {
                Some(Self::Time(calendar::fitted(TIMES.read("", Some(value)).ok()?.0, ty)))
            }
            _ => None,
        }
    }

    /// `what` says where the value is from.
    pub fn read_or_explain(value: Value<'a>, ty: &Type, what: &str) -> Result<Self, Failure> {
        Self::read(value, ty).ok_or_else(|| misread(value, ty, what))
    }

    /// It fails only on an array or an object whose insides are not of their types.
    #[inline]
    pub fn write(&self, ty: &Type, times: TimeFormat, out: &mut Vec<u8>) -> Result<(), Failure> {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Boolean(boolean) => {
                out.extend_from_slice(if *boolean { b"true" } else { b"false" })
            }
            Self::Integer(integer) => write_integer(out, *integer),
            Self::Decimal(decimal) => decimal.write(out),
            Self::Double(double) if *ty == Type::Float => {
                out.extend_from_slice(zmij::Buffer::new().format_finite(*double as f32).as_bytes());
            }
            Self::Double(double) => Number::Float(*double).write(out),
            Self::Text(text) => write_string(out, text),
            Self::Time(time) if *ty == Type::Date => {
                write_string(out, &calendar::as_text(*time, ty)?)
            }
            Self::Time(time) => times.write(out, Timestamp(*time)),
            Self::Nested(_) => return write_nested(self.nested(), ty, times, out),
        }
        Ok(())
    }

    /// As a key or a distinct value: equal values have equal bytes.
    pub fn write_canonical(&self, ty: &Type, out: &mut Vec<u8>) -> Result<(), Failure> {
        let start = out.len();
        self.write(ty, TimeFormat::Millis, out)?;
        if matches!(self, Self::Decimal(_) | Self::Double(_) | Self::Nested(_)) {
            let plain = out.split_off(start);
            write_canonical(out, Value::parse(&plain).unwrap_or(Value::NULL));
        }
        Ok(())
    }
}

#[cold]
pub fn misread(value: Value, ty: &Type, what: &str) -> Failure {
    let is_beyond = value.kind() == Kind::Number && value.number().is_none();
    let is_too_large = value.number().is_some()
        && (matches!(ty, Type::Decimal { .. } | Type::Float) || !value.bytes().contains(&b'.'));
    Failure::Bad(match excerpt(value.bytes()) {
        _ if is_beyond => format!("{what} is too large for any number"),
        shown if is_too_large && ty.is_number() => {
            format!("{what} is {shown}, which is too large for {ty}")
        }
        shown => format!("{what} is {shown}, which cannot be read as {ty}"),
    })
}

fn write_nested(
    value: Value,
    ty: &Type,
    times: TimeFormat,
    out: &mut Vec<u8>,
) -> Result<(), Failure> {
    let members: Vec<(Option<Cow<str>>, Value, &Type)> = match ty {
        Type::Array(element) => value.elements().map(|each| (None, each, &**element)).collect(),
        Type::Map(inner) => value
            .members()
            .map(|(name, each)| (Some(name.text().unwrap_or_default()), each, &**inner))
            .collect(),
        Type::Row(members) => members
            .iter()
            .map(|(name, ty)| (Some(name.into()), value.member(name).unwrap_or(Value::NULL), ty))
            .collect(),
        _ => {
            write_on_one_line(out, value);
            return Ok(());
        }
    };
    let [open, close] = if let Type::Array(_) = ty { *b"[]" } else { *b"{}" };
    out.push(open);
    for (index, (name, value, inner)) in members.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        if let Some(name) = name {
            write_string(out, &name);
            out.push(b':');
        }
        match Datum::read(value, inner) {
            Some(datum) => datum.write(inner, times, out)?,
            None => {
                return bad(format!(
                    "{} cannot be read as {inner}, in {ty}",
                    excerpt(value.bytes())
                ));
            }
        }
    }
    out.push(close);
    Ok(())
}
