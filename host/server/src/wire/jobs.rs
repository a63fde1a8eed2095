//! Jobs, their records and their results.

use std::collections::BTreeMap;
use std::fmt;

use plimsoll_diagnosis::{Cause, Diagnosis};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::Name;
use crate::wire::savepoints::TrialStatus;
use crate::wire::shadows::ShadowStatus;

/// A version of a job.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// The job file's text.
    pub job: String,
    /// What messages call the job file.
    pub file: Option<String>,
    /// For each `component` as the job file spells it, the SHA-256 under which it was uploaded.
    #[serde(default)]
    pub components: BTreeMap<String, String>,
    /// The value of each `${VAR}`. They are never shown again.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// What the administrator's own paths are relative to. Default: the folder of the job's present version,
    /// or for a new job the host's. A tenant's paths are relative to its root.
    pub folder: Option<String>,
    /// The version that this replaces, or 0 for a new job. If the job is at another, the answer is 409.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<u64>,
    /// Steps, and sinks as `sinks.NAME`, that go on without their state.
    #[serde(default)]
    pub drop_state: Vec<String>,
    /// Keeps all state, and lets time start over.
    #[serde(default)]
    pub reset_watermarks: bool,
    /// Goes on although a sink has published results that will be made again.
    #[serde(default)]
    pub allow_repeats: bool,
    /// Deletes all state and starts over. Posts that have not been handled stay.
    #[serde(default)]
    pub fresh: bool,
    /// Starts from this savepoint: `NAME`, or `JOB:NAME` for that of another job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Starts from the savepoint that was uploaded under this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_upload: Option<Name>,
    /// A duration such as `5m`. If the version fails within it, or its share of bad records jumps, the job goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Starting,
    Running,
    /// It has failed, and the host will try again.
    Restarting,
    Draining,
    Stopped,
    /// Its input has ended, or it was drained.
    Finished,
    /// The host has given up.
    Failed,
}

impl JobState {
    /// Whether it reads nothing, though it takes posts.
    pub fn is_halted(self) -> bool {
        matches!(self, Self::Stopped | Self::Failed | Self::Restarting)
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobList {
    pub jobs: Vec<JobSummary>,
}

/// Counters run from the job's first version, and count each record once.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobSummary {
    pub name: Name,
    pub state: JobState,
    /// It rises with each deploy and each rollback.
    pub version: u64,
    pub read: u64,
    pub written: u64,
    pub late: u64,
    pub bad: u64,
    /// Over the last few seconds.
    #[serde(default)]
    pub read_per_second: f64,
    /// For a job that takes posts, while it is stopped, failed or restarting.
    pub waiting: Option<WaitingPosts>,
    /// Those of its diagnosis. A healthy job has none.
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// Why it last failed, since it was last deployed or started.
    pub error: Option<String>,
}

/// Posts that have been accepted, and that the job will read when it goes on.
#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct WaitingPosts {
    pub posts: u64,
    pub records: u64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    #[serde(flatten)]
    pub summary: JobSummary,
    pub tenant: Name,
    pub deployed_at: String,
    /// `admin`, or the id of a token.
    pub deployed_by: String,
    /// For each component, its SHA-256.
    pub components: BTreeMap<String, String>,
    /// For the administrator's own jobs: what their paths are relative to.
    pub folder: Option<String>,
    pub workers: usize,
    /// After failures, since it was last deployed or started.
    pub restarts: u32,
    /// What its state would take in memory, wherever it is.
    pub state_bytes: u64,
    /// While it runs.
    #[serde(default)]
    pub storage: Option<Storage>,
    /// Posts that have been accepted and not yet read.
    pub backlog_bytes: u64,
    /// When the newest checkpoint was taken.
    pub checkpoint_at: Option<String>,
    #[serde(default)]
    pub trial: Option<TrialStatus>,
    pub steps: Vec<StepStatus>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shadow: Option<ShadowStatus>,
    #[serde(default)]
    pub diagnosis: Diagnosis,
    /// In the answer to a command: what else it did, or left undone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// What the removal of a job has left undone.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Removal {
    pub notes: Vec<String>,
}

/// Where a running job's state is.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Storage {
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// The share of records and timers in this run that did not have to read their key from a file.
    pub hit_rate: Option<f64>,
    /// The last that this run has taken.
    pub checkpoint: Option<CheckpointCost>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CheckpointCost {
    /// With the files that it shares with earlier ones.
    pub bytes: u64,
    pub written_bytes: u64,
    /// From its cut until it was stored.
    pub seconds: f64,
    /// The part of that in which records waited.
    pub pause_seconds: f64,
}

impl Storage {
    pub(crate) fn of(run: &plimsoll_runtime::Snapshot) -> Self {
        let storage = run.storage();
        Self {
            memory_bytes: storage.memory_bytes,
            disk_bytes: storage.disk_bytes,
            hit_rate: storage.hit_rate(),
            checkpoint: run.checkpoint.map(|last| CheckpointCost {
                bytes: last.bytes,
                written_bytes: last.written_bytes,
                seconds: last.time.as_secs_f64(),
                pause_seconds: last.pause.as_secs_f64(),
            }),
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StepStatus {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub taken: u64,
    pub emitted: u64,
    pub late: u64,
    pub bad: u64,
    /// Milliseconds since 1970. For a `timestamps` step, the lowest of its partitions'.
    pub watermark: Option<i64>,
}

/// All of a post's records are on disk.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    pub accepted: u32,
    /// An earlier post had the same `Idempotency-Key`, so they were not added again.
    pub repeated: bool,
}

/// About a mebibyte of results, or of a log.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Entries {
    pub entries: Vec<Entry>,
    /// The `after` of the next request.
    pub next: String,
    /// The cursor of the newest entry when this request was answered. As text, cursors sort by age.
    pub end: String,
    /// The job has finished, and there is nothing after `next`.
    pub finished: bool,
    /// Whether a job that does not run has made further results, which only `uncommitted` gives.
    #[serde(default)]
    pub withheld: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub cursor: String,
    /// A result; or in a log, `{"time": ..., "text": ...}`.
    #[schema(value_type = Value)]
    pub record: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct LogLine {
    pub time: String,
    pub text: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct StoredComponent {
    pub sha256: String,
    pub bytes: u64,
}
