//! Why state cannot be read or written, and how that reaches the driver.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

#[derive(Clone, Debug, thiserror::Error)]
pub enum StateError {
    #[error("{file} is damaged: its checksum does not match\n  {remedy}")]
    Damaged { file: String, remedy: &'static str },
    /// In the words of the [`Disk`](crate::Disk).
    #[error("{0}")]
    Disk(String),
    /// The bytes are whole, and do not hold what the step's state looks like.
    #[error("it does not have the form of this step's state")]
    Unreadable,
    #[error("one key's state takes more than 4 GiB in one piece")]
    TooLarge,
}

pub type Result<T> = std::result::Result<T, StateError>;

impl From<postcard::Error> for StateError {
    fn from(_: postcard::Error) -> Self {
        Self::Unreadable
    }
}

impl StateError {
    /// Unwinds to the nearest [`catch`](Self::catch), without the panic hook.
    ///
    /// Any look at a key or an item may read the disk, and no operator could do anything about a failure but
    /// stop. Unwinding keeps a check out of every access, and nothing is ever worked out from state that is missing.
    #[cold]
    pub(crate) fn raise(self) -> ! {
        resume_unwind(Box::new(self))
    }

    /// Runs code that uses state. After an error, the keys that it was changing must not be used again.
    pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work))
            .map_err(|payload| *payload.downcast().unwrap_or_else(|other| resume_unwind(other)))
    }
}

#[inline]
pub(crate) fn or_raise<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| error.raise())
}
