//! Records that come, and are of no use.

use plimsoll_core::{Duration, Timestamp, likelier_format};
use plimsoll_plan::Clock;
use plimsoll_runtime::{Leap, PartitionVitals, Signs, Snapshot, StepCounts};

use crate::waiting::{makers_for, rules_of};
use crate::words::{count, named, setting, span};
use crate::{Cause, Finding};

/// Clocks disagree by less than this.
const CLOCK_SKEW: Duration = Duration(60_000);
/// This many records behind a leap show that time has not really moved.
const WITNESSES: u64 = 3;
/// This many in a row behind the watermark are no stragglers.
const LONG_RUN: u64 = 20;

pub(crate) fn findings(job: &Snapshot, is_hosted: bool) -> Vec<Finding> {
    let mut findings: Vec<_> =
        (0..job.steps.len()).filter_map(|step| all_bad(job, step, is_hosted)).collect();
    for partitions in job.partitions.chunk_by(|a, b| a.step == b.step) {
        let each = || partitions.iter();
        let leap = each().find_map(|each| from_the_future(job, each, is_hosted));
        findings.extend(leap.or_else(|| each().find_map(|each| all_late(job, each, is_hosted))));
        findings.extend(each().find_map(|each| wrong_unit(job, each)));
    }
    findings
}

fn all_bad(job: &Snapshot, step: usize, is_hosted: bool) -> Option<Finding> {
    let StepCounts { taken, bad, .. } = job.counts(step);
    (taken >= WITNESSES && bad >= taken).then(|| {
        let name = &job.plan.steps[step].name;
        let text =
            format!("Step `{name}` has set aside all of its {} records as bad.", count(taken));
        let log = if is_hosted { "`plimsoll logs` shows" } else { "The warnings show" };
        Finding::new(Cause::BadRecords, text, format!("{log} what is wrong with them."))
            .in_step(job, step)
    })
}

fn wrong_unit(job: &Snapshot, partition: &PartitionVitals) -> Option<Finding> {
    let highest = partition.highest?;
    let (format, what) = likelier_format(highest)?;
    let remedy = rules_of(&job.plan, partition.step)?.stamp.remedy_for_unit(format)?;
    let text = format!(
        "The timestamps of step `{}`, such as {}, look like {what} and are read as milliseconds, which makes that one {highest}.",
        job.plan.steps[partition.step].name, highest.0
    );
    Some(
        Finding::new(Cause::WrongUnit, text, format!("To mend that, {remedy}."))
            .about(job, &[partition]),
    )
}

fn start_time_over(job: &Snapshot, is_hosted: bool) -> &'static str {
    match (is_hosted, job.plan.is_live) {
        (true, _) => "deploy with `--reset-watermarks`",
        (false, true) => "run again, with `--reset-watermarks` if the job keeps checkpoints",
        (false, false) => "run again",
    }
}

fn from_the_future(
    job: &Snapshot,
    partition: &PartitionVitals,
    is_hosted: bool,
) -> Option<Finding> {
    let (Signs { leap, behind_in_a_row, last_behind, .. }, highest) =
        (partition.signs, partition.highest?);
    let is_beyond_clock = job.plan.clock == Clock::Wall
        && highest - job.now > CLOCK_SKEW
        && last_behind - job.now <= CLOCK_SKEW;
    // The records after it go on from where time was before it.
    let leap = leap.filter(|leap| match leap.from {
        Some(from) => {
            let (size, stray) = ((leap.to - from).0, (last_behind - from).0.saturating_abs());
            size >= CLOCK_SKEW.0 && stray < size / 2
        }
        None => leap.to == highest && highest - last_behind > Duration::DAY,
    });
    if !(is_beyond_clock && behind_in_a_row > 0 || leap.is_some() && behind_in_a_row >= WITNESSES) {
        return None;
    }
    let name = named(job, &[partition]);
    let place = leap
        .filter(|leap| leap.position > 0)
        .map(|leap| job.roster.get(partition.number).feed.place(leap.position));
    let time = leap.map_or(highest, |leap| leap.to);
    let text = format!(
        "A timestamp from the future, {time}, came in {name}{} and took the watermark with it. The {} since {} behind the watermark, the last by {}, and late.",
        place.map(|place| format!(", {place},")).unwrap_or_default(),
        if behind_in_a_row == 1 {
            "one record".into()
        } else {
            format!("{} records", count(behind_in_a_row))
        },
        if behind_in_a_row == 1 { "is" } else { "are" },
        span(Timestamp(partition.watermark.0) - last_behind),
    );
    let remedy = format!(
        "To set such records aside, set {}. Then {}.",
        setting(&job.plan, partition.step, "max_ahead"),
        start_time_over(job, is_hosted)
    );
    let finding = Finding::new(Cause::FutureTimestamp, text, remedy).about(job, &[partition]);
    Some(match leap {
        Some(Leap { clock, .. }) => finding.since(clock),
        None => finding,
    })
}

fn all_late(job: &Snapshot, partition: &PartitionVitals, is_hosted: bool) -> Option<Finding> {
    let Signs { behind_in_a_row, last_behind, .. } = partition.signs;
    let drops = |step: &usize| {
        job.counts(*step).late >= LONG_RUN && makers_for(&job.plan, *step).contains(&partition.step)
    };
    let dropping = (0..job.steps.len()).filter(|_| behind_in_a_row >= LONG_RUN).find(drops)?;
    let text = format!(
        "The last {} records of {} were all behind its watermark, the last by {}. Step `{}` has dropped {} as late.",
        count(behind_in_a_row),
        named(job, &[partition]),
        span(Timestamp(partition.watermark.0) - last_behind),
        job.plan.steps[dropping].name,
        count(job.counts(dropping).late),
    );
let mut remedy = format!("If such delays are usual, raise {}; `plimsoll tune` advises a value.", setting(&job.plan, partition.step, "max_delay"));
if job.plan.is_live {
remedy += &format!(" If old records are being sent again, {}.", start_time_over(job, is_hosted));
}
    Some(Finding::new(Cause::LateRecords, text, remedy).about(job, &[partition]))
}
