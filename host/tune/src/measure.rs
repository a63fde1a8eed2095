//! What one run shows of each `timestamps` step and each window.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use plimsoll_batch::Origin;
use plimsoll_plan::{Partition, PartitionRegistry};
use plimsoll_runtime::{Job, Observer, Options};
use plimsoll_shares::lock;
use plimsoll_time::{Now, Timestamp};

use crate::Error;
use crate::delays::Delays;
use crate::disorder::{Disorder, SetBack};
use crate::timeline::Timeline;
use crate::trial;

const MOST_OUTLIERS: usize = 5;

/// Set-backs to measure without, each with its step and its partition.
pub(crate) type Exclusions = Vec<(usize, u32, SetBack)>;

/// Runs the job once. Returns what `step` saw, and the number of bad records.
pub(crate) fn measure(
    job: &Job,
    step: usize,
    excluded: Exclusions,
    options: Options,
) -> Result<(Measures, u64), Error> {
    let measurer = Arc::new(Measurer { excluded, ..Measurer::default() });
    let summary = trial::run(job, measurer.clone(), options)?;
    let measures = lock(&measurer.steps).remove(&step);
    let measures = measures.ok_or(Error::NoTimestamps)?;
    Ok((measures, summary.bad()))
}

#[derive(Clone, Default)]
pub(crate) struct Measures {
    pub delays: Delays,
    pub timeline: Timeline,
    pub partitions: BTreeMap<u32, PartitionMeasures>,
    /// Delays, the largest first.
    pub outliers: Vec<(i64, Origin)>,
    /// The most that one record has raised its partition's highest timestamp by.
    pub longest_gap: i64,
    /// How many timestamps leap too far ahead to move the watermark, and the first of them.
    pub leaps: u64,
    pub first_leap: Option<(Origin, Timestamp)>,
}

#[derive(Clone)]
pub(crate) struct PartitionMeasures {
    pub partition: Arc<Partition>,
    pub records: u64,
    pub behind: u64,
    pub max_delay: i64,
    pub disorder: Disorder,
    /// The longest gap between two of its records, by the clock.
    pub longest_silence: i64,
    heard_at: Option<Timestamp>,
    highest: Option<i64>,
}

#[derive(Default)]
struct Measurer {
    pub excluded: Exclusions,
    pub steps: Mutex<BTreeMap<usize, Measures>>,
}

impl Observer for Measurer {
    fn stamped(
        &self,
        step: usize,
        origin: Origin,
        Timestamp(time): Timestamp,
        clock: Timestamp,
        registry: &PartitionRegistry,
    ) {
        let mut steps = lock(&self.steps);
        let Measures { delays, timeline, partitions, outliers, longest_gap, .. } =
            steps.entry(step).or_default();
        let measured = partitions
            .entry(origin.partition)
            .or_insert_with(|| PartitionMeasures::new(registry.get(origin.partition)));
        for (.., excluded) in
            self.excluded.iter().filter(|each| (each.0, each.1) == (step, origin.partition))
        {
            match excluded.spike {
                Some(first)
                    if (first..=excluded.from.0).contains(&origin.position)
                        && !excluded.is_low(time) =>
                {
                    return;
                }
                None if excluded.to == (origin.position, time) => measured.highest = None,
                _ => {}
            }
        }
        let delay = measured.highest.unwrap_or(time).saturating_sub(time);
        measured.add(origin.position, time, delay, clock);
        delays.add(delay);
        timeline.add(time);
        *longest_gap = delay.saturating_neg().max(*longest_gap);
        if delay > outliers.get(MOST_OUTLIERS - 1).map_or(0, |least| least.0) {
            outliers.insert(outliers.partition_point(|each| each.0 >= delay), (delay, origin));
            outliers.truncate(MOST_OUTLIERS);
        }
    }

    /// Such a record is never behind, and puts no other behind.
    fn on_leap(
        &self,
        step: usize,
        origin: Origin,
        timestamp: Timestamp,
        registry: &PartitionRegistry,
    ) {
        let mut steps = lock(&self.steps);
        let Measures { delays, partitions, leaps, first_leap, .. } = steps.entry(step).or_default();
        let measured = partitions.entry(origin.partition);
        measured
            .or_insert_with(|| PartitionMeasures::new(registry.get(origin.partition)))
            .records += 1;
        delays.add(0);
        *leaps += 1;
        first_leap.get_or_insert((origin, timestamp));
    }
}

impl PartitionMeasures {
    fn new(partition: Arc<Partition>) -> Self {
        Self {
            partition,
            records: 0,
            behind: 0,
            max_delay: 0,
            disorder: Disorder::default(),
            longest_silence: 0,
            heard_at: None,
            highest: None,
        }
    }

    fn add(&mut self, position: u64, time: i64, delay: i64, clock: Timestamp) {
        self.records += 1;
        self.behind += u64::from(delay > 0);
        self.max_delay = self.max_delay.max(delay);
        self.highest = self.highest.max(Some(time));
        self.disorder.add(position, time);
        let silence = clock - self.heard_at.replace(clock).unwrap_or(clock);
        self.longest_silence = self.longest_silence.max(silence.0);
    }

    /// Such as "in.csv, line 5".
    pub fn place(&self, position: u64) -> String {
        format!("{}, {}", self.partition.name, self.partition.feed.place(position))
    }
}

/// How long results come after the end of their windows.
pub(crate) struct Waits {
    pub windows: Vec<usize>,
    /// Without a clock of the data's own, the time is its highest timestamp: the watermark, and this.
    pub lag: Option<i64>,
    pub waits: Mutex<Delays>,
}

impl Observer for Waits {
    fn woken(&self, step: usize, due: Timestamp, now: Now) {
        if self.windows.contains(&step)
            && !now.input_ended
            && now.watermark != plimsoll_time::Watermark::FINAL
        {
            let time = self.lag.map_or(now.clock.0, |lag| now.watermark.0.saturating_add(lag));
            lock(&self.waits).add(time.saturating_sub(due.0).saturating_sub(1));
        }
    }
}
