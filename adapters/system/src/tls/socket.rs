//! Pumps a `rustls` session over a polled socket.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::task::{Context, Poll, ready};

use mcp_sansio::host::Socket;
use rustls::Connection;

pub(super) struct TlsSocket {
    session: Connection,
    socket: Box<dyn Socket>,
}

impl TlsSocket {
    pub(super) fn new(session: Connection, socket: Box<dyn Socket>) -> Self {
        Self { session, socket }
    }

    pub(super) fn poll_handshake(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_flush(cx))?;
            if !self.session.is_handshaking() {
                return Poll::Ready(Ok(()));
            }
            if ready!(self.poll_receive(cx))? == 0 {
                return Poll::Ready(Err(io::Error::other(
                    "the server closed the connection during the handshake",
                )));
            }
        }
    }

    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let count = ready!(polled(self.session.read_tls(&mut Polling(&mut *self.socket, cx))))?;
        if let Err(error) = self.session.process_new_packets() {
            // Tells the peer why, if that can be done at once.
            let _ = self.poll_flush(cx);
            return Poll::Ready(Err(io::Error::new(ErrorKind::InvalidData, error)));
        }
        Poll::Ready(Ok(count))
    }
}

impl Socket for TlsSocket {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        loop {
            match self.session.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    // A server's handshake happens here, so that the timeout of its first head covers it.
                    // A write that fails must not hide what the peer said before it closed.
                    let _ = self.poll_flush(cx);
                    ready!(self.poll_receive(cx))?
                }
                // Many servers close without saying so. JSON and events show by themselves if they are cut off.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Poll::Ready(Ok(0)),
                read => return Poll::Ready(read),
            };
        }
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        // A server that turns a connection away writes before it has read.
        ready!(self.poll_handshake(cx))?;
        Poll::Ready(self.session.writer().write_vectored(slices))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.session.wants_write() {
            if ready!(polled(self.session.write_tls(&mut Polling(&mut *self.socket, cx))))? == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
        }
        self.socket.poll_flush(cx)
    }

    fn shutdown(&mut self, cx: &mut Context<'_>) {
        self.session.send_close_notify();
        let _ = self.poll_flush(cx);
        self.socket.shutdown(cx);
    }

    fn is_quiet(&mut self) -> bool {
        let state = self.session.process_new_packets();
        state.is_ok_and(|state| state.plaintext_bytes_to_read() == 0 && !state.peer_has_closed())
            && self.socket.is_quiet()
    }

    fn expect_request(&mut self) {
        self.socket.expect_request();
    }
}

/// A polled socket as the `Read` and `Write` that `rustls` wants, with `WouldBlock` for `Pending`.
struct Polling<'a, 'b>(&'a mut dyn Socket, &'a mut Context<'b>);

impl Read for Polling<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        unpolled(self.0.poll_read(self.1, buffer))
    }
}

impl Write for Polling<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        unpolled(self.0.poll_write(self.1, slices))
    }

    fn flush(&mut self) -> io::Result<()> {
        unpolled(self.0.poll_flush(self.1))
    }
}

fn unpolled<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    if let Poll::Ready(result) = poll { result } else { Err(ErrorKind::WouldBlock.into()) }
}

fn polled<T>(result: io::Result<T>) -> Poll<io::Result<T>> {
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
        Poll::Pending
    } else {
        Poll::Ready(result)
    }
}
