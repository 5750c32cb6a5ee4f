//! MCP's HTTP headers, and the encoding of the values that they mirror.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};

/// The protocol version of a request.
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// The id of a legacy session.
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// Mirrors a modern request's method.
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
/// Mirrors the tool, prompt or resource that a modern request names.
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// Where a broken legacy stream resumes.
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// Begins the name of each header that mirrors an argument of a tool.
pub const PARAM_PREFIX: &str = "mcp-param-";

/// The `User-Agent` of every request that this library makes.
pub(crate) const AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

const OPEN: &str = "=?base64?";
const CLOSE: &str = "?=";

/// Makes a header value of any text, in Base64 if it would not arrive unchanged otherwise.
///
/// ```
/// # use mcp_sansio::protocol::header::encode_value;
/// assert_eq!(encode_value("eu-north"), "eu-north");
/// assert_eq!(encode_value("a\nb"), "=?base64?YQpi?=");
/// ```
pub fn encode_value(text: &str) -> HeaderValue {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii().len() == text.len()
        && !(text.starts_with(OPEN) && text.ends_with(CLOSE));
    let value = match is_plain {
        true => HeaderValue::from_str(text),
        false => HeaderValue::try_from(format!("{OPEN}{}{CLOSE}", BASE64_STANDARD.encode(text))),
    };
    value.expect("printable ASCII is a valid header value")
}

/// Undoes [`encode_value`]. `None` means that the value is not ASCII, or not the Base64 of UTF-8 it claims.
pub fn decode_value(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match text.strip_prefix(OPEN).and_then(|rest| rest.strip_suffix(CLOSE)) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

/// The `Content-Type` without its parameters. Compare it without regard to case.
pub fn media_type(headers: &HeaderMap) -> Option<&str> {
    let media_type = headers.get(CONTENT_TYPE)?.as_bytes().split(|byte| b";,".contains(byte)).next()?;
    str::from_utf8(media_type.trim_ascii()).ok().filter(|media_type| !media_type.is_empty())
}

/// The `Content-Length`, or 0 if there is none.
pub(crate) fn declared_length(headers: &HeaderMap) -> usize {
    let length = headers
        .get(http::header::CONTENT_LENGTH)
        .and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    length.unwrap_or(0).try_into().unwrap_or(usize::MAX)
}
