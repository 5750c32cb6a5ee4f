use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::Serialize;
use serde::ser::Error as _;
use smallvec::SmallVec;

use super::escape::quote;
use super::json::unquote;
use super::scan::{Scanner, Span};
use super::serialize::serialize;
use super::{Json, SyntaxError};
use crate::buffer::Recycled;

/// A JSON object whose members have been found but not decoded.
#[derive(Clone, Default)]
pub struct Object {
    json: Json,
    members: SmallVec<[Member; 4]>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    key: Span,
    value: Span,
}

impl Object {
    /// Starts a new object.
    pub fn builder() -> ObjectBuilder {
        let mut text = Recycled::with_capacity(256);
        text.push(b"{");
        ObjectBuilder { text, members: SmallVec::new() }
    }

    /// Encodes a value that is an object.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        Json::encode(value)?.try_into().map_err(serde_json::Error::custom)
    }

    /// Passes over the object that `scanner` has reached in `text`.
    pub(super) fn scan(scanner: &mut Scanner<'_>, text: &Bytes) -> Result<(Self, Span), SyntaxError> {
        let mut members = SmallVec::<[Member; 4]>::new();
        let span = scanner
            .object(|scanner, key| scanner.value().map(|value| members.push(Member { key, value })))?;
        let range = span.range();
        for Member { key, value } in &mut members {
            (*key, *value) = (key.within(range.start), value.within(range.start));
        }
        Ok((Self { json: Json(text.slice(range)), members }, span))
    }

    /// The member called `key`. Of several, the last counts, as in JavaScript.
    pub fn get(&self, key: &str) -> Option<Json> {
        self.find(key).map(|span| Json(self.json.0.slice(span.range())))
    }

    /// The member called `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(&self.json.0[self.find(key)?.range()])
    }

    /// The member called `key`, if it is an object.
    pub fn object(&self, key: &str) -> Option<Object> {
        self.get(key)?.try_into().ok()
    }

    /// The members in their order.
    pub fn iter(&self) -> impl Iterator<Item = (Cow<'_, str>, Json)> {
        let text = &self.json.0;
        self.members.iter().map(|Member { key, value }| {
            (unquote(&text[key.range()]).unwrap_or_default(), Json(text.slice(value.range())))
        })
    }

    /// Whether the member called `key` is `true`.
    pub fn is_true(&self, key: &str) -> bool {
        self.find(key).is_some_and(|span| &self.json.0[span.range()] == b"true")
    }

    /// Whether the member called `key` is the string `text`.
    pub fn says(&self, key: &str, text: &str) -> bool {
        self.find(key).is_some_and(|span| string_is(&self.json.0[span.range()], text))
    }

    /// How many members are called `key`.
    pub fn count(&self, key: &str) -> usize {
        self.members.iter().filter(|member| string_is(&self.json.0[member.key.range()], key)).count()
    }

    /// Whether there is no member.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// A copy to which more members can be added.
    pub fn to_builder(&self) -> ObjectBuilder {
        self.without(|_| false)
    }

    /// A copy that lacks the members whose keys `unwanted` picks, to which more can be added.
    pub fn without(&self, unwanted: impl Fn(&str) -> bool) -> ObjectBuilder {
        // This is compiled once, and not for each caller's closure.
        fn copy(object: &Object, unwanted: &dyn Fn(&str) -> bool) -> ObjectBuilder {
            let kept = object.iter().filter(|(key, _)| !unwanted(key));
            kept.fold(Object::builder(), |builder, (key, value)| builder.raw(&key, &value))
        }
        copy(self, &unwanted)
    }

    /// The object's text.
    pub fn as_json(&self) -> &Json {
        &self.json
    }

    /// A copy to keep. The object itself may be a slice of a much larger read, all of which it would keep alive.
    pub(crate) fn detached(&self) -> Self {
        Self { json: Json(Bytes::copy_from_slice(&self.json.0)), members: self.members.clone() }
    }

    fn find(&self, key: &str) -> Option<Span> {
        let found = self.members.iter().rfind(|member| string_is(&self.json.0[member.key.range()], key));
        found.map(|member| member.value)
    }
}

/// Whether a JSON value is the string `plain`.
#[inline]
pub(super) fn string_is(value: &[u8], plain: &str) -> bool {
    let [b'"', inner @ .., b'"'] = value else { return false };
    // Up to its first escape a string is spelt as it reads, so most differ at their first byte.
    match inner.iter().zip(plain.as_bytes()).find(|&(spelt, wanted)| spelt != wanted || *spelt == b'\\') {
        Some((b'\\', _)) => unquote(value).is_some_and(|text| text == plain),
        Some(_) => false,
        None => inner.len() == plain.len(),
    }
}

impl TryFrom<Json> for Object {
    type Error = SyntaxError;

    fn try_from(Json(text): Json) -> Result<Self, SyntaxError> {
        if !text.starts_with(b"{") {
            return Err(SyntaxError::NotAnObject);
        }
        Self::scan(&mut Scanner::new(&text, u8::MAX)?, &text).map(|(object, _)| object)
    }
}

impl From<Object> for Json {
    fn from(object: Object) -> Self {
        object.json
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Eq for Object {}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json.fmt(out)
    }
}

/// Writes an [`Object`] member by member, so that it needs no scan afterwards.
#[derive(Debug)]
#[must_use]
pub struct ObjectBuilder {
    text: Recycled,
    members: SmallVec<[Member; 4]>,
}

impl ObjectBuilder {
    /// Encodes and adds a member.
    pub fn member(mut self, key: &str, value: &(impl Serialize + ?Sized)) -> serde_json::Result<Self> {
        let key = self.key(key);
        serialize(&mut self.text, value)?;
        u32::try_from(self.text.len() + 1).map_err(|_| serde_json::Error::custom(SyntaxError::TooLong))?;
        Ok(self.end_member(key))
    }

    /// Adds a member that is a string.
    pub fn text(mut self, key: &str, value: &str) -> Self {
        let key = self.key(key);
        quote(&mut self.text, value);
        self.end_member(key)
    }

    /// Adds a member that is a string within fixed text. `before` and `after` must make it one JSON value.
    #[cfg(feature = "router")]
    pub(crate) fn text_within(mut self, key: &str, before: &str, value: &str, after: &str) -> Self {
        let key = self.key(key);
        self.text.push(before.as_bytes());
        quote(&mut self.text, value);
        self.text.push(after.as_bytes());
        self.end_member(key)
    }

    /// Adds a member that is already JSON.
    pub fn raw(mut self, key: &str, value: &Json) -> Self {
        let key = self.key(key);
        self.text.push(&value.0);
        self.end_member(key)
    }

    /// Closes the object.
    pub fn finish(mut self) -> Object {
        self.text.push(b"}");
        Object { json: Json(self.text.into()), members: self.members }
    }

    fn key(&mut self, key: &str) -> Span {
        if !self.members.is_empty() {
            self.text.push(b",");
        }
        let start = self.text.len();
        quote(&mut self.text, key);
        self.text.push(b":");
        Span::new(start..self.text.len() - 1)
    }

    fn end_member(mut self, key: Span) -> Self {
        self.members.push(Member { key, value: Span::new(key.range().end + 1..self.text.len()) });
        self
    }
}
