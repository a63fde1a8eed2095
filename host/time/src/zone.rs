//! From a date and a time of day to milliseconds.
//!
//! This is civil arithmetic, because `jiff::Timestamp` ends before 9999-12-31, which databases use for "still valid".

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::timestamp::{EPOCH, Timestamp};

/// What a time field says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub timestamp: Timestamp,
    /// The second occurrence of a local time that occurs twice.
    pub later: Option<Timestamp>,
}

impl From<Timestamp> for Reading {
    fn from(timestamp: Timestamp) -> Self {
        Self { timestamp, later: None }
    }
}

pub(crate) fn floor_millis(nanos: i128) -> Timestamp {
    Timestamp::clamped(nanos.div_euclid(1_000_000))
}

pub(crate) fn at_offset(local: DateTime, offset: Offset) -> Timestamp {
    floor_millis((local.duration_since(EPOCH) - offset.duration_since(Offset::UTC)).as_nanos())
}

/// A local time that is skipped moves forward.
pub(crate) fn in_zone(local: DateTime, zone: &TimeZone) -> Reading {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
            at_offset(local, offset).into()
        }
        AmbiguousOffset::Fold { before, after } => {
            Reading { timestamp: at_offset(local, before), later: Some(at_offset(local, after)) }
        }
    }
}

/// For a time that ends in a word such as `CEST`. Many zones share such words, so it must be one of `zone`'s own.
pub(crate) fn abbreviated(local: DateTime, word: &str, zone: &TimeZone) -> Option<Timestamp> {
    if ["UTC", "GMT", "Z"].iter().any(|utc| word.eq_ignore_ascii_case(utc)) {
        return Some(at_offset(local, Offset::UTC));
    }
    let about = zone.to_timestamp(local).ok()?;
    let present = zone.to_offset_info(about);
    let offset = if present.abbreviation().eq_ignore_ascii_case(word) {
        present.offset()
    } else {
        let mut changes = zone.following(about).take(1).chain(zone.preceding(about).take(2));
        changes.find(|change| change.abbreviation().eq_ignore_ascii_case(word))?.offset()
    };
    Some(at_offset(local, offset))
}
