//! What to set, and the kinds of disorder that waiting does not cure.

use plimsoll_runtime::{Job, Options};
use plimsoll_time::{Duration, Timestamp};

use crate::Error;
use crate::delays::rung_from;
use crate::disorder::SetBack;
use crate::measure::{Exclusions, Measures, PartitionMeasures, measure};
use crate::report::Advice;
use crate::words::{count, span};

const MOST_SUSPECTS: usize = 10;

/// Fewer show no pattern.
const FEWEST_RECORDS: u64 = 20;

/// Set-backs are blamed if the largest delay is this many times smaller without them.
const BLAME: i64 = 10;

/// The settings to advise, and the span of time that the data covers.
pub(crate) fn advise(
    job: &Job,
    step: usize,
    measures: &Measures,
    complete_percent: f64,
    findings: &mut Vec<String>,
) -> Result<(Advice, Duration), Error> {
    let enough = |measures: &Measures| {
        measures
            .delays
            .rung_for(complete_percent, placeholders(measures))
            .map_or(measures.delays.max, |rung| rung.0)
    };
    let mut advice =
        Advice { complete_percent, max_delay_ms: enough(measures), ..Advice::default() };
    let suspects = measures.partitions.iter().flat_map(|(&number, measured)| {
        let matters = |each: &SetBack| {
            each.height() >= measures.delays.max / (10 * BLAME)
                && (each.spike.is_some() || each.records >= measured.records / 100)
        };
        measured
            .disorder
            .set_backs()
            .into_iter()
            .filter(matters)
            .map(move |each| (step, number, each))
    });
    let suspects: Exclusions = suspects.take(MOST_SUSPECTS).collect();
    let without = (!suspects.is_empty())
        .then(|| measure(job, step, suspects.clone(), Options::default()))
        .transpose()?;
    // What is merely the latest of an ordinary spread is no spike.
    let is_wild = |without: &Measures| {
        suspects.iter().all(|(.., each)| {
            each.spike.is_none()
                || each.records > 1
                || each.height() > without.timeline.usual_span()
        })
    };
    let without = without.filter(|(without, _)| {
        without.delays.max <= measures.delays.max / BLAME
            && without.delays.count > FEWEST_RECORDS
            && is_wild(without)
    });
    let Some((without, _)) = without else {
        findings.extend(other_finding(measures));
        return Ok((advice, Duration(measures.timeline.usual_span())));
    };
    findings.extend(
        suspects.iter().map(|(_, number, each)| describe(each, &measures.partitions[number])),
    );
    if suspects.iter().all(|(.., each)| each.spike.is_some()) {
        let lowest = suspects.iter().map(|(.., each)| each.height()).min().unwrap_or(0);
        if let Some(guard) = rung_from(without.longest_gap.saturating_mul(2).max(60_000))
            .filter(|guard| guard.0 < lowest / 2)
        {
            (advice.max_ahead_ms, advice.max_delay_ms) = (Some(guard.0), enough(&without));
        }
    } else {
        advice.max_delay_once_sorted_ms = Some(enough(&without));
    }
    Ok((advice, Duration(without.timeline.usual_span())))
}

pub(crate) fn describe_leaps(
    Measures { leaps, first_leap, partitions, .. }: &Measures,
) -> Option<String> {
    let (origin, time) = (*first_leap)?;
    let others = match leaps - 1 {
        0 => String::new(),
        more => format!(" The same goes for {} more.", count(more)),
    };
    Some(format!(
        "The timestamp at {} is {time}, too far ahead of its neighbours to move the watermark. It goes to its own window, and puts no record behind.{others}",
        partitions[&origin.partition].place(origin.position)
    ))
}

fn describe(set_back: &SetBack, measured: &PartitionMeasures) -> String {
    let [from, to] = [set_back.from.1, set_back.to.1].map(Timestamp);
    let (height, records) = (span(set_back.height()), count(set_back.records));
    if set_back.spike.is_some() {
        return format!(
            "The timestamp at {} is {from}, {height} ahead of its neighbours. It puts {records} records behind.",
            measured.place(set_back.from.0)
        );
    }
    let cure = match set_back.height() {
        3_000_000..=3_600_000 => {
            "If these are local times, daylight saving ends there, and only an offset in each can tell the two hours apart. Otherwise, sort the parts."
        }
        _ => "Sort the parts, or give each a file of its own.",
    };
    format!(
        "The data is in parts that are out of order. At {}, time goes back {height}, from {from} to {to}, and stays there for {records} records. {cure}",
        measured.place(set_back.to.0)
    )
}

/// How many records lie far before all the rest, if they are few.
fn placeholders(Measures { delays, timeline, .. }: &Measures) -> u64 {
    let far = rung_from(timeline.usual_span().saturating_mul(BLAME).max(365 * Duration::DAY.0));
    far.map(|far| delays.above(far)).filter(|&records| records <= delays.count / 20).unwrap_or(0)
}

fn other_finding(measures: &Measures) -> Option<String> {
    if let (records @ 1.., Some((_, origin))) = (placeholders(measures), measures.outliers.first())
    {
        let place = measures.partitions[&origin.partition].place(origin.position);
        return Some(format!(
            "Timestamps such as the one at {place} lie years before the rest, and look like placeholders. The advice leaves out all {} of them.",
            count(records)
        ));
    }
    measures.partitions.values().find_map(|measured| {
        let name = &measured.partition.name;
        let mut restarts = measured.disorder.set_backs();
        restarts.retain(|each| each.spike.is_none() && each.height() >= measured.max_delay / 5 * 4);
        if measured.disorder.is_reversed(measured.max_delay) {
            Some(format!("{name} is sorted newest first, so its delays are only its records' ages. Reverse it, or sort it by arrival."))
        } else {
            let first = restarts.first().filter(|first| restarts.len() >= MOST_SUSPECTS && first.height() >= measures.timeline.usual_span() / 2)?;
            Some(format!("Time starts over again and again, as at {}. Is {name} sorted by a key? Sort it by arrival.", measured.place(first.to.0)))
        }
    })
}

/// One partition's silence holds back the results of all.
pub(crate) fn advise_idleness(
    Measures { partitions, .. }: &Measures,
    max_delay: i64,
    findings: &mut Vec<String>,
) -> Option<i64> {
    let silences = || partitions.values().map(|measured| measured.longest_silence);
    let idle_after = rung_from(silences().min()?.max(max_delay).max(500).saturating_mul(2))?.0;
    let measured = partitions
        .values()
        .max_by_key(|measured| measured.longest_silence)
        .filter(|measured| measured.longest_silence / 2 > idle_after)?;
    findings.push(format!(
        "{} is silent for as long as {} while others go on, and every result would wait for it.",
        measured.partition.name,
        span(measured.longest_silence)
    ));
    Some(idle_after)
}
