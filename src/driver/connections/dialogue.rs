//! Writes one request to a socket, and reads its response.

use std::io::{self, Cursor, IoSlice};
use std::task::{Context, Poll, ready};

use bytes::buf::Chain;
use bytes::{Buf, BufMut, Bytes};
use http::{request, response};

use crate::buffer::Body;
use crate::driver::Socket;
use crate::driver::read::poll_bytes;
use crate::http1::{Decoder, Part, RequestTarget, encode_request_head};

/// A body up to this size is copied behind its head, since one plain write is cheaper than a vectored one.
const SMALL_BODY: usize = 4 << 10;

/// Interim heads can come without end, and the task must get to hear of a timeout or a cancel meanwhile.
const MAX_FRUITLESS_READS: usize = 4;

pub(super) struct Dialogue {
    unwritten: Chain<Cursor<Vec<u8>>, Body>,
    pub has_begun: bool,
    decoder: Decoder<response::Parts>,
    input: Bytes,
}

impl Dialogue {
    pub(super) fn new(head: &request::Parts, target: RequestTarget, mut body: Body, max_head: usize) -> Self {
        let length = body.remaining();
        let mut first = Vec::with_capacity(512 + length.min(SMALL_BODY));
        encode_request_head(&mut first, head, target, length);
        if length <= SMALL_BODY {
            first.put(&mut body);
        }
        let unwritten = Cursor::new(first).chain(body);
        Self { unwritten, has_begun: false, decoder: Decoder::new(max_head), input: Bytes::new() }
    }

    pub(super) fn poll_write(
        &mut self,
        socket: &mut dyn Socket,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unwritten.has_remaining() {
            let mut slices = [IoSlice::new(&[]); 4];
            let count = self.unwritten.chunks_vectored(&mut slices);
            match ready!(socket.poll_write(cx, &slices[..count]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                written => self.unwritten.advance(written),
            }
            self.has_begun = true;
        }
        socket.poll_flush(cx)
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
