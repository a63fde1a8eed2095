//! What the command says when it is done.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use plimsoll_plan::{Kind, Language, Plan, Source};
use plimsoll_runtime::{Ending, StepCounts, Summary};

/// Such as "1 step" or "2 steps".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}

pub fn checked(path: &Path, plan: &Plan) -> String {
    let is_found_later =
        |kind: &Kind| matches!(kind, Kind::Source(Source::Followed(..) | Source::Kafka(_)));
    let partitions = match plan.steps.iter().any(|step| is_found_later(&step.kind)) {
        true => "partitions to be found".into(),
        false => counted(plan.partitions.len(), "partition"),
    };
    let steps = counted(plan.steps.iter().filter(|step| step.is_written()).count(), "step");
    format!(
        "{} is ready to run: {partitions}, {steps}, {}",
        path.display(),
        counted(plan.sinks.len(), "sink")
    )
}

/// The totals, and a line for each step that set any record aside.
pub fn summary(plan: &Plan, summary: &Summary, elapsed: Duration) -> String {
    let mut text = format!(
        "{}: {} read, {} written, {} late, {} bad in {:.2}s",
        plan.name.escape_debug(),
        summary.read(plan),
        summary.written,
        summary.late(),
        summary.bad(),
        elapsed.as_secs_f64(),
    );
    for (step, counts) in plan.steps.iter().zip(&summary.steps) {
        let StepCounts {
            taken, late, bad, unmatched, between_windows, duplicates, tombstones, ..
        } = *counts;
        let reasons = [
            (late, "late"),
            (bad, "bad"),
            (unmatched, "unmatched"),
            (between_windows, "between windows"),
            (duplicates, if duplicates == 1 { "duplicate" } else { "duplicates" }),
            (tombstones, if tombstones == 1 { "tombstone" } else { "tombstones" }),
        ];
        let reasons: Vec<_> = reasons
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, why)| format!("{count} {why}"))
            .collect();
        if !reasons.is_empty() {
            text += &format!("\n  {}: {taken} in, {}", step.name, reasons.join(", "));
        }
    }
    if summary.late() > 0 && plan.language == Language::Sql {
        text += "\n  late rows are left out; `plimsoll tune` finds a delay that would keep them";
    }
    let stopped = match (&summary.ending, summary.checkpoint) {
        (Ending::Stopped, Some(number)) => format!("at checkpoint {number}; run it again to go on"),
        (Ending::Interrupted, Some(number)) => {
            format!(
                "in the middle of a burst of work, which the next run does again from checkpoint {number}"
            )
        }
        (Ending::Stopped | Ending::Interrupted, None) => {
            "with no checkpoint, so open windows and timers are gone".into()
        }
        _ => return text,
    };
    format!("{text}\n  stopped {stopped}")
}
