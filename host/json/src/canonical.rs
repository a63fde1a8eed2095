//! One spelling for each JSON value, so that keys can be compared as bytes.

use std::collections::BTreeMap;

use crate::{Kind, Value, write_integer, write_string};

/// A number is written out in full while its decimal point is within this many places.
const PLAIN_PLACES: i64 = 40;

/// Writes `value` with no spaces, members sorted, the fewest escapes and the shortest numbers.
#[inline]
pub fn write_canonical(out: &mut Vec<u8>, value: Value) {
    write_at(out, value, 0)
}

#[inline]
fn write_at(out: &mut Vec<u8>, value: Value, depth: usize) {
    match value.bytes() {
        text @ [b'"', ..] if !text.contains(&b'\\') => {
            out.extend_from_slice(text);
        }
        _ => write_any(out, value, depth),
    }
}

fn write_any(out: &mut Vec<u8>, value: Value, depth: usize) {
    /// No record nests so deeply, but the state in a savepoint may be anyone's.
    const DEEPEST: usize = 512;
    match value.kind() {
        _ if depth > DEEPEST => out.extend_from_slice(value.bytes()),
        Kind::Null | Kind::Boolean => out.extend_from_slice(value.bytes()),
        Kind::Number => write_number(out, value.bytes()),
        Kind::Text => match value.text() {
            Some(text) => write_string(out, &text),
            None => out.extend_from_slice(value.bytes()),
        },
        Kind::Array => {
            out.push(b'[');
            for (index, element) in value.elements().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_at(out, element, depth + 1);
            }
            out.push(b']');
        }
        Kind::Object => {
            let mut members = BTreeMap::new();
            for (name, member) in value.members() {
                let mut canonical_name = Vec::new();
                write_at(&mut canonical_name, name, depth + 1);
                members.insert(canonical_name, member);
            }
            out.push(b'{');
            for (index, (name, member)) in members.into_iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                out.extend_from_slice(&name);
                out.push(b':');
                write_at(out, member, depth + 1);
            }
            out.push(b'}');
        }
    }
}

/// Works on the digits, not through a float, so that long identifiers stay distinct.
fn write_number(out: &mut Vec<u8>, text: &[u8]) {
    if text.len() <= PLAIN_PLACES as usize && text.iter().all(u8::is_ascii_digit) {
        return out.extend_from_slice(text);
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut parts = unsigned.split(|byte| matches!(byte, b'e' | b'E'));
    let mantissa = parts.next().unwrap_or_default();
    let exponent = parts.next().map_or(Ok(0), |digits| String::from_utf8_lossy(digits).parse());
    let whole_digits = mantissa.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let all_digits: Vec<u8> = mantissa.iter().copied().filter(u8::is_ascii_digit).collect();
    let significant = |digit: &u8| *digit != b'0';
    let (Some(first), Some(last)) =
        (all_digits.iter().position(significant), all_digits.iter().rposition(significant))
    else {
        return out.push(b'0');
    };
    let Ok::<i32, _>(exponent) = exponent else {
        return out.extend_from_slice(text);
    };
    if unsigned.len() < text.len() {
        out.push(b'-');
    }
    let point = whole_digits as i64 - first as i64 + i64::from(exponent);
    write_decimal(out, &all_digits[first..=last], point);
}

/// `point` counts the places from the first digit to the decimal point.
fn write_decimal(out: &mut Vec<u8>, digits: &[u8], point: i64) {
    let places = point.unsigned_abs() as usize;
    if point.abs() > PLAIN_PLACES {
        write_decimal(out, digits, 1);
        out.push(b'e');
        write_integer(out, point - 1);
    } else if point <= 0 {
        out.extend_from_slice(b"0.");
        out.extend(std::iter::repeat_n(b'0', places));
        out.extend_from_slice(digits);
    } else if places >= digits.len() {
        out.extend_from_slice(digits);
        out.extend(std::iter::repeat_n(b'0', places - digits.len()));
    } else {
        out.extend_from_slice(&digits[..places]);
        out.push(b'.');
        out.extend_from_slice(&digits[places..]);
    }
}
