//! hyper, reading from memory, as a second opinion on HTTP/1.1.

use std::cell::RefCell;
use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::{Request, Response};
use mcp_sansio::bytes::Bytes;

/// The requests that hyper reads before it stops.
pub fn requests(text: &[u8]) -> Vec<Request<Vec<u8>>> {
    let read = RefCell::new(Vec::new());
    let service = hyper::service::service_fn(|request: Request<Incoming>| async {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        read.borrow_mut().push(Request::from_parts(head, body.into()));
        Ok::<_, hyper::Error>(Response::new(Empty::<Bytes>::new()))
    });
    let connection = Connection { input: text.to_vec().into(), awaits_request: false };
    let mut server = hyper::server::conn::http1::Builder::new();
    _ = run(server.half_close(true).auto_date_header(false).serve_connection(connection, service), async {});
    read.into_inner()
}

/// The response to one request, read as leniently as RFC 9112 asks of a client.
pub fn response(text: &[u8]) -> Option<Response<Vec<u8>>> {
    let connection = Connection { input: text.to_vec().into(), awaits_request: true };
    let mut client = hyper::client::conn::http1::Builder::new();
    client
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_spaces_after_header_name_in_responses(true);
    let (mut sender, driver) = run(client.handshake(connection), async {}).unwrap();
    let response = sender.send_request(Request::new(Empty::<Bytes>::new()));
    let read = async {
        let (head, body) = response.await.ok()?.into_parts();
        Some(Response::from_parts(head, body.collect().await.ok()?.to_bytes().into()))
    };
    run(read, driver)
}

/// A connection on which `input` arrives, and then its end. What is written goes nowhere.
struct Connection {
    input: Bytes,
    /// A client takes bytes that come before its request for a fault.
    awaits_request: bool,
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
fn run<T>(main: impl Future<Output = T>, beside: impl Future) -> T {
    let (mut main, mut beside, mut is_alone) = (pin!(main), pin!(beside), false);
    let mut cx = Context::from_waker(Waker::noop());
    for _ in 0..100_000 {
        is_alone = is_alone || beside.as_mut().poll(&mut cx).is_ready();
        if let Poll::Ready(output) = main.as_mut().poll(&mut cx) {
            return output;
        }
    }
    panic!("hyper is stuck");
}
