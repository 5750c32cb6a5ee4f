//! What the driver and the router need from the world. An adapter supplies it.

mod process;

use std::future::ready;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

pub use self::process::{Exit, Process, Program};
use crate::time::Now;

/// A future that can move between tasks and threads.
pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// An executor, a clock and TCP. Only a client with connections or processes needs the last three methods.
pub trait Host: Send + Sync + 'static {
    /// Reads the clocks.
    fn now(&self) -> Now;

    /// Ends after `duration`, which is an hour at most.
    fn sleep(&self, duration: Duration) -> BoxFuture<()>;

    /// Runs a task in the background. A host that cannot just drops it.
    fn spawn(&self, task: BoxFuture<()>);

    /// Runs a job that may block, where it holds up no task. A host that cannot just drops it.
    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>);

    /// Waits for a future, from within such a job.
    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>);

    /// Looks up the addresses of a name, best first.
    fn resolve(&self, _name: &str, _port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        Box::pin(ready(Err(cannot("look up a name"))))
    }

    /// Opens a TCP connection with `TCP_NODELAY` set.
    fn connect(&self, _address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        Box::pin(ready(Err(cannot("open a connection"))))
    }

    /// Starts a server as a child process.
    fn launch(&self, _program: &Program) -> io::Result<Box<dyn Process>> {
        Err(cannot("start a process"))
    }
}

fn cannot(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this host cannot {what}"))
}

/// A connection. Dropping it closes it.
pub trait Socket: Send {
    /// Reads into `buffer`. Zero means that the peer has closed.
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>>;

    /// Writes some of `slices`.
    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>>;

    /// Sends what `poll_write` has taken but held back.
    fn poll_flush(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Tells the peer that nothing more will be written.
    fn shutdown(&mut self, cx: &mut Context<'_>);

    /// Whether the connection is open and has nothing to read. Ask the operating system: an executor that
    /// has been busy or stopped does not know yet that the peer has closed.
    fn is_quiet(&mut self) -> bool;

    /// Says that a server has nothing to do but read the next request. A host that gives each task a thread may
    /// block in that read for a moment, which costs a fifth less CPU for a small call than polling first.
    fn expect_request(&mut self) {}
}

/// A source of connections. Dropping it stops listening.
pub trait Listener: Send + 'static {
    /// Takes the next connection, with `TCP_NODELAY` set, and its peer's address.
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>>;
}

/// Secures a client's connections.
pub trait Tls: Send + Sync + 'static {
    /// Completes a handshake with a server that proves to be `name`, a DNS name or an IP address.
    fn connect(&self, name: &str, socket: Box<dyn Socket>) -> BoxFuture<io::Result<Box<dyn Socket>>>;
}

/// Sleeps no longer than a host must be able to. Whoever wakes early goes to sleep again.
pub(crate) fn nap(host: &dyn Host, duration: Duration) -> BoxFuture<()> {
    host.sleep(duration.min(Duration::from_secs(3600)))
}
