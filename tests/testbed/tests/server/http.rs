//! What HTTP/1.x allows a client or a proxy to send.

use mcp_sansio_blocking::{Principal, ServerConfig, json};

use crate::support::{Adapter, probe};

on!(all:
    pipelined_requests_are_answered_in_order,
    a_chunked_body_is_read,
    http_1_0_gets_a_stream_without_chunks,
    continue_is_sent_only_to_a_request_that_is_admitted,
);
on!(our_sockets: http_1_0_keeps_a_connection_only_if_it_asks, an_ambiguous_length_is_refused);

fn pipelined_requests_are_answered_in_order(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let echo = |n: usize| server.call(["echo", "echo_blocking"][n % 2], json!({ "n": n })).to_string();
    let mut wire = server.send(format!("{}{}", server.call("hold", json!({})), echo(0)));
    router.state().wait_for_running(1);
    wire.send(String::from_iter((1..20).map(echo)));
    router.state().release();
    assert_eq!(wire.answer().1["result"]["content"][0]["text"], "released");
    for n in 0..20 {
        assert_eq!(wire.answer().1["result"]["structuredContent"]["n"], n);
    }
}

fn a_chunked_body_is_read(adapter: Adapter) {
    let server = adapter.serve(probe());
    let call = server.call("echo", json!({ "n": 1 }));
    let mut wire = server.send(call.head("transfer-encoding: chunked"));
    call.message.to_string().chars().for_each(|letter| wire.send(format!("1;x=y\r\n{letter}\r\n")));
    wire.send(format!("0\r\nx-trailer: 1\r\n\r\n{call}"));
    for _ in 0..2 {
        assert_eq!(wire.answer().1["result"]["structuredContent"]["n"], 1);
    }
}

fn http_1_0_gets_a_stream_without_chunks(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    router.state().release();
    let mut wire = server.send(server.call("hold", json!({})).to_string().replace("HTTP/1.1", "HTTP/1.0"));
    let (status, messages) = wire.messages();
    assert_eq!((status, messages.len(), wire.header("transfer-encoding")), (200, 2, None));
}

fn http_1_0_keeps_a_connection_only_if_it_asks(adapter: Adapter) {
    let server = adapter.serve(probe());
    let mut wire = server.send("GET /health HTTP/1.0\r\nconnection: keep-alive\r\n\r\n");
    assert_eq!((wire.answer().0, wire.header("connection")), (200, Some("keep-alive")));
    wire.send("GET /health HTTP/1.0\r\n\r\n");
    assert_eq!((wire.answer().0, wire.header("connection")), (200, Some("close")));
    assert_eq!(wire.rest(), "");
}

fn continue_is_sent_only_to_a_request_that_is_admitted(adapter: Adapter) {
    let server =
        adapter.serve_with(probe(), &ServerConfig::new().bearer_token("right", Principal::new("ana")));
    let call = |token| server.call("echo", json!({ "n": 1 })).header("authorization", token);
    let body = call("").message.to_string();
    let head = |token, length| call(token).head(&format!("expect: 100-continue\r\ncontent-length: {length}"));
    assert_eq!(server.send(head("Bearer wrong", body.len())).status(), 401);
    assert_eq!(server.send(head("Bearer right", 5 << 20)).status(), 413);
    let mut wire = server.send(head("Bearer right", body.len()));
    assert_eq!(wire.status(), 100);
    wire.send(body);
    assert_eq!(wire.answer().1["result"]["structuredContent"]["n"], 1);
}

fn an_ambiguous_length_is_refused(adapter: Adapter) {
    let server = adapter.serve(probe());
    for framing in [
        "content-length: 5\r\ntransfer-encoding: chunked",
        "content-length: 5\r\ncontent-length: 6",
        "content-length: +5",
        "transfer-encoding: chunked, gzip",
    ] {
        let head = server.call("echo", json!({})).head(framing);
        let mut wire = server.send(format!("{head}0\r\n\r\n{}", server.get("/health", "")));
        assert_eq!((wire.answer().0, &*wire.rest()), (400, ""), "{framing}");
    }
}
