//! The built-in aggregates, as a plan and a checkpoint name them.

use plimsoll_batch::Failure;
use plimsoll_json::{self as json, Kind, Number, Value};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Min,
    Max,
    Avg,
    First,
    Last,
    Timing,
    Stddev,
    Percentile(Fraction),
    ApproxCountDistinct,
    List,
    /// From here on they are SQL's. This is a sum whose overflow cannot be taken for null.
    Total,
    /// These two take text as well as numbers.
    Least,
    Greatest,
    /// These two go by the order of the stream alone.
    FirstSeen,
    LastSeen,
}

/// From 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fraction(pub f64);

impl Eq for Fraction {}

impl Function {
    pub fn takes_numbers(self) -> bool {
        self.folds_numbers() || matches!(self, Self::Percentile(_))
    }

    /// Whether it takes numbers, and its accumulator does not grow.
    pub(super) fn folds_numbers(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max | Self::Avg | Self::Total | Self::Stddev)
    }
}

/// One output field of a window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    pub name: String,
    pub function: Function,
    pub field: Option<String>,
}

impl Aggregate {
    /// The number that its field's value counts as.
    pub(crate) fn number(&self, value: Value) -> Result<Number, Failure> {
        if value.kind() == Kind::Boolean {
            return Ok(Number::Integer((value.bytes() == b"true").into()));
        }
        value.number().ok_or_else(|| {
            let (name, field) = (&self.name, self.field.as_deref().unwrap_or_default());
            let found = json::excerpt(value.bytes());
            Failure::Bad(format!(
                "aggregate `{name}` needs a number in `{field}`, but found {found}"
            ))
        })
    }
}
