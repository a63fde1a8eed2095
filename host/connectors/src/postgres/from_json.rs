//! JSON values as the text that PostgreSQL reads.

use std::borrow::Cow;
use std::fmt::Write;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use plimsoll_json::{Kind, Number, Value, hex};

use crate::postgres::catalog::{ColumnType, Scalar};

/// Every whole number up to this is exact as a float.
const LARGEST_EXACT: f64 = (1_u64 << 53) as f64;

/// `None` is null. With `is_declared`, text for a JSON column is that column's JSON, as SQL has no such type.
pub(super) fn text_of<'v>(
    value: Value<'v>,
    ty: &ColumnType,
    is_declared: bool,
) -> Result<Option<Cow<'v, str>>, &'static str> {
    if ty.is_array && value.kind() == Kind::Array {
        let mut literal = String::new();
        write_array(value, ty.scalar, is_declared, &mut literal)?;
        return Ok(Some(literal.into()));
    }
    scalar_text(value, if ty.is_array { Scalar::Text } else { ty.scalar }, is_declared)
}

fn scalar_text(
    value: Value,
    scalar: Scalar,
    is_declared: bool,
) -> Result<Option<Cow<str>>, &'static str> {
    const NOT_UNICODE: &str = "it is not Unicode text";
    let text = || value.text().ok_or(NOT_UNICODE);
    Ok(Some(match (value.kind(), scalar) {
        (Kind::Null, _) => return Ok(None),
        (Kind::Text, Scalar::Bytes) => {
            let bytes = BASE64.decode(&*text()?).map_err(|_| "bytes must be in Base64")?;
            format!("\\x{}", hex(&bytes)).into()
        }
        (Kind::Text, _) if is_declared || scalar != Scalar::Json => text()?,
        // A sum of whole numbers may be spelt `3.0`.
        (Kind::Number, Scalar::Integer)
            if let Some(Number::Float(number)) = value.number()
                && number.fract() == 0.0
                && number.abs() <= LARGEST_EXACT =>
        {
            (number as i64).to_string().into()
        }
        (Kind::Number, Scalar::Timestamp) => {
            let millis = str::from_utf8(value.bytes()).ok().and_then(|digits| digits.parse().ok());
            let time = millis.and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
            time.ok_or("a time that is a number must count whole milliseconds")?.to_string().into()
        }
        _ => str::from_utf8(value.bytes()).map_err(|_| NOT_UNICODE)?.into(),
    }))
}

fn write_array(
    array: Value,
    scalar: Scalar,
    is_declared: bool,
    out: &mut String,
) -> Result<(), &'static str> {
    out.push('{');
    for (index, element) in array.elements().enumerate() {
        out.extend((index > 0).then_some(','));
        if element.kind() == Kind::Array && scalar != Scalar::Json {
            write_array(element, scalar, is_declared, out)?;
            continue;
        }
        match scalar_text(element, scalar, is_declared)? {
            Some(text) => {
                _ = write!(out, "\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            None => out.push_str("NULL"),
        }
    }
    out.push('}');
    Ok(())
}
