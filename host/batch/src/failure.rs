//! Why a record or timer was not handled.

/// Either way it has had no effects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The step's `on_error` decides whether the job goes on.
    Bad(String),
    /// The job cannot go on.
    Fatal(String),
}

impl Failure {
    pub fn no_timestamp() -> Self {
        Self::Bad(
            "the record has no timestamp, which event time needs; \
             what a processing-time timer or a global window emits has none"
                .into(),
        )
    }

    pub fn into_cause(self) -> String {
        let (Self::Bad(cause) | Self::Fatal(cause)) = self;
        cause
    }
}

pub fn bad<T>(cause: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Bad(cause.into()))
}
