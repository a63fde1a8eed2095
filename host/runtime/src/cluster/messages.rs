//! What the first process and the others say to each other, apart from records.

use std::ops::Range;
use std::time::Duration;

use plimsoll_plan::Location;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::Summary;
use crate::checkpoint::{CheckpointOptions, WorkerSnapshot};
use crate::monitor::RemoteStats;

/// How often statistics and a wish to stop are passed on.
pub(super) const NOTE_PERIOD: Duration = Duration::from_millis(500);

/// What the first process has settled, where the others might settle it otherwise.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunSettings {
    /// As it is stored, without the state files that it names.
    #[serde(with = "serde_bytes")]
    pub checkpoint: Option<Vec<u8>>,
    pub identity: String,
    pub published: u64,
    pub flags: CheckpointOptions,
    /// Where checkpoints are stored, and the name of an object that it has just put there. A process that finds
    /// that object has the same store.
    pub store: Option<(Location, String)>,
    /// How many partitions each Kafka source has.
    pub topic_sizes: Vec<usize>,
    /// For each sink, its topic's partitions if those are dealt to the processes.
    pub spread_topics: Vec<Option<u32>>,
    pub is_watched: bool,
}

/// The first process sends at most one start, which a close follows, and then the outcome.
#[derive(Serialize, Deserialize)]
pub(crate) enum LeaderMessage {
    Start(Box<RunSettings>),
    Answer(Answer),
    /// This checkpoint is durable, and has outboxes of the receiver's.
    Publish(u64),
    Stop,
    /// No more checkpoints will be stored.
    Close,
    End(Summary),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FollowerMessage {
    /// With its worker.
    WorkerSnapshot(usize, Box<WorkerSnapshot>),
    /// Or why not.
    Published(Result<(), String>),
    Request(Request),
    RemoteStats(RemoteStats),
    /// It has had a signal.
    Stop,
    /// It has cut off a guest's call for that.
    AbandonedCall,
    /// It has no more parts of checkpoints.
    WorkersEnded,
    /// The run has been closed, and this is what its workers did.
    Done(Summary),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    File(FileRequest),
    /// A result that its topic does not take.
    SetAside {
        sink: String,
        record: ByteBuf,
        cause: String,
    },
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
pub(crate) type Answer = Result<Vec<ByteBuf>, String>;
