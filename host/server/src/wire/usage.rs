//! What tenants and their jobs have used, by day. `Amounts` is also part of the data folder's format.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Name;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct UsageDays {
    /// Oldest first, and then by tenant.
    pub days: Vec<DayUsage>,
}

/// One tenant's use on one day. It includes what belongs to no job, such as components and requests.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DayUsage {
    /// In UTC, such as `2025-06-01`.
    pub day: String,
    pub tenant: Name,
    #[serde(flatten)]
    pub amounts: Amounts,
    /// By name, including those that have been removed since.
    pub jobs: Vec<JobUsage>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobUsage {
    pub job: Name,
    #[serde(flatten)]
    pub amounts: Amounts,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Amounts {
    pub cpu_seconds: f64,
    pub records_read: u64,
    pub records_written: u64,
    /// These two are the most at any one time.
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl Amounts {
    pub(crate) fn add(&mut self, more: Self) {
        const STEPS_IN_SECOND: f64 = 1e6;
        let seconds = self.cpu_seconds + more.cpu_seconds;
        self.cpu_seconds = (seconds * STEPS_IN_SECOND).round() / STEPS_IN_SECOND;
        self.records_read = self.records_read.saturating_add(more.records_read);
        self.records_written = self.records_written.saturating_add(more.records_written);
        self.memory_bytes = self.memory_bytes.max(more.memory_bytes);
        self.disk_bytes = self.disk_bytes.max(more.disk_bytes);
    }
}
