//! The less common ways in which an exchange goes.

use std::sync::{Arc, Barrier};

use mcp_sansio_blocking::{ErrorKind, Outcome};

use crate::support::{Adapter, Authority, Peer, Request, Server, UNREAD, assert_says, config, echo, network};

on_both_adapters!(
    a_refusal_is_heard_while_the_request_is_being_written,
    interim_heads_are_skipped_and_a_close_can_end_the_body,
    a_body_that_is_cut_short_fails_its_call,
    a_refused_connection_names_its_address_and_cause,
    a_name_is_looked_up_and_an_address_that_listens_is_found,
);

fn a_name_is_looked_up_and_an_address_that_listens_is_found(adapter: Adapter) {
    let server = Server::start(echo);
    let client = adapter.build(config(&server.url.replace("127.0.0.1", "localhost")), network()).unwrap();
    assert_eq!(client.echo().unwrap(), "hi");
}

fn a_refusal_is_heard_while_the_request_is_being_written(adapter: Adapter) {
    let authority = Authority::new("ours");
    // More than the sockets' buffers can hold.
    let large = "x".repeat(16 << 20);
    for (is_secure, stays) in [(false, false), (false, true), (true, false), (true, true)] {
        let heard = Arc::new(Barrier::new(if stays { 2 } else { 1 }));
        let script = {
            let heard = Arc::clone(&heard);
            move |request: &Request, peer: &mut Peer| match request.tool() {
                UNREAD => {
                    peer.respond("413 Content Too Large", "too much");
                    heard.wait();
                    peer.close();
                }
                _ => echo(request, peer),
            }
        };
        let server = match is_secure {
            true => Server::start_tls(authority.certify("127.0.0.1"), script),
            false => Server::start(script),
        };
        let client = adapter.build(config(&server.url), network().trust(authority.pem())).unwrap();
        let error = client.call(UNREAD, &large).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Status(reply) if reply.excerpt == "too much"), "{error}");
        assert_eq!(client.echo().unwrap(), "hi");
        assert_eq!(server.connections(), [0, 1]);
        heard.wait();
    }
}

fn interim_heads_are_skipped_and_a_close_can_end_the_body(adapter: Adapter) {
    let server = Server::start(|request, peer| {
        peer.send("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n");
        peer.send("HTTP/1.0 200 OK\r\n\r\n");
        peer.send(&request.echo());
        peer.close();
    });
    let client = adapter.client(&server);
    assert_eq!([client.echo().unwrap(), client.echo().unwrap()], ["hi", "hi"]);
}

fn a_body_that_is_cut_short_fails_its_call(adapter: Adapter) {
    let server = Server::start(|_, peer| {
        peer.send("HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{\"jsonrpc\"");
        peer.close();
    });
    let error = adapter.client(&server).echo().unwrap_err();
    assert_says(&error, "the connection broke");
    assert_eq!(error.outcome(), Outcome::Unknown);
}

fn a_refused_connection_names_its_address_and_cause(adapter: Adapter) {
    // Bound but not listening, so that nobody else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    let error = adapter.build(config(&format!("http://{address}/?key=secret")), network()).unwrap().echo();
    let error = error.unwrap_err();
    assert_says(&error, &format!("cannot connect: {address}: Connection refused"));
    assert_eq!(error.outcome(), Outcome::NotRun);
    assert!(!format!("{error} {error:?}").contains("secret"));
}
