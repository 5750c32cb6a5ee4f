//! TCP for futures that run on a parked thread.

use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use mcp_sansio::host::Socket;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use socket2::{Domain, Type};

use crate::park::{Watched, wake_when};
use crate::task;

/// How long a read may block for the next request. Meanwhile its thread hears of no timer or shutdown.
const REQUEST_WAIT: Duration = Duration::from_millis(10);

/// Only Linux lets each call choose whether to wait. Elsewhere, sockets never block.
const MAY_BLOCK: bool = cfg!(target_os = "linux");
#[cfg(target_os = "linux")]
const DONT_WAIT: RecvFlags = RecvFlags::DONTWAIT;
#[cfg(not(target_os = "linux"))]
const DONT_WAIT: RecvFlags = RecvFlags::empty();

pub(crate) async fn connect(address: SocketAddr) -> io::Result<Box<dyn Socket>> {
    let watched = watched(socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?);
    let socket = &watched.socket;
    socket.set_nonblocking(true)?;
    mcp_sansio_system::probe_when_silent(socket)?;
    match rustix::net::connect(socket, &address) {
        Err(error) if ![Errno::INPROGRESS, Errno::WOULDBLOCK].contains(&error) => return Err(error.into()),
        _ => {}
    }
    // Becoming writable is the one sign of a finished attempt that every system documents.
    poll_fn(|_| match poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(&Timespec::default())) {
        Ok(1) => Poll::Ready(()),
        _ => pending(&watched, PollFlags::OUT),
    })
    .await;
    socket.take_error()?.map_or(Ok(()), Err)?;
    Ok(Box::new(Tcp::new(watched)?))
}

pub(crate) struct Tcp {
    watched: Arc<Watched>,
    expects_request: bool,
}

impl Tcp {
    pub(crate) fn new(watched: Arc<Watched>) -> io::Result<Self> {
        watched.socket.set_nonblocking(!MAY_BLOCK)?;
        watched.socket.set_read_timeout(Some(REQUEST_WAIT))?;
        watched.socket.set_tcp_nodelay(true)?;
        Ok(Self { watched, expects_request: false })
    }
}

impl Socket for Tcp {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let Watched { socket, is_readable } = &*self.watched;
        let may_block = std::mem::take(&mut self.expects_request) && !task::holds_job();
        // There is rarely anything to read right after a write, so ask `poll` first and save a call.
        if !may_block && !is_readable.load(Ordering::Relaxed) {
            return pending(&self.watched, PollFlags::IN);
        }
        let read = recv(socket, &mut *buffer, if may_block { RecvFlags::empty() } else { DONT_WAIT });
        let read = read.map(|(count, _)| count).map_err(io::Error::from);
        is_readable.store(read.as_ref().is_ok_and(|&count| count == buffer.len()), Ordering::Relaxed);
        unless_blocked(read, &self.watched, PollFlags::IN)
    }

    fn poll_write(&mut self, _: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.expects_request = false;
        unless_blocked(mcp_sansio_system::send(&self.watched.socket, slices), &self.watched, PollFlags::OUT)
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {
        let _ = self.watched.socket.shutdown(Shutdown::Write);
    }

    fn is_quiet(&mut self) -> bool {
        mcp_sansio_system::is_quiet(&self.watched.socket)
    }

    fn expect_request(&mut self) {
        self.expects_request = MAY_BLOCK;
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
