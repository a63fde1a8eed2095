//! The counters, gauges and histograms of one step's guests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::SystemTime;

use plimsoll_operators::MetricKind;
use plimsoll_shares::lock;
use serde::{Deserialize, Serialize};

/// For each step. A name that is made from data would otherwise fill the memory and the monitoring system.
pub(crate) const MAX_METRICS: usize = 100;

/// The upper bounds of a histogram's buckets: 1, 2.5 and 5 times each power of ten from a thousandth to a billion.
pub fn bucket_bounds() -> impl Iterator<Item = f64> {
    (0..12)
        .flat_map(|power| [10, 25, 50].map(|digits| (digits * 10_u64.pow(power)) as f64 / 1e4))
        .chain([1e9])
}

#[derive(Clone, Serialize, Deserialize)]
pub enum MetricValue {
    Counter(f64),
    /// With when it was set, as the newest of all workers' values counts.
    Gauge(f64, SystemTime),
    /// The counts are by [`bucket_bounds`], with one more for larger values.
    Histogram {
        sum: f64,
        counts: Vec<u64>,
    },
}

/// In order of kind and name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct MetricValues([BTreeMap<Vec<u8>, MetricValue>; 3]);

impl MetricValue {
    fn new(kind: MetricKind) -> Self {
        match kind {
            MetricKind::Counter => Self::Counter(0.0),
            MetricKind::Gauge => Self::Gauge(0.0, SystemTime::UNIX_EPOCH),
            MetricKind::Histogram => {
                Self::Histogram { sum: 0.0, counts: vec![0; bucket_bounds().count() + 1] }
            }
        }
    }

    fn take(&mut self, value: f64) {
        match self {
            Self::Counter(total) => *total += value,
            Self::Gauge(..) => *self = Self::Gauge(value, SystemTime::now()),
            Self::Histogram { sum, counts } => {
                *sum += value;
                counts[bucket_bounds().take_while(|&bound| bound < value).count()] += 1;
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Counter(total), Self::Counter(more)) => *total += more,
            (Self::Gauge(_, own), Self::Gauge(_, others)) if *own < *others => {
                *self = other.clone()
            }
            (Self::Histogram { sum, counts }, Self::Histogram { sum: more, counts: others }) => {
                *sum += more;
                counts.iter_mut().zip(others).for_each(|(count, more)| *count += more);
            }
            _ => {}
        }
    }
}

impl MetricValues {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &MetricValue)> {
        self.0
            .iter()
            .flatten()
            .map(|(name, value)| (str::from_utf8(name).unwrap_or_default(), value))
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (own, others) in self.0.iter_mut().zip(&other.0) {
            for (name, value) in others {
                own.entry(name.clone())
                    .and_modify(|own| own.merge(value))
                    .or_insert_with(|| value.clone());
            }
        }
    }
}

pub(crate) struct GuestMetrics {
    /// One for each worker, so that they do not wait for each other.
    shards: Vec<Mutex<MetricValues>>,
    names: Mutex<BTreeSet<(MetricKind, Vec<u8>)>>,
}

impl GuestMetrics {
    pub fn new(workers: usize) -> Self {
        Self { shards: (0..workers).map(|_| Mutex::default()).collect(), names: Mutex::default() }
    }

    /// `false` if it is a new metric, and the step has too many.
    pub fn report(&self, kind: MetricKind, name: &[u8], value: f64) -> bool {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static THREAD: usize = THREADS.fetch_add(1, Ordering::Relaxed));
        let mut shard = lock(&self.shards[THREAD.with(|thread| thread % self.shards.len())]);
        if let Some(known) = shard.0[kind as usize].get_mut(name) {
            known.take(value);
            return true;
        }
        let (mut names, key) = (lock(&self.names), (kind, name.to_vec()));
        if names.len() >= MAX_METRICS && !names.contains(&key) {
            return false;
        }
        names.insert(key);
        shard.0[kind as usize].entry(name.into()).or_insert(MetricValue::new(kind)).take(value);
        true
    }

    pub fn values(&self) -> MetricValues {
        let mut all = MetricValues::default();
        self.shards.iter().for_each(|shard| all.merge(&lock(shard)));
        all
    }
}
