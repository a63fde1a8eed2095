//! Durations and sizes as job files write them.

use std::fmt;

use plimsoll_time::Duration;

use crate::Problem;

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub usize);

/// Each unit's spellings in lower case, and what it is worth.
type Units = [(&'static [&'static str], i64)];

const DURATION_UNITS: &Units = &[
    (&["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1),
    (&["s", "sec", "secs", "second", "seconds"], 1000),
    (&["m", "min", "mins", "minute", "minutes"], 60_000),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600_000),
    (&["d", "day", "days"], Duration::DAY.0),
    (&["w", "week", "weeks"], 7 * Duration::DAY.0),
];
const SIZE_UNITS: &Units = &[
    (&["b", "byte", "bytes"], 1),
    (&["kb"], 1000),
    (&["mb"], 1_000_000),
    (&["gb"], 1_000_000_000),
    (&["tb"], 1_000_000_000_000),
    (&["kib"], 1 << 10),
    (&["mib"], 1 << 20),
    (&["gib"], 1 << 30),
    (&["tib"], 1 << 40),
];
const SHOWN_SIZES: [(&str, usize); 7] = [
    ("B", 1),
    ("KB", 1000),
    ("KiB", 1 << 10),
    ("MB", 1_000_000),
    ("MiB", 1 << 20),
    ("GB", 1_000_000_000),
    ("GiB", 1 << 30),
];

pub(crate) const DURATION_FORM: &str =
    r#"write a number and a unit, such as "250ms", "5s", "1m", "2h" or "1d""#;
pub(crate) const SIZE_FORM: &str =
    r#"write a number and a unit, such as "512B", "64KiB", "64MiB" or "2GiB""#;

pub fn parse_duration(text: &str) -> Result<Duration, Problem> {
    let (sign, magnitude) =
        text.trim_start().strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let millis = parse(magnitude, DURATION_UNITS)
        .map_err(|why| Problem::new(format!("the duration {why}"), DURATION_FORM))?;
    Ok(Duration(sign * millis))
}

pub fn parse_size(text: &str) -> Result<Size, Problem> {
    let bytes = parse(text, SIZE_UNITS)
        .map_err(|why| Problem::new(format!("the size {why}"), SIZE_FORM))?;
    Ok(Size(bytes.try_into().unwrap_or(usize::MAX)))
}

/// A sum of numbers with units, such as `1h 30m` or `1.5s`.
fn parse(text: &str, units: &Units) -> Result<i64, &'static str> {
    const TOO_LARGE: &str = "is too large";
    let text = text.to_lowercase();
    let (mut rest, mut sum) = (text.trim(), 0_i64);
    loop {
        let (number, after) = rest.split_at(
            rest.find(|each: char| !each.is_ascii_digit() && each != '.').unwrap_or(rest.len()),
        );
        let after = after.trim_start();
        let (unit, after) =
            after.split_at(after.find(|each: char| !each.is_alphabetic()).unwrap_or(after.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return Err("does not start with a number");
        }
        if unit.is_empty() {
            return Err(if after.starts_with(',') {
                "has a comma, and needs a point or none"
            } else {
                "has no unit"
            });
        }
        let (_, scale) =
            units.iter().find(|(names, _)| names.contains(&unit)).ok_or("has an unknown unit")?;
        let digits = format!("{whole}{fraction}")
            .parse::<i128>()
            .ok()
            .and_then(|digits| digits.checked_mul((*scale).into()))
            .ok_or(TOO_LARGE)?;
        let divisor = u32::try_from(fraction.len())
            .ok()
            .and_then(|places| 10_i128.checked_pow(places))
            .ok_or(TOO_LARGE)?;
        // Nobody minds a part of a byte in "1.1MiB".
        if digits % divisor != 0 && units[0].0[0] == "ms" {
            return Err("is finer than a millisecond");
        }
        sum = i64::try_from(digits / divisor)
            .ok()
            .and_then(|part| sum.checked_add(part))
            .ok_or(TOO_LARGE)?;
        rest = after.trim_start();
        if rest.is_empty() {
            return Ok(sum);
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let fitting = SHOWN_SIZES.into_iter().rfind(|(_, scale)| self.0.is_multiple_of(*scale));
        let (unit, scale) = fitting.unwrap_or(SHOWN_SIZES[0]);
        write!(f, "{}{unit}", self.0 / scale)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_is_shown_reads_back(count in -9999_i64..9999, unit in 0..5_usize, shift in 0..40) {
            let duration = Duration(count * DURATION_UNITS[unit].1);
            prop_assert_eq!(parse_duration(&duration.to_string()), Ok(duration));
            let size = Size((count.unsigned_abs() as usize) << shift);
            prop_assert_eq!(parse_size(&size.to_string()), Ok(size));
        }
    }

    #[test]
    fn they_can_be_written_as_people_type_them() {
        let durations = [
            ("5 s", 5000),
            ("5sec", 5000),
            ("1h30m", 5_400_000),
            ("1.5s", 1500),
            (" 2 Minutes 1S", 121_000),
            ("-.5h", -1_800_000),
        ];
        durations
            .into_iter()
            .for_each(|(text, millis)| assert_eq!(parse_duration(text), Ok(Duration(millis))));
        [("64MB", 64_000_000), ("64 mib", 64 << 20), ("1.5KiB", 1536)]
            .into_iter()
            .for_each(|(text, bytes)| assert_eq!(parse_size(text), Ok(Size(bytes))));
        ["1h30", "1,500ms", "0.5ms", "1.2.3s", "", "5mo"]
            .into_iter()
            .for_each(|text| assert!(parse_duration(text).is_err()));
    }

    #[test]
    fn each_slip_has_its_own_cause() {
        let cause = |text| parse_duration(text).unwrap_err().cause;
        assert_eq!(cause("5"), "the duration has no unit");
        assert_eq!(cause("soon"), "the duration does not start with a number");
        assert_eq!(cause("5y"), "the duration has an unknown unit");
        assert_eq!(cause("999999999999999d"), "the duration is too large");
    }
}
