//! Numbers, names and settings in sentences.

use plimsoll_plan::{Kind, Language, Plan, Stamp};
use plimsoll_runtime::{PartitionStats, Snapshot};
use plimsoll_time::{Duration, Timestamp};

use crate::{Cause, Finding};

const MOST_NAMED: usize = 5;

/// The number with commas between thousands.
pub fn count(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", count(number / 1000), number % 1000)
    }
}

/// Rounded, for reading.
pub fn span(Duration(millis): Duration) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    match units.into_iter().find(|(unit, _)| millis >= *unit) {
        Some((unit, name)) => {
            format!("{:.1}", millis as f64 / unit as f64).trim_end_matches(".0").to_owned() + name
        }
        None => format!("{millis}ms"),
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", share.min(1.0) * 100.0)
}

/// Such as "partitions `a` and `b`".
pub(crate) fn named(job: &Snapshot, partitions: &[&PartitionStats]) -> String {
    let mut names: Vec<_> =
        partitions.iter().take(MOST_NAMED).map(|each| format!("`{}`", job.name_of(each))).collect();
    if let more @ 1.. = partitions.len() - names.len() {
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("partitions {} and {last}", others.join(", ")),
        _ => format!("partition {}", names.concat()),
    }
}

pub(crate) fn has(partitions: &[&PartitionStats]) -> &'static str {
    if partitions.len() == 1 { "has" } else { "have" }
}

/// One of a `timestamps` step's keys, as the job's language spells it and says where it goes.
pub(crate) fn setting(plan: &Plan, step: usize, key: &str) -> String {
    let planned = &plan.steps[step];
    let table = planned.inputs.first().map_or(&planned.name, |input| &plan.steps[input.step].name);
    // Only `plimsoll sql` gives a query a field as its time.
    let has_flags =
        matches!(&planned.kind, Kind::Timestamps(rules) if matches!(rules.stamp, Stamp::Field(..)));
    match (plan.language, key) {
        (Language::Toml, _) => format!("`{key}` on step `{}`", planned.name),
        (Language::Sql, "max_delay") if has_flags => "`--max-delay`".into(),
        (Language::Sql, "max_delay") => {
            format!("the interval in the `WATERMARK` of table `{table}`")
        }
        (Language::Sql, _) => {
            let declared = if has_flags { ", once that has a `CREATE TABLE`" } else { "" };
            format!(
                "the option `{}` of table `{table}`{declared}",
                plimsoll_plan::table_option_for(key)
            )
        }
    }
}

impl Finding {
    pub fn new(cause: Cause, text: String, remedy: String) -> Self {
        Self { cause, step: None, partitions: Vec::new(), since: None, text, remedy }
    }

    pub(crate) fn in_step(self, job: &Snapshot, step: usize) -> Self {
        Self { step: Some(job.plan.steps[step].filed_name()), ..self }
    }

    pub(crate) fn about(self, job: &Snapshot, partitions: &[&PartitionStats]) -> Self {
        let this = Self {
            partitions: partitions.iter().take(MOST_NAMED).map(|each| job.name_of(each)).collect(),
            ..self
        };
        match partitions.first() {
            Some(first) => this.in_step(job, first.step),
            None => this,
        }
    }

    pub(crate) fn since(self, time: Timestamp) -> Self {
        Self { since: Some(time.to_string()), ..self }
    }
}

/// Pads each cell to its column's width, and joins each row's cells with two spaces.
pub fn aligned_rows(rows: &[Vec<String>], is_right_aligned: impl Fn(usize) -> bool) -> Vec<String> {
    let columns = (0..rows.first().map_or(0, Vec::len)).map(|column| {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        (width, is_right_aligned(column))
    });
    let columns: Vec<_> = columns.collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&columns).map(|(cell, &(width, is_right))| {
            if is_right { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// Such as "1.5 GiB".
pub(crate) fn bytes(count: usize) -> String {
    let power = (count.max(1).ilog2() as usize / 10).min(4);
    let (amount, unit) =
        (count as f64 / (1_u64 << (10 * power)) as f64, ["B", "KiB", "MiB", "GiB", "TiB"][power]);
    format!("{amount:.*} {unit}", usize::from(power > 0 && amount < 100.0))
}
