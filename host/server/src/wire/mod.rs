//! The API's JSON. These comments are the OpenAPI document's descriptions.

mod jobs;
mod keys;
mod library;
mod savepoints;
mod secrets;
mod shadows;
mod tenants;
mod usage;

use plimsoll_plan::{Fault, Problem};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::jobs::*;
pub use self::keys::*;
pub use self::library::*;
pub use self::savepoints::*;
pub use self::secrets::*;
pub use self::shadows::*;
pub use self::tenants::*;
pub use self::usage::*;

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
    /// Its line in three parts, each cut to length: before the fault, the fault itself, and after it.
    pub excerpt: [String; 3],
}

impl JobFault {
    pub(crate) fn new(Fault { span, problem }: &Fault, text: &str) -> Self {
        const MOST_BYTES: usize = 100;
        let (before, rest) = text.split_at(text.floor_char_boundary(span.start));
        let rest = rest.lines().next().unwrap_or_default();
        let (own, after) = rest.split_at(rest.ceil_char_boundary(span.len()));
        let lead = before.rsplit('\n').next().unwrap_or_default();
        let cut = |part: &str| if part.len() > MOST_BYTES { "…" } else { "" };
        let start =
            |part: &str| [&part[..part.floor_char_boundary(MOST_BYTES)], cut(part)].concat();
        let end = &lead[lead.ceil_char_boundary(lead.len().saturating_sub(MOST_BYTES))..];
        let Problem { cause, remedy } = problem.clone();
        Self {
            line: before.matches('\n').count() + 1,
            cause,
            remedy,
            excerpt: [[cut(lead), end].concat(), start(own), start(after)],
        }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
}
