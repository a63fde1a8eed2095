//! `type = "timestamps"`.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use plimsoll_batch::Port;
use plimsoll_time::watermark::{Silences, Strategy};
use plimsoll_time::{Duration, TimeReader, Unit, first_day_of};

use crate::fault::nearest;
use crate::job_file::draft::{Draft, Placement, Reference};
use crate::job_file::guest;
use crate::job_file::section::{Reader, Section, Value};
use crate::job_file::settings::{Settings, read_interval};
use crate::{Behind, Kind, Problem, Role, Stamp, Timestamps};

pub(super) fn read(section: &mut Section, settings: &Settings, draft: &mut Draft) -> Option<Kind> {
    draft.inputs = Reference::read_input(section);
    draft.placement = Placement::Timestamps;
    draft.know_outputs(&[("late", Port::LATE)]);
    let strategy = read_strategy(section);
    let stamp = read_stamp(section, strategy, settings);
    draft.keeps_timestamps = matches!(stamp, Some(Stamp::Previous));
    draft.has_usual_interval = !section.has("interval") && settings.interval.is_none();
    let behind = [("keep", Behind::Keep), ("drop", Behind::Drop), ("fail", Behind::Fail)];
    Some(Kind::Timestamps(Timestamps {
        interval: section.get("interval", read_interval).unwrap_or(settings.default_interval()),
        behind: section.choice("behind", &behind).unwrap_or(Behind::Keep),
        silences: Silences {
            idle_after: section.get("idle_after", Reader::positive_duration),
            advance_after: section.get("advance_after", Reader::positive_duration),
        },
        max_drift: section.get("max_drift", Reader::positive_duration),
        max_ahead: section.get("max_ahead", Reader::duration),
        strategy: strategy?,
        stamp: stamp?,
    }))
}

/// What ingestion time puts after each source.
pub(super) fn ingestion(settings: &Settings) -> Kind {
    Kind::Timestamps(Timestamps {
        stamp: Stamp::Clock,
        strategy: Strategy::Clock,
        interval: settings.default_interval(),
        behind: Behind::Keep,
        silences: Silences::default(),
        max_drift: None,
        max_ahead: None,
    })
}

pub(super) fn read_zone(reader: &Reader, value: Value) -> Option<TimeZone> {
    let name = reader.text(value)?;
    // The bundled rules, not the machine's, so that a job gives the same windows everywhere.
    let zones = jiff::tz::TimeZoneDatabase::bundled();
    let zone = zones.get(&name).map_err(|_| {
        let names: Vec<_> = zones.available().map(|name| name.to_string()).collect();
        let remedy = match nearest(&name, names.iter().map(String::as_str)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "use a name from the IANA database, such as `Europe/Berlin` or `UTC`".into(),
        };
        Problem::new(format!("unknown time zone `{name}`"), remedy)
    });
    reader.accept(value.span(), zone)
}

fn read_strategy(section: &mut Section) -> Option<Strategy> {
    // `None` stands for `bounded`, which has a key of its own.
    let strategies = [
        ("ascending", Some(Strategy::Bounded { max_delay: Duration::ZERO })),
        ("bounded", None),
        ("periodic", Some(Strategy::Periodic)),
        ("punctuated", Some(Strategy::Punctuated)),
        ("hybrid", Some(Strategy::Hybrid)),
    ];
    let max_delay = section.get("max_delay", Reader::duration);
    match section.required_choice("watermarks", &strategies)? {
        Some(strategy) => {
            section.refuse(&["max_delay"], "unless `watermarks` is `bounded`");
            Some(strategy)
        }
        None => {
            section.require("max_delay", "\"5s\"");
            Some(Strategy::Bounded { max_delay: max_delay? })
        }
    }
}

fn read_stamp(
    section: &mut Section,
    strategy: Option<Strategy>,
    settings: &Settings,
) -> Option<Stamp> {
    let punctuated = strategy.is_some_and(Strategy::asks_guest_each_record);
    let periodic = strategy.is_some_and(Strategy::asks_guest_each_interval);
    if section.has("component") {
        section.refuse(
            &["field", "format", "timezone", "year"],
            "when a `component` finds the timestamp",
        );
        return guest::read(section, Role::Extractor { punctuated, periodic }, settings)
            .map(Stamp::Guest);
    }
    section.refuse(&["function", "config"], "without a `component`");
    if punctuated || periodic {
        section.fault(
            "watermarks",
            "these watermarks come from a component, and the step has none",
            "add `component`, or use `ascending` or `bounded` with a `field`",
        );
    }
    let mut time_reader = read_format(section);
    match &mut time_reader {
        Some(TimeReader::Yearless(yearless)) => yearless.since = section.get("year", read_year),
        Some(_) => section.refuse(&["year"], "unless `format` is a pattern with no year"),
        None => _ = section.has("year"),
    }
    if section.has("field") {
        return Some(Stamp::Field(section.get("field", Reader::text)?, time_reader?));
    }
    let is_meant = !punctuated && !periodic && !section.has_misspelt(&["field", "component"]);
    is_meant.then_some(Stamp::Previous)
}

fn read_year(reader: &Reader, value: Value) -> Option<Date> {
    let text = match value.get_ref().as_integer() {
        Some(_) => reader.integer(value)?.to_string(),
        None => reader.text(value)?,
    };
    let remedy =
        "write the year of the first record, such as 2024, or its month, such as \"2024-12\"";
    let wrong = || Problem::new(format!("`{text}` is no year from 1970 to 9000"), remedy);
    reader.accept(value.span(), first_day_of(text.trim()).ok_or_else(wrong))
}

fn read_format(section: &mut Section) -> Option<TimeReader> {
    let zone = section.get("timezone", read_zone).unwrap_or(TimeZone::UTC);
    let Some(format) = section.get("format", Reader::text) else {
        return Some(TimeReader::Usual(zone));
    };
    let unit = match format.trim().to_lowercase().as_str() {
        "s" | "seconds" => Unit::Seconds,
        "ms" | "millis" | "milliseconds" => Unit::Millis,
        "us" | "µs" | "microseconds" => Unit::Micros,
        "ns" | "nanoseconds" => Unit::Nanos,
        "excel" => return Some(TimeReader::SpreadsheetDays(zone)),
        _ => {
            let pattern = &format;
            let checked = TimeReader::with_pattern(pattern, zone).map_err(|why| {
                Problem::new(
                    format!("`{pattern}` cannot read a time: {why}"),
                    "use `s`, `ms`, `us`, `ns`, `excel`, or a strftime pattern with a day and a month, such as `%d/%m/%Y %H:%M:%S`; RFC 3339 needs no `format`",
                )
            });
            return section.reader.accept(section.span_of("format"), checked);
        }
    };
    Some(TimeReader::Epoch(unit))
}
