use bytes::{Buf, Bytes};
use http::header::{CONNECTION, EXPECT};
use http::{HeaderValue, Method, Version, request, response};

use super::{LAST_CHUNK, encode_chunk, encode_response_head};
use crate::buffer::Body;

/// Frames the response to one request as that request allows: in its version, with no body after `HEAD`, and
/// saying what becomes of the connection.
///
/// Each method appends to `out`. A [`Body`] that it returns must be sent next.
#[derive(Debug)]
pub struct ResponseEncoder {
    version: Version,
    is_head: bool,
    awaits_continue: bool,
    keeps_alive: bool,
}

impl ResponseEncoder {
    /// An encoder for the response to `request`. `keeps_alive` comes from its [`Decoder`](super::Decoder).
    pub fn new(request: &request::Parts, keeps_alive: bool) -> Self {
        let is_continue = |expect: &HeaderValue| expect.as_bytes().eq_ignore_ascii_case(b"100-continue");
        Self {
            version: request.version,
            is_head: request.method == Method::HEAD,
            awaits_continue: request.version == Version::HTTP_11
                && request.headers.get(EXPECT).is_some_and(is_continue),
            keeps_alive,
        }
    }

    /// What to send before waiting for the request's body: `100 Continue`, once, to a client that expects it.
    pub fn take_continue(&mut self) -> Option<&'static [u8]> {
        std::mem::take(&mut self.awaits_continue).then_some(b"HTTP/1.1 100 Continue\r\n\r\n")
    }

    /// Makes this the last response on its connection.
    pub fn close(&mut self) {
        self.keeps_alive = false;
    }

    /// Whether the connection can carry another request after this response.
    pub fn keeps_alive(&self) -> bool {
        self.keeps_alive
    }

    /// Encodes a response whose body is complete.
    pub fn whole(&self, out: &mut Vec<u8>, head: response::Parts, body: Body) -> Body {
        self.head(out, head, Some(body.remaining()));
        if self.is_head { Body::default() } else { body }
    }

    /// Encodes the head of a stream.
    pub fn stream(&mut self, out: &mut Vec<u8>, head: response::Parts) {
        self.keeps_alive &= self.is_chunked();
        self.head(out, head, None);
    }

    /// Encodes some of that stream.
    pub fn chunk(&self, out: &mut Vec<u8>, data: Bytes) -> Body {
        let data = if self.is_head { Bytes::new() } else { data };
        if self.is_chunked() { encode_chunk(out, data) } else { data.into() }
    }

    /// Encodes its end.
    pub fn end(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self.is_chunked() && !self.is_head { LAST_CHUNK } else { b"" });
    }

    fn is_chunked(&self) -> bool {
        self.version == Version::HTTP_11
    }

    fn head(&self, out: &mut Vec<u8>, mut head: response::Parts, length: Option<usize>) {
        if !self.keeps_alive || self.version == Version::HTTP_10 {
            let fate = if self.keeps_alive { "keep-alive" } else { "close" };
            head.headers.insert(CONNECTION, HeaderValue::from_static(fate));
        }
        head.version = self.version;
        encode_response_head(out, &head, length);
    }
}
