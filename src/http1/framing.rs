//! Where a body ends, and whether the connection outlives it (RFC 9112, sections 6.3 and 9.3).

use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, Version};

use super::Error;

/// How the end of a body is marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// After this many bytes.
    Length(u64),
    /// By an empty chunk.
    Chunked,
    /// By the end of the connection.
    Close,
}

/// The members of a header that is a comma-separated list, over all of its lines.
pub(super) fn list<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

/// The framing that the headers declare, if any. With both kinds declared it is `Chunked`, and
/// [`has_both_lengths`] tells.
pub(super) fn declared(headers: &HeaderMap, version: Version) -> Result<Option<Framing>, Error> {
    let mut codings = list(headers, &TRANSFER_ENCODING);
    if let Some(coding) = codings.next() {
        return match codings.next() {
            _ if version == Version::HTTP_10 => Err(Error::AmbiguousLength),
            None if coding.eq_ignore_ascii_case(b"chunked") => Ok(Some(Framing::Chunked)),
            _ => Err(Error::UnknownCoding),
        };
    }
    // Some proxies repeat the length. That is harmless while the copies agree.
    let mut lengths = list(headers, &CONTENT_LENGTH).map(decimal);
    match lengths.next() {
        None => Ok(None),
        Some(Some(length)) if lengths.all(|other| other == Some(length)) => Ok(Some(Framing::Length(length))),
        Some(_) => Err(Error::AmbiguousLength),
    }
}

pub(super) fn has_both_lengths(framing: Framing, headers: &HeaderMap) -> bool {
    framing == Framing::Chunked && headers.contains_key(CONTENT_LENGTH)
}

pub(super) fn keeps_alive(headers: &HeaderMap, version: Version) -> bool {
    let says = |option: &[u8]| list(headers, &CONNECTION).any(|member| member.eq_ignore_ascii_case(option));
    !says(b"close") && (version == Version::HTTP_11 || says(b"keep-alive"))
}

/// Digits only: `str::parse` would also take a sign.
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first().filter(|first| first.is_ascii_digit())?;
    str::from_utf8(digits).ok()?.parse().ok()
}
