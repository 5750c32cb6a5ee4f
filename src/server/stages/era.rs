//! Stage 8: which era a request belongs to, and whether it keeps that era's rules.

use http::{HeaderMap, HeaderName, HeaderValue};

use super::body::{Member, Posted};
use super::route::{Route, not_allowed};
use crate::jsonrpc::{Message, Object, Request, code};
use crate::protocol::header::{METHOD, NAME, PROTOCOL_VERSION, decode_value, encode_value};
use crate::protocol::{Level, Version, meta, method, request};
use crate::server::refusal::{Checked, Refusal};

/// The version that the request's header names, if it is one of ours.
pub(in crate::server) fn named_version(headers: &HeaderMap) -> Option<Version> {
    Version::parse(headers.get(PROTOCOL_VERSION)?.to_str().ok()?)
}

/// What an answer says that it speaks, until a later stage knows better.
pub(in crate::server) fn default_version(headers: &HeaderMap) -> HeaderValue {
    HeaderValue::from_static(named_version(headers).unwrap_or(Version::NEWEST_LEGACY).as_str())
}

/// GET and DELETE exist only in the legacy era.
pub(in crate::server) fn check_bodiless(headers: &HeaderMap, route: Route) -> Checked {
    match route {
        // A client that falls back to HTTP+SSE may still name the modern version that it tried first.
        Route::SseStream => check_legacy(headers),
        _ if named_version(headers).is_some_and(Version::is_modern) => Err(not_allowed("POST, OPTIONS")),
        _ => check_legacy(headers),
    }
}

pub(in crate::server) fn check(
    posted: &mut Posted,
    headers: &HeaderMap,
    route: Route,
    answered_as: &mut HeaderValue,
) -> Checked {
    let is_initialize = posted.initialize().is_some();
    let names_version = posted.members.iter().any(|member| member.meta.count(meta::PROTOCOL_VERSION) > 0);
    let seems_modern =
        names_version || !is_initialize && named_version(headers).is_some_and(Version::is_modern);
    // HTTP+SSE has no modern era. A client that probes for one there gives up at an HTTP error, but falls back
    // when its stream tells it that the method is unknown.
    posted.is_modern = seems_modern && route != Route::SsePost;
    let checked = match &posted.members[..] {
        _ if posted.is_batch && (posted.is_modern || is_initialize) => Err(no_batch()),
        _ if !posted.is_modern && is_initialize => Ok(None),
        _ if !posted.is_modern => check_legacy(headers).map(|()| None),
        [Member { message: Ok(Message::Request(request)), meta }] => {
            check_modern(request, meta, (route != Route::Pipe).then_some(headers), answered_as)
        }
        // This revision lays down nothing for the headers of a notification.
        _ => Ok(None),
    };
    posted.log_level = checked.map_err(|refusal| refusal.about(posted.id()))?;
    Ok(())
}

pub(super) fn no_batch() -> Box<Refusal> {
    Refusal::invalid("Batches exist only in protocol version 2025-03-26, and may not hold initialize")
}

fn check_legacy(headers: &HeaderMap) -> Checked {
    match headers.get(PROTOCOL_VERSION) {
        Some(named) if named_version(headers).is_none() => {
            Err(Refusal::of(request::unsupported(named.to_str().unwrap_or("?"))))
        }
        _ => Ok(()),
    }
}

/// Returns the level of log messages that the request wants.
fn check_modern(
    request: &Request,
    given: &Object,
    headers: Option<&HeaderMap>,
    answered_as: &mut HeaderValue,
) -> Checked<Option<Level>> {
    let named = request::named_version(given).map_err(Refusal::of)?;
    // A proxy would refuse an answer with an overlong header.
    if *answered_as != *named && named.len() <= 64 {
        *answered_as = encode_value(&named);
    }
    let level = request::check_meta(given).map_err(Refusal::of)?;
    headers.map_or(Ok(()), |headers| check_mirrors(request, &named, headers))?;
    request::modern_version(&named).map(|_| level).map_err(Refusal::of)
}

fn check_mirrors(request: &Request, version: &str, headers: &HeaderMap) -> Checked {
    mirrors(headers, &PROTOCOL_VERSION, |value| value == version)?;
    mirrors(headers, &METHOD, |value| value == &request.method)?;
    // Without the parameter there is nothing to mirror, and the handler will say what is missing.
    let name = method::name_parameter(&request.method).map(|key| request.params.text(key));
    if let Some(name) = name.filter(|name| name.is_some() || headers.contains_key(NAME)) {
        mirrors(headers, &NAME, |value| name.is_some() && decode_value(value) == name)?;
    }

    Ok(())
}

fn mirrors(headers: &HeaderMap, name: &HeaderName, agrees: impl FnOnce(&HeaderValue) -> bool) -> Checked {
    let problem = match headers.get(name).map(agrees) {
        Some(true) => return Ok(()),
        Some(false) => "does not match the body",
        None => "is missing",
    };
    Err(Refusal::bad_request(code::HEADER_MISMATCH, format!("Header mismatch: {name} {problem}")))
}
