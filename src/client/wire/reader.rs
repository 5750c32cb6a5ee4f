//! Takes messages out of a response's body, in any of its three shapes.

use bytes::{Buf, Bytes};
use http::header::CONTENT_ENCODING;
use http::response;
use memchr::memmem;

use super::Position;
use crate::buffer::Gather;
use crate::client::Limits;
use crate::jsonrpc::{self, Batch, Message, Packet, ParseError};
use crate::protocol::header::{declared_length, media_type};
use crate::sse;

/// How much is kept of a body that is neither JSON nor a stream.
const ENOUGH_TO_TELL: usize = 2048;

pub(super) struct Reader {
    pub head: response::Parts,
    /// The whole body, or the last event: what an error should quote.
    pub last_text: Bytes,
    max_message: usize,
    max_depth: u8,
    input: Bytes,
    shape: Shape,
    batch: Batch,
    carried_messages: bool,
}

enum Shape {
    /// Only white space so far. Labels are often wrong or absent, so the first byte has a say.
    Unknown,
    /// With the length that the head declares, or 0.
    Json(Gather, usize),
    Events(Box<sse::Decoder>),
    Foreign(Gather),
    /// Nothing more will be taken from it.
    Spent,
    /// It broke a limit, so its connection is not worth keeping.
    Unreadable,
}

pub(super) enum Read {
    Message(Message),
    /// A whole body or event that was meant as JSON-RPC, and is not.
    Malformed(ParseError),
    /// Any other JSON or text that is no message.
    Scrap(ParseError),
    Endpoint(Bytes),
    TooLarge(usize),
    /// Enough of a body that is neither JSON nor a stream.
    Foreign,
}

impl Reader {
    pub(super) fn new(head: response::Parts, limits: &Limits) -> Self {
        Self {
            head,
            last_text: Bytes::new(),
            max_message: limits.max_message,
            max_depth: limits.max_depth,
            input: Bytes::new(),
            shape: Shape::Unknown,
            batch: Batch::default(),
            carried_messages: false,
        }
    }

    pub(super) fn push(&mut self, chunk: Bytes) {
        self.input = chunk;
    }

    pub(super) fn discard_the_rest(&mut self) {
        self.shape = Shape::Spent;
    }

    pub(super) fn next(&mut self, has_ended: bool) -> Option<Read> {
        loop {
            if let Some(message) = self.batch.next() {
                return Some(message.map_or_else(Read::Scrap, Read::Message));
            }
            match &mut self.shape {
                Shape::Unknown => {
                    let skipped =
                        |byte: &u8| byte.is_ascii_whitespace() || "\u{feff}".as_bytes().contains(byte);
                    self.input.advance(self.input.iter().position(|byte| !skipped(byte))?);
                    self.shape = self.shape_that_starts_with(self.input[0]);
                    continue;
                }
                Shape::Json(body, declared)
                    if (body.len() + self.input.len()).max(*declared) > self.max_message =>
                {
                    return Some(self.too_large());
                }
                Shape::Json(body, declared) => {
                    body.push_expecting(std::mem::take(&mut self.input), *declared);
                    self.last_text = has_ended.then(|| body.take())?;
                    self.shape = Shape::Spent;
                }
                Shape::Events(decoder) => match decoder.decode(&mut self.input).transpose()? {
                    Err(sse::TooLarge) => return Some(self.too_large()),
                    Ok(event) if event.name == "endpoint" => return Some(Read::Endpoint(event.data)),
                    Ok(event) if event.name != "message" || event.data.trim_ascii().is_empty() => continue,
                    Ok(event) => self.last_text = event.data,
                },
                Shape::Foreign(body) => {
                    body.push(self.input.split_to(self.input.len().min(ENOUGH_TO_TELL - body.len())));
                    self.last_text = (has_ended || body.len() == ENOUGH_TO_TELL).then(|| body.take())?;
                    self.shape = Shape::Spent;
                    return Some(Read::Foreign);
                }
                Shape::Spent | Shape::Unreadable => return None,
            }
            let parsed = jsonrpc::parse(&self.last_text, self.max_depth);
            self.carried_messages |= parsed.is_ok();
            match parsed {
                Ok(Packet::Single(message)) => return Some(Read::Message(message)),
                Ok(Packet::Batch(batch)) => self.batch = batch,
                Err(error) if is_meant_as_message(&self.last_text) => {
                    return Some(Read::Malformed(error));
                }
                Err(error) => return Some(Read::Scrap(error)),
            }
        }
    }

    pub(super) fn is_stream(&self) -> bool {
        matches!(self.shape, Shape::Events(_))
            || matches!(self.shape, Shape::Unknown) && self.is_labelled_stream()
    }

    pub(super) fn is_foreign(&self) -> bool {
        matches!(self.shape, Shape::Foreign(_))
    }

    pub(super) fn is_unreadable(&self) -> bool {
        matches!(self.shape, Shape::Unreadable)
    }

    /// The content coding, if there is one although the client asked for none.
    pub(super) fn coding(&self) -> Option<&str> {
        let coding = self.head.headers.get(CONTENT_ENCODING)?.to_str().ok()?;
        Some(coding).filter(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"))
    }

    pub(super) fn position(&self) -> Position {
        let Shape::Events(decoder) = &self.shape else { return Position::default() };
        let last_event_id = decoder.last_event_id().cloned();
        Position { last_event_id, retry: decoder.retry(), carried_messages: self.carried_messages }
    }

    fn shape_that_starts_with(&self, first: u8) -> Shape {
        if matches!(first, b'{' | b'[') {
            return Shape::Json(Gather::default(), declared_length(&self.head.headers));
        }
        // A comment, or the start of `data`, `event`, `id` or `retry`.
        let looks_like_events = b":deir".contains(&first);
        let is_stream = match media_type(&self.head.headers) {
            Some(_) => self.is_labelled_stream() && (looks_like_events || self.coding().is_none()),
            None => looks_like_events && self.head.status.is_success(),
        };
        match is_stream {
            true => Shape::Events(Box::new(sse::Decoder::new(self.max_message))),
            false => Shape::Foreign(Gather::default()),
        }
    }

    fn is_labelled_stream(&self) -> bool {
        media_type(&self.head.headers).is_some_and(|label| label.eq_ignore_ascii_case(sse::MEDIA_TYPE))
    }

    fn too_large(&mut self) -> Read {
        self.shape = Shape::Unreadable;
        Read::TooLarge(self.max_message)
    }
}

/// Tells JSON-RPC that is malformed from any other text.
pub(in crate::client) fn is_meant_as_message(text: &[u8]) -> bool {
    memmem::find(text, br#""jsonrpc""#).is_some()
}
