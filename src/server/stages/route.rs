//! Stage 4: paths and verbs.

use http::header::ALLOW;
use http::uri::PathAndQuery;
use http::{HeaderValue, Method, StatusCode, Uri, request};

use super::health;
use crate::server::refusal::{Checked, Refusal};
use crate::server::{ServerConfig, SettingError};

/// The query parameter that names an HTTP+SSE session.
pub(in crate::server) const SESSION_PARAMETER: &str = "sessionId=";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::server) enum Route {
    Post,
    Get,
    Delete,
    /// The GET that opens an HTTP+SSE session.
    SseStream,
    /// A POST to the endpoint of one.
    SsePost,
    /// A line on stdio, or the changes that go out on it.
    Pipe,
}

/// Without a trailing slash.
pub(in crate::server) struct Paths {
    streamable: String,
    sse: Option<String>,
}

impl Paths {
    pub(in crate::server) fn new(config: &ServerConfig) -> Result<Self, SettingError> {
        let streamable = checked("path", &config.path)?;
        let sse = config.sse_path.as_ref().map(|path| checked("sse_path", path)).transpose()?;
        if sse.as_ref() == Some(&streamable) {
            return Err(SettingError::new("sse_path", "it is the same as `path`"));
        }
        Ok(Self { streamable, sse })
    }

    pub(in crate::server) fn route(&self, head: &request::Parts, has_sessions: bool) -> Checked<Route> {
        let path = head.uri.path();
        let path = path.strip_suffix('/').unwrap_or(path);
        let allowed = match head.method {
            Method::POST if path == self.streamable => return Ok(Route::Post),
            _ if path == self.streamable && !has_sessions => "POST, OPTIONS",
            Method::GET if path == self.streamable => return Ok(Route::Get),
            Method::DELETE if path == self.streamable => return Ok(Route::Delete),
            _ if path == self.streamable => "GET, POST, DELETE, OPTIONS",
            _ if path == health::PATH && head.uri.path() == path => "GET, HEAD",
            _ if self.sse.as_deref() != Some(path) => {
                let message = format!("Not found: MCP is served at {}/", self.streamable);
                return Err(Refusal::new(StatusCode::NOT_FOUND, message));
            }
            Method::GET => return Ok(Route::SseStream),
            Method::POST if sessions_in(&head.uri).next().is_some() => return Ok(Route::SsePost),
            // This is what tells a client that tries POST first to fall back to HTTP+SSE.
            _ => "GET, OPTIONS",
        };
        Err(not_allowed(allowed))
    }
}

pub(super) fn not_allowed(allowed: &'static str) -> Box<Refusal> {
    let message = format!("Method not allowed: use {allowed}");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message).with(ALLOW, HeaderValue::from_static(allowed))
}

pub(in crate::server) fn sessions_in(uri: &Uri) -> impl Iterator<Item = &str> {
    uri.query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix(SESSION_PARAMETER))
}

fn checked(setting: &'static str, path: &str) -> Result<String, SettingError> {
    let is_path =
        path.starts_with('/') && path.parse::<PathAndQuery>().is_ok_and(|parsed| parsed.path() == path);
    match path.trim_end_matches('/') {
        _ if !is_path => Err(SettingError::new(setting, format!("{path:?} is no path, such as \"/mcp\""))),
        health::PATH => Err(SettingError::new(setting, "it is taken by the health check")),
        path => Ok(path.to_owned()),
    }
}
