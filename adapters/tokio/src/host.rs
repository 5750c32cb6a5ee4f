use std::io::{self, IoSlice};
#[cfg(feature = "client")]
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcp_sansio::host::{BoxFuture, Host, Socket};
use mcp_sansio::time::Now;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::{Handle, TryCurrentError};

/// The current runtime as a [`Host`], for an adapter that builds on this one.
pub fn host() -> Result<Arc<dyn Host>, TryCurrentError> {
    Ok(Arc::new(Tokio(Handle::try_current()?)))
}

/// Timers and sockets are made on the client's own runtime, whichever one polls a call: a pooled connection
/// must outlive the caller that opened it.
struct Tokio(Handle);

impl Host for Tokio {
    fn now(&self) -> Now {
        mcp_sansio_system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        let _runtime = self.0.enter();
        Box::pin(tokio::time::sleep(duration))
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.0.spawn(task);
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.0.spawn_blocking(job);
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        self.0.block_on(future);
    }

    #[cfg(feature = "client")]
    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let lookup = self.0.spawn(tokio::net::lookup_host((name.to_owned(), port)));
        Box::pin(async move { Ok(lookup.await??.collect()) })
    }

    #[cfg(feature = "client")]
    fn launch(&self, program: &mcp_sansio::host::Program) -> io::Result<Box<dyn mcp_sansio::host::Process>> {
        mcp_sansio_system::launch(program)
    }

    #[cfg(feature = "client")]
    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        let (runtime, mut connecting) = (self.0.clone(), Box::pin(TcpStream::connect(address)));
        Box::pin(async move {
            let stream = std::future::poll_fn(|cx| {
                let _runtime = runtime.enter();
                connecting.as_mut().poll(cx)
            });
            let stream = stream.await?;
            mcp_sansio_system::probe_when_silent(&stream)?;
            socket(stream)
        })
    }
}

#[cfg_attr(not(any(feature = "client", feature = "server")), expect(dead_code))]
pub(crate) fn socket(stream: TcpStream) -> io::Result<Box<dyn Socket>> {
    stream.set_nodelay(true)?;
    Ok(Box::new(Tcp(stream)))
}

struct Tcp(TcpStream);

impl Socket for Tcp {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        Pin::new(&mut self.0).poll_read(cx, &mut buffer).map_ok(|()| buffer.filled().len())
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        loop {
            ready!(self.0.poll_write_ready(cx))?;
            match self.0.try_io(Interest::WRITABLE, || mcp_sansio_system::send(&self.0, slices)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                sent => return Poll::Ready(sent),
            }
        }
    }

    fn shutdown(&mut self, cx: &mut Context<'_>) {
        let _ = Pin::new(&mut self.0).poll_shutdown(cx);
    }

    fn is_quiet(&mut self) -> bool {
        mcp_sansio_system::is_quiet(&self.0)
    }
}
