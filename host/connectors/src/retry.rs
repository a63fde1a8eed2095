//! How long a job waits for a broker or an object store that does not answer.

use std::sync::Arc;
use std::time::Duration;

use crate::Warn;

#[derive(Clone)]
pub struct Patience {
    /// How long to keep trying while the job starts. Once a job runs, it waits for as long as it takes.
    pub at_start: Duration,
    pub is_stopping: Arc<dyn Fn() -> bool + Send + Sync>,
    pub warn: Warn,
}
