//! Trying a version first: shadows, their differences, and dry runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::Name;

/// A version that runs beside the live one, on the same records, and writes nowhere.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ShadowStatus {
    /// Tells it from the job's earlier shadows.
    pub id: u64,
    pub state: ShadowState,
    pub deployed_at: String,
    pub deployed_by: String,
    /// For each component, its SHA-256.
    pub components: BTreeMap<String, String>,
    /// Of the live job's records and results, those that a checkpoint has passed and the shadow has not.
    pub backlog_bytes: u64,
    /// Why it has failed.
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShadowState {
    Running,
    Failed,
}

/// How a shadow's results differ from the live version's, up to the point that both have reached.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct JobDiff {
    pub name: Name,
    /// The live one.
    pub version: u64,
    pub shadow: ShadowStatus,
    /// When the live job read the last records that were compared.
    pub as_of: Option<String>,
    pub sinks: BTreeMap<String, SinkDiff>,
    /// By outputs such as `stats.errors` and `stats.late`, for those that have had records.
    pub set_aside: BTreeMap<String, SetAsideDiff>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SinkDiff {
    pub same: u64,
    /// Both versions have a result for that record, or for that key and window, and the two differ.
    pub changed: u64,
    pub only_old: u64,
    pub only_new: u64,
    /// Results of windows that one version has closed, and the other has not yet.
    pub waiting: u64,
    /// In how many of the changed results each field differs, for up to 100 fields.
    pub fields: BTreeMap<String, u64>,
    /// The first five of each kind of difference.
    pub examples: Vec<Example>,
}

/// A result that is no JSON, or is longer than 16 KiB, is given as text.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Example {
    #[schema(value_type = Value)]
    pub old: Option<Box<RawValue>>,
    #[schema(value_type = Value)]
    pub new: Option<Box<RawValue>>,
    pub fields: Vec<FieldDifference>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FieldDifference {
    /// With dots between the names of nested fields. It is empty for a result that is no object.
    pub field: String,
    /// The values as JSON text. Each is null if that version's result lacks the field.
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SetAsideDiff {
    pub old: u64,
    pub new: u64,
    /// The shadow's first.
    #[schema(value_type = Value)]
    pub example: Option<Box<RawValue>>,
}

/// What a deploy would do.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DryRun {
    pub name: Name,
    /// The number that the version would get.
    pub version: u64,
    /// Steps that go on with their state, sources that go on where they are, and sinks, as `sinks.NAME`, that go on writing.
    pub kept: Vec<String>,
    /// Steps whose state would be gone, and sinks that would start over or be gone.
    pub dropped: Vec<String>,
    /// Sources that would be read again, from their start or from a savepoint.
    pub read_again: Vec<String>,
    /// What would start with nothing.
    pub added: Vec<String>,
    /// For each step that has keys, how many its last checkpoint has.
    pub keys: BTreeMap<String, u64>,
    pub notes: Vec<String>,
}
