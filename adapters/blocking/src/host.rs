use std::future::poll_fn;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use mcp_sansio::host::{BoxFuture, Host, Socket};
use mcp_sansio::time::Now;

use crate::park::{block_on, wake_at};
use crate::{socket, task, threads};

pub(crate) struct Blocking;

impl Host for Blocking {
    fn now(&self) -> Now {
        mcp_sansio_system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        let deadline = Instant::now() + duration;
        // Dropping the sender ends the thread that stands in for a parked one.
        let mut stand_in: Option<(Waker, mpsc::Sender<()>)> = None;
        Box::pin(poll_fn(move |cx| {
            if Instant::now() >= deadline {
                return Poll::Ready(());
            }
            // An async handler may sleep inside a combinator that polls only what has been woken.
            if !wake_at(deadline, cx.waker())
                && !stand_in.as_ref().is_some_and(|(known, _)| known.will_wake(cx.waker()))
            {
                let ((sender, receiver), waker) = (mpsc::channel(), cx.waker().clone());
                stand_in = Some((waker.clone(), sender));
                threads::run(move || {
                    let _ = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
                    waker.wake();
                });
            }
            Poll::Pending
        }))
    }

    fn spawn(&self, future: BoxFuture<()>) {
        task::spawn(future);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        task::spawn_blocking(job);
    }

    fn block_on(&self, mut future: Pin<&mut dyn Future<Output = ()>>) {
        // A handler must not go on as if it had waited, so it waits for a file descriptor first.
        while block_on(future.as_mut()).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The system's resolver cannot be interrupted, so it gets a thread that a call can walk away from.
    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let (sender, receiver) = mpsc::channel();
        let mut lookup = Some((name.to_owned(), sender));
        Box::pin(poll_fn(move |cx| {
            // A future keeps the waker that first polls it until it has a connection.
            if let Some((name, sender)) = lookup.take() {
                let waker = cx.waker().clone();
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

    #[cfg(feature = "client")]
    fn launch(&self, program: &mcp_sansio::host::Program) -> io::Result<Box<dyn mcp_sansio::host::Process>> {
        mcp_sansio_system::launch(program)
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        Box::pin(socket::connect(address))
    }
}
