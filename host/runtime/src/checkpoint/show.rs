//! `plimsoll state`: what a checkpoint holds, in words.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use plimsoll_batch::Side;
use plimsoll_connectors::Warn;
use plimsoll_connectors::input::Position;
use plimsoll_json::{Value, excerpt, write_canonical, write_string};
use plimsoll_operators::join::{IntervalJoin, Sides};
use plimsoll_operators::window::{
    Aggregates, KeptRecords, Layout, Ranked, ResultShape, Versioned, show_contents, show_results,
};
use plimsoll_operators::{Dedupe, Holding, MOST_SHOWN, process, sql};
use plimsoll_plan::{Assigner, Computation, Computes, Kind, Location, Shape};
use plimsoll_state::{StateError, StoredKey};
use plimsoll_time::{Domain, TimeFormat, Timestamp, Watermark, Window};

use crate::checkpoint::{
    Checkpoint, CheckpointStorage, PartitionState, SavedKeys, SinkState, StepState, redaction,
};
use crate::log::printable;
use crate::state::{CheckpointFiles, LocalFolder};

/// The newest whole checkpoint, or with `key` what each step holds for that key.
pub fn show(location: &Location, key: Option<&str>, warn: &Warn) -> Result<String> {
    let mut storage = CheckpointStorage::look_into(location)?;
    let mut checkpoint = storage.newest_whole(warn, Some(&[]))?.ok_or_else(|| {
        anyhow!("there is no checkpoint in {location}\n  name what the job has as --checkpoint-dir")
    })?;
    redaction::show_names(&mut checkpoint.manifest);
    let manifest = &checkpoint.manifest;
    let mut text = format!(
        "checkpoint {} of job `{}`{}, taken at {} (format {}, {})\n",
        manifest.number,
        printable(&manifest.job),
        if manifest.is_finished { ", which has finished" } else { "" },
        manifest.taken_at,
        checkpoint.version,
        bytes(checkpoint.size()),
    );
    let sections = match key {
        Some(key) => key_sections(&checkpoint, &storage.files, key)?,
        None => overview(&checkpoint),
    };
    for (title, lines) in sections {
        let _ = writeln!(text, "\n{}", printable(&title));
        lines.iter().for_each(|line| _ = writeln!(text, "  {}", printable(line)));
    }
    Ok(text)
}

/// A title, and the lines under it.
type Section = (String, Vec<String>);

fn bytes(count: u64) -> String {
    match count {
        ..1024 => format!("{count} B"),
        1024..0x10_0000 => format!("{:.1} KiB", count as f64 / 1024.0),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", count as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", count as f64 / f64::from(1 << 30)),
    }
}

fn watermark(watermark: Watermark) -> String {
    match watermark {
        Watermark::NONE => "no watermark yet".into(),
        Watermark::FINAL => "the final watermark".into(),
        Watermark(time) => format!("watermark {}", Timestamp(time)),
    }
}

fn overview(checkpoint: &Checkpoint) -> Vec<Section> {
    let manifest = &checkpoint.manifest;
    let steps = manifest.steps.iter().map(|step| {
        let partitions = manifest.partitions.iter().filter(|each| each.source == step.name);
        let mut lines: Vec<_> =
            partitions.map(|partition| partition_line(partition, step)).collect();
        lines.extend(step.time.as_ref().map(|time| watermark(time.watermark)));
        if step.shape.type_name == "timestamps" {
            lines.push("a watermark for each partition, shown with its source".into());
        }
        if !step.shape.keys.is_empty() {
            let keys = if step.keys == 1 { "key" } else { "keys" };
            lines.push(format!("{} {keys} in {}", step.keys, bytes(step.bytes())));
        }
        lines.extend(step.versions.iter().map(|version| format!("state of version {version}")));
        lines.extend(step.component.as_ref().map(|component| {
            format!("component {}, SHA-256 {}", component.name, component.sha256)
        }));
        (format!("{} ({})", step.name, step.shape.type_name), lines)
    });
    steps.chain(manifest.sinks.iter().map(sink_section)).collect()
}

fn partition_line(partition: &PartitionState, source: &StepState) -> String {
    let followed = source
        .files
        .iter()
        .flatten()
        .rfind(|file| file.partition == partition.name && file.gone.is_none());
    let position = match (&partition.position, followed) {
        _ if partition.has_ended => Some("ended".into()),
        (Some(Position::File(position)), _) => Some(format!("read to line {}", position.lines())),
        (Some(Position::Pipe { lines, .. }), _) => Some(format!("read to line {lines}")),
        (Some(Position::Parquet(position)), _) => Some(format!("read to row {}", position.rows)),
        (Some(Position::Kafka(offsets)), _) => Some(format!("next offset {}", offsets.next)),
        (Some(Position::Posted(place)), _) => Some(format!("read to record {}", place.records)),
        (Some(Position::Table(place)), _) => Some(format!("read to record {}", place.records)),
        (Some(Position::Objects(place)), _) => Some(format!("{} objects read", place.objects)),
        (None, Some(file)) => Some(format!("read to line {} of {}", file.lines(), file.path)),
        (None, None) => None,
    };
    let facts = [
        position,
        partition.watermark.filter(|_| !partition.has_ended).map(watermark),
        Some(format!("{} of state and records in flight", bytes(partition.block.1 as u64)))
            .filter(|_| partition.block.1 >= 1024),
    ];
    format!("{}: {}", partition.name, facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn sink_section(sink: &SinkState) -> Section {
    let written = sink.file.map(|end| format!("{} bytes written", end.length));
    let outboxes =
        sink.outbox.into_iter().chain(sink.other_outboxes.iter().map(|outbox| outbox.block));
    let waiting = bytes(outboxes.map(|outbox| outbox.1 as u64).sum());
    let sent = sink.has_outbox().then(|| format!("{waiting} of messages in its transaction"));
    let staged = sink.staged.as_ref().map(|own| {
        format!(
            "{} staged for part {}",
            bytes(own.open.iter().map(|file| file.bytes).sum()),
            own.part
        )
    });
    (
        format!("sinks.{} ({})", sink.name, sink.target),
        [written, staged, sent].into_iter().flatten().collect(),
    )
}

/// The keys that someone may mean by `typed`, the likeliest first. `7` may be the number or the text.
pub(crate) fn spellings(typed: &str) -> Vec<Vec<u8>> {
    let (mut as_json, mut as_text) = (Vec::new(), Vec::new());
    if let Ok(value) = Value::parse(typed.as_bytes()) {
        write_canonical(&mut as_json, value);
    }
    write_string(&mut as_text, typed);
    let as_it_is = if as_json == typed.as_bytes() { "" } else { typed };
    [as_json, as_text, as_it_is.into()].into_iter().filter(|key| !key.is_empty()).collect()
}

fn key_sections(
    checkpoint: &Checkpoint,
    files: &CheckpointFiles,
    key: &str,
) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    let folder = Arc::new(LocalFolder::usual(
        None,
        "make room there, or set XDG_CACHE_HOME to another folder",
    ));
    let mut spellings = spellings(key);
    spellings.sort();
    for step in &checkpoint.manifest.steps {
        let saved = SavedKeys { checkpoint, step, open: &|name| files.open(name, &folder, None) };
        let watermark = step.time.as_ref().map_or(Watermark::NONE, |time| time.watermark);
        let reader = KeyReader { shape: &step.shape, watermark, planned: None };
        for key in &spellings {
            let found = saved.look_up(key, |stored| reader.holdings(stored));
            let found = found.map_err(|cause| {
                anyhow!("the state of step `{}` cannot be read: {cause}", printable(&step.name))
            })?;
            let Some(holdings) = found else { continue };
            let mut lines: Vec<_> =
                holdings.iter().filter_map(|each| holding_line(each, &step.shape)).collect();
            if lines.len() < holdings.len() {
                lines.push(format!(
                    "(no more than the first {MOST_SHOWN} of any list or map are shown)"
                ));
            }
            sections.push((
                format!("{} ({}), key {}", step.name, step.shape.type_name, excerpt(key)),
                lines,
            ));
        }
    }
    if sections.is_empty() {
        let hint = "a key of several fields is a JSON array, and a window with no key has `null`";
        sections.push((format!("no step holds anything for the key {key}"), vec![hint.into()]));
    }
    Ok(sections)
}

/// What it takes to make sense of a step's keys.
pub(crate) struct KeyReader<'a> {
    pub shape: &'a Shape,
    pub watermark: Watermark,
    /// With this, SQL's aggregates have their values.
    pub planned: Option<&'a Kind>,
}

impl KeyReader<'_> {
    pub fn holdings(&self, stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
        match self.shape {
            Shape { windows: Some(windows), .. } => {
                self.in_windows(stored, &windows.assigner().ok_or(StateError::Unreadable)?)
            }
            Shape { between: Some(_), .. } => IntervalJoin::show(stored),
            Shape { is_ordered: true, .. } => process::show_ordered(stored),
            Shape { type_name, .. } => match &**type_name {
                "dedupe" => Dedupe::show(stored),
                "group" if let Some(Kind::Relational(step)) = self.planned => {
                    sql::show_group(stored, step.operation.calls())
                }
                "group" => sql::show::<sql::GroupState>(stored),
                "limit" | "intersect" | "intersect-all" | "except" | "except-all" => {
                    sql::show::<sql::RowCounts>(stored)
                }
                "rank" => sql::show::<sql::RankState>(stored),
                "normalize" | "materialize" => sql::show::<sql::KeyedRows>(stored),
                "sort" | "earliest" => sql::show::<sql::SortState>(stored),
                "over" if let Some(Kind::Relational(step)) = self.planned => {
                    sql::show_over(stored, step.operation.calls())
                }
                "over" => sql::show::<sql::OverState>(stored),
                "sorted-over" => sql::show::<sql::SortedOverState>(stored),
                "match" => sql::show::<sql::pattern::MatchState>(stored),
                "regular-join" | "lookup-join" => sql::show::<sql::JoinState>(stored),
                "temporal-join" => sql::show::<sql::TemporalJoinState>(stored),
                _ => process::show(stored),
            },
        }
    }

    fn in_windows(
        &self,
        stored: &StoredKey,
        assigner: &Assigner,
    ) -> Result<Vec<Holding>, StateError> {
        let Shape { computes, keys, in_processing_time, has_trigger, .. } = self.shape;
        // A window that has closed may have lost or merged its panes, if it shares them, and would be shown wrongly.
        let shares_panes =
            !matches!(computes, Some(Computation::AggregateFunction { shares_panes: false }));
        let closed =
            if shares_panes && !in_processing_time { self.watermark } else { Watermark::NONE };
        let layout = match assigner {
            _ if *has_trigger => Layout::Triggered,
            Assigner::Sliding(windows) => {
                let ([size, slide, _], _) = windows.measures();
                Layout::Sliding(windows, if slide < size { closed } else { Watermark::NONE })
            }
            Assigner::Cumulating(windows) => Layout::Cumulating(windows, closed),
            Assigner::Session(sessions) => Layout::Sessions(sessions),
            Assigner::Count(windows) => Layout::Count(windows),
            Assigner::Global => Layout::Global,
        };
        if let Some(Kind::Window(window)) = self.planned
            && let Computes::Calls { calls, retracts } = &window.computes
        {
            return sql::show_windows(stored, layout, (calls, *retracts));
        }
        match computes {
            Some(Computation::BuiltIn(aggregates)) => {
                let key_names = keys.first().cloned().unwrap_or_default();
                let shape = ResultShape {
                    key_names,
                    bounds: assigner.has_bounds().then_some(TimeFormat::Rfc3339),
                };
                show_results(stored, layout, Aggregates::new(shape, aggregates))
            }
            Some(Computation::AggregateFunction { .. }) => {
                show_contents::<Versioned>(stored, layout)
            }
            Some(Computation::WindowFunction) => show_contents::<KeptRecords>(stored, layout),
            Some(Computation::Ranking { .. }) => show_contents::<Vec<Ranked>>(stored, layout),
            Some(Computation::Calls { .. }) => show_contents::<sql::Accumulators>(stored, layout),
            None => show_contents::<Sides>(stored, layout),
        }
    }
}

fn holding_line(holding: &Holding, shape: &Shape) -> Option<String> {
    let indent = if shape.windows.is_some() { "  " } else { "" };
    Some(match holding {
        Holding::More => return None,
        Holding::State { name, value, version } => {
            format!("{indent}state {} = {} (version {version})", excerpt(name), excerpt(value))
        }
        Holding::Expiry(time) => format!("its state expires at {time}"),
        Holding::Timer(Domain::Event, time) => format!("{indent}event-time timer at {time}"),
        Holding::Timer(Domain::Processing, time) => {
            format!("{indent}processing-time timer at {time}")
        }
        Holding::Countdown(1) => "it fires with the next record".into(),
        Holding::Countdown(records) => format!("it fires after {records} more records"),
        Holding::Passed(time) => format!("a record passed at {time}"),
        Holding::Window(Window::GLOBAL) => "window".into(),
        Holding::Window(window) => format!("window from {} to {}", window.start, window.end),
        Holding::Rows(1) => format!("{indent}1 row so far"),
        Holding::Rows(rows) => format!("{indent}{rows} rows so far"),
        Holding::Result(result) => format!("  so far {}", String::from_utf8_lossy(result)),
        Holding::NotShown(name) => {
            format!("  the value of {} is not shown", excerpt(name.as_bytes()))
        }
        Holding::Accumulator { data, version } => {
            format!("  accumulator {} (version {version})", excerpt(data))
        }
        Holding::Record { side, timestamp, bytes } => {
            let side = side.map_or("", |side| if side == Side::Left { "left " } else { "right " });
            let time = timestamp.map(|time| format!(" at {time}")).unwrap_or_default();
            format!("{indent}{side}record{time}: {}", excerpt(bytes))
        }
    })
}
