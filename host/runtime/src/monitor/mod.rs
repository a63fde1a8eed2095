//! What a running job shows of itself.
//!
//! Workers leave their [statistics](WorkerStats) here a few times a second, and before they sleep. Whoever looks takes a
//! copy, so no viewer can hold a worker up. What a stuck worker could not report is on stopwatches.

mod notices;
mod remote;
mod sample;
mod snapshot;
mod stats;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use plimsoll_batch::RowKind;
use plimsoll_connectors::Outage;
use plimsoll_connectors::output::Encoder;
use plimsoll_plan::{Kind, Layout, PartitionRegistry, Plan, SinkFormat, Step};
use plimsoll_shares::{Share, Stopwatch, lock};
use plimsoll_time::{Domain, Timestamp};

use self::snapshot::{FileStats, Outages, Totals};
use crate::clock::WallClock;
use crate::guest_metrics::{GuestMetrics, MetricValues};
use crate::{LogLine, Secrets, StepCounts};

pub use self::notices::{Notice, Notices};
pub(crate) use self::remote::RemoteStats;
pub use self::sample::{Arrival, Dot, Trace};
pub(crate) use self::sample::{KEPT, Sample};
pub use self::snapshot::{SinkStats, Snapshot, StepStats};
pub use self::stats::{
    Activity, CheckpointStats, Leap, PartitionStats, PartitionStatus, TimestampStats,
};
pub(crate) use self::stats::{StateStats, WorkerStats};

/// A busy worker posts its statistics this often.
pub(crate) const STATS_PERIOD: Duration = Duration::from_millis(100);

/// Of the steps that wait for the watermark.
const MOST_TRACED: usize = 8;

/// For one run of a job.
pub struct Monitor {
    plan: Arc<Plan>,
    secrets: Secrets,
    registry: OnceLock<Arc<PartitionRegistry>>,
    started: (Instant, Timestamp),
    lasted: OnceLock<Duration>,
    workers: Vec<StatsSlot>,
    /// By process, the statistics of a cluster's other workers.
    elsewhere: Mutex<BTreeMap<usize, Vec<WorkerStats>>>,
    /// By process and then by step, the metrics of their guests.
    metrics_elsewhere: Mutex<BTreeMap<usize, Vec<MetricValues>>>,
    /// By step, in nanoseconds.
    guest_times: Vec<Arc<AtomicU64>>,
    /// By step, for one that may have a guest.
    guest_metrics: Vec<Option<Arc<GuestMetrics>>>,
    sink_waits: Vec<Arc<Stopwatch>>,
    /// By step, and for the other processes by process first.
    disk_waits: Vec<Arc<Stopwatch>>,
    disk_waits_elsewhere: Mutex<BTreeMap<usize, Vec<Duration>>>,
    /// By step.
    lookup_waits: Vec<Arc<Stopwatch>>,
    /// By step and then by sink, and for the other processes by process first.
    outages: Vec<Arc<Outage>>,
    outages_elsewhere: Mutex<BTreeMap<usize, Outages>>,
    checkpoint: Mutex<Option<CheckpointStats>>,
    /// The most memory that state may take in this process.
    state_memory: OnceLock<usize>,
    cpu: Option<Share>,
    /// Oldest first.
    history: Mutex<VecDeque<Totals>>,
    /// By step, its counts at two moments that are some records apart.
    marks: Mutex<Vec<[StepCounts; 2]>>,
    /// By followed source.
    files: Mutex<BTreeMap<usize, FileStats>>,
    /// By the steps' names. In a host, these two outlast the run.
    traces: Arc<Mutex<BTreeMap<String, Trace>>>,
    notices: Arc<Mutex<Notices>>,
}

/// One worker's place.
#[derive(Default)]
struct StatsSlot {
    stats: Mutex<WorkerStats>,
    idle: Stopwatch,
}

impl Monitor {
    /// `workers` counts those in this process.
    pub fn new(plan: &Arc<Plan>, workers: usize) -> Self {
        let has_guest = |step: &Step| {
            step.kind.guests().next().is_some()
                || step.kind.aggregate_functions().next().is_some()
                || (matches!(step.kind, Kind::Select(_)) && !plan.functions.is_empty())
        };
        Self {
            plan: plan.clone(),
            secrets: Secrets::default(),
            registry: OnceLock::new(),
            started: (Instant::now(), WallClock::default().now()),
            lasted: OnceLock::new(),
            workers: std::iter::repeat_with(StatsSlot::default).take(workers).collect(),
            guest_times: plan.steps.iter().map(|_| Arc::default()).collect(),
            guest_metrics: plan
                .steps
                .iter()
                .map(|step| has_guest(step).then(|| Arc::new(GuestMetrics::new(workers))))
                .collect(),
            sink_waits: plan.sinks.iter().map(|_| Arc::default()).collect(),
            disk_waits: plan.steps.iter().map(|_| Arc::default()).collect(),
            disk_waits_elsewhere: Mutex::default(),
            lookup_waits: plan.steps.iter().map(|_| Arc::default()).collect(),
            outages: (0..plan.steps.len() + plan.sinks.len()).map(|_| Arc::default()).collect(),
            outages_elsewhere: Mutex::default(),
            checkpoint: Mutex::default(),
            state_memory: OnceLock::new(),
            cpu: None,
            elsewhere: Mutex::default(),
            metrics_elsewhere: Mutex::default(),
            history: Mutex::default(),
            marks: Mutex::new(vec![Default::default(); plan.steps.len()]),
            files: Mutex::default(),
            traces: Arc::default(),
            notices: Arc::default(),
        }
    }

    pub fn hiding(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }
    }

    /// For a tenant's job. If that is live, it keeps the pictures of the run before.
    pub fn hosted(mut self, cpu: &Share, earlier: Option<&Self>) -> Self {
        self.cpu = Some(cpu.clone());
        if let Some(earlier) = earlier.filter(|earlier| earlier.plan.is_live && self.plan.is_live) {
            self.traces = earlier.traces.clone();
            // A `timestamps` step's dots have partitions' numbers, which hold for one run.
            let is_kept = |name: &str| {
                self.plan.steps.iter().any(|step| !step.per_partition && step.filed_name() == name)
            };
            lock(&self.traces).retain(|name, _| is_kept(name));
        }
        self
    }

    /// Adds this run's notices to those of the job's earlier runs.
    pub fn with_notices(self, notices: &Arc<Mutex<Notices>>) -> Self {
        let earlier = &mut *lock(notices);
        earlier.inherited = earlier.count;
        Self { notices: notices.clone(), ..self }
    }

    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// What is shown of a job is for others to see too, so it has no value of a `${VAR}`.
    pub fn hide(&self, text: &str) -> String {
        self.secrets.hide(text)
    }

    /// `None` for a step that is not traced, or has had no record.
    pub fn trace(&self, step: usize) -> Option<Trace> {
        lock(&self.traces).get(&self.plan.steps[step].filed_name()).cloned()
    }

    /// The steps that are traced, the most telling first.
    pub fn traced(&self) -> Vec<usize> {
        let steps = || self.plan.steps.iter().enumerate();
        let waiting = steps().filter(|(_, step)| step.kind.domain() == Some(Domain::Event));
        let making = steps().filter(|(_, step)| matches!(step.kind, Kind::Timestamps(_)));
        waiting.take(MOST_TRACED).chain(making).map(|(index, _)| index).collect()
    }

    pub fn notices(&self) -> Notices {
        lock(&self.notices).clone()
    }

    pub fn note_log(&self, line: LogLine) {
        let notice = Notice::new("", self.hide(&line.to_string()).as_bytes(), "", "");
        lock(&self.notices).add(|all| &mut all.log, notice);
    }

    /// `why` starts with the record's place.
    pub(crate) fn note_bad(&self, step: usize, record: &[u8], why: String) {
        self.note_bad_in(&self.plan.steps[step].name, record, &why);
    }

    /// `from` is a step, or a sink as `sinks.NAME`.
    pub(crate) fn note_bad_in(&self, from: &str, record: &[u8], why: &str) {
        let notice = Notice::new(from, record, why, &self.secrets.hide_beside(why, record));
        lock(&self.notices).add(|all| &mut all.bad, notice);
    }

    /// `place` tells the record from others with the same text.
    pub(crate) fn note_late(&self, step: usize, record: &[u8], place: &str, note: &str) {
        let notice = Notice::new(&self.plan.steps[step].name, record, place, note);
        lock(&self.notices).add(|all| &mut all.late, notice);
    }

    pub(crate) fn add_to_trace(&self, step: usize, news: [Vec<Dot>; 4]) {
        let mut traces = lock(&self.traces);
        let trace = traces.entry(self.plan.steps[step].filed_name()).or_default();
        trace.add(news, Arrival::of(&self.plan));
    }

    pub(crate) fn note_results<'a>(
        &self,
        results: impl Iterator<Item = (usize, RowKind, &'a [u8])>,
    ) {
        let mut notices = lock(&self.notices);
        for (sink, kind, record) in results {
            let (sink, mut change) = (&self.plan.sinks[sink], Vec::new());
            // In the form that a host keeps, so that the console shows both alike.
            let mut encoder = Encoder::new(&SinkFormat::Changelog, &Layout::default(), None);
            let is_change =
                sink.is_updating && encoder.record(None, kind, record, &mut change).is_ok();
            let text = if is_change { change.trim_ascii_end() } else { record };
            let notice = Notice::new(&sink.name, text, "", "");
            notices.add(|all| &mut all.results, notice);
        }
    }

    /// What a followed source's last scan has found: whether any file matches, and what it cannot read.
    pub(crate) fn note_files(&self, source: usize, has_any: bool, unreadable: Option<String>) {
        let mut files = lock(&self.files);
        let files = files.entry(source).or_default();
        let since =
            |earlier: Option<Timestamp>| earlier.unwrap_or_else(|| WallClock::default().now());
        let blocked_since = files.unreadable.take().map(|(since, _)| since);
        files.absent_since = (!has_any).then(|| since(files.absent_since));
        files.unreadable = unreadable.map(|what| (since(blocked_since), what));
    }

    pub(crate) fn guest_time(&self, step: usize) -> Arc<AtomicU64> {
        self.guest_times[step].clone()
    }

    pub(crate) fn guest_metrics(&self, step: usize) -> Option<Arc<GuestMetrics>> {
        self.guest_metrics[step].clone()
    }

    pub(crate) fn sink_wait(&self, sink: usize) -> Arc<Stopwatch> {
        self.sink_waits[sink].clone()
    }

    /// Runs while the step's records wait for its files.
    pub(crate) fn disk_wait(&self, step: usize) -> Arc<Stopwatch> {
        self.disk_waits[step].clone()
    }

    pub(crate) fn lookup_wait(&self, step: usize) -> Arc<Stopwatch> {
        self.lookup_waits[step].clone()
    }

    /// `index` counts the steps and then the sinks.
    pub(crate) fn outage(&self, index: usize) -> Arc<Outage> {
        self.outages[index].clone()
    }

    /// Those of this process.
    fn own_outages(&self) -> Outages {
        let hidden = |(lasted, cause): (_, String)| (lasted, self.hide(&cause));
        self.outages.iter().map(|outage| outage.current().map(hidden)).collect()
    }

    pub(crate) fn note_checkpoint(&self, stats: CheckpointStats) {
        *lock(&self.checkpoint) = Some(stats);
    }

    pub(crate) fn begin(&self, registry: &Arc<PartitionRegistry>, state_memory: usize) {
        self.state_memory.get_or_init(|| state_memory);
        self.registry.get_or_init(|| registry.clone());
        self.note_totals();
    }

    pub(crate) fn end(&self) {
        self.lasted.get_or_init(|| self.started.0.elapsed());
    }

    /// By step, those of this process.
    fn metric_values(&self) -> Vec<MetricValues> {
        self.guest_metrics
            .iter()
            .map(|metrics| metrics.as_ref().map(|metrics| metrics.values()).unwrap_or_default())
            .collect()
    }

    fn slot(&self, worker: usize) -> &StatsSlot {
        &self.workers[worker % self.workers.len()]
    }

    pub(crate) fn post(&self, worker: usize, stats: WorkerStats) {
        *lock(&self.slot(worker).stats) = stats;
        self.note_totals();
    }

    /// For a worker that has nothing to do. Its last statistics hold for as long as `wait` lasts.
    pub(crate) fn rest(&self, worker: usize, wait: impl FnOnce()) {
        let StatsSlot { stats, idle } = self.slot(worker);
        idle.time(|| {
            wait();
            lock(stats).as_of = WallClock::default().now();
        });
        self.note_totals();
    }
}
