//! Counters, gauges and histograms, for `/metrics` and the console.

use crate::host::{Host, MetricKind};
use crate::link::HasHost;

/// What every context has. A call counts only if its event succeeds.
///
/// A name has letters, digits, `_`, `.` and `-`. A step has at most 100, so do not make them from data.
pub trait Metrics: HasHost {
    /// Adds to a counter.
    fn count(&mut self, name: &str, amount: impl Into<f64>) {
        self.host_mut().metric(MetricKind::Counter, name, amount.into());
    }

    /// Sets a gauge.
    fn gauge(&mut self, name: &str, value: impl Into<f64>) {
        self.host_mut().metric(MetricKind::Gauge, name, value.into());
    }

    /// Adds a value to a histogram.
    fn histogram(&mut self, name: &str, value: impl Into<f64>) {
        self.host_mut().metric(MetricKind::Histogram, name, value.into());
    }
}

impl<T: HasHost> Metrics for T {}
