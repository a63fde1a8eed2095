//! Savepoints, rewinds and trials.

use std::fmt;

use plimsoll_runtime::{Effect, Outline};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Name;

/// A checkpoint that a job can go back to.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckpointInfo {
    /// Its number among the job's checkpoints.
    pub checkpoint: u64,
    pub taken_at: String,
    /// Of the job, when it was taken.
    pub version: Option<u64>,
    /// With the state files that it shares with others.
    pub bytes: u64,
}

impl From<&Outline> for CheckpointInfo {
    fn from(Outline { number, taken_at, version, bytes, .. }: &Outline) -> Self {
        Self {
            checkpoint: *number,
            taken_at: taken_at.to_string(),
            version: *version,
            bytes: *bytes,
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SavepointInfo {
    pub job: Name,
    pub name: Name,
    #[serde(flatten)]
    pub checkpoint: CheckpointInfo,
    /// In the answer to taking it: why it is older than the request, if it is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// Both lists have the oldest first.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SavepointList {
    pub savepoints: Vec<SavepointInfo>,
    /// In one job's list: the checkpoints that `rewind` can choose from.
    pub checkpoints: Vec<CheckpointInfo>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SavepointFiles {
    #[serde(flatten)]
    pub savepoint: SavepointInfo,
    /// Write the last of them last, as it marks the folder as whole.
    pub files: Vec<SavepointFile>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SavepointFile {
    pub name: String,
    pub bytes: u64,
}

/// What a rewind would do, or has done.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Rewind {
    /// Pass this as `to`, to get exactly this rewind.
    pub to: String,
    #[serde(flatten)]
    pub checkpoint: CheckpointInfo,
    pub sinks: Vec<SinkRewind>,
    pub notes: Vec<String>,
    /// The job's new version. A dry run has none.
    pub new_version: Option<u64>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SinkRewind {
    pub sink: String,
    pub effect: SinkEffect,
    /// The effect as a sentence.
    pub words: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SinkEffect {
    /// The results since that point are taken back, and written again.
    CutBack,
    /// Its readers get the results since that point a second time.
    Repeats,
    /// It gives up what it had.
    StartsAnew,
}

impl From<Effect> for SinkEffect {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::CutBack => Self::CutBack,
            Effect::Repeats => Self::Repeats,
            Effect::StartsAnew => Self::StartsAnew,
        }
    }
}

/// The job's newest trial.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct TrialStatus {
    /// The version on trial.
    pub version: u64,
    pub state: TrialState,
    pub ends_at: String,
    /// Why it has not passed.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrialState {
    Running,
    /// The version has failed its trial, and the job is on its way back.
    Reverting,
    Passed,
    /// The job has gone back to the version before, and to its state.
    Reverted,
    /// The version has failed its trial, and the job could not go back.
    Failed,
    /// A command has ended it.
    Cancelled,
}

impl fmt::Display for TrialStatus {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { version, state, ends_at, reason } = self;
        match state {
            TrialState::Running => write!(f, "version {version} is on trial until {ends_at}"),
            TrialState::Passed => write!(f, "version {version} passed its trial"),
            TrialState::Reverting => {
                write!(f, "version {version} failed its trial, and the job is going back")
            }
            TrialState::Reverted => {
                write!(f, "version {version} failed its trial, and the job went back")
            }
            TrialState::Failed => {
                write!(f, "version {version} failed its trial, and the job could not go back")
            }
            TrialState::Cancelled => write!(f, "the trial of version {version} was cancelled"),
        }?;
        reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
