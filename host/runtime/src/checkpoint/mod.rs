//! Checkpoints. `docs/checkpoints.md` has the format and the promises.
//!
//! Between two rounds, each worker [captures](capture) its part. The [keeper] puts the parts together,
//! stores them, and only then lets the sinks publish. A run that [resumes](resume) finds its state by
//! the names of steps, partitions and sinks.

mod archive;
mod capture;
mod fit;
mod format;
mod handover;
mod keeper;
mod outline;
mod redaction;
mod resume;
mod schedule;
mod show;

use plimsoll_core::Duration;
use plimsoll_plan::Location;
use serde::{Deserialize, Serialize};

pub(crate) use self::archive::Archive;
pub(crate) use self::capture::{Capture, Part, PartitionPart};
pub(crate) use self::format::*;
pub(crate) use self::handover::HandedKeys;
pub use self::handover::Handover;
pub(crate) use self::keeper::{Keeper, KeeperHandle};
pub use self::outline::Outline;
pub(crate) use self::redaction::Redaction;
pub(crate) use self::resume::Resume;
pub(crate) use self::schedule::{Order, Schedule};
pub use self::show::show;

/// What the command line says of checkpoints.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoints {
    /// These two win over the job's own.
    #[serde(skip)]
    pub dir: Option<Location>,
    pub every: Option<Duration>,
    pub fresh: bool,
    pub reset_watermarks: bool,
    pub allow_repeats: bool,
    /// Names of steps, and of sinks as `sinks.NAME`.
    pub drop_state: Vec<String>,
}
