//! Checkpoints. `docs/reference/stored-formats.md` has the format.
//!
//! Between two rounds, each worker [captures](capture) its part. The [coordinator] puts the parts together,
//! stores them, and only then lets the sinks publish. A run that [resumes](resume) finds its state by
//! the names of steps, partitions and sinks.

mod capture;
mod compatibility;
mod coordinator;
mod format;
mod handle;
mod handover;
mod manifest;
mod options;
mod part;
mod redaction;
mod resume;
mod schedule;
mod show;
mod storage;

pub(crate) use self::capture::Capture;
pub(crate) use self::coordinator::CheckpointCoordinator;
pub(crate) use self::format::{
    Block, Channel, Checkpoint, Component, Hosted, InputTime, Manifest, PartitionState,
    PendingCheckpoint, Section, SinkState, StepState, Time, Unusable, VERSION,
};
pub(crate) use self::handle::CoordinatorHandle;
pub(crate) use self::handover::HandedKeys;
pub use self::handover::Handover;
pub use self::manifest::CheckpointManifest;
pub use self::options::CheckpointOptions;
pub(crate) use self::part::{Committable, PartitionSnapshot, WorkerSnapshot};
pub(crate) use self::redaction::Redaction;
pub(crate) use self::resume::Resume;
pub(crate) use self::schedule::{Directive, Schedule};
pub use self::show::show;
pub(crate) use self::storage::CheckpointStorage;
