//! Non-blocking TCP, for futures that run on a parked thread.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use mcp_sansio::host::Socket;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use socket2::{Domain, Type};

use crate::park::{Watched, wake_when};

pub(crate) async fn connect(address: SocketAddr) -> io::Result<Box<dyn Socket>> {
    let tcp = Tcp::new(socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?)?;
    mcp_sansio_system::probe_when_silent(&tcp.0.socket)?;
    match rustix::net::connect(&tcp.0.socket, &address) {
        Err(error) if ![Errno::INPROGRESS, Errno::WOULDBLOCK].contains(&error) => return Err(error.into()),
        _ => {}
    }
    // Becoming writable is the one sign of a finished attempt that every system documents.
    poll_fn(|_| match poll(&mut [PollFd::new(&tcp.0.socket, PollFlags::OUT)], Some(&Timespec::default())) {
        Ok(1) => Poll::Ready(()),
        _ => pending(&tcp.0, PollFlags::OUT),
    })
    .await;
    tcp.0.socket.take_error()?.map_or(Ok(Box::new(tcp)), Err)
}

pub(crate) struct Tcp(Arc<Watched>);

impl Tcp {
    pub(crate) fn new(socket: socket2::Socket) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        Ok(Self(watched(socket)))
    }
}

impl Socket for Tcp {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        // There is rarely anything to read right after a write, so ask `poll` first and save a call.
        if !self.0.is_readable.load(Ordering::Relaxed) {
            return pending(&self.0, PollFlags::IN);
        }
        let read = (&self.0.socket).read(buffer);
        self.0.is_readable.store(read.as_ref().is_ok_and(|&count| count == buffer.len()), Ordering::Relaxed);
        unless_blocked(read, &self.0, PollFlags::IN)
    }

    fn poll_write(&mut self, _: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        unless_blocked(mcp_sansio_system::send(&self.0.socket, slices), &self.0, PollFlags::OUT)
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {
        let _ = self.0.socket.shutdown(Shutdown::Write);
    }

    fn is_quiet(&mut self) -> bool {
        mcp_sansio_system::is_quiet(&self.0.socket)
    }
}

pub(crate) fn watched(socket: socket2::Socket) -> Arc<Watched> {
    Arc::new(Watched { socket, is_readable: AtomicBool::new(false) })
}

pub(crate) fn unless_blocked<T>(
    result: io::Result<T>,
    socket: &Arc<Watched>,
    events: PollFlags,
) -> Poll<io::Result<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            pending(socket, events)
        }
        result => Poll::Ready(result),
    }
}

fn pending<T>(socket: &Arc<Watched>, events: PollFlags) -> Poll<T> {
    wake_when(socket, events);
    Poll::Pending
}
