use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use mcp_sansio::driver::{BoxFuture, Host, Socket};
use mcp_sansio::time::Now;
use rustix::event::PollFlags;
use rustix::io::Errno;
use socket2::{Domain, Type};

use crate::park::{Watched, block_on, wake_at, wake_when};
use crate::threads;

pub(crate) struct Blocking;

impl Host for Blocking {
    fn now(&self) -> Now {
        mcp_sansio_system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        let deadline = Instant::now() + duration;
        Box::pin(poll_fn(move |_| {
            if Instant::now() >= deadline {
                return Poll::Ready(());
            }
            wake_at(deadline);
            Poll::Pending
        }))
    }

    fn spawn(&self, task: BoxFuture<()>) {
        threads::run(|| drop(block_on(task)));
    }

    /// The system's resolver cannot be interrupted, so it gets a thread that a call can walk away from.
    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let (sender, receiver) = mpsc::channel();
        let mut lookup = Some((name.to_owned(), sender));
        Box::pin(poll_fn(move |cx| {
            // A future stays on the thread that first polls it until it has a connection.
            if let Some((name, sender)) = lookup.take() {
                let waker: Waker = cx.waker().clone();
                threads::run(move || {
                    let _ = sender.send((name, port).to_socket_addrs().map(Vec::from_iter));
                    waker.wake();
                });
            }
            match receiver.try_recv() {
                Ok(addresses) => Poll::Ready(addresses),
                Err(mpsc::TryRecvError::Empty) => Poll::Pending,
                Err(mpsc::TryRecvError::Disconnected) => {
                    Poll::Ready(Err(io::Error::other("no thread for the lookup")))
                }
            }
        }))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
            socket.set_nonblocking(true)?;
            socket.set_tcp_nodelay(true)?;
            match rustix::net::connect(&socket, &address) {
                Ok(()) => {}
                Err(error) if [Errno::INPROGRESS, Errno::WOULDBLOCK].contains(&error) => {}
                Err(error) => return Err(error.into()),
            }
            let socket = Arc::new(Watched { stream: socket.into(), is_readable: AtomicBool::new(false) });
            poll_fn(|_| match socket.stream.take_error() {
                Ok(Some(error)) | Err(error) => Poll::Ready(Err(error)),
                Ok(None) if socket.stream.peer_addr().is_ok() => Poll::Ready(Ok(())),
                Ok(None) => pending(&socket, PollFlags::OUT),
            })
            .await?;
            Ok(Box::new(Tcp(socket)) as Box<dyn Socket>)
        })
    }
}

struct Tcp(Arc<Watched>);

impl Socket for Tcp {
    fn poll_read(&mut self, _: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        // An answer is rarely there right after its request, so ask `poll` first and save a call.
        if !self.0.is_readable.load(Ordering::Relaxed) {
            return pending(&self.0, PollFlags::IN);
        }
        let read = (&self.0.stream).read(buffer);
        self.0.is_readable.store(read.as_ref().is_ok_and(|&count| count == buffer.len()), Ordering::Relaxed);
        self.unless_blocked(read, PollFlags::IN)
    }

    fn poll_write(&mut self, _: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let written = match slices {
            [only] => (&self.0.stream).write(only),
            _ => (&self.0.stream).write_vectored(slices),
        };
        self.unless_blocked(written, PollFlags::OUT)
    }

    fn is_quiet(&mut self) -> bool {
        mcp_sansio_system::is_quiet(&self.0.stream)
    }
}

impl Tcp {
    fn unless_blocked<T>(&self, result: io::Result<T>, events: PollFlags) -> Poll<io::Result<T>> {
        match result {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                pending(&self.0, events)
            }
            result => Poll::Ready(result),
        }
    }
}

fn pending<T>(socket: &Arc<Watched>, events: PollFlags) -> Poll<T> {
    wake_when(socket, events);
    Poll::Pending
}
