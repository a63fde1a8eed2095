//! What the first process and the others say to each other, apart from records.

use std::ops::Range;

use plimsoll_plan::Location;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Summary;
use crate::checkpoint::{CheckpointOptions, WorkerSnapshot};
use crate::monitor::RemoteStats;

/// What the first process has settled, where the others might settle it otherwise.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunSettings {
    /// As it is stored, without the state files that it names.
    #[serde(with = "serde_bytes")]
    pub checkpoint: Option<Vec<u8>>,
    pub published: u64,
    pub flags: CheckpointOptions,
    /// Where checkpoints are stored, and the name of an object that it has just put there. A process that finds
    /// that object has the same store.
    pub store: Option<(Location, String)>,
    /// How many partitions each Kafka source has.
    pub topic_sizes: Vec<usize>,
    pub is_watched: bool,
}

/// The first process sends at most one start, its answers during the run, and then the outcome.
#[derive(Serialize, Deserialize)]
pub(crate) enum LeaderMessage {
    Start(Box<RunSettings>),
    File(FileAnswer),
    End(Summary),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FollowerMessage {
    /// With its worker.
    WorkerSnapshot(usize, Box<WorkerSnapshot>),
    File(FileRequest),
    RemoteStats(RemoteStats),
    /// It has had a signal.
    Stop,
    /// It has cut off a guest's call for that.
    AbandonedCall,
    /// Its workers have ended, and this is what they did.
    Done(Summary),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FileRequest {
    /// The parts of a file come in order.
    Write {
        name: String,
        length: u64,
        offset: u64,
        bytes: ByteBuf,
    },
    Read {
        name: String,
        parts: Vec<Range<u64>>,
    },
    Discard(String),
}

/// The parts that were read, or why it has failed.
pub(crate) type FileAnswer = Result<Vec<ByteBuf>, String>;
