//! Why a stage stops a request.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderName, HeaderValue, StatusCode};

use crate::jsonrpc::{Id, RpcError, code};

/// Goes out as its status, with a JSON-RPC error as the body.
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub error: RpcError,
    pub id: Option<Id>,
    pub header: Option<(HeaderName, HeaderValue)>,
}

/// What each stage returns.
pub(super) type Checked<T = ()> = Result<T, Box<Refusal>>;

impl Refusal {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Box<Self> {
        let code = if status.is_server_error() { code::INTERNAL_ERROR } else { code::INVALID_REQUEST };
        Box::new(Self { status, error: RpcError::new(code, message), id: None, header: None })
    }

    pub(super) fn bad_request(code: i64, message: impl Into<String>) -> Box<Self> {
        Self::of(RpcError::new(code, message))
    }

    pub(super) fn of(error: RpcError) -> Box<Self> {
        Box::new(Self { status: StatusCode::BAD_REQUEST, error, id: None, header: None })
    }

    pub(super) fn invalid(message: impl Into<String>) -> Box<Self> {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Box<Self> {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message).retry_after(Duration::from_secs(1))
    }

    pub(super) fn no_session() -> Box<Self> {
        Self::new(StatusCode::NOT_FOUND, "Session not found: start a new one with initialize")
    }

    pub(super) fn with(mut self: Box<Self>, name: HeaderName, value: HeaderValue) -> Box<Self> {
        self.header = Some((name, value));
        self
    }

    /// Rounds up, so that a client that waits as told gets in.
    pub(super) fn retry_after(self: Box<Self>, wait: Duration) -> Box<Self> {
        self.with(RETRY_AFTER, wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into()).max(1).into())
    }

    pub(super) fn about(mut self: Box<Self>, id: Option<&Id>) -> Box<Self> {
        self.id = id.cloned();
        self
    }
}
