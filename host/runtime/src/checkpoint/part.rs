//! What one worker hands the coordinator for a checkpoint.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use plimsoll_batch::LocalMoment;
use plimsoll_connectors::input::{FollowedFile, Position, SourceTypes};
use plimsoll_state::LiveKeys;
use plimsoll_time::Watermark;
use serde::{Deserialize, Serialize};

use crate::checkpoint::format::{Block, PendingCheckpoint, SinkState, Time};
use crate::checkpoint::section::SectionPart;
use crate::figures::Totals;
use crate::shadow::ShadowMark;
use crate::state::FileName;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct WorkerSnapshot {
    /// The cut's rank.
    pub rank: i64,
    pub is_last: bool,
    pub is_finished: bool,
    pub is_drained: bool,
    /// These five are by step.
    pub window_ends: Vec<(usize, u64)>,
    pub keys: Vec<(usize, SectionPart)>,
    pub times: Vec<(usize, Time)>,
    pub files: Vec<(usize, Vec<FollowedFile>)>,
    pub types: Vec<(usize, SourceTypes)>,
    pub partitions: Vec<PartitionSnapshot>,
    /// By partition, the first of its rows that wait on this worker.
    pub unmerged: HashMap<u32, LocalMoment>,
    /// The first worker of a process has these. Another process stores its outboxes itself, and keeps the rest.
    #[serde(skip)]
    pub sinks: Vec<Box<dyn Committable>>,
    pub outboxes: Option<Outboxes>,
    /// How far each spool of records that are set aside goes.
    pub set_aside: BTreeMap<String, u64>,
    pub totals: Totals,
    /// The first worker has these two, as [`Hosted`](super::Hosted) describes them.
    pub shadow: Option<ShadowMark>,
    pub comparison: Option<Vec<u8>>,
    /// What could not be stored, and why.
    pub failure: Option<String>,
    /// How long the worker stood still for the cut, and how long its files took to reach the store.
    pub pause: Duration,
    pub upload_time: Duration,
    /// In a handover, in place of `keys`. They are by the steps' names.
    #[serde(skip)]
    pub live_keys: Option<HashMap<String, LiveKeys>>,
}

/// A process's messages for Kafka, in a file of the store.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outboxes {
    pub file: FileName,
    /// By sink.
    pub blocks: Vec<Option<Block>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PartitionSnapshot {
    pub number: u32,
    pub has_ended: bool,
    pub position: Option<Position>,
    pub watermark: Option<Watermark>,
    /// A step, and the state version of what its guest has stored.
    pub versions: Vec<(usize, u32)>,
    pub bytes: Vec<u8>,
}

/// What a sink had been given at a cut. It is committed in two phases, before and after the checkpoint is stored.
pub(crate) trait Committable: Send {
    /// Waits until the records would survive a crash, or puts them in the checkpoint. Without `syncs`, they need
    /// only survive this run.
    fn flush(&mut self, pending: &mut PendingCheckpoint, syncs: bool) -> Result<SinkState>;

    /// Call this once the checkpoint is durable. Returns whether it did what cannot be taken back.
    fn publish(self: Box<Self>, number: u64) -> Result<bool>;
}
