use std::io::Write;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::{HeaderMap, Method, StatusCode, Version, request, response};

use crate::buffer::Body;

/// Ends a chunked body.
pub const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// How a request names what it wants (RFC 9112, section 3.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestTarget {
    /// The path and query, for a server.
    Origin,
    /// The whole URL, for a proxy.
    Absolute,
    /// The host and port, for `CONNECT`.
    Authority,
}

/// Appends the head of a request whose body has `length` bytes. `Host` comes from the URI, unless it is set.
pub fn encode_request_head(out: &mut Vec<u8>, head: &request::Parts, target: RequestTarget, length: usize) {
    let uri = &head.uri;
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    push(out, [head.method.as_str(), " "]);
    if target == RequestTarget::Absolute {
        push(out, [uri.scheme_str().unwrap_or("http"), "://"]);
    }
    if target != RequestTarget::Origin {
        push(out, [authority]);
    }
    if target != RequestTarget::Authority {
        push(out, [uri.path()]);
        if let Some(query) = uri.query() {
            push(out, ["?", query]);
        }
    }
    push(out, [" HTTP/1.1\r\n"]);
    if !head.headers.contains_key(HOST) {
        push(out, ["host: ", authority, "\r\n"]);
    }
    push_headers(out, &head.headers);
    if length > 0 || head.method == Method::POST {
        push_length(out, length);
    }
    push(out, ["\r\n"]);
}

/// Appends the head of a response whose body has `length` bytes, or else comes in chunks. HTTP/1.0 has
/// no chunks, so there the body ends with the connection.
pub fn encode_response_head(out: &mut Vec<u8>, head: &response::Parts, length: Option<usize>) {
    let status = head.status;
    push(out, ["HTTP/1.1 ", status.as_str(), " ", status.canonical_reason().unwrap_or_default(), "\r\n"]);
    push_headers(out, &head.headers);
    match length {
        _ if status.is_informational() => {}
        _ if matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) => {}
        Some(length) => push_length(out, length),
        None if head.version == Version::HTTP_10 => {}
        None => push(out, ["transfer-encoding: chunked\r\n"]),
    }
    push(out, ["\r\n"]);
}

/// Appends the size line of one chunk, and returns what must follow it, without copying `data`. Empty data
/// gives nothing, since an empty chunk would end the body.
pub fn encode_chunk(out: &mut Vec<u8>, data: Bytes) -> Body {
    if data.is_empty() {
        return Body::default();
    }
    write!(out, "{:x}\r\n", data.len()).expect("writing to memory cannot fail");
    Body::wrap(data, Bytes::from_static(b"\r\n"), Bytes::new())
}

/// Framing is left out: it must come from the body, or the peer would read the next message wrongly.
fn push_headers(out: &mut Vec<u8>, headers: &HeaderMap) {
    for (name, value) in
        headers.iter().filter(|(name, _)| **name != CONTENT_LENGTH && **name != TRANSFER_ENCODING)
    {
        push(out, [name.as_str(), ": "]);
        out.extend_from_slice(value.as_bytes());
        push(out, ["\r\n"]);
    }
}

fn push_length(out: &mut Vec<u8>, length: usize) {
    push(out, ["content-length: ", itoa::Buffer::new().format(length), "\r\n"]);
}

#[inline(always)]
fn push<const N: usize>(out: &mut Vec<u8>, parts: [&str; N]) {
    for part in parts {
        out.extend_from_slice(part.as_bytes());
    }
}
