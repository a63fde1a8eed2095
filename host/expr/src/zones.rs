//! Time zones, by the names that Java knows.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use plimsoll_batch::calendar;

/// Java's `ZoneId.SHORT_IDS`. Each is a place, with its daylight saving, but for the first three.
const SHORT_IDS: [(&str, &str); 28] = [
    ("EST", "Etc/GMT+5"),
    ("MST", "Etc/GMT+7"),
    ("HST", "Etc/GMT+10"),
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// What may follow a time in a text, each with its hours ahead of UTC.
const ABBREVIATIONS: [(&str, i64); 18] = [
    ("UTC", 0),
    ("GMT", 0),
    ("Z", 0),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
];

/// `Europe/Berlin`, `PST`, `GMT+08:00` or `+05:30`.
pub(crate) fn named(name: &str) -> Option<TimeZone> {
    let short = SHORT_IDS.iter().find(|(short, _)| *short == name).map(|(_, place)| *place);
    TimeZoneDatabase::bundled().get(short.unwrap_or(name)).ok().or_else(|| {
        let (seconds, _) = split_offset(name).filter(|(_, rest)| rest.is_empty())?;
        Offset::from_seconds(seconds as i32).ok().map(TimeZone::fixed)
    })
}

/// The seconds ahead of UTC that `text` starts with, and what follows them.
pub(crate) fn split_offset(text: &str) -> Option<(i64, &str)> {
    let abbreviated = ABBREVIATIONS
        .iter()
        .find_map(|(name, hours)| Some((hours * 3600, text.strip_prefix(name)?)));
    let signed = abbreviated.filter(|(seconds, _)| *seconds == 0).map_or(text, |(_, rest)| rest);
    let Some(rest) = signed.strip_prefix(['+', '-']) else { return abbreviated };
    let (digits, rest) = rest.split_at(rest.bytes().take(4).take_while(u8::is_ascii_digit).count());
    let (hours, (minutes, rest)) = match rest.strip_prefix(':') {
        _ if digits.len() > 2 => (&digits[..digits.len() - 2], (&digits[digits.len() - 2..], rest)),
        Some(rest) => (digits, rest.split_at_checked(2)?),
        None => (digits, ("0", rest)),
    };
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60;
    (hours < 24 && minutes < 60)
        .then_some((if signed.starts_with('-') { -seconds } else { seconds }, rest))
}

/// What the clocks of `to` show when those of `from` show `local`. As in Java, a time that occurs twice
/// is the later one.
pub(crate) fn convert(local: DateTime, from: &TimeZone, to: &TimeZone) -> Option<i64> {
    let offset = match from.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { after: offset, .. } => offset,
    };
    let instant = calendar::millis(local)? - i64::from(offset.seconds()) * 1000;
    // The library's instants end a day before its calendar does, and no zone changes on that day.
    let nearest = jiff::Timestamp::from_millisecond(instant).unwrap_or(jiff::Timestamp::MAX);
    Some(instant + i64::from(to.to_offset(nearest).seconds()) * 1000)
}
