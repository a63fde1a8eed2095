//! Records that come, and are of no use.

use plimsoll_plan::{Clock, Language, Source, Stamp};
use plimsoll_runtime::{Leap, PartitionStats, PartitionStatus, Snapshot, TimestampStats};
use plimsoll_time::watermark::Strategy;
use plimsoll_time::watermark::leap::REAL_GAP;
use plimsoll_time::{Duration, Timestamp, likelier_format};

use crate::waiting::{makers_for, rules_of};
use crate::words::{count, named, setting, span};
use crate::{Audience, Cause, Finding};

/// Clocks disagree by less than this.
const CLOCK_SKEW: Duration = Duration(60_000);
/// This many records behind a leap show that time has not really moved.
const WITNESSES: u64 = 3;
/// This many in a row behind the watermark are no stragglers.
const LONG_RUN: u64 = 20;

pub(crate) fn findings(job: &Snapshot, audience: Audience) -> Vec<Finding> {
    let mut findings: Vec<_> =
        (0..job.steps.len()).filter_map(|step| mostly_bad(job, step, audience)).collect();
    for partitions in job.partitions.chunk_by(|a, b| a.step == b.step) {
        let each = || partitions.iter();
        let leap = each().find_map(|each| from_the_future(job, each, audience));
        findings.extend(leap.or_else(|| each().find_map(|each| mostly_late(job, each, audience))));
        let unit = each().find_map(|each| wrong_unit(job, each, audience));
        findings.extend(unit.or_else(|| each().find_map(|each| not_believed(job, each, audience))));
    }
    findings
}

fn mostly_bad(job: &Snapshot, step: usize, audience: Audience) -> Option<Finding> {
    let [taken, _, bad] = job.steps[step].recent;
    ((bad >= WITNESSES && bad >= taken) || (bad >= LONG_RUN && 2 * bad >= taken)).then(|| {
        let name = &job.plan.steps[step].name;
        let text = format!(
            "Step `{name}` has set aside {} of its last {} records as bad.",
            count(bad),
            count(taken.max(bad))
        );
        let remedy = match audience {
            Audience { is_page: true, .. } => "The tab “Bad” under “Newest records” shows",
            Audience { is_hosted: true, .. } => "The newest bad records show",
            _ => "The warnings show",
        };
        Finding::new(Cause::BadRecords, text, format!("{remedy} what is wrong with them."))
            .in_step(job, step)
    })
}

fn wrong_unit(job: &Snapshot, partition: &PartitionStats, audience: Audience) -> Option<Finding> {
    // Microseconds are so far ahead of the clock that they move no watermark.
    let TimestampStats { leaps, last_leap, .. } = partition.signs;
    let highest = partition.highest.or((leaps > 0).then_some(last_leap))?;
    let (format, what) = likelier_format(highest)?;
    let stamp = &rules_of(&job.plan, partition.step)?.stamp;
    let mut remedy = stamp.remedy_for_unit(format)?;
    // Only `plimsoll sql` gives a query a field as its time.
    if job.plan.language == Language::Sql && matches!(stamp, Stamp::Field(..)) {
        remedy = format!("add `--format {format}`");
    }
    let text = format!(
        "The timestamps of step `{}`, such as {}, look like {what} and are read as milliseconds, which makes that one {highest}.",
        job.plan.steps[partition.step].name, highest.0
    );
    let remedy = format!("To mend that, {}.", audience.edit_and_start_over(&remedy, &job.plan));
    Some(Finding::new(Cause::WrongUnit, text, remedy).about(job, &[partition]))
}

/// The latest records all leap, so the watermark stands still.
fn not_believed(job: &Snapshot, partition: &PartitionStats, audience: Audience) -> Option<Finding> {
    let TimestampStats { leaps_in_a_row, last_leap, .. } = partition.signs;
    if leaps_in_a_row < WITNESSES || partition.status == PartitionStatus::Ended || job.has_ended {
        return None;
    }
    let text = format!(
        "The last {} timestamps in {}, such as {last_leap}, are too far ahead to be believed, and move no watermark. {REAL_GAP} in a row move time on.",
        count(leaps_in_a_row),
        named(job, &[partition]),
    );
    let mut remedy = "If they are wrong, mend the clock of whatever makes them.".to_owned();
    // Once time starts over, a timestamp is held against the clock alone.
    if job.plan.is_live && last_leap <= job.now {
        let start_over = audience.start_time_over(&job.plan);
        remedy += &format!(" If they are right and you cannot wait, {start_over}.");
    }
    Some(Finding::new(Cause::FutureTimestamp, text, remedy).about(job, &[partition]))
}

/// A leap that was believed has taken the watermark with it.
fn from_the_future(
    job: &Snapshot,
    partition: &PartitionStats,
    audience: Audience,
) -> Option<Finding> {
    let (TimestampStats { leap, behind_in_a_row, last_behind, .. }, highest) =
        (partition.signs, partition.highest?);
    let is_future = |time: Timestamp| job.plan.clock == Clock::Wall && time - job.now > CLOCK_SKEW;
    let has_made_late = is_future(highest) && behind_in_a_row > 0 && !is_future(last_behind);
    // With no leap in this run, it came before a restart.
    let came_from_the_present =
        leap.is_none_or(|leap| leap.from.is_some_and(|from| !is_future(from)));
    let will_make_late =
        job.plan.is_live && is_future(highest - Duration::DAY) && came_from_the_present;
    // The records after it go on from where time was before it.
    let is_stray = |leap: &Leap| match leap.from {
        Some(from) => {
            leap.to - from >= CLOCK_SKEW
                && (last_behind - from).0.saturating_abs() < (leap.to - from).0 / 2
        }
        None => !job.plan.is_live && leap.to == highest && highest - last_behind > Duration::DAY,
    };
    if !(has_made_late
        || will_make_late
        || (behind_in_a_row >= WITNESSES && leap.as_ref().is_some_and(is_stray)))
    {
        return None;
    }
    let leap = leap.filter(|leap| is_stray(leap) || is_future(leap.to));
    let place = leap
        .filter(|leap| leap.position > 0)
        .map(|leap| job.registry.get(partition.number).feed.place(leap.position));
    let time = leap.map_or(highest, |leap| leap.to);
    let lateness = span(Timestamp(partition.watermark.0) - last_behind);
    let text = format!(
        "A timestamp from {}, {time}, came in {}{} and took the watermark with it. {}",
        if is_future(time) { "the future" } else { "the future of the other records" },
        named(job, &[partition]),
        place.map(|place| format!(", {place},")).unwrap_or_default(),
        match behind_in_a_row {
            0 => "Every record from the present will be late.".into(),
            1 => format!("The one record since is {lateness} behind the watermark, and late."),
            many => format!(
                "The {} records since are behind the watermark, the last by {lateness}, and late.",
                count(many)
            ),
        }
    );
    // In a live job, `max_ahead` goes by the clock.
    let remedy = if job.plan.is_live && !is_future(time) {
        format!("Mend whatever made that record. Then {}.", audience.start_time_over(&job.plan))
    } else {
        let is_set = rules_of(&job.plan, partition.step)?.max_ahead.is_some();
        let verb = if is_set { "lower" } else { "set" };
        let change = format!("{verb} {}", setting(&job.plan, partition.step, "max_ahead"));
        format!("To set such records aside, {}.", audience.edit_and_start_over(&change, &job.plan))
    };
    let finding = Finding::new(Cause::FutureTimestamp, text, remedy).about(job, &[partition]);
    Some(match leap {
        Some(Leap { clock, .. }) => finding.since(clock),
        None => finding,
    })
}

fn mostly_late(job: &Snapshot, partition: &PartitionStats, audience: Audience) -> Option<Finding> {
    let TimestampStats { behind_in_a_row, last_behind, .. } = partition.signs;
    let drops = |step: &usize| {
        let [taken, late, _] = job.steps[*step].recent;
        late >= LONG_RUN
            && (behind_in_a_row >= LONG_RUN || 2 * late >= taken)
            && makers_for(&job.plan, *step).contains(&partition.step)
    };
    let dropping = (0..job.steps.len()).filter(|_| last_behind > Timestamp::MIN).find(drops)?;
    let [taken, late, _] = job.steps[dropping].recent;
    let text = format!(
        "Step `{}` has dropped {} of its last {} records as late. The last that came behind the watermark in {} is {} behind it.",
        job.plan.steps[dropping].name,
        count(late),
        count(taken),
        named(job, &[partition]),
        span(Timestamp(partition.watermark.0) - last_behind),
    );
    let wait = match rules_of(&job.plan, partition.step)?.strategy {
        Strategy::Bounded { max_delay }
            if max_delay > Duration::ZERO || job.plan.language == Language::Sql =>
        {
            format!("raise {}", setting(&job.plan, partition.step, "max_delay"))
        }
        Strategy::Bounded { .. } => format!(
            "set `watermarks = \"bounded\"` and {}",
            setting(&job.plan, partition.step, "max_delay")
        ),
        _ => "have the extractor hold its watermarks further back".into(),
    };
    let mut remedy = match audience.is_hosted && !job.plan.is_live {
        true => audience.edit_and_start_over(&wait, &job.plan),
        false => audience.edit(&wait),
    };
    remedy = format!("If such delays are usual, {remedy}.");
    // `tune` reads the input again, to its end.
    let can_be_tuned =
        job.plan.sources().all(|(_, source)| !matches!(source, Source::Posted | Source::Guest(_)));
    if can_be_tuned && !audience.is_page {
        remedy += " `plimsoll tune` measures the delays.";
    }
    if job.plan.is_live {
        let start_over = audience.start_time_over(&job.plan);
        remedy += &format!(" If old records are being sent again, {start_over}.");
    }
    Some(Finding::new(Cause::LateRecords, text, remedy).about(job, &[partition]))
}
