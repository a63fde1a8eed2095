//! What a guest reports to a counter, a gauge or a histogram.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

impl MetricKind {
    /// In the order that a batch's log numbers them.
    pub const ALL: [Self; 3] = [Self::Counter, Self::Gauge, Self::Histogram];
}
