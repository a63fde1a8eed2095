//! Reads the usual spelling of a time at fixed offsets, in a tenth of the time that a general parser takes.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::zone::{Reading, in_zone};
use crate::{Duration, Timestamp};

#[inline(always)]
fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
}

/// Reads a JSON string such as `"2025-06-01T09:00:00.250+02:00"`. The fraction and the offset may be left
/// out, and a space may stand for the `T`. `None` for all else, which may still be a time.
#[inline]
pub fn read(json: &[u8], zone: &TimeZone) -> Option<Reading> {
    let (&[b'"', y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1], rest) = json.split_first_chunk()?
    else {
        return None;
    };
    let (&[b'T' | b' ', h0, h1, b':', i0, i1, b':', s0, s1], rest) = rest.split_first_chunk()?
    else {
        return None;
    };
    let year = i16::from(two_digits(y0, y1)?) * 100 + i16::from(two_digits(y2, y3)?);
    let day = Date::new(year, two_digits(m0, m1)?, two_digits(d0, d1)?).ok()?;
    let (millis, offset) = fraction(rest)?;
    let (hour, minute, second) = (two_digits(h0, h1)?, two_digits(i0, i1)?, two_digits(s0, s1)?);
    let time = Time::new(hour, minute, second, millis * 1_000_000).ok()?;
    let offset_minutes = match *offset {
        [b'Z', b'"'] => 0,
        [b'"'] if *zone == TimeZone::UTC => 0,
        [b'"'] => return Some(in_zone(day.to_datetime(time), zone)),
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1, b'"'] => {
            let hours = two_digits(h0, h1).filter(|hours| *hours < 24)?;
            let minutes = two_digits(m0, m1).filter(|minutes| *minutes < 60)?;
            (i64::from(hours) * 60 + i64::from(minutes)) * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let midnight = Timestamp(days_since_1970(day) * Duration::DAY.0);
    let minutes = i64::from(hour) * 60 + i64::from(minute) - offset_minutes;
    Some(
        (midnight + Duration((minutes * 60 + i64::from(second)) * 1000 + i64::from(millis))).into(),
    )
}

/// For the years 0 to 9999. It counts years from March, so that a leap day comes last.
#[inline(always)]
fn days_since_1970(day: Date) -> i64 {
    const DAYS_TO_1970: i64 = 719_468 + 146_097;
    let (year, month) = (day.year() as u32 + 400, day.month() as u32);
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    i64::from(days + day.day() as u32 - 1) - DAYS_TO_1970
}

/// The milliseconds of the fraction that `text` may start with, and the text after it.
#[inline(always)]
fn fraction(text: &[u8]) -> Option<(i32, &[u8])> {
    let [b'.', digits @ ..] = text else { return Some((0, text)) };
    let count = digits.iter().take_while(|digit| digit.is_ascii_digit()).count();
    let weighted = digits[..count].iter().zip([100, 10, 1]);
    let millis = weighted.map(|(digit, weight)| i32::from(digit - b'0') * weight).sum();
    (1..=9).contains(&count).then(|| (millis, &digits[count..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::forms::read_usual;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_agrees_with_the_general_parser(
            text in "(19[67][0-9]|202[45]|0000|9999)-(0[1-9]|1[0-2])-[0-3][0-9][T ][0-2][0-3]:[0-6][0-9]:[0-5][0-9](\\.[0-9]{0,10})?(Z|[+-][0-2][0-9]:[03]0)?",
            zone in prop::sample::select(&["UTC", "Europe/Berlin"][..]),
        ) {
            let zone = TimeZone::get(zone).unwrap();
            if let Some(reading) = read(format!("\"{text}\"").as_bytes(), &zone) {
                prop_assert_eq!(Some(reading), read_usual(&text, &zone));
            }
        }
    }

    #[test]
    fn the_usual_spelling_is_read() {
        let reading = read(br#""2023-11-14T23:13:20.123456+01:00""#, &TimeZone::UTC);
        assert_eq!(reading, Some(Timestamp(1_700_000_000_123).into()));
    }
}
