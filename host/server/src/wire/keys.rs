//! What a step holds for one key.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::Name;

/// Times are in RFC 3339.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyState {
    pub job: Name,
    pub step: String,
    #[serde(rename = "type")]
    pub type_name: String,
    #[schema(value_type = Value)]
    pub key: Box<RawValue>,
    /// Whether the step holds anything for the key.
    pub found: bool,
    /// `false` if it comes from the newest checkpoint.
    pub live: bool,
    /// When that checkpoint was taken.
    pub checkpoint_at: Option<String>,
    /// The step's. It is `final` once the input has ended.
    pub watermark: Option<String>,
    /// A guest's state, by name.
    #[schema(value_type = Object)]
    pub state: BTreeMap<String, Box<RawValue>>,
    pub windows: Vec<OpenWindow>,
    pub timers: Vec<KeyTimer>,
    /// Those that the step keeps, or that wait for the watermark.
    pub records: Vec<KeptRecord>,
    /// For SQL's `GROUP BY` and `OVER`: their aggregates' present values.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub result: Option<Box<RawValue>>,
    /// The aggregates that `result` leaves out, as only a guest could work out their values, or as they have overflowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_shown: Vec<String>,
    /// How many rows SQL has counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    /// The times of the records that a `dedupe` step has passed, or of the last row that a sort has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<String>,
    /// A count window fires after this many more records.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fires_after: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<String>,
    /// Whether the key holds more than is shown.
    pub truncated: bool,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct OpenWindow {
    /// Count windows and global windows have no bounds.
    pub start: Option<String>,
    pub end: Option<String>,
    /// What its aggregates would give now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub result: Option<Box<RawValue>>,
    /// The aggregates that `result` leaves out, as only a guest could work out their values, or as they have overflowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_shown: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<i64>,
    /// An aggregate function's, one for each pane.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<Value>)]
    pub accumulators: Vec<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<KeptRecord>,
    /// These two are a trigger function's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = Object)]
    pub state: BTreeMap<String, Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timers: Vec<KeyTimer>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeyTimer {
    /// `event` or `processing`.
    pub domain: String,
    pub time: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct KeptRecord {
    /// In a join, `left` or `right`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    /// In SQL's own steps, only the columns that later steps read.
    #[schema(value_type = Value)]
    pub record: Box<RawValue>,
}
