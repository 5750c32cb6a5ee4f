//! Stage 1: `GET /health`, open to all, since a load balancer has no credentials and sends any `Host`.

use bytes::Bytes;
use http::{Method, request};

use crate::buffer::Body;

pub(super) const PATH: &str = "/health";

pub(in crate::server) fn is_asked(head: &request::Parts) -> bool {
    matches!(head.method, Method::GET | Method::HEAD) && head.uri.path() == PATH
}

pub(in crate::server) fn answer() -> Body {
    Bytes::from_static(br#"{"status":"ok"}"#).into()
}
