//! The library of components.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Name;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LibraryList {
    pub components: Vec<LibraryEntry>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LibraryEntry {
    pub name: String,
    pub version: String,
    /// The tenant itself, or `admin`.
    pub owner: Name,
    pub sha256: String,
    pub bytes: u64,
    /// Of the functions in it, such as `process`.
    pub kinds: Vec<String>,
    pub published_at: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Published {
    #[serde(flatten)]
    pub entry: LibraryEntry,
    /// That version had these bytes already.
    pub repeated: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}
