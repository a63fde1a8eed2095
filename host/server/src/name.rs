//! The names of jobs and tenants, which become those of folders.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const LONGEST: usize = 64;

/// Up to 64 ASCII letters, digits, `_`, `-` and `.`. It starts with neither of the last two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$")]
pub struct Name(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` cannot be a name: use up to {LONGEST} ASCII letters, digits, `_`, `-` and `.`, and start with neither of the last two"
)]
pub struct InvalidName(String);

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        let is_allowed = |each: char| each.is_ascii_alphanumeric() || "_-.".contains(each);
        if (1..=LONGEST).contains(&text.len())
            && text.chars().all(is_allowed)
            && !text.starts_with(['-', '.'])
        {
            return Ok(Self(text));
        }
        Err(InvalidName(plimsoll_json::excerpt(text.as_bytes())))
    }
}

impl std::str::FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        text.to_owned().try_into()
    }
}

impl Name {
    /// The tenant that has the administrator's own jobs.
    pub(crate) fn admin() -> Self {
        Self("admin".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
