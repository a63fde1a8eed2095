use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer};

/// A point in time, to the millisecond. Arithmetic saturates.
///
/// It is read from JSON as epoch milliseconds or RFC 3339 text, and written as milliseconds.
/// `to_string` gives RFC 3339.
///
/// ```
/// # use plimsoll_sdk::Timestamp;
/// # use std::time::Duration;
/// let noon: Timestamp = "2024-03-01T13:00:00.000999+01:00".parse()?;
/// assert_eq!(noon.as_millis(), 1_709_294_400_000);
/// assert_eq!((noon + Duration::from_secs(90)).to_string(), "2024-03-01T12:01:30Z");
/// # Ok::<(), plimsoll_sdk::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

/// Which clock a timer follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Due when the watermark reaches its time.
    Event,
    /// Due when the job's clock reaches its time.
    Processing,
}

impl Timestamp {
    /// As a watermark, this ends the partition's time.
    pub const MAX: Self = Self(i64::MAX);

    /// From milliseconds since 1970-01-01T00:00:00Z.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    /// Milliseconds since 1970-01-01T00:00:00Z.
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.max(earlier).0.abs_diff(earlier.0))
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(millis(duration)))
    }
}

/// Reads RFC 3339, rounding down to the millisecond.
impl FromStr for Timestamp {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let instant: jiff::Timestamp =
            text.parse().map_err(|error| format!("{text:?} is not an RFC 3339 time: {error}"))?;
        Ok(Self(instant.as_nanosecond().div_euclid(1_000_000) as i64))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match jiff::Timestamp::from_millisecond(self.0) {
            Ok(instant) if self.0 % 1000 == 0 => write!(f, "{instant:.0}"),
            Ok(instant) => write!(f, "{instant:.3}"),
            Err(_) => write!(f, "{}", self.0),
        }
    }
}

impl serde::Serialize for Timestamp {
    #[inline]
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(self.0)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MillisOrText)
    }
}

struct MillisOrText;

impl de::Visitor<'_> for MillisOrText {
    type Value = Timestamp;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("epoch milliseconds or an RFC 3339 time")
    }

    fn visit_i64<E: de::Error>(self, millis: i64) -> Result<Timestamp, E> {
        Ok(Timestamp(millis))
    }

    fn visit_u64<E: de::Error>(self, millis: u64) -> Result<Timestamp, E> {
        let too_large = |_| E::invalid_value(de::Unexpected::Unsigned(millis), &self);
        millis.try_into().map(Timestamp).map_err(too_large)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }
}
