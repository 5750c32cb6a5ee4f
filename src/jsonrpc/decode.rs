//! Gives checked JSON to `serde`.
//!
//! This exists to get strings, the bulk of large messages, to [`unescape`]. It walks the objects and arrays on the
//! way to them, and leaves numbers to `serde_json`. Types decode as they do there, except that a
//! struct variant must be an object.

use std::borrow::Cow;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{
    DeserializeSeed, Deserializer, Error as _, Expected, MapAccess, SeqAccess, Unexpected, Visitor,
};
use serde_json::de::StrRead;
use serde_json::{Error, Map, Number, Result, Value};

use super::SyntaxError;
use super::blocks::specials;
use super::scan::Scanner;
use super::unescape::unescape;

/// The name under which a [`Json`](super::Json) asks for the text of a value. It is given as bytes.
pub(super) const CHECKED_TEXT: &str = "$mcp_sansio::Json";

pub(crate) struct Decoder<'de> {
    rest: &'de str,
    depth_left: u8,
}

impl<'de> Decoder<'de> {
    pub(super) fn new(checked: &'de str) -> Self {
        Self { rest: checked, depth_left: u8::MAX }
    }

    /// Takes the next value just as it is written. Decoding a `Value` would take an object with one of `serde_json`'s
    /// private keys for what its string says, so a check of that would not be one of what a handler gets.
    pub(crate) fn tree(&mut self) -> Result<Value> {
        let (mut items, mut members, first) = (Vec::new(), Map::new(), self.peek());
        match first {
            b'[' | b'{' => self.open()?,
            b'"' => return Ok(self.take_string().into()),
            b'n' => return self.text().map(|_| Value::Null),
            b't' | b'f' => return self.text().map(|_| Value::Bool(first == b't')),
            _ => return self.number().map(Value::Number),
        }
        while !self.is_at_close() {
            match first {
                b'[' => items.push(self.tree()?),
                _ => drop(members.insert(self.take_string().into(), self.tree()?)),
            }
        }
        self.close().map(|()| if first == b'[' { items.into() } else { members.into() })
    }

    fn number(&mut self) -> Result<Number> {
        self.text()?.parse().map_err(without_place)
    }

    /// The first byte of the next value or closing bracket. The syntax is known to be right, so separators are
    /// skipped like white space.
    #[inline]
    fn peek(&mut self) -> u8 {
        loop {
            match self.rest.as_bytes().first() {
                Some(b',' | b':' | ..=b' ') => self.rest = &self.rest[1..],
                first => return first.copied().unwrap_or(b'}'),
            }
        }
    }

    /// Takes the text of the next value.
    fn text(&mut self) -> Result<&'de str> {
        self.peek();
        let span = Scanner::new(self.rest.as_bytes(), u8::MAX).and_then(|mut scanner| scanner.value());
        let text;
        (text, self.rest) = self.rest.split_at(span.map_err(Error::custom)?.range().end);
        Ok(text)
    }

    fn take_string(&mut self) -> Cow<'de, str> {
        let inner = self.rest.get(1..).unwrap_or_default();
        let near = inner.as_bytes().first_chunk().map(specials).filter(|&stops| stops != 0);
        let stop = near.map(|stops| stops.trailing_zeros() as usize);
        let stop = stop.or_else(|| memchr::memchr2(b'"', b'\\', inner.as_bytes())).unwrap_or(inner.len());
        let (plain, rest) = inner.split_at(stop);
        if let Some(rest) = rest.strip_prefix('"') {
            self.rest = rest;
            return plain.into();
        }
        let (content, end) = unescape(inner.as_bytes());
        self.rest = inner.get(end + 1..).unwrap_or_default();
        content.into()
    }

    #[inline]
    fn string<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.take_string() {
            Cow::Borrowed(borrowed) => visitor.visit_borrowed_str(borrowed),
            Cow::Owned(unescaped) => visitor.visit_string(unescaped),
        }
    }

    #[inline]
    fn array<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.open()?;
        visitor.visit_seq(&mut *self).and_then(|value| self.close().map(|()| value))
    }

    #[inline]
    fn object<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.open()?;
        visitor.visit_map(&mut *self).and_then(|value| self.close().map(|()| value))
    }

    fn skip<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.text().and_then(|_| visitor.visit_unit())
    }

    #[cold]
    fn mismatch(&mut self, expected: &dyn Expected) -> Error {
        let found = match self.peek() {
            b'"' => Unexpected::Str(&self.take_string()),
            b'[' => Unexpected::Seq,
            b'{' => Unexpected::Map,
            _ => Unexpected::Other(self.text().unwrap_or_default()),
        };
        Error::invalid_type(found, expected)
    }

    fn unit_variant<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        visitor.visit_enum(StrDeserializer::new(&self.take_string()))
    }

    fn variant<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.open()?;
        visitor
            .visit_enum(MapAccessDeserializer::new(&mut *self))
            .and_then(|value| self.close().map(|()| value))
    }

    /// Reads one item of an array or object, and ends up after it however `read` fares. A lenient type may swallow
    /// an error and go on, which must neither meet the same item again nor take its members for the parent's.
    #[inline]
    fn item<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (length, depth_left) = (self.rest.len(), self.depth_left);
        let value = read(self);
        if self.rest.len() == length || self.depth_left != depth_left {
            self.skip_rest_of_item(depth_left)?;
        }
        value
    }

    #[cold]
    fn skip_rest_of_item(&mut self, depth_left: u8) -> Result<()> {
        if self.depth_left == depth_left {
            self.text()?;
        }
        while self.depth_left < depth_left {
            if self.is_at_close() { self.close() } else { self.text().map(drop) }?;
        }
        Ok(())
    }

    #[inline]
    fn open(&mut self) -> Result<()> {
        self.depth_left =
            self.depth_left.checked_sub(1).ok_or_else(|| Error::custom(SyntaxError::TooDeep))?;
        self.rest = &self.rest[1..];
        Ok(())
    }

    #[inline]
    fn close(&mut self) -> Result<()> {
        if !self.is_at_close() {
            return Err(Error::custom("there are more items than expected"));
        }
        (self.rest, self.depth_left) = (self.rest.get(1..).unwrap_or_default(), self.depth_left + 1);
        Ok(())
    }

    #[inline]
    fn is_at_close(&mut self) -> bool {
        matches!(self.peek(), b']' | b'}')
    }
}

/// Has `serde_json` read all of one value.
#[inline]
fn delegate<'de, T>(
    text: &'de str,
    read: impl FnOnce(&mut serde_json::Deserializer<StrRead<'de>>) -> Result<T>,
) -> Result<T> {
    let mut inner = serde_json::Deserializer::from_str(text);
    read(&mut inner).and_then(|value| inner.end().map(|()| value)).map_err(without_place)
}

/// A place within one value would only mislead.
#[cold]
fn without_place(error: Error) -> Error {
    let text = error.to_string();
    Error::custom(text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem))
}

/// Defines methods that read a value with `$read` if it starts with `$first`, and refuse any other.
macro_rules! walked {
    ($($method:ident($($type:ty),*) { $($first:literal => $read:ident),+ })*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value> {
            match self.peek() {
                $($first => self.$read(visitor),)+
                _ => Err(self.mismatch(&visitor)),
            }
        }
    )*};
}

/// Defines methods that leave the value to `serde_json`.
macro_rules! delegated {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            delegate(self.text()?, |inner| inner.$method(visitor))
        }
    )*};
}

macro_rules! numbers_and_booleans {
    () => {
        delegated! {
            deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 deserialize_f32 deserialize_bool
            deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f64
        }
    };
}

type Names = &'static [&'static str];

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    walked! {
        deserialize_str() { b'"' => string }
        deserialize_string() { b'"' => string }
        deserialize_char() { b'"' => string }
        deserialize_identifier() { b'"' => string }
        deserialize_seq() { b'[' => array }
        deserialize_tuple(usize) { b'[' => array }
        deserialize_tuple_struct(&'static str, usize) { b'[' => array }
        deserialize_map() { b'{' => object }
        deserialize_struct(&'static str, Names) { b'[' => array, b'{' => object }
        deserialize_enum(&'static str, Names) { b'"' => unit_variant, b'{' => variant }
        deserialize_unit() { b'n' => skip }
        deserialize_unit_struct(&'static str) { b'n' => skip }
    }

    numbers_and_booleans!();
    delegated!(deserialize_bytes deserialize_byte_buf);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            b'"' => self.string(visitor),
            b'[' => self.array(visitor),
            b'{' => self.object(visitor),
            b'n' => self.skip(visitor),
            b't' | b'f' => visitor.visit_bool(self.text()? == "true"),
            _ => self.number()?.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() == b'n' {
            self.text().and_then(|_| visitor.visit_none())
        } else {
            visitor.visit_some(self)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match name {
            CHECKED_TEXT => visitor.visit_bytes(self.text()?.as_bytes()),
            // A `RawValue` asks in the same way.
            _ if name.starts_with('$') => {
                delegate(self.text()?, |inner| inner.deserialize_newtype_struct(name, visitor))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip(visitor)
    }
}

impl<'de> SeqAccess<'de> for Decoder<'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.is_at_close() { Ok(None) } else { self.item(|it| seed.deserialize(it).map(Some)) }
    }
}

impl<'de> MapAccess<'de> for Decoder<'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self.peek() {
            b'"' => self.item(|it| seed.deserialize(Key(it)).map(Some)),
            b'}' => Ok(None),
            _ => Err(Error::custom("the value of a member was not read")),
        }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.peek();
        self.item(|it| seed.deserialize(it))
    }
}

/// A member's name, in which a map of numbers or booleans finds one of those.
struct Key<'a, 'de>(&'a mut Decoder<'de>);

impl<'de> Key<'_, 'de> {
    fn text(self) -> Result<&'de str> {
        let quoted = self.0.text()?;
        // Left in its quotes, it is refused. Without them, its spaces would be skipped.
        Ok(if quoted.contains(' ') { quoted } else { quoted.trim_matches('"') })
    }
}

impl<'de> Deserializer<'de> for Key<'_, 'de> {
    type Error = Error;

    numbers_and_booleans!();

    serde::forward_to_deserialize_any! {
        char str string unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.deserialize_bytes(visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.deserialize_bytes(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name.starts_with('$') {
            self.0.deserialize_newtype_struct(name, visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &'static str, _: Names, visitor: V) -> Result<V::Value> {
        self.0.unit_variant(visitor)
    }
}
