use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use serde::de::{self, DeserializeOwned};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::decode::{CHECKED_TEXT, Decoder};
use super::scan::Scanner;
use super::serialize::serialize;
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
        Self::parse_to_depth(text.into(), MAX_DEPTH)
    }

    pub(crate) fn parse_to_depth(text: Bytes, max_depth: u8) -> Result<Self, SyntaxError> {
        let mut scanner = Scanner::new(&text, max_depth)?;
        let span = scanner.value()?;
        scanner.finish()?;
        Ok(Self(text.slice(span.range())))
    }

    /// Encodes a value.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        let mut text = Recycled::with_capacity(128);
        serialize(&mut text, value).map(|()| Self(text.into()))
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
        T::deserialize(&mut self.decoder())
    }

    pub(crate) fn decoder(&self) -> Decoder<'_> {
        Decoder::new(self.as_str())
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
        String::deserialize(&mut Decoder::new(simdutf8::basic::from_utf8(quoted).ok()?)).ok().map(Cow::Owned)
    } else {
        simdutf8::basic::from_utf8(inner).ok().map(Cow::Borrowed)
    }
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
        Self::encode(&value).expect("a value always encodes")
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
        // This is how a `RawValue` writes itself. Making one would check the text again.
        const RAW_VALUE: &str = "$serde_json::private::RawValue";
        let mut raw = serializer.serialize_struct(RAW_VALUE, 1)?;
        raw.serialize_field(RAW_VALUE, self.as_str())?;
        raw.end()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(CHECKED_TEXT, JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> de::Visitor<'de> for JsonVisitor {
    type Value = Json;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON value")
    }

    /// From [`Decoder`].
    fn visit_bytes<E>(self, checked: &[u8]) -> Result<Json, E> {
        Ok(Json(Bytes::copy_from_slice(checked)))
    }

    /// From `serde_json`.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Json, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Json(text.into_string().into()))
    }
}
