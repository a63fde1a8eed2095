//! Writes values as JSON, as SQL's types are spelt.

use plimsoll_batch::calendar::DAY;
use plimsoll_batch::{Datum, Decimal, Type, append};
use plimsoll_json::{write_integer, write_string};
use plimsoll_time::{TimeFormat, Timestamp};

use crate::binary::misfit::{Outcome, misfit};

pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const SECOND: i64 = 1_000_000_000;

/// Enough for 300 digits. Dividing longer ones would take time in the square of their length.
const MOST_DECIMAL_BYTES: usize = 128;
const MOST_DECIMAL_PLACES: u64 = 1000;

/// What comes before a member's value. The first comma of an object becomes its brace in [`close`].
pub(super) fn member_prefix(name: &str) -> Vec<u8> {
    let mut prefix = vec![b','];
    write_string(&mut prefix, name);
    prefix.push(b':');
    prefix
}

/// Makes an object or an array of the parts from `start` on, each of which begins with a comma.
#[inline]
pub(super) fn close(out: &mut Vec<u8>, start: usize, [open, close]: &[u8; 2]) {
    match out.get_mut(start) {
        Some(comma) => *comma = *open,
        None => out.push(*open),
    }
    out.push(*close);
}

#[inline]
pub(super) fn text(out: &mut Vec<u8>, bytes: &[u8]) -> Outcome {
    let is_special = |byte: u8| !(b' '..0x80).contains(&byte) | (byte == b'"') | (byte == b'\\');
    if !bytes.iter().fold(false, |any, &byte| any | is_special(byte)) {
        out.push(b'"');
        append(out, bytes);
        out.push(b'"');
        return Ok(());
    }
    str::from_utf8(bytes).map(|text| write_string(out, text)).or_else(|_| misfit("is not UTF-8"))
}

fn datum(out: &mut Vec<u8>, datum: Datum, ty: &Type) {
    // Only nested values and dates can fail.
    let _ = datum.write(ty, TimeFormat::Rfc3339, out);
}

pub(super) fn boolean(out: &mut Vec<u8>, boolean: bool) {
    out.extend_from_slice(if boolean { b"true" } else { b"false" });
}

pub(super) fn bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    datum(out, Datum::Binary(bytes.into()), &Type::Binary);
}

/// JSON has no NaN and no infinity, so those are null.
pub(super) fn float(out: &mut Vec<u8>, float: f32) {
    let finite = if float.is_finite() { Datum::Double(float.into()) } else { Datum::Null };
    datum(out, finite, &Type::Float);
}

#[inline]
pub(super) fn double(out: &mut Vec<u8>, double: f64) {
    plimsoll_json::Number::Float(double).write(out);
}

/// `nanos` are those after the last whole millisecond.
#[inline]
pub(super) fn instant(out: &mut Vec<u8>, millis: i64, nanos: u32) {
    datum(out, Datum::of_time(millis, nanos), &Type::Timestamp(9));
}

pub(super) fn date(out: &mut Vec<u8>, days: i64) {
    let start = out.len();
    TimeFormat::Rfc3339.write(out, Timestamp(days.saturating_mul(DAY)));
    if out[start] == b'"' {
        out.truncate(out.len() - b"T00:00:00Z\"".len());
        out.push(b'"');
    }
}

pub(super) fn time_of_day(out: &mut Vec<u8>, nanos: i64) -> Outcome {
    if !(0..DAY * MILLISECOND).contains(&nanos) {
        return misfit("is no time of day");
    }
    let (seconds, fraction) = (nanos / SECOND, format!(".{:09}", nanos % SECOND));
    let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    write_string(out, &format!("{hour:02}:{minute:02}:{second:02}{fraction}"));
    Ok(())
}

/// An interval is a number of milliseconds.
pub(super) fn interval(out: &mut Vec<u8>, nanos: i128) {
    match nanos % i128::from(MILLISECOND) {
        0 => write_integer(out, nanos / i128::from(MILLISECOND)),
        _ => Decimal { unscaled: nanos, scale: 6 }.write(out),
    }
}

/// `unscaled` is in two's complement, with its highest byte first.
pub(super) fn decimal(out: &mut Vec<u8>, unscaled: &[u8], scale: i64) -> Outcome {
    let is_negative = unscaled.first().is_some_and(|first| *first >= 0x80);
    if let (..=16, Ok(scale)) = (unscaled.len(), scale.try_into()) {
        let sign = -i128::from(is_negative);
        let unscaled = unscaled.iter().fold(sign, |high, &low| high << 8 | i128::from(low));
        Decimal { unscaled, scale }.write(out);
        return Ok(());
    }
    if unscaled.len() > MOST_DECIMAL_BYTES || scale.unsigned_abs() > MOST_DECIMAL_PLACES {
        return misfit("is a decimal of too many digits");
    }
    let (mut digits, places) = (reversed_digits(unscaled, is_negative), scale.max(0) as usize);
    if !digits.is_empty() {
        digits.splice(..0, std::iter::repeat_n(b'0', (-scale).max(0) as usize));
    }
    digits.resize(digits.len().max(places + 1), b'0');
    if places > 0 {
        digits.insert(places, b'.');
    }
    out.extend(is_negative.then_some(b'-').into_iter().chain(digits.into_iter().rev()));
    Ok(())
}

/// The digits of a number's magnitude, from the lowest.
fn reversed_digits(number: &[u8], is_negative: bool) -> Vec<u8> {
    let (mut magnitude, mut digits) = (number.to_vec(), Vec::new());
    if is_negative {
        let mut carry = true;
        for byte in magnitude.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }
    while magnitude.iter().any(|&byte| byte != 0) {
        let mut rest = 0;
        for byte in &mut magnitude {
            let part = rest << 8 | u16::from(*byte);
            (*byte, rest) = ((part / 10) as u8, part % 10);
        }
        digits.push(b'0' + rest as u8);
    }
    digits
}
