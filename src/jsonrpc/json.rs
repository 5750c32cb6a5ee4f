use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::scan::Scanner;
use super::{MAX_DEPTH, SyntaxError};
use crate::buffer::Recycled;
use crate::text::Printable;

/// The text of one JSON value, checked but not decoded.
///
/// It is cheap to clone, and passes through `serde_json` unchanged, so no number loses a digit. Two values
/// are equal if their text is.
///
/// ```
/// # use mcp_sansio::jsonrpc::Json;
/// let json: Json = "[0.1000000000000000055, 2]".parse()?;
/// assert_eq!(serde_json::to_string(&json)?, "[0.1000000000000000055, 2]");
/// assert_eq!(json.decode::<Vec<f64>>()?, [0.1, 2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Json(pub(super) Bytes);

impl Json {
    /// Checks that `text` is one JSON value, nested no deeper than [`MAX_DEPTH`].
    pub fn parse(text: impl Into<Bytes>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let mut scanner = Scanner::new(&text, MAX_DEPTH)?;
        let span = scanner.value()?;
        scanner.finish()?;
        Ok(Self(text.slice(span.range())))
    }

    /// Encodes a value.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        let mut text = Recycled::with_capacity(128);
        serde_json::to_writer(&mut text, value).map(|()| Self(text.into()))
    }

    /// An array of these values.
    pub fn array<'a>(elements: impl IntoIterator<Item = &'a Json>) -> Self {
        let mut text = Recycled::default();
        for element in elements {
            text.push(if text.is_empty() { b"[" } else { b"," });
            text.push(&element.0);
        }
        text.push(if text.is_empty() { b"[]" } else { b"]" });
        Self(text.into())
    }

    /// Decodes the value. Half of a surrogate pair becomes U+FFFD: JavaScript sends one whenever it cuts a
    /// string in the middle of an emoji, and a Rust string cannot hold it.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        let text = self.as_str();
        serde_json::from_str(text).or_else(|error| match without_lone_surrogates(text) {
            Cow::Owned(mended) => serde_json::from_str(&mended),
            Cow::Borrowed(_) => Err(error),
        })
    }

    /// The text.
    pub fn as_str(&self) -> &str {
        simdutf8::basic::from_utf8(&self.0).expect("checked when it was made")
    }

    /// The text, as bytes.
    pub fn as_bytes(&self) -> &Bytes {
        &self.0
    }

    /// Whether the value is `null`.
    pub fn is_null(&self) -> bool {
        self.0 == "null"
    }

    /// The content of a string, or `None` for any other kind of value.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        unquote(&self.0)
    }

    /// The elements of an array, or `None` for any other kind of value.
    pub fn elements(&self) -> Option<Vec<Json>> {
        let mut elements = Vec::new();
        let element = |scanner: &mut Scanner<'_>| {
            scanner.value().map(|span| elements.push(Self(self.0.slice(span.range()))))
        };
        Scanner::new(&self.0, u8::MAX).ok()?.array(element).ok()?;
        Some(elements)
    }
}

/// The content of a checked JSON string.
pub(super) fn unquote(quoted: &[u8]) -> Option<Cow<'_, str>> {
    let inner = quoted.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    if inner.contains(&b'\\') {
        serde_json::from_str(&without_lone_surrogates(str::from_utf8(quoted).ok()?)).ok().map(Cow::Owned)
    } else {
        str::from_utf8(inner).ok().map(Cow::Borrowed)
    }
}

fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut at) = (Cow::Borrowed(text), 0);
    while let Some(offset) = text.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                mended.to_mut().replace_range(at + 2..at + 6, "fffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

/// The empty object.
impl Default for Json {
    fn default() -> Self {
        Self(Bytes::from_static(b"{}"))
    }
}

impl FromStr for Json {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Self::parse(text.to_owned())
    }
}

impl From<u64> for Json {
    fn from(number: u64) -> Self {
        Self(Bytes::copy_from_slice(itoa::Buffer::new().format(number).as_bytes()))
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self(value.to_string().into())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", Printable(self.as_str()))
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(self.as_str()).map_err(serde::ser::Error::custom)?;
        raw.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(text.into_string().into()))
    }
}
