//! One job on several processes.
//!
//! Workers exchange records as they do within a process. All else is the first process's: it has the sinks and
//! the coordinator, tells the others what to start from, and gathers what they have done.

mod relay;
mod terms;

use serde::{Deserialize, Serialize};

pub(crate) use self::relay::{FollowerMessage, listen_to_followers, report_to_first};
use crate::Summary;
use crate::checkpoint::CheckpointOptions;

/// What the first process has settled, where the others might settle it otherwise.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunSettings {
    /// As it is stored.
    #[serde(with = "serde_bytes")]
    pub checkpoint: Option<Vec<u8>>,
    pub published: u64,
    pub flags: CheckpointOptions,
    pub stores_checkpoints: bool,
    /// How many partitions each Kafka source has.
    pub topic_sizes: Vec<usize>,
    pub is_watched: bool,
}

/// The first process sends at most one start, and then the outcome.
#[derive(Serialize, Deserialize)]
pub(crate) enum LeaderMessage {
    Start(Box<RunSettings>),
    End(Summary),
}
