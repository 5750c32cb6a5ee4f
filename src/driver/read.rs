//! Reads from a socket without keeping a buffer for it.

use std::cell::RefCell;
use std::io;
use std::task::{Context, Poll};

use bytes::Bytes;

use crate::buffer::Recycled;
use crate::host::Socket;

thread_local! {
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; 256 << 10].into());
}

/// What is read is copied out, so a waiting connection holds no buffer and a small message
/// pins no large one. Empty means that the peer has closed.
pub(super) fn poll_bytes(socket: &mut dyn Socket, cx: &mut Context<'_>) -> Poll<io::Result<Bytes>> {
    SCRATCH.with_borrow_mut(|scratch| {
        socket.poll_read(cx, scratch).map_ok(|count| Recycled::copy(&scratch[..count]))
    })
}
