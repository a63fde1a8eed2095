//! What a guest's instances know of the step and the job that they run in.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use plimsoll_operators::MetricKind;
use plimsoll_plan::{Guest, Limits, PartitionRegistry, Plan};
use plimsoll_shares::Quota;

use crate::Log;
use crate::seed::Seed;

/// How guests are called. None of this changes what a sound guest does.
#[derive(Clone, Copy)]
pub struct Calling {
    /// The most records in a batch; 0 for plain calls only.
    pub max_batch: usize,
    /// Replaces the first instance after one call, the next after two, and so on.
    pub replaces_instances: bool,
}

impl Calling {
    pub const USUAL: Self = Self { max_batch: 256, replaces_instances: false };
    pub const PLAIN: Self = Self { max_batch: 0, ..Self::USUAL };
}

/// The job that a guest runs in.
#[derive(Clone)]
pub struct Placing {
    pub plan: Arc<Plan>,
    pub registry: Arc<PartitionRegistry>,
    /// Whether a stop can wait no longer for a call to return.
    pub abandons_calls: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Whether the run goes on from an earlier one's checkpoint.
    pub resumes: bool,
}

/// For a guest that is only being checked.
pub(crate) struct NoLog;

impl plimsoll_operators::Log for NoLog {
    fn warn(&self, _: &str) {}
    fn guest_line(&self, _: &[u8]) {}
    fn guest_metric(&self, _: MetricKind, _: &[u8], _: f64) {}
    fn warn_of_absence(&self, _: &str, _: &[String]) {}
    fn note_presence(&self, _: &str) {}
}

/// The part of a [`Setup`](crate::Setup) that the imports can see.
#[derive(Clone)]
pub struct Environment {
    pub(crate) guest: Guest,
    pub(crate) limits: Limits,
    pub(crate) log: Log,
    /// For the `origin` imports. A guest that is only being checked has none.
    pub(crate) placing: Option<Placing>,
    pub(crate) calling: Calling,
    pub(crate) seed: Seed,
    pub(crate) peak_memory: Arc<AtomicUsize>,
    pub(crate) plain_calls: Arc<AtomicUsize>,
    pub(crate) memory: Quota,
    /// The time spent in the guest in nanoseconds, if the job is monitored.
    pub(crate) run_time: Option<Arc<AtomicU64>>,
}
