//! Watermarks that do not come.

use std::collections::BTreeSet;

use plimsoll_plan::{Clock, Kind, Language};
use plimsoll_runtime::{PartitionStats, PartitionStatus, Snapshot};
use plimsoll_time::watermark::{Strategy, leap};
use plimsoll_time::{Duration, Timestamp, Watermark};

use crate::sources::how_to_feed;
use crate::waiting::{Wait, rules_of};
use crate::words::{count, has, named, setting, span};
use crate::{Audience, Cause, Finding};

/// No shorter silence is worth a word.
pub const LONG_SILENCE: Duration = Duration(5000);
/// Sparse input has gone quiet only after this many of its usual gaps.
const USUAL_GAPS: i64 = 3;
/// A partition that has been read to its end, and is still this far behind another, has a slow clock or old data.
const LONG_LAG: Duration = Duration(600_000);
/// A guest that has given watermarks has stopped doing so after this long.
const LONG_STALL: Duration = Duration(30_000);

pub(crate) fn findings(job: &Snapshot, waits: &[Wait], audience: Audience) -> Vec<Finding> {
    let mut findings = Vec::from_iter(no_input(job, audience).filter(|_| waits.is_empty()));
    if job.plan.clock == Clock::Replay {
        return findings;
    }
    let makers: BTreeSet<_> = job.partitions.iter().map(|each| each.step).collect();
    for maker in makers {
        let waits = || waits.iter().filter(move |wait| wait.makers.contains(&maker));
        let needs = waits().map(|wait| wait.pending.time).min();
        let mute = no_watermark(job, maker, needs, audience);
        let silent = waits()
            .map(|wait| silent_partitions(job, wait, maker, audience))
            .find(|found| !found.is_empty());
        findings.extend(
            mute.into_iter()
                .chain(silent.into_iter().flatten())
                .chain(paused(job, maker, audience)),
        );
    }
    if findings.is_empty() {
        findings.extend(waits.iter().find_map(|wait| lagging(job, wait)));
    }
    // Where something else holds the watermark, more input would not help.
    if findings.is_empty() {
        findings.extend(
            waits
                .iter()
                .filter(|wait| wait.gives_results)
                .find_map(|wait| all_quiet(job, wait, audience)),
        );
    }
    findings
}

fn silence(partition: &PartitionStats) -> Duration {
    partition.as_of - partition.heard.last_at
}

fn is_silent(partition: &PartitionStats) -> bool {
    matches!(partition.status, PartitionStatus::Exhausted | PartitionStatus::Idle)
        && silence(partition) >= LONG_SILENCE
}

fn last_heard(partitions: &[&PartitionStats]) -> Option<Timestamp> {
    partitions.iter().map(|each| each.heard.last_at).max()
}

fn no_input(job: &Snapshot, audience: Audience) -> Option<Finding> {
    let is_empty = |each: &PartitionStats| {
        each.heard.records == 0 && each.highest.is_none() && is_silent(each)
    };
    let silence = job.now - job.started_at;
    // A worker that is still in its first round has yet to say what it has read.
    let is_unknown = job.partitions.is_empty() && job.busy > 0.5;
    if silence < LONG_SILENCE || is_unknown || !job.partitions.iter().all(is_empty) {
        return None;
    }
    let remedy = Some(how_to_feed(job, audience)).filter(|remedy| !remedy.is_empty())?;
    let text = format!("No record has come in the {} since the job started.", span(silence));
    Some(Finding::new(Cause::AllQuiet, text, remedy).since(job.started_at))
}

fn has_watermark(wait: &Wait, maker: usize) -> bool {
    wait.partitions.iter().any(|each| each.step == maker && each.progress != Watermark::NONE)
}

fn all_quiet(job: &Snapshot, wait: &Wait, audience: Audience) -> Option<Finding> {
    let is_unusual = |each: &&PartitionStats| {
        is_silent(each) && silence(each).0 >= each.heard.usual_gap.0.saturating_mul(USUAL_GAPS)
    };
    let (slowest, since) = (*wait.partitions.first()?, last_heard(&wait.partitions)?);
    let rules = rules_of(&job.plan, slowest.step);
    let has_risen_lately = slowest.signs.risen_at.is_some_and(|at| job.now - at < LONG_SILENCE);
    let follows_clock = rules.is_some_and(|rules| {
        rules.strategy == Strategy::Clock
            || (rules.silences.advance_after.is_some() && has_watermark(wait, slowest.step))
    });
    let moves_by_itself = has_risen_lately || follows_clock;
    // Such as the window of a record with a wrong clock, which no setting would bring in reach.
    let is_remote = slowest.highest.is_some_and(|highest| wait.pending.time - highest > leap::YEAR);
    // A partition that is about to go idle will fire it.
    if moves_by_itself || is_remote || wait.is_overdue() || !wait.partitions.iter().all(is_unusual)
    {
        return None;
    }
    let text = format!(
        "All input has been quiet for {}, since {since}. Only records move the watermark, so {} cannot fire.",
        span(job.now - since),
        wait.subject()
    );
    let remedy = how_to_advance(job, wait, audience)?;
    Some(Finding::new(Cause::AllQuiet, text, remedy).about(job, &wait.partitions).since(since))
}

/// Each step that makes the watermark must move on. `advance_after` goes on from a step's watermark, so a
/// step that has none can only go idle. `None` if all that is set already.
fn how_to_advance(job: &Snapshot, wait: &Wait, audience: Audience) -> Option<String> {
    let makers: BTreeSet<_> = wait.partitions.iter().map(|each| each.step).collect();
    if !makers.iter().any(|&maker| has_watermark(wait, maker)) {
        let feed = how_to_feed(job, audience);
        return Some(format!("Time starts with the next record. {feed}").trim_end().into());
    }
    let mut settings = Vec::new();
    for maker in makers {
        let Some(silences) = rules_of(&job.plan, maker).map(|rules| rules.silences) else {
            return Some(
                "Have the source function send watermarks while it has no records.".into(),
            );
        };
        let (key, value) = match has_watermark(wait, maker) {
            true => ("advance_after", silences.advance_after),
            false => ("idle_after", silences.idle_after),
        };
        settings.extend(value.is_none().then(|| setting(&job.plan, maker, key)));
    }
    let change = (!settings.is_empty()).then(|| format!("set {}", settings.join(" and ")))?;
    Some(format!("To let time follow the clock while nothing comes, {}.", audience.edit(&change)))
}

/// Those but for which the window would have fired, and which will never go idle.
fn silent_partitions(
    job: &Snapshot,
    wait: &Wait,
    maker: usize,
    audience: Audience,
) -> Vec<Finding> {
    let rules = rules_of(&job.plan, maker);
    if !wait.is_overdue() || rules.is_some_and(|rules| rules.silences.idle_after.is_some()) {
        return Vec::new();
    }
    let silent = wait.laggards().filter(|each| each.step == maker && is_silent(each));
    let (empty, silent): (Vec<_>, Vec<_>) =
        silent.partition(|each| each.heard.records == 0 && each.progress == Watermark::NONE);
    let kinds = [(Cause::EmptyPartition, empty), (Cause::SilentPartition, silent)];
    let findings = kinds.into_iter().filter_map(|(cause, partitions)| {
        let (since, has) = (last_heard(&partitions)?, has(&partitions));
        let (name, silence) = (named(job, &partitions), span(job.now - since));
        let what = match cause {
            Cause::EmptyPartition => format!("{has} been empty for all of {silence}"),
            _ => format!("{has} had no record for {silence}"),
        };
        let text = format!("The watermark is waiting for {name}, which {what}, since {since}. The others are past {}.", wait.subject());
        let remedy = match rules {
            Some(_) => {
                let change = format!("set {}", setting(&job.plan, maker, "idle_after"));
                format!("To let time go on without a silent partition, {}.", audience.edit(&change))
            }
            None => "Have the source function send watermarks for a partition that has no records.".into(),
        };
        Some(Finding::new(cause, text, remedy).about(job, &partitions).since(since))
    });
    findings.collect()
}

fn lagging(job: &Snapshot, wait: &Wait) -> Option<Finding> {
    let (slowest, fastest) = (wait.laggards().next()?, *wait.partitions.last()?);
    let lag = fastest.progress.time()? - slowest.progress.time()?;
    let is_steady = slowest.status == PartitionStatus::Exhausted
        && !is_silent(slowest)
        && slowest.as_of - slowest.heard.first_at >= LONG_SILENCE;
    (is_steady && wait.is_overdue() && lag >= LONG_LAG).then(|| {
        let text = format!(
            "The watermark is waiting for {}, which has records, but whose time is {} behind that of {}.",
            named(job, &[slowest]),
            span(lag),
            named(job, &[fastest])
        );
        let remedy = "Check the clock and the time zone of whatever feeds it, or whether that is still catching up.";
        Finding::new(Cause::LaggingPartition, text, remedy.into()).about(job, &[slowest])
    })
}

/// `needs` is the earliest watermark that anything is waiting for.
fn no_watermark(
    job: &Snapshot,
    maker: usize,
    needs: Option<Timestamp>,
    audience: Audience,
) -> Option<Finding> {
    let step = &job.plan.steps[maker];
    let (guest, rules) = (step.kind.guest()?, rules_of(&job.plan, maker));
    let gives_watermarks = match rules {
        Some(rules) => {
            matches!(rules.strategy, Strategy::Punctuated | Strategy::Periodic | Strategy::Hybrid)
        }
        None => matches!(step.kind, Kind::Source(_)) && needs.is_some(),
    };
    let since = |each: &PartitionStats| each.signs.risen_at.unwrap_or(each.heard.first_at);
    let is_mute = |each: &&PartitionStats| match each.watermark {
        _ if each.heard.records == 0 || (rules.is_some() && each.highest.is_none()) => false,
        Watermark::NONE => each.as_of - since(each) >= LONG_SILENCE,
        watermark => {
            let is_needed = needs
                .is_some_and(|needs| !watermark.has_reached(needs) && each.highest > Some(needs));
            is_needed && each.heard.last_at - since(each) >= LONG_STALL
        }
    };
    let own = job
        .partitions
        .iter()
        .filter(|each| each.step == maker && each.status != PartitionStatus::Ended);
    let mute: Vec<_> = own.filter(is_mute).filter(|_| gives_watermarks).collect();
    let since = mute.iter().map(|each| since(each)).max()?;
    let is_punctuated = rules.is_some_and(|rules| rules.strategy == Strategy::Punctuated);
    let records: u64 = mute.iter().map(|each| each.heard.records).sum();
    let text = format!(
        "The {} `{}` of step `{}` has given no watermark for {} in {}, though {} record{} come.",
        if is_punctuated { "punctuated extractor" } else { "component" },
        guest.name,
        step.name,
        named(job, &mute),
        span(job.now - since),
        count(records),
        if records == 1 { " has" } else { "s have" },
    );
    let bounded = audience.edit(match job.plan.language {
        Language::Toml => "set `watermarks = \"bounded\"` with a `max_delay`",
        Language::Sql => "give the `WATERMARK` an interval in place of `SOURCE_WATERMARK()`",
    });
    let remedy = match rules {
        Some(_) if is_punctuated => format!(
            "Check that the records it takes watermarks from are in the input. If there are none, {bounded}."
        ),
        Some(_) => format!("Check that its periodic function returns a watermark, or {bounded}."),
        None => {
            format!("Have it send watermarks, or {}.", audience.edit("add a `timestamps` step"))
        }
    };
    Some(Finding::new(Cause::NoWatermark, text, remedy).about(job, &mute).since(since))
}

fn paused(job: &Snapshot, maker: usize, audience: Audience) -> Option<Finding> {
    let max_drift = rules_of(&job.plan, maker)?.max_drift?;
    let is_paused = |each: &&PartitionStats| {
        each.step == maker
            && each.status == PartitionStatus::Paused
            && silence(each) >= LONG_SILENCE
    };
    let paused: Vec<_> = job.partitions.iter().filter(is_paused).collect();
    let since = last_heard(&paused)?;
    let counts = |each: &&PartitionStats| {
        matches!(each.status, PartitionStatus::Supplied | PartitionStatus::Exhausted)
            && rules_of(&job.plan, each.step).is_some()
    };
    let slowest = job.partitions.iter().filter(counts).min_by_key(|each| each.progress)?;
    let text = format!(
        "Reading of {} has been paused for {}, to stay within {max_drift} of {}.",
        named(job, &paused),
        span(job.now - since),
        named(job, &[slowest])
    );
    let mut change = format!("raise {}", setting(&job.plan, maker, "max_drift"));
    // A partition that has records never goes idle.
    if is_silent(slowest) && rules_of(&job.plan, slowest.step)?.silences.idle_after.is_none() {
        change += &format!(", or set {}", setting(&job.plan, slowest.step, "idle_after"));
    }
    let remedy = format!(
        "It goes on when that catches up or goes idle. To go on sooner, {}.",
        audience.edit(&change)
    );
    Some(Finding::new(Cause::PausedPartition, text, remedy).about(job, &paused).since(since))
}
