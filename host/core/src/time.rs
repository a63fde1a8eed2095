//! Points and lengths of time. All arithmetic on them saturates.

use std::fmt;
use std::io::Write as _;
use std::ops::{Add, Neg, Sub};

use serde::{Deserialize, Serialize};

/// Milliseconds since 1970-01-01T00:00:00Z.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

/// Milliseconds; negative only in offsets and join bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Duration(pub i64);

/// The promise that no timestamp at or below this one is to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watermark(pub i64);

/// Which of the two clocks a timer or window follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Domain {
    Event,
    Processing,
}

/// How results show a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeFormat {
    Rfc3339,
    Millis,
}

impl Timestamp {
    pub const MIN: Self = Self(i64::MIN);
    pub const MAX: Self = Self(i64::MAX);

    #[inline]
    pub fn clamped(millis: i128) -> Self {
        Self(millis.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// The first multiple of `period` after this time.
    pub fn next_multiple_of(self, period: Duration) -> Self {
        self + Duration(period.0 - self.0.rem_euclid(period.0))
    }

    /// `None` outside the years 0 to 9999, which RFC 3339 cannot write.
    fn on_calendar(self) -> Option<jiff::civil::DateTime> {
        crate::time_zone::in_utc(self).filter(|time| time.year() >= 0)
    }
}

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self(1);
    pub const DAY: Self = Self(86_400_000);
}

impl Watermark {
    /// Before the first watermark.
    pub const NONE: Self = Self(i64::MIN);
    pub const FINAL: Self = Self(i64::MAX);

    #[inline]
    pub fn at(time: Timestamp) -> Self {
        Self(time.0)
    }

    #[inline]
    pub fn time(self) -> Option<Timestamp> {
        (self != Self::NONE).then_some(Timestamp(self.0))
    }

    /// The final watermark stays final.
    #[inline]
    pub fn behind_by(self, lag: Duration) -> Self {
        if self == Self::FINAL { self } else { Self::at(Timestamp(self.0) - lag) }
    }

    #[inline]
    pub fn has_reached(self, time: Timestamp) -> bool {
        time.0 <= self.0 && self != Self::NONE
    }
}

impl TimeFormat {
    /// Writes a JSON value. A time that has no RFC 3339 form is written as milliseconds.
    pub fn write(self, out: &mut Vec<u8>, time: Timestamp) {
        if self == Self::Rfc3339 && time.on_calendar().is_some() {
            // Writing to a `Vec` cannot fail.
            let _ = write!(out, "\"{time}\"");
        } else {
            plimsoll_json::write_integer(out, time.0);
        }
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.0))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.0))
    }
}

impl Sub for Timestamp {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

impl Neg for Duration {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.on_calendar() {
            Some(instant) if self.0 % 1000 == 0 => write!(f, "{instant:.0}Z"),
            Some(instant) => write!(f, "{instant:.3}Z"),
            None => write!(f, "{}", self.0),
        }
    }
}

/// In the largest unit that divides it, as a job file would write it.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(Self::DAY.0, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let fitting = units.into_iter().find(|(millis, _)| self.0 != 0 && self.0 % millis == 0);
        let (millis, unit) = fitting.unwrap_or((1, "ms"));
        write!(f, "{}{unit}", self.0 / millis)
    }
}
