//! When a connection is used again, and when it must not be.

use std::sync::mpsc;
use std::time::Duration;

use mcp_sansio_blocking::{Outcome, json};

use crate::support::{Adapter, Server, config, echo, network, wait_until};

on_both_adapters!(
    only_a_connection_that_was_left_clean_is_reused,
    a_stream_that_ends_after_its_result_is_reused,
    one_that_the_server_closed_is_replaced,
    a_call_that_may_have_run_is_not_sent_again,
    the_keep_alive_hint_shortens_the_idle_time,
    an_idle_connection_expires,
);

fn only_a_connection_that_was_left_clean_is_reused(adapter: Adapter) {
    let server = Server::start(|request, peer| match request.tool() {
        "close" => peer.respond("200 OK\r\nconnection: close", &request.echo()),
        "brief" => peer.respond("200 OK\r\nkeep-alive: timeout=1", &request.echo()),
        "surplus" => {
            let body = request.echo();
            peer.send(&format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}surplus", body.len()));
        }
        _ => echo(request, peer),
    });
    let client = adapter.client(&server);
    for tool in ["echo", "close", "brief", "surplus", "echo", "echo"] {
        assert_eq!(client.call(tool, tool).unwrap(), tool);
    }
    assert_eq!(server.connections(), [0, 0, 1, 2, 3, 3]);
}

fn a_stream_that_ends_after_its_result_is_reused(adapter: Adapter) {
    let (streams, stream) = mpsc::channel();
    let server = Server::start(move |request, peer| match request.tool() {
        "stream" => {
            peer.begin_stream();
            peer.event(&request.echo());
            streams.send(peer.tcp.try_clone().unwrap()).unwrap();
        }
        _ => peer.respond("200 OK\r\nconnection: close", &request.echo()),
    });
    let client = adapter.client(&server);
    assert_eq!(client.call("stream", "hi").unwrap(), "hi");
    std::io::Write::write_all(&mut stream.recv().unwrap(), b"0\r\n\r\n").unwrap();
    wait_until(|| client.echo().is_ok() && server.connections().last() == Some(&0));
}

fn one_that_the_server_closed_is_replaced(adapter: Adapter) {
    let server = Server::start(|request, peer| {
        echo(request, peer);
        peer.close();
    });
    let client = adapter.client(&server);
    for _ in 0..3 {
        assert_eq!(client.echo().unwrap(), "hi");
        server.wait_until_all_closed();
    }
    assert_eq!(server.connections(), [0, 1, 2]);
}

#[test]
fn one_that_the_server_closed_while_the_runtime_stood_still_is_replaced() {
    let (sockets, socket) = mpsc::channel();
    let server = Server::start(move |request, peer| {
        sockets.send(peer.tcp.try_clone().unwrap()).unwrap();
        echo(request, peer);
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let client =
        runtime.block_on(async { mcp_sansio_tokio::client(config(&server.url), network()) }).unwrap();
    for _ in 0..3 {
        runtime.block_on(client.call_tool("echo", json!({ "text": "hi" }))).unwrap();
        socket.recv().unwrap().shutdown(std::net::Shutdown::Both).unwrap();
        server.wait_until_all_closed();
    }
    assert_eq!(server.connections(), [0, 1, 2]);
}

fn a_call_that_may_have_run_is_not_sent_again(adapter: Adapter) {
    let server = Server::start(|_, peer| peer.close());
    assert_eq!(adapter.client(&server).echo().unwrap_err().outcome(), Outcome::Unknown);
    assert_eq!(server.connections(), [0]);
}

fn the_keep_alive_hint_shortens_the_idle_time(adapter: Adapter) {
    let server = Server::start(|call, peer| peer.respond("200 OK\r\nkeep-alive: timeout=2", &call.echo()));
    let client = adapter.client(&server);
    client.echo().unwrap();
    server.wait_until_all_closed();
}

fn an_idle_connection_expires(adapter: Adapter) {
    let (server, mut network) = (Server::start(echo), network());
    network.limits.idle_timeout = Duration::from_millis(50);
    let client = adapter.build(config(&server.url), network).unwrap();
    for _ in 0..2 {
        client.echo().unwrap();
        server.wait_until_all_closed();
    }
}

#[cfg(target_os = "linux")]
on_both_adapters!(a_silent_connection_is_probed);

#[cfg(target_os = "linux")]
fn a_silent_connection_is_probed(adapter: Adapter) {
    let (sockets, socket) = mpsc::channel();
    let server = Server::start(move |request, peer| {
        sockets.send([peer.tcp.peer_addr(), peer.tcp.local_addr()].map(|end| end.unwrap().port())).unwrap();
        echo(request, peer);
    });
    let client = adapter.client(&server);
    client.echo().unwrap();
    let [from, to] = socket.recv().unwrap();
    let ends = format!(":{from:04X} 0100007F:{to:04X} ");
    wait_until(|| {
        let table = std::fs::read_to_string("/proc/net/tcp").unwrap();
        let timer =
            table.lines().find(|row| row.contains(&ends)).and_then(|row| row.split_whitespace().nth(5));
        // The kernel's number for the keepalive timer.
        timer.is_some_and(|timer| timer.starts_with("02:"))
    });
}
