//! The API's JSON. These comments are the OpenAPI document's descriptions.

mod jobs;
mod tenants;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::jobs::*;
pub use self::tenants::*;

/// The body of every error.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub cause: String,
    pub remedy: String,
    /// A job file's faults, each under its line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The same faults one by one, up to 50.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<JobFault>,
    /// The first bad line of a post, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

/// One fault of a job file.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobFault {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
    pub remedy: String,
    /// The fault under its line, as `plimsoll check` shows it.
    pub detail: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
}
