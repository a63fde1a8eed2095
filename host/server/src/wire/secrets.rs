//! All that is told of a tenant's secrets.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Name;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SecretList {
    pub secrets: Vec<SecretInfo>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SecretInfo {
    pub name: String,
    pub set_at: String,
    /// `admin`, or the id of a token.
    pub set_by: String,
    /// The jobs whose present versions name it.
    pub used_by: Vec<Name>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SecretChange {
    pub name: Name,
    /// Those that use the secret.
    pub jobs: Vec<SecretUptake>,
}

/// What a new value has done to one job.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SecretUptake {
    pub job: Name,
    pub outcome: Uptake,
    /// Why it was refused.
    pub error: Option<String>,
}

/// `swapped`: the job runs with the new value. `at_next_start`: it was not running. `refused`: it runs on with the old value.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Uptake {
    Swapped,
    AtNextStart,
    Refused,
}
