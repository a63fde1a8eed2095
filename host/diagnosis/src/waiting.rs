//! Each step's next window or timer, and the partitions that its watermark comes from.

use std::collections::BTreeSet;

use plimsoll_batch::{Port, Side};
use plimsoll_operators::Pending;
use plimsoll_plan::{Assigner, Join, Kind, Plan, Process, Reach, Timestamps, Window};
use plimsoll_runtime::{PartitionStats, PartitionStatus, Snapshot};
use plimsoll_time::{Domain, Timestamp, Watermark};

use crate::Waiting;
use crate::words::{named, span};

pub(crate) struct Wait<'a> {
    pub step: usize,
    pub pending: &'a Pending,
    /// Otherwise it only lets go of state.
    pub gives_results: bool,
    kind: &'a Kind,
    /// The steps that make its watermark.
    pub makers: BTreeSet<usize>,
    /// Theirs that have not ended, the furthest behind first.
    pub partitions: Vec<&'a PartitionStats>,
}

pub(crate) fn rules_of(plan: &Plan, step: usize) -> Option<&Timestamps> {
    if let Kind::Timestamps(rules) = &plan.steps[step].kind { Some(rules) } else { None }
}

/// The nearest `timestamps` steps above `step`, and sources that have none between.
pub(crate) fn makers_for(plan: &Plan, step: usize) -> BTreeSet<usize> {
    let (mut reached, mut makers) = (BTreeSet::from([step]), BTreeSet::new());
    while let Some(step) = reached.pop_last() {
        match plan.steps[step].kind {
            Kind::Timestamps(_) | Kind::Source(_) => makers.extend([step]),
            _ => reached.extend(
                plan.steps[step]
                    .inputs
                    .iter()
                    .filter(|input| input.holds_watermark)
                    .map(|input| input.step),
            ),
        }
    }
    makers
}

/// A sentence for each step whose open windows wait for something other than time.
pub(crate) fn without_time(job: &Snapshot) -> impl Iterator<Item = String> {
    let holding = job
        .plan
        .steps
        .iter()
        .zip(&job.steps)
        .filter(|(_, stats)| stats.state_bytes > 0 && !job.has_ended);
    holding.filter_map(|(step, _)| match &step.kind {
        Kind::Window(Window { assigner: Assigner::Count(windows), .. }) => Some(format!(
            " Step `{}` fires once for every {} records of a key.",
            step.name,
            windows.size_and_slide()[1]
        )),
        Kind::Window(Window { assigner: Assigner::Global, trigger, .. })
            if trigger.early.is_none() && step.kind.trigger_function().is_none() =>
        {
            Some(format!(
                " Step `{}` fires only when the input ends; add `early` for results before that.",
                step.name
            ))
        }
        _ => None,
    })
}

impl<'a> Wait<'a> {
    pub fn all(job: &'a Snapshot) -> Vec<Self> {
        let waits = job.steps.iter().enumerate().filter_map(|(step, stats)| {
            let pending = stats.pending.as_ref()?;
            let makers = if pending.domain == Domain::Event {
                makers_for(&job.plan, step)
            } else {
                BTreeSet::new()
            };
            let is_open = |each: &&PartitionStats| {
                makers.contains(&each.step)
                    && !matches!(each.status, PartitionStatus::Ended | PartitionStatus::Waiting)
            };
            let mut partitions: Vec<_> = job.partitions.iter().filter(is_open).collect();
            partitions.sort_by_key(|each| (each.progress, each.heard.last_at));
            let kind = &job.plan.steps[step].kind;
            let gives_results = match kind {
                Kind::Join(Join { reach: Reach::Between(..), kind, .. }) => {
                    kind.keeps_unmatched().contains(&true)
                        || [Port::UNMATCHED_LEFT, Port::UNMATCHED_RIGHT]
                            .iter()
                            .any(|&port| job.plan.is_read(step, port))
                }
                _ => true,
            };
            Some(Self { step, pending, gives_results, kind, makers, partitions })
        });
        waits.collect()
    }

    /// Those that count, and have not got far enough.
    pub fn laggards(&self) -> impl Iterator<Item = &'a PartitionStats> {
        let lags = |each: &&PartitionStats| {
            each.status != PartitionStatus::Idle && !each.progress.has_reached(self.pending.time)
        };
        self.partitions.iter().copied().filter(lags)
    }

    /// Whether some partition has got far enough.
    pub fn is_overdue(&self) -> bool {
        self.partitions
            .last()
            .is_some_and(|fastest| fastest.progress.has_reached(self.pending.time))
    }

    /// Such as "the window from 1 to 2".
    pub fn subject(&self) -> String {
        let Pending { time, key, window, .. } = self.pending;
        let key = if key == "null" { String::new() } else { format!(" of key `{key}`") };
        match window {
            // SQL's rows that are in windows already are gathered at their windows' last instant.
            Some((start, end))
                if (*end - *start).0 == 1 && self.kind.reads(Side::Left).is_some() =>
            {
                format!("the window that ends at {end}")
            }
            None if matches!(self.kind, Kind::Join(_)) => {
                format!("the end of the wait for partners{key} at {time}")
            }
            Some((start, end)) => format!("the window{key} from {start} to {end}"),
            None if self.kind.trigger_function().is_some() => {
                format!("a call of the trigger{key} at {time}")
            }
            None if matches!(self.kind, Kind::Relational(_)) => format!("the row{key} at {time}"),
            None if matches!(self.kind, Kind::Window(_)) => {
                format!("the early result{key} at {time}")
            }
            None if matches!(self.kind, Kind::Process(Process { is_ordered: true, .. })) => {
                format!("the record or timer{key} at {time}")
            }
            None => format!("the timer{key} at {time}"),
        }
    }

    pub fn described(&self, job: &Snapshot) -> Waiting {
        let (step, needs) = (job.plan.steps[self.step].filed_name(), self.pending.time);
        let watermark =
            job.watermark(self.step).time().filter(|_| self.pending.domain == Domain::Event);
        let mut text = format!("Next in step `{step}` is {}. ", self.subject());
        text += &match (self.pending.domain, watermark) {
            (Domain::Processing, _) => "It follows the clock, and no watermark.".into(),
            (Domain::Event, None) => {
                format!("It needs the watermark {needs}, and there is none yet.")
            }
            (Domain::Event, Some(now)) if now >= needs => {
                "It was set in the past, and fires when the watermark next rises.".into()
            }
            (Domain::Event, Some(now)) => format!(
                "It needs the watermark {needs}, which is {} beyond the present one.",
                span(needs - now)
            ),
        };
        let slowest = self.laggards().next();
        text.extend(slowest.map(|slowest| self.holder_in_words(job, slowest)));
        Waiting {
            step,
            text,
            needs: needs.0,
            watermark: watermark.map(|time| time.0),
            held_by: slowest.map(|slowest| job.name_of(slowest)),
        }
    }

    fn holder_in_words(&self, job: &Snapshot, slowest: &PartitionStats) -> String {
        let (name, heard) = (named(job, &[slowest]), slowest.heard);
        let mut text = match heard.records {
            0 => {
                format!(" That waits for {name}, which has had no record since {}.", heard.last_at)
            }
            _ => format!(
                " That waits for {name}, whose last record came {} ago.",
                span(job.now - heard.last_at)
            ),
        };
        let Some(rules) = rules_of(&job.plan, slowest.step) else { return text };
        // The strategy's watermark for a timestamp of 0 says how far it stays behind any.
        if let Some(Watermark(lag)) = rules
            .strategy
            .built_in_watermark(Some(Timestamp(0)), Timestamp::MAX)
            .filter(|lag| lag.0 <= 0)
        {
            let enough = self.pending.time - plimsoll_time::Duration(lag);
            text += &format!(" A record there at {enough} or later would be enough.");
        }
        if let Some(quiet) = rules.silences.advance_after {
            text += &format!(
                " Once all input has been quiet for {quiet}, the watermark follows the clock."
            );
        }
        if let Some(silence) = rules
            .silences
            .idle_after
            .filter(|_| slowest.status == PartitionStatus::Exhausted && self.is_overdue())
        {
            text += &format!(
                " Without one it goes idle at {}, and time goes on.",
                heard.last_at + silence
            );
        }
        text
    }
}
