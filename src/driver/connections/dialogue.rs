//! Writes one request to a socket, and reads its response.

use std::io;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::{request, response};

use crate::buffer::Body;
use crate::driver::read::poll_bytes;
use crate::driver::write::Unwritten;
use crate::host::Socket;
use crate::http1::{Decoder, Part, RequestTarget, encode_request_head};

/// Interim heads can come without end, and the task must get to hear of a timeout or a cancel meanwhile.
const MAX_FRUITLESS_READS: usize = 4;

pub(super) struct Dialogue {
    pub request: Unwritten,
    decoder: Decoder<response::Parts>,
    input: Bytes,
}

impl Dialogue {
    pub(super) fn new(head: &request::Parts, target: RequestTarget, body: Body, max_head: usize) -> Self {
        let (mut request, length) = (Unwritten::default(), body.remaining());
        request.push(|out| encode_request_head(out, head, target, length), body);
        Self { request, decoder: Decoder::new(max_head), input: Bytes::new() }
    }

    pub(super) fn poll_read(
        &mut self,
        socket: &mut dyn Socket,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Part<response::Parts>>> {
        for _ in 0..MAX_FRUITLESS_READS {
            if let Some(part) = self.decoder.decode(&mut self.input).map_err(io::Error::other)? {
                return Poll::Ready(Ok(part));
            }
            self.input = ready!(poll_bytes(socket, cx))?;
            if self.input.is_empty() {
                let end = self.decoder.finish().map_err(io::Error::other)?;
                return Poll::Ready(
                    end.ok_or_else(|| io::Error::other("the peer closed it without an answer")),
                );
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Whether the connection can carry another request, now that the response has ended.
    pub(super) fn left_it_clean(&self) -> bool {
        self.decoder.keeps_alive() && self.input.is_empty()
    }
}
