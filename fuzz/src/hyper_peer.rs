//! hyper, reading from memory, as a second opinion on HTTP/1.1.

#[path = "../../tests/support/hyper_io.rs"]
mod hyper_io;

use std::cell::RefCell;

use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use hyper::{Request, Response};
use mcp_sansio::bytes::Bytes;

use self::hyper_io::{Connection, run};

const MAX_POLLS: usize = 100_000;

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
