//! A server may fill each limit. Past one its call fails, and the client goes on working.

use std::time::Duration;

use mcp_sansio_blocking::{Cancel, Config, Error, ErrorKind, Limits, Network, Options, Outcome, json};

use crate::support::{Adapter, Client, Peer, Request, Server, assert_says, config, echo, network};

on_both_adapters!(and_tower:
    a_message_is_limited,
    nesting_is_limited,
    pages_are_limited,
    rounds_of_input_are_limited,
    a_callbacks_time_is_limited,
    calls_are_limited,
);
on_both_adapters!(a_head_is_limited);

#[test]
fn the_defaults_are_those_in_the_manual() {
    let (it, connections) = (Config::new("").limits, Network::new().limits);
    assert_eq!((it.max_message, it.max_depth, it.max_cache), (64 << 20, 128, 16 << 20));
    assert_eq!((it.max_calls, it.max_pages, it.max_input_rounds, it.max_inputs), (16_384, 1_000, 16, 1_024));
    assert_eq!(connections.max_head, 64 << 10);
    assert_eq!([it.input_timeout, connections.connect_timeout], [600, 30].map(Duration::from_secs));
}

fn client(adapter: Adapter, server: &Server, set: fn(&mut Limits)) -> Client {
    let mut config = config(&server.url).on_roots(async || Ok(Vec::new()));
    set(&mut config.limits);
    adapter.build(config, network()).unwrap()
}

/// `script` is to answer with something of the size that it is given.
fn check(
    adapter: Adapter,
    set: fn(&mut Limits),
    (limit, cause): (usize, &str),
    script: fn(usize, &Request, &mut Peer),
) {
    let server = Server::start(move |request, peer| script(request.tool().parse().unwrap(), request, peer));
    let client = client(adapter, &server, set);
    assert_says(client.call(&(limit + 1).to_string(), "hi").unwrap_err(), cause);
    assert_eq!(client.call(&limit.to_string(), "hi").unwrap(), "hi");
}

fn a_message_is_limited(adapter: Adapter) {
    let (set, limit) = (|limits: &mut Limits| limits.max_message = 60_000, (60_000, "max_message"));
    check(adapter, set, limit, |size, request, peer| {
        peer.respond("200 OK", &format!("{:size$}", request.echo()))
    });
    check(adapter, set, limit, |size, request, peer| {
        peer.begin_stream();
        peer.event(&format!("{:size$}", request.echo()));
    });
}

fn nesting_is_limited(adapter: Adapter) {
    check(
        adapter,
        |_| {},
        (128, "nests deeper"),
        |depth, request, peer| {
            let nested = (2..depth).fold(json!(0), |inner, _| json!([inner]));
            let result =
                json!({ "content": [{ "type": "text", "text": "hi" }], "structuredContent": nested });
            peer.respond("200 OK", &request.answer(result));
        },
    );
}

fn a_head_is_limited(adapter: Adapter) {
    check(
        adapter,
        |_| {},
        (64 << 10, "head"),
        |size, request, peer| {
            let start = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\nx: ", request.echo().len());
            peer.send(&format!("{start}{}\r\n\r\n{}", "x".repeat(size - start.len() - 4), request.echo()));
        },
    );
}

fn pages_are_limited(adapter: Adapter) {
    let list = |pages: u32| -> Result<usize, Error> {
        let server = Server::start(move |request, peer| {
            let page = request.json["params"]["cursor"].as_str().map_or(1, |it| it.parse().unwrap());
            let next = (page < pages).then(|| (page + 1).to_string());
            let result = json!({ "tools": [{ "name": page.to_string() }], "nextCursor": next });
            peer.respond("200 OK", &request.answer(result));
        });
        Ok(client(adapter, &server, |limits| limits.max_pages = 20).list_tools()?.len())
    };
    assert_says(list(21).unwrap_err(), "max_pages");
    assert_eq!(list(20).unwrap(), 20);
}

fn ask(rounds: usize, request: &Request, peer: &mut Peer) {
    let round = request.json["params"]["requestState"].as_str().map_or(0, |it| it.parse().unwrap());
    let question = json!({
        "resultType": "input_required",
        "inputRequests": { "roots": { "method": "roots/list" } },
        "requestState": (round + 1).to_string(),
    });
    peer.respond("200 OK", &if round < rounds { request.answer(question) } else { request.echo() });
}

fn rounds_of_input_are_limited(adapter: Adapter) {
    check(adapter, |_| {}, (16, "max_input_rounds"), ask);
}

fn a_callbacks_time_is_limited(adapter: Adapter) {
    let server = Server::start(|request, peer| ask(usize::from(request.tool() == "ask"), request, peer));
    let mut config = config(&server.url).on_roots(std::future::pending);
    config.limits.input_timeout = Duration::from_millis(50);
    let client = adapter.build(config, network()).unwrap();
    assert_says(client.call("ask", "").unwrap_err(), "input_timeout");
    assert_eq!(client.echo().unwrap(), "hi");
}

fn calls_are_limited(adapter: Adapter) {
    let (server, cancel) = (Server::start(echo), Cancel::new());
    let client = client(adapter, &server, |limits| limits.max_calls = 2);
    let hanging = [(); 2].map(|()| {
        let client = client.with(Options::new().cancel_by(&cancel));
        std::thread::spawn(move || client.call("hang", ""))
    });
    server.wait_for_calls(2);
    let error = client.echo().unwrap_err();
    assert!(
        matches!((error.kind(), error.outcome()), (ErrorKind::TooManyCalls(2), Outcome::NotRun)),
        "{error}"
    );
    cancel.cancel();
    hanging.into_iter().for_each(|call| assert_says(call.join().unwrap().unwrap_err(), "cancelled"));
    assert_eq!(client.echo().unwrap(), "hi");
}
