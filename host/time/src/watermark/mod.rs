//! Where watermarks come from, and how they combine.

mod advance;
mod ahead;
pub mod leap;
mod merge;
mod partition;

pub use advance::Advance;
pub use ahead::{AheadGuard, Verdict};
pub use merge::{Signal, Status, TimeChange, WatermarkMerge};
pub use partition::{Due, Interval, PartitionTime, Progress, Silences, Strategy};
