use std::borrow::Cow;

use bytes::Bytes;

use super::error::Problem;
use super::json::unquote;
use super::object::string_is;
use super::scan::{Scanner, Span};
use super::{Json, Object, ParseError, RpcError, SyntaxError};

/// A request's id: a string or a number, kept as it was written so that it can be echoed exactly.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(Json);

impl Id {
    /// The id that `json` spells, if it is a string or a number.
    pub fn new(json: Json) -> Option<Self> {
        matches!(json.0.first(), Some(b'"' | b'-' | b'0'..=b'9')).then_some(Self(json))
    }

    /// The id that is this string.
    pub fn text(text: &str) -> Self {
        Self(serde_json::Value::from(text).into())
    }

    /// The whole number that the id stands for. Some peers return `7` as `"7"` or `7.0`.
    pub fn to_number(&self) -> Option<u64> {
        let text = str::from_utf8(&self.0.0).ok()?;
        let text = text.trim_matches('"');
        text.strip_suffix(".0").unwrap_or(text).parse().ok()
    }

    /// The id's value, however it was spelt: whether it is a string, and its content or its digits.
    pub fn value(&self) -> (bool, Cow<'_, str>) {
        self.0.to_text().map_or_else(|| (false, self.0.as_str().into()), |text| (true, text))
    }

    /// The id's text.
    pub fn as_json(&self) -> &Json {
        &self.0
    }
}

/// A message that wants a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// What the response must carry.
    pub id: Id,
    /// The method's name.
    pub method: String,
    /// The parameters, empty if there were none.
    pub params: Object,
}

/// A message that wants no response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notification {
    /// The method's name.
    pub method: String,
    /// The parameters, empty if there were none.
    pub params: Object,
}

/// The answer to a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// The request's id. An error has none if the peer could not read it.
    pub id: Option<Id>,
    /// The result or the error.
    pub outcome: Result<Object, RpcError>,
}

/// One JSON-RPC message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Message {
    /// It has a method and an id.
    Request(Request),
    /// It has a method and no id.
    Notification(Notification),
    /// It has a result or an error.
    Response(Response),
}

/// What one body or event holds.
#[derive(Clone, Debug)]
pub enum Packet {
    /// One message.
    Single(Message),
    /// A non-empty array.
    Batch(Batch),
}

/// The members of an array, each parsed when it is taken: a reader can count them first, and a bad one
/// spoils no other.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// What follows the last member that was given. A list of the members' places could outweigh the text.
    rest: Bytes,
    left: usize,
}

impl Iterator for Batch {
    type Item = Result<Message, ParseError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let text = self.rest.slice(memchr::memchr2(b'[', b',', &self.rest)? + 1..);
        let place = Scanner::new(&text, u8::MAX).and_then(|mut scanner| scanner.value()).ok()?.range();
        self.rest = text.slice(place.end..);
        let member = text.slice(place);
        Some(parse(&member, u8::MAX).and_then(|packet| match packet {
            Packet::Single(message) => Ok(message),
            Packet::Batch(_) => {
                Err(ParseError { problem: Problem::Shape("a batch is nested"), id: None, has_method: false })
            }
        }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Batch {}

/// Parses a message or a batch, without copying any payload.
///
/// A repeated member of the envelope is refused, so that no two readers can take one message differently.
pub fn parse(text: &Bytes, max_depth: u8) -> Result<Packet, ParseError> {
    let mut envelope = Envelope::default();
    envelope.read(text, max_depth).map_err(|problem| ParseError {
        problem,
        id: envelope.id.and_then(|span| Id::new(Json::parse(text.slice(span.range())).ok()?)),
        has_method: envelope.method.is_some(),
    })
}

#[derive(Default)]
struct Envelope {
    version: Option<Span>,
    id: Option<Span>,
    method: Option<Span>,
    params: Option<Span>,
    result: Option<Span>,
    error: Option<Span>,
    /// The `params` or `result`, if it is an object.
    payload: Option<Object>,
    repeated: bool,
}

impl Envelope {
    fn read(&mut self, text: &Bytes, max_depth: u8) -> Result<Packet, Problem> {
        let mut scanner = Scanner::new(text, max_depth)?;
        let mut members = 0;
        let scanned = match scanner.peek() {
            Some(b'{') => scanner.object(|scanner, key| self.member(scanner, text, key)),
            Some(b'[') => scanner.array(|scanner| scanner.value().map(|_| members += 1)),
            _ => scanner.value(),
        };
        scanned.and_then(|_| scanner.finish())?;
        if members == 0 {
            self.message(text).map(Packet::Single)
        } else {
            Ok(Packet::Batch(Batch { rest: text.clone(), left: members }))
        }
    }

    fn member(&mut self, scanner: &mut Scanner<'_>, text: &Bytes, key: Span) -> Result<(), SyntaxError> {
        let key = &text[key.range()];
        let unescaped = key.contains(&b'\\').then(|| unquote(key)).flatten();
        let (slot, is_payload) = match unescaped.as_deref().map_or(&key[1..key.len() - 1], str::as_bytes) {
            b"jsonrpc" => (&mut self.version, false),
            b"id" => (&mut self.id, false),
            b"method" => (&mut self.method, false),
            b"params" => (&mut self.params, true),
            b"result" => (&mut self.result, true),
            b"error" => (&mut self.error, false),
            _ => return scanner.value().map(drop),
        };
        let span = if is_payload && scanner.peek() == Some(b'{') {
            let (object, span) = Object::scan(scanner, text)?;
            self.payload = Some(object);
            span
        } else {
            scanner.value()?
        };
        self.repeated |= slot.replace(span).is_some();
        Ok(())
    }

    fn message(&mut self, text: &Bytes) -> Result<Message, Problem> {
        let shape = Problem::Shape;
        let json = |span: Span| Json(text.slice(span.range()));
        // Peers that write every member of a struct send `null` for those that do not apply.
        let given = |member: Option<Span>| member.filter(|span| &text[span.range()] != b"null");
        if self.repeated {
            return Err(shape("a member is repeated"));
        }
        if !self.version.is_some_and(|span| string_is(&text[span.range()], "2.0")) {
            return Err(shape(r#""jsonrpc" is not "2.0""#));
        }
        let id = given(self.id).map(|span| Id::new(json(span)).ok_or(shape("the id is no string or number")));
        let id = id.transpose()?;
        let payload = self.payload.take();
        match (given(self.method), given(self.params), given(self.result), given(self.error)) {
            (Some(method), params, None, None) => {
                let method = unquote(&text[method.range()]).ok_or(shape("the method is no string"))?.into();
                let params = match params {
                    Some(_) => payload.ok_or(shape("the params are no object"))?,
                    None => Object::default(),
                };
                match (id, self.id) {
                    (Some(id), _) => Ok(Message::Request(Request { id, method, params })),
                    (None, None) => Ok(Message::Notification(Notification { method, params })),
                    (None, Some(_)) => Err(shape("a request's id is null")),
                }
            }
            (None, None, Some(_), None) => {
                let id = id.ok_or(shape("a result has no id"))?;
                let result = payload.ok_or(shape("the result is no object"))?;
                Ok(Message::Response(Response { id: Some(id), outcome: Ok(result) }))
            }
            (None, None, None, Some(error)) => {
                let error = json(error).decode().map_err(|_| shape("the error has no code or message"))?;
                Ok(Message::Response(Response { id, outcome: Err(error) }))
            }
            _ => Err(shape("it needs exactly one of a method, a result and an error")),
        }
    }
}
