use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Guest, Result};

/// Computes one value from others, for a SQL expression.
pub trait Scalar: Guest {
    /// A tuple, such as `(String, f64)`, `(f64,)` or `()`, a struct whose fields are in their order,
    /// or a `Vec` for any number of them. For NULL, take an `Option`.
    type Arguments: DeserializeOwned;
    /// Written as JSON, so `None` is NULL. NaN and infinity are errors.
    type Output: Serialize;

    /// An error makes the row a bad record.
    fn evaluate(&self, arguments: Self::Arguments) -> Result<Self::Output>;
}
