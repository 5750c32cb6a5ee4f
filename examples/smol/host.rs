//! All the glue between smol and the driver.

use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use mcp_sansio::host::{BoxFuture, Host, Listener, Socket};
use mcp_sansio::time::Now;
use smol::io::{AsyncRead, AsyncWrite};
use smol::{Async, Timer};

pub(crate) struct Smol;

impl Host for Smol {
    fn now(&self) -> Now {
        mcp_sansio_system::now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        let timer = Timer::after(duration);
        Box::pin(async move { _ = timer.await })
    }

    fn spawn(&self, task: BoxFuture<()>) {
        smol::spawn(task).detach();
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        smol::unblock(job).detach();
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        smol::block_on(future);
    }

    fn resolve(&self, name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        Box::pin(smol::net::resolve((name.to_owned(), port)))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        Box::pin(async move { socket(Async::<TcpStream>::connect(address).await?) })
    }
}

pub(crate) struct Accepting(pub Async<TcpListener>);

impl Listener for Accepting {
    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<(Box<dyn Socket>, SocketAddr)>> {
        loop {
            match self.0.get_ref().accept() {
                Ok((stream, peer)) => return Poll::Ready(Ok((socket(Async::new(stream)?)?, peer))),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => ready!(self.0.poll_readable(cx))?,
                Err(error) => return Poll::Ready(Err(error)),
            }
        }
    }
}

fn socket(stream: Async<TcpStream>) -> io::Result<Box<dyn Socket>> {
    stream.get_ref().set_nodelay(true)?;
    Ok(Box::new(Tcp(stream)))
}

struct Tcp(Async<TcpStream>);

impl Socket for Tcp {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }

    fn poll_write(&mut self, cx: &mut Context<'_>, slices: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write_vectored(cx, slices)
    }

    fn shutdown(&mut self, _: &mut Context<'_>) {
        let _ = self.0.get_ref().shutdown(Shutdown::Write);
    }

    fn is_quiet(&mut self) -> bool {
        mcp_sansio_system::is_quiet(&self.0)
    }
}
