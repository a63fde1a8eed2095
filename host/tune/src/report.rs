//! From measures to advice. The serialized form is that of `tune --json`.

use std::sync::Arc;

use plimsoll_core::Duration;
use plimsoll_core::watermark::Strategy;
use plimsoll_plan::{Clock, Kind, Plan, Timestamps};
use plimsoll_runtime::{Job, Options};
use plimsoll_shares::lock;
use serde::Serialize;

use crate::advice::{advise, advise_idleness, describe_leaps};
use crate::delays::{Delays, ladder};
use crate::measure::{Excused, Lane, Measurer, Measures, Waits};
use crate::timeline::Timeline;
use crate::trial;

const MOST_CANDIDATES: usize = 12;
const MOST_PARTITIONS: usize = 10;

#[derive(Serialize)]
pub struct Report {
    pub step: String,
    pub records: u64,
    pub behind: u64,
    pub bad: u64,
    pub delay_ms: Percentiles,
    pub tradeoff: Vec<Candidate>,
    /// Those with the largest delays.
    pub partitions: Vec<PartitionRow>,
    pub outliers: Vec<Outlier>,
    pub findings: Vec<String>,
    pub advice: Advice,
    /// The step's own, which all of the figures obey.
    pub max_ahead_ms: Option<i64>,
    /// If the advice brings another `max_ahead`: the figures with that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_max_ahead: Option<Box<Report>>,
    #[serde(skip)]
    pub(crate) delays: Delays,
    #[serde(skip)]
    pub(crate) timeline: Timeline,
    /// From the lowest timestamp to the highest, without wild ones.
    #[serde(skip)]
    pub span: Duration,
}

#[derive(Serialize)]
pub struct Percentiles {
    pub p50: i64,
    pub p90: i64,
    pub p99: i64,
    pub p999: i64,
    pub max: i64,
}

#[derive(Serialize)]
pub struct Candidate {
    pub max_delay_ms: i64,
    pub behind: u64,
    /// These two are for a job with windows or joins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub median_wait_ms: Option<i64>,
}

#[derive(Serialize)]
pub struct PartitionRow {
    pub name: String,
    pub records: u64,
    pub behind: u64,
    pub max_delay_ms: i64,
}

#[derive(Serialize)]
pub struct Outlier {
    pub place: String,
    pub delay_ms: i64,
}

#[derive(Clone, Default, Serialize)]
pub struct Advice {
    pub complete_percent: f64,
    pub max_delay_ms: i64,
    /// What would do if the data's parts were in order.
    pub max_delay_once_sorted_ms: Option<i64>,
    pub idle_after_ms: Option<i64>,
    pub max_ahead_ms: Option<i64>,
}

/// `job` is [finite](crate::finite), and `step` is one of its `timestamps` steps. `options` are for the first run.
pub fn tune(
    job: &Job,
    step: usize,
    complete_percent: f64,
    options: Options,
) -> Result<Report, String> {
    let (measures, bad) = measure(job, step, Excused::new(), options)?;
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
        let (measures, bad) = measure(&guarded, step, Excused::new(), Options::default())?;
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

/// Without findings.
fn report(
    job: &Job,
    step: usize,
    (measures, bad): (&Measures, u64),
    advice: &Advice,
    span: Duration,
) -> Result<Report, String> {
    let Measures { delays, timeline, partitions, outliers, .. } = measures;
    let candidates = candidates(delays, Duration(advice.max_delay_ms)).into_iter();
    let mut lanes: Vec<_> = partitions.values().collect();
    lanes.sort_by_key(|lane| -lane.max_delay);
    let row = |lane: &Lane| PartitionRow {
        name: lane.partition.name.clone(),
        records: lane.records,
        behind: lane.behind,
        max_delay_ms: lane.max_delay,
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
        partitions: lanes.into_iter().take(MOST_PARTITIONS).map(row).collect(),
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

/// With the number of bad records.
pub(crate) fn measure(
    job: &Job,
    step: usize,
    excused: Excused,
    options: Options,
) -> Result<(Measures, u64), String> {
    let measurer = Arc::new(Measurer { excused, ..Measurer::default() });
    let summary = trial::run(job, measurer.clone(), options)?;
    let measures = lock(&measurer.steps).remove(&step);
    let measures = measures.ok_or("no record has a timestamp, so there is nothing to measure\n  check the files, and the time field")?;
    Ok((measures, summary.bad()))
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
) -> Result<Candidate, String> {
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
        is_fed[*index] && matches!(job.plan.steps[*index].kind, Kind::Window(_) | Kind::Join(_))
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
