//! Reads partitions, writes results and keeps checkpoints.

mod globs;
pub mod input;
pub mod kafka;
pub mod output;
pub mod paths;
pub mod queue;
mod retry;
mod root;
mod rotation;
mod segments;
pub mod spool;
pub mod store;

use std::sync::Arc;

pub use self::root::Root;

/// Called from another thread when there is something for a parked worker to look at.
pub type Waker = Arc<dyn Fn() + Send + Sync>;

/// Tells the user of something that does not stop the job.
pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;
