//! The keys at the top of a job file, `[checkpoint]`, `[state]` and `[limits]`.

use plimsoll_time::TimeFormat;
use plimsoll_time::watermark::Interval;

use crate::job_file::section::{Reader, Section, Value};
use crate::sql::Signature;
use crate::{Checkpointing, Clock, Guest, Language, Limits, Location, StateSettings};

pub const MAX_PARALLELISM: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Time {
    Event,
    Ingestion,
    Processing,
}

pub(super) const TIMES: [(&str, Time); 3] =
    [("event", Time::Event), ("ingestion", Time::Ingestion), ("processing", Time::Processing)];

/// A function that SQL calls.
pub(super) struct Function {
    pub signature: Signature,
    /// `None` if its section has a fault.
    pub guest: Option<Guest>,
    /// The place of its component.
    pub span: std::ops::Range<usize>,
}

pub(super) struct Settings {
    pub name: String,
    pub language: Language,
    pub functions: Vec<Function>,
    pub time: Time,
    pub time_format: TimeFormat,
    pub parallelism: Option<usize>,
    pub limits: Limits,
    pub checkpoint: Checkpointing,
    pub state: StateSettings,
    /// These three are decided by the sources.
    pub clock: Clock,
    pub is_live: bool,
    pub reads_stdin: bool,
    pub interval: Option<Interval>,
}

impl Settings {
    pub fn read(top: &mut Section, default_name: &str) -> Self {
        let formats = [("rfc3339", TimeFormat::Rfc3339), ("millis", TimeFormat::Millis)];
        Self {
            name: top.get("name", Reader::text).unwrap_or_else(|| default_name.into()),
            time: top.choice("time", &TIMES).unwrap_or(Time::Event),
            time_format: top.choice("time_format", &formats).unwrap_or(TimeFormat::Rfc3339),
            parallelism: top.count("parallelism", MAX_PARALLELISM, "a job", "workers"),
            limits: read_limits(top).unwrap_or_else(|| usual_limits(top)),
            checkpoint: read_checkpoint(top).unwrap_or_default(),
            state: read_state(top).unwrap_or_default(),
            language: Language::Toml,
            functions: Vec::new(),
            clock: Clock::Wall,
            is_live: false,
            reads_stdin: false,
            interval: top.get("watermark_interval", read_interval),
        }
    }

    pub fn signatures(&self) -> Vec<Signature> {
        self.functions.iter().map(|function| function.signature.clone()).collect()
    }

    pub fn default_interval(&self) -> Interval {
        self.interval.unwrap_or(match self.clock {
            Clock::Wall if !self.is_live => Interval::EachRecord,
            _ => Interval::Every(Interval::DEFAULT_PERIOD),
        })
    }
}

pub(super) fn read_interval(reader: &Reader, value: Value) -> Option<Interval> {
    if value.get_ref().is_str() && reader.text(value)?.trim().eq_ignore_ascii_case("record") {
        return Some(Interval::EachRecord);
    }
    reader.positive_duration(value).map(Interval::Every)
}

fn read_checkpoint(top: &mut Section) -> Option<Checkpointing> {
    let (reader, table) = (top.reader, top.get("checkpoint", Reader::table)?);
    let mut section = Section::new(reader, "[checkpoint]".into(), top.span_of("checkpoint"), table);
    let dir = section.get("dir", Reader::text);
    if dir.as_deref() == Some("") {
        section.fault("dir", "`dir` is empty", "name a folder, or an object store's URL");
    }
    let dir = dir.map(|dir| Location::parse(&dir, |path| reader.surroundings.resolve(path)));
    let every = section.get("every", Reader::positive_duration);
    let retain = section.get("retain", Reader::positive_duration);
    section.finish();
    Some(Checkpointing { dir, every, retain })
}

fn read_state(top: &mut Section) -> Option<StateSettings> {
    let (reader, table) = (top.reader, top.get("state", Reader::table)?);
    let mut section = Section::new(reader, "[state]".into(), top.span_of("state"), table);
    let (memory, dir) = (section.get("memory", Reader::size), section.get("dir", Reader::text));
    let dir = match dir
        .as_deref()
        .map(|dir| (dir, Location::parse(dir, |path| reader.surroundings.resolve(path))))
    {
        Some((text @ "", _) | (text, Location::Url(_))) => {
            let remedy =
                "name a folder on a local disk; an object store belongs under [checkpoint]";
            section.fault(
                "dir",
                if text.is_empty() { "`dir` is empty" } else { "`dir` is a URL" },
                remedy,
            );
            None
        }
        Some((_, Location::Folder(folder))) => Some(folder),
        None => None,
    };
    section.finish();
    Some(StateSettings { memory, dir })
}

fn read_limits(top: &mut Section) -> Option<Limits> {
    let table = top.get("limits", Reader::table)?;
    let mut section = Section::new(top.reader, "[limits]".into(), top.span_of("limits"), table);
    let usual = usual_limits(top);
    let limits = Limits {
        memory: section.get("memory", Reader::size).unwrap_or(usual.memory),
        call_time: section.get("call_time", Reader::positive_duration).unwrap_or(usual.call_time),
        state: section.get("state", Reader::size).or(usual.state),
        record: section.get("record", Reader::size).unwrap_or(usual.record),
        output: section.get("output", Reader::size).unwrap_or(usual.output),
    };
    if limits.record > Limits::LARGEST_RECORD {
        section.fault(
            "record",
            "no record can be that large",
            format!("the most is {}", Limits::LARGEST_RECORD),
        );
    }
    let ceilings = top.reader.surroundings.ceilings();
    for (key, ceiling) in ceilings.iter().flat_map(|ceilings| limits.beyond(ceilings)) {
        let remedy = "lower it, or ask the administrator to raise the ceiling";
        section.fault(key, format!("`{key}` is above the tenant's ceiling of {ceiling}"), remedy);
    }
    section.finish();
    Some(ceilings.map_or(limits, |ceilings| limits.within(&ceilings)))
}

fn usual_limits(top: &Section) -> Limits {
    let usual = Limits::default();
    top.reader.surroundings.ceilings().map_or(usual, |ceilings| usual.within(&ceilings))
}
