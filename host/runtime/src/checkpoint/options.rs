//! What the command line says of checkpoints.

use plimsoll_plan::Location;
use plimsoll_time::Duration;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CheckpointOptions {
    /// These two win over the job's own.
    #[serde(skip)]
    pub dir: Option<Location>,
    pub every: Option<Duration>,
    /// A savepoint to start from.
    #[serde(skip)]
    pub from: Option<Location>,
    pub fresh: bool,
    pub reset_watermarks: bool,
    pub allow_repeats: bool,
    /// Names of steps, and of sinks as `sinks.NAME`.
    pub drop_state: Vec<String>,
}
