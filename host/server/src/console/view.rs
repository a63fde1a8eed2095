//! A job's page.

use plimsoll_diagnosis::LONG_SILENCE;
use plimsoll_plan::{Input, Plan, Shape, Step, Target};
use plimsoll_runtime::{MetricValue, PartitionStatus, Snapshot, StepCounts, StepFigures};
use plimsoll_time::Watermark;

use crate::console::picture::picture;
use crate::console::responses::{Counts, Edge, Feeds, GuestMetric, Node, Partition, View};
use crate::overview::JobOverview;
use crate::wire::JobState;

const MOST_PARTITIONS: usize = 200;

/// Keeps a job's secrets out of a text.
type Hide<'a> = &'a dyn Fn(&str) -> String;

pub(crate) enum Pictures {
    All,
    /// The picture of this step, or else of the first.
    One(Option<String>),
}

fn time_of(watermark: Watermark) -> Option<i64> {
    Some(watermark.0).filter(|_| ![Watermark::NONE, Watermark::FINAL].contains(&watermark))
}

impl JobOverview {
    pub fn view(self, wanted: Pictures, hide: Hide) -> View {
        let [read, late, bad] = self.totals();
        let storage = self.live().map(crate::wire::Storage::of);
        let mut view = View {
            name: self.name,
            state: self.state,
            now: jiff::Timestamp::now().as_millisecond(),
            seconds: 0.0,
            is_live: false,
            read,
            written: self.figures.written,
            late,
            bad,
            state_bytes: self.figures.state_bytes as u64,
            storage,
            read_rate: 0.0,
            written_rate: 0.0,
            diagnosis: self.diagnosis,
            nodes: self.figures.steps.iter().map(counted).collect(),
            partitions: Vec::new(),
            partition_count: 0,
            pictured: Vec::new(),
            pictures: Vec::new(),
            feeds: Feeds::default(),
            versions: Vec::new(),
            http_sources: Vec::new(),
            can_skip: false,
            has_shadow: false,
        };
        let Some((monitor, job)) = self.run else { return view };
        (view.seconds, view.is_live) = (job.age.as_secs_f64(), job.plan.is_live);
        view.nodes = nodes(&job, &self.figures.steps, hide);
        if !job.has_ended || (self.state == JobState::Finished && !job.plan.is_live) {
            (view.read_rate, view.written_rate) =
                (job.read_rate(), job.sinks.iter().map(|sink| sink.rate).sum());
        } else {
            view.nodes.iter_mut().for_each(|node| node.rate = 0.0);
        }
        if self.state == JobState::Finished {
            view.nodes.iter_mut().for_each(|node| node.has_ended |= node.type_name == "timestamps");
        }
        (view.partitions, view.partition_count) =
            (partitions(&job, &view, hide), job.partitions.len());

        let mut traced = monitor.traced();
        view.pictured = traced.iter().map(|&step| job.plan.steps[step].filed_name()).collect();
        if let Pictures::One(name) = wanted {
            let chosen = view.pictured.iter().position(|each| Some(each) == name.as_ref());
            traced = Vec::from_iter(traced.get(chosen.unwrap_or(0)).copied());
        }
        view.pictures = traced
            .into_iter()
            .map(|step| picture(&job, step, monitor.trace(step).unwrap_or_default(), hide))
            .collect();

        view.feeds = Feeds::of(monitor.notices());
        view
    }
}

fn counted(step: &StepFigures) -> Node {
    let StepCounts { taken, emitted, late, bad, .. } = step.counts;
    Node {
        name: step.name.clone(),
        role: if step.is_source { "source" } else { "step" },
        type_name: step.type_name.clone(),
        counts: Some(Counts { taken, emitted, late, bad }),
        watermark: step.watermark.and_then(time_of),
        has_ended: step.watermark == Some(Watermark::FINAL),
        ..Node::default()
    }
}

fn edges(plan: &Plan, inputs: &[Input]) -> Vec<Edge> {
    let edge = |input: &Input| Edge {
        from: plan.steps[input.step].filed_name(),
        output: plan.output_name(input).map(String::from),
    };
    inputs.iter().map(edge).collect()
}

fn detail(step: &Step) -> String {
    let component = step.kind.guest().and_then(|guest| guest.name.rsplit('/').next());
    let parts = Shape::of(&step.kind)
        .windows
        .map(|windows| windows.described())
        .into_iter()
        .chain(component.map(String::from));
    parts.collect::<Vec<_>>().join(", ")
}

fn metric(name: String, value: &MetricValue) -> GuestMetric {
    match *value {
        MetricValue::Counter(value) | MetricValue::Gauge(value, _) => {
            GuestMetric { name, value, count: None }
        }
        MetricValue::Histogram { sum, ref counts } => {
            let count: u64 = counts.iter().sum();
            GuestMetric { name, value: sum / count as f64, count: Some(count) }
        }
    }
}

fn nodes(job: &Snapshot, figures: &[StepFigures], hide: Hide) -> Vec<Node> {
    let steps = job.plan.steps.iter().zip(&job.steps).zip(&job.figures.steps).map(
        |((step, stats), own)| {
            let has_guest = step.kind.guest().is_some() || !stats.guest_time.is_zero();
            Node {
                detail: hide(&detail(step)),
                inputs: edges(&job.plan, &step.inputs),
                rate: stats.rate,
                state_bytes: step.kind.is_keyed().then_some(stats.state_bytes as u64),
                guest_seconds: has_guest.then_some(stats.guest_time.as_secs_f64()),
                metrics: stats
                    .metrics
                    .iter()
                    .map(|(name, value)| metric(hide(name), value))
                    .collect(),
                guest_share: has_guest.then_some((stats.in_guest / job.workers as f64).min(1.0)),
                ..counted(figures.iter().find(|each| each.name == own.name).unwrap_or(own))
            }
        },
    );
    let sinks = job.plan.sinks.iter().zip(&job.sinks).map(|(sink, stats)| Node {
        name: format!("sinks.{}", sink.name),
        role: "sink",
        type_name: match sink.target {
            Target::Stdout => "stdout",
            Target::File { .. } | Target::Bucket { .. } => "file",
            Target::Kafka(_) => "kafka",
            Target::Postgres(_) => "postgres",
            Target::Webhook(_) => "webhook",
        }
        .into(),
        inputs: edges(&job.plan, &sink.inputs),
        rate: stats.rate,
        waiting_share: Some(stats.waited_for),
        ..Node::default()
    });
    steps.chain(sinks).collect()
}

fn partitions(job: &Snapshot, view: &View, hide: Hide) -> Vec<Partition> {
    let mut all: Vec<_> = job.partitions.iter().collect();
    all.sort_by_key(|each| {
        (
            matches!(
                each.status,
                PartitionStatus::Ended | PartitionStatus::Idle | PartitionStatus::Waiting
            ),
            each.progress,
        )
    });
    let shown = all.into_iter().take(MOST_PARTITIONS).map(|each| {
        let name = hide(&job.name_of(each));
        Partition {
            step: job.plan.steps[each.step].filed_name(),
            state: match each.status {
                PartitionStatus::Ended => "ended",
                PartitionStatus::Idle => "idle",
                PartitionStatus::Paused => "paused",
                PartitionStatus::Waiting => "waiting",
                PartitionStatus::Exhausted if each.heard.records == 0 && each.highest.is_none() => {
                    "empty"
                }
                PartitionStatus::Exhausted if each.as_of - each.heard.last_at >= LONG_SILENCE => {
                    "silent"
                }
                PartitionStatus::Exhausted | PartitionStatus::Supplied => "active",
            },
            watermark: time_of(each.watermark),
            highest: each.highest.map(|time| time.0),
            records: each.heard.records,
            last_record_at: (each.heard.records > 0).then_some(each.heard.last_at.0),
            holds_back: view
                .diagnosis
                .waiting
                .iter()
                .any(|waiting| waiting.held_by.as_ref() == Some(&name)),
            name,
        }
    });
    shown.collect()
}
