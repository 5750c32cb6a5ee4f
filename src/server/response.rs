//! The HTTP response of an exchange, until its host takes it.

use std::mem;

use bytes::{Buf, Bytes};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, response};

use crate::buffer::{Body, Recycled};
use crate::protocol::header::PROTOCOL_VERSION;
use crate::sse::{self, Encoder};
use crate::stdio;

/// A step in the response of an [`Exchange`](super::Exchange).
#[derive(Debug)]
pub enum ResponsePart {
    /// The whole response. Nothing follows.
    Whole(http::Response<Body>),
    /// The head of a stream. Send it at once.
    Head(response::Parts),
    /// Every event that is ready.
    Chunk(Bytes),
    /// The end of the stream.
    End,
}

pub(super) struct Responder {
    state: State,
    /// What any response to this request carries.
    pub headers: HeaderMap,
    pub version: HeaderValue,
    /// The status, and the body if it is no stream, until the host takes them.
    head: Option<(StatusCode, Option<Body>)>,
    events: Recycled,
    /// On a pipe there is no head, and every message is a line.
    is_lines: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Held,
    Streaming,
    Ending,
    Ended,
    /// The client has left or must be cut off. Nothing more is given to the host.
    Abandoned,
}

impl Responder {
    pub(super) fn new(version: HeaderValue) -> Self {
        Self {
            state: State::Held,
            headers: HeaderMap::new(),
            version,
            head: None,
            events: Recycled::default(),
            is_lines: false,
        }
    }

    pub(super) fn of_lines() -> Self {
        Self { is_lines: true, ..Self::new(HeaderValue::from_static("")) }
    }

    /// Whether the status is still open.
    pub(super) fn is_held(&self) -> bool {
        self.state == State::Held
    }

    pub(super) fn takes_events(&self) -> bool {
        self.state == State::Streaming || self.is_lines && self.is_held()
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.state == State::Abandoned
    }

    /// How many bytes of events the host has yet to take.
    pub(super) fn unsent(&self) -> usize {
        self.events.len()
    }

    pub(super) fn json(&mut self, status: StatusCode, body: Body) {
        self.whole(status, Some(const { HeaderValue::from_static("application/json") }), body);
    }

    pub(super) fn empty(&mut self, status: StatusCode) {
        self.whole(status, None, Body::default());
    }

    fn whole(&mut self, status: StatusCode, media_type: Option<HeaderValue>, body: Body) {
        if self.is_lines {
            if media_type.is_some() && self.is_held() {
                stdio::encode(self.events.with_room(body.remaining() + 1), body);
            }
            self.end();
        } else if self.is_held() {
            if let Some(media_type) = media_type {
                self.headers.insert(CONTENT_TYPE, media_type);
            }
            (self.head, self.state) = (Some((status, Some(body))), State::Ended);
        }
    }

    pub(super) fn open_stream(&mut self) {
        if self.is_held() && self.is_lines {
            self.state = State::Streaming;
        } else if self.is_held() {
            self.headers.insert(CONTENT_TYPE, HeaderValue::from_static(sse::MEDIA_TYPE));
            // Both keep a proxy from holding events back.
            self.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform"));
            self.headers.insert(HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no"));
            (self.head, self.state) = (Some((StatusCode::OK, None)), State::Streaming);
        }
    }

    /// Adds an event to an open stream. Names and ids are the server's own, so they are valid.
    pub(super) fn event(&mut self, name: &str, id: Option<&str>, data: &[u8]) {
        if self.takes_events() && self.is_lines {
            stdio::encode(self.events.with_room(data.len() + 1), data);
        } else if self.takes_events() {
            let event = Encoder::new(self.events.with_room(data.len() + 64)).name(name);
            if let Ok(event) = id.into_iter().fold(event, |event, id| event?.id(id)) {
                event.data(data);
            }
        }
    }

    /// An event with no data, which gives the client a place to resume from.
    pub(super) fn prime(&mut self, id: &str, retry: std::time::Duration) {
        if self.takes_events()
            && let Ok(event) = Encoder::new(self.events.with_room(64)).id(id)
        {
            event.retry(retry).data(b"");
        }
    }

    /// No blank line follows the comment: after an id, some Python clients take that for an empty message.
    pub(super) fn keep_alive(&mut self) {
        if self.takes_events() && !self.is_lines && self.events.is_empty() {
            self.events.push(b": keep-alive\n");
        }
    }

    pub(super) fn end(&mut self) {
        if self.takes_events() {
            self.state = State::Ending;
        }
    }

    pub(super) fn abandon(&mut self) {
        (self.state, self.head, self.events) = (State::Abandoned, None, Recycled::default());
    }

    pub(super) fn take(&mut self) -> Option<ResponsePart> {
        if let Some((status, body)) = self.head.take() {
            let (mut head, ()) = http::Response::new(()).into_parts();
            (head.status, head.headers) = (status, mem::take(&mut self.headers));
            head.headers.insert(PROTOCOL_VERSION, self.version.clone());
            return Some(match body {
                Some(body) => ResponsePart::Whole(http::Response::from_parts(head, body)),
                None => ResponsePart::Head(head),
            });
        }
        if !self.events.is_empty() {
            return Some(ResponsePart::Chunk(mem::take(&mut self.events).into()));
        }
        (self.state == State::Ending).then(|| {
            self.state = State::Ended;
            ResponsePart::End
        })
    }
}
