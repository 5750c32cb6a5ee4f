//! What makes a request wrong, whoever is to answer it.

use std::borrow::Cow;

use serde_json::json;

use super::{Level, Version, meta};
use crate::jsonrpc::{Object, RpcError, code};

/// The version that a modern request's `_meta` names, which may be none of ours.
pub(crate) fn named_version(given: &Object) -> Result<Cow<'_, str>, RpcError> {
    given.text(meta::PROTOCOL_VERSION).ok_or_else(|| meta_needs(meta::PROTOCOL_VERSION, "a string"))
}

/// Checks the rest of that `_meta`, and returns the level of log messages that it wants.
pub(crate) fn check_meta(given: &Object) -> Result<Option<Level>, RpcError> {
    let capabilities = given.get(meta::CLIENT_CAPABILITIES).filter(|json| json.as_bytes().starts_with(b"{"));
    capabilities.ok_or_else(|| meta_needs(meta::CLIENT_CAPABILITIES, "an object"))?;
    let level = given.get(meta::LOG_LEVEL).map_or(Ok(None), |level| level.decode());
    level.map_err(|_| meta_needs(meta::LOG_LEVEL, "a log level if it is there"))
}

/// A legacy version is refused here, and not offered again.
pub(crate) fn modern_version(named: &str) -> Result<Version, RpcError> {
    match Version::parse(named) {
        Some(version) if version.is_modern() => Ok(version),
        _ => Err(unsupported(named)),
    }
}

pub(crate) fn unsupported(requested: &str) -> RpcError {
    let supported =
        Vec::from_iter(Version::ALL.map(Version::as_str).into_iter().filter(|&it| it != requested));
    let data = Some(json!({ "supported": supported, "requested": requested }).into());
    RpcError { data, ..RpcError::new(code::UNSUPPORTED_VERSION, "Unsupported protocol version") }
}

pub(crate) fn unknown_method() -> RpcError {
    RpcError::new(code::METHOD_NOT_FOUND, "Method not found")
}

/// The parameter of `logging/setLevel`.
pub(crate) fn level_to_set(params: &Object) -> Result<Level, RpcError> {
    let level = params.get("level").and_then(|level| level.decode().ok());
    level.ok_or_else(|| RpcError::new(code::INVALID_PARAMS, "level is no log level"))
}

/// The parameter of `resources/subscribe` and `resources/unsubscribe`.
pub(crate) fn subscribed_uri(params: &Object) -> Result<Cow<'_, str>, RpcError> {
    params.text("uri").ok_or_else(|| RpcError::new(code::INVALID_PARAMS, "uri must be a string"))
}

fn meta_needs(key: &str, kind: &str) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, format!("_meta needs {key:?}, as {kind}"))
}
