//! Runs hyper on bytes in memory. The module that includes it says, with `MAX_POLLS`, when hyper counts as stuck.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use mcp_sansio::bytes::Bytes;

/// A connection on which `input` arrives, and then its end. What is written goes nowhere.
pub(crate) struct Connection {
    pub(crate) input: Bytes,
    /// A client takes bytes that come before its request for a fault.
    pub(crate) awaits_request: bool,
}

impl hyper::rt::Read for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        mut room: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        if self.awaits_request {
            return Poll::Pending;
        }
        let length = room.remaining().min(self.input.len());
        room.put_slice(&self.input.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl hyper::rt::Write for Connection {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.awaits_request = false;
        Poll::Ready(Ok(data.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// Polls both until `main` has finished. All of the input is there from the start, so nothing needs waking.
pub(crate) fn run<T>(main: impl Future<Output = T>, beside: impl Future) -> T {
    let (mut main, mut beside, mut is_alone) = (pin!(main), pin!(beside), false);
    let mut cx = Context::from_waker(Waker::noop());
    for _ in 0..super::MAX_POLLS {
        is_alone = is_alone || beside.as_mut().poll(&mut cx).is_ready();
        if let Poll::Ready(output) = main.as_mut().poll(&mut cx) {
            return output;
        }
    }
    panic!("hyper is stuck");
}
