use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcp_sansio::host::{BoxFuture, Host, Listener, Process, Program, Socket};
use mcp_sansio::time::Now;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;

/// Timers and sockets are made on the client's own runtime, whichever one polls a call: a pooled connection
/// must outlive the caller that opened it.
pub(crate) struct Tokio(pub Handle);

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

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        let lookup = self.0.spawn(tokio::net::lookup_host((name.to_owned(), port)));
        Box::pin(async move { Ok(lookup.await??.collect()) })
    }

    fn launch(&self, program: &Program) -> io::Result<Box<dyn Process>> {
        mcp_sansio_system::launch(program)
    }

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

pub(crate) struct Accepting(pub TcpListener);

impl Listener for Accepting {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        self.0.poll_accept(cx).map(|accepted| accepted.and_then(|(stream, peer)| Ok((socket(stream)?, peer))))
    }
}

fn socket(stream: TcpStream) -> io::Result<Box<dyn Socket>> {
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
