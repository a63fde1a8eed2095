//! Measures a job, tries each candidate delay, and builds the report.

use std::sync::Arc;

use plimsoll_plan::{Clock, Kind, Plan, Timestamps};
use plimsoll_runtime::{Job, Options};
use plimsoll_shares::lock;
use plimsoll_time::Duration;
use plimsoll_time::watermark::Strategy;

use crate::Error;
use crate::advice::{advise, advise_idleness, describe_leaps};
use crate::delays::{Delays, ladder};
use crate::measure::{Exclusions, Measures, PartitionMeasures, Waits, measure};
use crate::report::{Advice, Candidate, Outlier, PartitionRow, Percentiles, Report};
use crate::trial;

const MOST_CANDIDATES: usize = 12;
const MOST_PARTITIONS: usize = 10;

/// `job` is [finite](crate::finite), and `step` is one of its `timestamps` steps. `options` are for the first run.
pub fn tune(
    job: &Job,
    step: usize,
    complete_percent: f64,
    options: Options,
) -> Result<Report, Error> {
    let (measures, bad) = measure(job, step, Exclusions::new(), options)?;
    let mut findings = Vec::from_iter(describe_leaps(&measures));
    let (mut advice, span) = advise(job, step, &measures, complete_percent, &mut findings)?;
    if job.plan.clock == Clock::Replay {
        advice.idle_after_ms = advise_idleness(&measures, advice.max_delay_ms, &mut findings);
    }
    let own = max_ahead(&job.plan, step);
    advice.max_ahead_ms = advice.max_ahead_ms.into_iter().chain(own).min();
    let mut whole = report(job, step, (&measures, bad), &advice, span)?;
    if advice.max_ahead_ms != own {
        let guarded =
            edited(job, step, |rules| rules.max_ahead = advice.max_ahead_ms.map(Duration));
        let (measures, bad) = measure(&guarded, step, Exclusions::new(), Options::default())?;
        whole.with_max_ahead =
            Some(Box::new(report(&guarded, step, (&measures, bad), &advice, span)?));
    }
    Ok(Report { findings, ..whole })
}

fn max_ahead(plan: &Plan, step: usize) -> Option<i64> {
    let Kind::Timestamps(rules) = &plan.steps[step].kind else { return None };
    rules.max_ahead.map(|most| most.0)
}

fn edited(job: &Job, step: usize, edit: impl FnOnce(&mut Timestamps)) -> Job {
    let mut plan = Plan::clone(&job.plan);
    if let Kind::Timestamps(rules) = &mut plan.steps[step].kind {
        edit(rules);
    }
    job.with_plan(plan)
}

/// The report for one set of measures, without its findings.
fn report(
    job: &Job,
    step: usize,
    (measures, bad): (&Measures, u64),
    advice: &Advice,
    span: Duration,
) -> Result<Report, Error> {
    let Measures { delays, timeline, partitions, outliers, .. } = measures;
    let candidates = candidates(delays, Duration(advice.max_delay_ms)).into_iter();
    let mut by_delay: Vec<_> = partitions.values().collect();
    by_delay.sort_by_key(|measured| -measured.max_delay);
    let row = |measured: &PartitionMeasures| PartitionRow {
        name: measured.partition.name.clone(),
        records: measured.records,
        behind: measured.behind,
        max_delay_ms: measured.max_delay,
    };
    let [p50, p90, p99, p999] = [500, 900, 990, 999].map(|per_mille| delays.percentile(per_mille));
    Ok(Report {
        step: job.plan.steps[step].name.clone(),
        records: delays.count,
        behind: delays.above(Duration::ZERO),
        bad,
        delay_ms: Percentiles { p50, p90, p99, p999, max: delays.max },
        tradeoff: candidates
            .map(|max_delay| try_out(job, step, max_delay, delays))
            .collect::<Result<_, _>>()?,
        partitions: by_delay.into_iter().take(MOST_PARTITIONS).map(row).collect(),
        outliers: outliers
            .iter()
            .map(|&(delay_ms, origin)| Outlier {
                place: partitions[&origin.partition].place(origin.position),
                delay_ms,
            })
            .collect(),
        findings: Vec::new(),
        advice: advice.clone(),
        max_ahead_ms: max_ahead(&job.plan, step),
        with_max_ahead: None,
        delays: delays.clone(),
        timeline: timeline.clone(),
        span,
    })
}

/// The rungs that make a difference, thinned out evenly.
fn candidates(delays: &Delays, advised: Duration) -> Vec<Duration> {
    let mut rungs: Vec<_> = ladder().collect();
    rungs.dedup_by_key(|rung| delays.above(*rung));
    let last = rungs.len() - 1;
    let mut chosen: Vec<_> =
        (0..MOST_CANDIDATES).map(|place| rungs[place * last / (MOST_CANDIDATES - 1)]).collect();
    chosen.extend(ladder().find(|&rung| rung == advised));
    chosen.sort();
    chosen.dedup();
    chosen
}

fn try_out(
    job: &Job,
    step: usize,
    max_delay: Duration,
    delays: &Delays,
) -> Result<Candidate, Error> {
    let candidate = Candidate {
        max_delay_ms: max_delay.0,
        behind: delays.above(max_delay),
        lost: None,
        median_wait_ms: None,
    };
    let mut is_fed = vec![false; job.plan.steps.len()];
    for (index, each) in job.plan.steps.iter().enumerate() {
        is_fed[index] = index == step || each.inputs.iter().any(|input| is_fed[input.step]);
    }
    let has_windows = |index: &usize| {
        *index != step && is_fed[*index] && job.plan.steps[*index].kind.has_late_records()
    };
    let windows: Vec<_> = (0..is_fed.len()).filter(has_windows).collect();
    if windows.is_empty() {
        return Ok(candidate);
    }
    let tried = edited(job, step, |rules| rules.strategy = Strategy::Bounded { max_delay });
    let lag = (job.plan.clock == Clock::Wall).then_some(max_delay.0 + 1);
    let waits = Arc::new(Waits { windows, lag, waits: Default::default() });
    let summary = trial::run(&tried, waits.clone(), Options::default())?;
    let lost = waits.windows.iter().chain([&step]).map(|&index| summary.steps[index].late).sum();
    let waited = lock(&waits.waits);
    Ok(Candidate {
        lost: Some(lost),
        median_wait_ms: (waited.count > 0).then(|| waited.percentile(500)),
        ..candidate
    })
}
