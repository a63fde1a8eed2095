//! The error of building an expression.

/// Why an expression makes no sense, and what to write instead.
#[derive(Debug)]
pub struct Mismatch {
    pub cause: String,
    pub remedy: String,
}

pub(crate) fn mismatch<T>(
    cause: impl Into<String>,
    remedy: impl Into<String>,
) -> Result<T, Mismatch> {
    Err(Mismatch { cause: cause.into(), remedy: remedy.into() })
}
