//! What a live run writes for its shadow. Steps and sinks are numbered as in the live version's plan.

use plimsoll_batch::{Moment, Phase};
use plimsoll_plan::{Feed, Partition};
use plimsoll_time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::shadow::counterparts::Watermarks;

/// The kinds of the log's frames. A round's results come before the round itself.
pub(super) const BEGIN: u8 = 0;
pub(super) const RESULTS: u8 = 1;
pub(super) const ROUND: u8 = 2;

/// A new run of the live job has begun, from the state that the rounds before have left.
#[derive(Serialize, Deserialize)]
pub(crate) struct Begin {
    pub clock: Timestamp,
    pub drains: bool,
    pub resets_watermarks: bool,
    /// By number.
    pub partitions: Vec<NamedPartition>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct NamedPartition {
    pub source: usize,
    pub name: String,
    /// In a topic.
    pub index: Option<i32>,
}

impl NamedPartition {
    pub fn of(Partition { source, name, feed }: &Partition) -> Self {
        let index = if let Feed::Kafka { index } = feed { Some(*index) } else { None };
        Self { source: *source, name: name.clone(), index }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Round {
    pub rank: i64,
    pub clock: Timestamp,
    pub cut: Moment,
    /// By the live job's worker, what its partitions have read, and when they have looked at the clock.
    pub visits: Vec<ByteBuf>,
    pub found: Vec<NamedPartition>,
    pub answers: Vec<Answer>,
    /// As of the round's end.
    pub watermarks: Watermarks,
}

impl Round {
    /// One with no input, that comes after a round at `clock`.
    pub fn empty(rank: i64, clock: Timestamp) -> Self {
        Self {
            rank,
            clock,
            cut: Moment::new(rank + 1, Phase::Tick, 0, 0),
            visits: Vec::new(),
            found: Vec::new(),
            answers: Vec::new(),
            watermarks: Vec::new(),
        }
    }
}

/// What a lookup has found for a record: its rows, or why the record is bad.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub question: Question,
    pub rows: Result<Vec<Vec<u8>>, String>,
}

/// A step, a record's place in its partition, and the checksum of its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Question(usize, u32, u64, u32);

impl Question {
    pub fn new(step: usize, moment: Moment, key: u32) -> Self {
        Self(step, moment.partition(), moment.position, key)
    }
}

/// Where a checkpoint of the live job or of its shadow stands in the log. It is part of the checkpoint format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShadowMark {
    /// Tells the shadow from the job's earlier ones.
    pub id: u64,
    pub position: u64,
    /// The last round's clock, and the next round's rank.
    pub clock: Timestamp,
    pub rank: i64,
    pub drains: bool,
    /// How many partitions the live run has had, and the numbers of those that the checkpoint has.
    pub registered: u32,
    pub numbers: Vec<u32>,
}
