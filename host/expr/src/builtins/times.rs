//! Times to and from text and numbers. Patterns are Java's, as in Flink.

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::builtins::Takes::{Integer, Number, Text, Time, TimePattern};
use crate::builtins::{Builtin, Call, Gives, TEXT, function};
use crate::datum::Outcome;
use crate::decimal::{Rounding, Wide};
use crate::typing::mismatch;
use crate::{Datum, Decimal, Mismatch, Type, calendar, cast};

const USUAL_PATTERN: &str = "%Y-%m-%d %H:%M:%S";
const TIMESTAMP: Gives = Gives::Always(&Type::TIMESTAMP);

pub(super) const ALL: &[Builtin] = &[
    function(&["DATE_FORMAT"], &[Time, TimePattern], TEXT, |call| format(call, call.integer(0))),
    function(&["FROM_UNIXTIME"], &[Integer, TimePattern], TEXT, |call| {
        format(call, call.integer(0).saturating_mul(1000))
    })
    .needing(1),
    function(&["TO_TIMESTAMP"], &[Text, TimePattern], TIMESTAMP, |call| {
        Ok(parse(call).or_else(|| in_sqls_form(call.text(0))).map_or(Datum::Null, Datum::Time))
    })
    .needing(1),
    function(&["TO_DATE"], &[Text, TimePattern], Gives::Always(&Type::Date), |call| {
        Ok(parse(call).map_or(Datum::Null, |time| Datum::Time(calendar::fitted(time, call.ty))))
    })
    .needing(1),
    function(&["UNIX_TIMESTAMP"], &[Text, TimePattern], Gives::Always(&Type::BIGINT), |call| {
        Ok(parse(call).map_or(Datum::Null, |time| Datum::Integer(time.div_euclid(1000))))
    })
    .needing(1),
    function(&["TO_TIMESTAMP_LTZ"], &[Number, Integer], TIMESTAMP, from_epoch).needing(1),
    function(&["CONVERT_TZ"], &[Text, Text, Text], TEXT, convert_zone),
];

fn format(call: &Call, time: i64) -> Outcome<'static> {
    let zoned = calendar::civil(time)?.to_zoned_datetime(TimeZone::UTC);
    match zoned.and_then(|zoned| strtime::format(call.text_or(1, USUAL_PATTERN), &zoned)) {
        Ok(text) => Ok(text.into()),
        Err(error) => call.failed(&format!("fails: {error}")),
    }
}

/// `None` if the text is no such time, which in Flink is null.
fn parse(call: &Call) -> Option<i64> {
    let Some(pattern) = call.arguments.get(1) else {
        let text = call.text(0).trim();
        let is_dated =
            text.bytes().skip(1).any(|byte| !byte.is_ascii_digit()) && !text.contains('T');
        let time = cast::cast(call.arguments[0].borrowed(), &Type::Text, &Type::TIMESTAMP).ok();
        return time.filter(|_| is_dated).map(|time| time.integer());
    };
    let mut fields = BrokenDownTime::parse(pattern.text(), call.text(0)).ok()?;
    if fields.day_of_year().is_none() {
        fields.set_year(fields.year().or(Some(1970))).ok()?;
        fields.set_month(fields.month().or(Some(1))).ok()?;
        fields.set_day(fields.day().or(Some(1))).ok()?;
    }
    let offset = fields.offset().map_or(0, |offset| i64::from(offset.seconds()) * 1000);
    Some(calendar::millis(fields.to_datetime().ok()?)? - offset)
}

/// What Flink tries when a text does not fit its pattern.
fn in_sqls_form(text: &str) -> Option<i64> {
    let pattern = if text.contains(' ') { "%Y-%m-%d %H:%M:%S%.f" } else { "%Y-%m-%d" };
    calendar::millis(BrokenDownTime::parse(pattern, text).ok()?.to_datetime().ok()?)
}

/// The second argument is the number of places after the seconds.
fn from_epoch(call: &Call) -> Outcome<'static> {
    let Ok(places @ 0..=9) = u8::try_from(call.integer_or(1, 3)) else {
        return call
            .failed("needs a precision from 0 to 9, such as 0 for seconds or 3 for milliseconds");
    };
    let count = match call.arguments[0].needed_as_number()? {
        Datum::Integer(millis) if places == 3 => return Ok(on_calendar(Some(millis))),
        Datum::Double(double) => Wide::of_float(double).and_then(|wide| wide.fitted((38, 9))),
        exact => exact.exact(),
    };
    let millis = count.map(|count| count.times(Decimal { unscaled: 1000, scale: places }));
    Ok(on_calendar(millis.and_then(|millis| millis.rounded(0, Rounding::Down).truncated())))
}

/// Flink gives null outside the years 0 to 9999.
fn on_calendar(millis: Option<i64>) -> Datum<'static> {
    millis
        .filter(|millis| (-62_167_219_200_000..253_402_300_800_000).contains(millis))
        .map_or(Datum::Null, Datum::Time)
}

fn convert_zone(call: &Call) -> Outcome<'static> {
    let zones = [1, 2].map(|index| TimeZoneDatabase::bundled().get(call.text(index)));
    let [Ok(from), Ok(to)] = zones else {
        return call.failed("needs zones such as 'UTC' or 'Europe/Berlin'");
    };
    let local =
        BrokenDownTime::parse(USUAL_PATTERN, call.text(0)).and_then(|fields| fields.to_datetime());
    let converted = local
        .and_then(|local| from.to_timestamp(local))
        .and_then(|instant| strtime::format(USUAL_PATTERN, to.to_datetime(instant)));
    Ok(converted.map_or(Datum::Null, Datum::from))
}

/// From Java's letters to strftime's.
pub(super) fn translate(pattern: &str) -> Result<String, Mismatch> {
    let (mut result, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        if first == '\'' {
            let Some((quoted, after)) = rest[1..].split_once('\'') else {
                return mismatch(
                    "a quote in the pattern is never closed",
                    "write it as in 'yyyy-MM-dd''T''HH:mm'",
                );
            };
            result += &if quoted.is_empty() { "'".into() } else { quoted.replace('%', "%%") };
            rest = after;
            continue;
        }
        let (run, after) = rest.split_at(rest.find(|each| each != first).unwrap_or(rest.len()));
        result += &match (first, run.len()) {
            ('y' | 'u', 2) => "%y".into(),
            ('y' | 'u', _) => "%Y".into(),
            ('M', 3) => "%b".into(),
            ('M', 4) => "%B".into(),
            ('E', ..4) => "%a".into(),
            ('E', 4) => "%A".into(),
            ('a', 1) => "%p".into(),
            ('S', digits @ ..10) => format!("%{digits}f"),
            ('X' | 'x', 3) => "%:z".into(),
            ('Z' | 'X' | 'x', ..4) => "%z".into(),
            ('M' | 'd' | 'H' | 'h' | 'm' | 's', width @ ..3) | ('D', width @ (1 | 3)) => {
                let letter = "MdHhmsD".find(first).map_or("", |place| &"mdHIMSj"[place..=place]);
                format!("%{}{letter}", if width == 1 { "-" } else { "" })
            }
            _ if first.is_ascii_alphabetic() => {
                return mismatch(
                    format!("`{run}` means nothing in a time's pattern"),
                    "write it as in 'yyyy-MM-dd HH:mm:ss.SSS'; other letters go in doubled quotes, as in ''T''",
                );
            }
            _ => run.replace('%', "%%"),
        };
        rest = after;
    }
    Ok(result)
}
