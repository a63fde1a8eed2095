//! Why a request was not carried out.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use plimsoll_plan::Problem;
use plimsoll_shares::Exceeded;

use crate::wire::Failure;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) struct Error {
    pub status: StatusCode,
    pub failure: Box<Failure>,
}

impl Error {
    pub fn new(status: StatusCode, cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        let failure = Failure { cause: cause.into(), remedy: remedy.into(), ..Failure::default() };
        Self { status, failure: Box::new(failure) }
    }

    pub fn malformed(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause, "see /v1/openapi.json")
    }

    pub fn missing(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause, remedy)
    }

    /// The request does not fit the present state of the job or the tenant.
    pub fn conflict(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, cause, remedy)
    }

    /// The request is well formed, but fails a check.
    pub fn refused(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, cause, remedy)
    }

    pub fn busy(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, cause, "try again in a moment")
    }

    pub fn closing() -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the host is shutting down",
            "try again when it is back",
        )
    }

    pub fn disk(error: impl std::fmt::Display) -> Self {
        let cause = format!("the host cannot use its data folder: {error:#}");
        Self::new(
            StatusCode::INSUFFICIENT_STORAGE,
            cause,
            "ask the administrator to check its disk",
        )
    }

    pub fn bug() -> Self {
        let cause = "the request met a bug in Plimsoll";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause, "the host's standard error says more")
    }

    /// Adds to its remedy.
    pub fn and(mut self, more: &str) -> Self {
        self.failure.remedy += &format!("; {more}");
        self.failure
            .detail
            .iter_mut()
            .for_each(|detail| *detail = format!("{}\n  {more}", detail.trim_end()));
        self
    }

    /// The error as text, for a log or a status.
    pub fn in_words(&self) -> String {
        let Failure { cause, remedy, detail, .. } = &*self.failure;
        detail
            .as_ref()
            .map(|detail| detail.trim_start_matches("error: ").into())
            .unwrap_or_else(|| format!("{cause}\n  {remedy}"))
    }
}

impl From<Problem> for Error {
    fn from(Problem { cause, remedy }: Problem) -> Self {
        Self::refused(cause, remedy)
    }
}

/// A quota that is used up gives 507, as a full disk does.
impl From<Exceeded> for Error {
    fn from(exceeded: Exceeded) -> Self {
        Self::new(StatusCode::INSUFFICIENT_STORAGE, exceeded.to_string(), Exceeded::REMEDY)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.failure)).into_response();
        let (name, value) = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, "1")
            }
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}
