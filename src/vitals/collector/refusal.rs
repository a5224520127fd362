//! Why a beacon was not taken, as an HTTP answer.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The body is JSON, but no browser would report this.
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub(super) fn busy(message: &str) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, message)
    }

    pub(super) fn unavailable() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The collector cannot store beacons now. Its log says why.")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let passing = matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let retry = passing.then_some([(header::RETRY_AFTER, "10")]);
        (self.status, retry, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], self.message + "\n").into_response()
    }
}
