//! Checkpoints. `docs/reference/stored-formats.md` has the format.
//!
//! Between two rounds, each worker [captures](capture) its part, and stores its own state files. The [coordinator] puts the parts together,
//! stores them, and only then lets the sinks publish. A run that [resumes](resume) finds its state by
//! the names of steps, partitions and sinks.

mod capture;
mod compatibility;
mod coordinator;
mod format;
mod former_files;
mod going_back;
mod handle;
mod handover;
mod keys;
mod manifest;
mod options;
mod outline;
mod outlook;
mod part;
mod redaction;
mod resume;
mod savepoint;
mod schedule;
mod section;
mod show;
mod sink_formats;
mod slots;
mod storage;
mod thinning;

pub(crate) use self::capture::Capture;
pub(crate) use self::coordinator::CheckpointCoordinator;
pub(crate) use self::format::{
    Block, Channel, Checkpoint, Component, Hosted, InputTime, Manifest, OtherOutbox,
    PartitionState, PendingCheckpoint, ReadFile, Section, SinkState, Staged, StepState, Time,
    Unusable, VERSION,
};
pub(crate) use self::going_back::new_identity;
pub use self::going_back::{Effect, Forecast, GoingBack, SinkEffect};
pub(crate) use self::handle::CoordinatorHandle;
pub(crate) use self::handover::HandedKeys;
pub use self::handover::Handover;
pub(crate) use self::keys::SavedKeys;
pub use self::manifest::CheckpointManifest;
pub use self::options::CheckpointOptions;
pub use self::outline::{Holds, Outline};
pub use self::outlook::Outlook;
pub(crate) use self::part::{Committable, Outboxes, PartitionSnapshot, WorkerSnapshot};
pub(crate) use self::redaction::Redaction;
pub(crate) use self::resume::Resume;
pub use self::savepoint::Savepoint;
pub(crate) use self::schedule::{Directive, Schedule};
pub use self::show::show;
pub(crate) use self::show::{KeyReader, spellings};
pub(crate) use self::sink_formats::changed_file;
pub(crate) use self::slots::check_new_slots;
pub(crate) use self::storage::CheckpointStorage;
