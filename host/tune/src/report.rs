//! What `tune` found. The serialized form is that of `tune --json`.

use plimsoll_time::Duration;
use serde::Serialize;

use crate::delays::Delays;
use crate::timeline::Timeline;

#[derive(Serialize)]
pub struct Report {
    pub step: String,
    pub records: u64,
    pub behind: u64,
    pub bad: u64,
    pub delay_ms: Percentiles,
    pub tradeoff: Vec<Candidate>,
    /// The partitions with the largest delays.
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
