//! Writes a head and a body in as few calls as can be.

use std::io::{self, Cursor, IoSlice};
use std::task::{Context, Poll, ready};

use bytes::buf::Chain;
use bytes::{Buf, BufMut};

use crate::buffer::Body;
use crate::buffer::body::SMALL;
use crate::host::Socket;

/// What has yet to be written to a socket. It holds no buffer while it is empty.
pub(super) struct Unwritten {
    bytes: Chain<Cursor<Vec<u8>>, Body>,
    /// How many bytes the socket has ever taken.
    pub written: u64,
}

impl Default for Unwritten {
    fn default() -> Self {
        Self { bytes: Cursor::new(Vec::new()).chain(Body::default()), written: 0 }
    }
}

impl Unwritten {
    /// Adds what `write` appends, and then the body that it returns. Nothing can be added while a large body
    /// is unwritten. `length` is that body's, so that one allocation serves both.
    pub(super) fn push_with(&mut self, length: usize, write: impl FnOnce(&mut Vec<u8>) -> Body) {
        debug_assert!(self.takes_more());
        let (first, is_small) = (self.bytes.first_mut().get_mut(), length < SMALL);
        first.reserve(384 + if is_small { length } else { 0 });
        let mut body = write(first);
        if is_small {
            first.put(&mut body);
        } else {
            *self.bytes.last_mut() = body;
        }
    }

    /// Adds what `head` appends, and then `body`.
    pub(super) fn push(&mut self, head: impl FnOnce(&mut Vec<u8>), body: Body) {
        self.push_with(body.remaining(), |out| {
            head(out);
            body
        });
    }

    pub(super) fn takes_more(&self) -> bool {
        !self.bytes.last_ref().has_remaining()
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.remaining()
    }

    pub(super) fn poll_write(
        &mut self,
        socket: &mut dyn Socket,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        while self.len() > 0 {
            let mut slices = [IoSlice::new(&[]); 4];
            let count = self.bytes.chunks_vectored(&mut slices);
            let written = ready!(poll_write_some(socket, cx, &slices[..count]))?;
            self.bytes.advance(written);
            self.written += written as u64;
        }
        *self = Self { written: self.written, ..Self::default() };
        socket.poll_flush(cx)
    }
}

/// A socket that takes nothing is an error, or its writer would spin.
pub(super) fn poll_write_some(
    socket: &mut dyn Socket,
    cx: &mut Context<'_>,
    slices: &[IoSlice<'_>],
) -> Poll<io::Result<usize>> {
    Poll::Ready(match ready!(socket.poll_write(cx, slices)) {
        Ok(0) => Err(io::ErrorKind::WriteZero.into()),
        written => written,
    })
}
