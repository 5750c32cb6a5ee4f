//! What is set for one call: its timeout, progress, headers and cancellation.

use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use mcp_sansio_blocking::http::header::{AUTHORIZATION, HeaderValue};
use mcp_sansio_blocking::{Cancel, ErrorKind, Options, Outcome};

use crate::support::{Adapter, Client, NEVER, PATIENCE, Server, config, echo, network, runtime};

on_both_adapters!(
    a_timeout_ends_its_call_and_closes_the_connection,
    a_flood_of_interim_heads_does_not_put_off_the_timeout,
    progress_comes_in_order_while_the_call_runs,
    headers_replace_the_configured_ones_for_their_call_only,
    a_cancel_ends_its_calls_and_closes_their_connections,
);

const BRIEF: Duration = Duration::from_millis(200);

fn a_timeout_ends_its_call_and_closes_the_connection(adapter: Adapter) {
    let server = Server::start(echo);
    let client = adapter.client(&server);
    client.echo().unwrap();
    let error = client.with(Options::new().timeout(BRIEF)).call("hang", "").unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Timeout(BRIEF)), "{error}");
    assert_eq!(error.outcome(), Outcome::Unknown);
    server.wait_until_all_closed();
    assert_eq!(client.echo().unwrap(), "hi");
}

fn a_flood_of_interim_heads_does_not_put_off_the_timeout(adapter: Adapter) {
    let server = Server::start(|request, peer| {
        let heads = "HTTP/1.1 102 Processing\r\n\r\n".repeat(100_000);
        while request.tool() == "flood" && peer.try_send(&heads).is_ok() {}
        echo(request, peer);
    });
    let (client, (ends, end)) = (adapter.client(&server), mpsc::channel());
    client.echo().unwrap();
    thread::spawn(move || ends.send(client.with(Options::new().timeout(BRIEF)).call("flood", "")));
    let error = end.recv_timeout(PATIENCE).unwrap().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Timeout(BRIEF)), "{error}");
}

fn progress_comes_in_order_while_the_call_runs(adapter: Adapter) {
    let (reports, reported) = mpsc::channel();
    let reported = Mutex::new(reported);
    let server = Server::start(move |request, peer| {
        peer.begin_stream();
        (1..=3).for_each(|step| peer.progress(request, step));
        if reported.lock().unwrap().iter().take(3).eq([1.0, 2.0, 3.0]) {
            peer.event(&request.echo());
        }
    });
    let options = Options::new().on_progress(move |it| reports.send(it.progress).unwrap());
    assert_eq!(adapter.client(&server).with(options).echo().unwrap(), "hi");
}

fn headers_replace_the_configured_ones_for_their_call_only(adapter: Adapter) {
    let server = Server::start(echo);
    let client = adapter.build(config(&server.url).header("authorization", "secret-1"), network()).unwrap();
    let options = Options::new().header(AUTHORIZATION, HeaderValue::from_static("secret-${TWO}"));
    assert!(!format!("{client:?} {options:?}").contains("secret"));
    client.with(options).echo().unwrap();
    client.echo().unwrap();
    let calls = server.calls();
    let sent: Vec<_> = calls.iter().map(|call| call.header("authorization").unwrap()).collect();
    assert_eq!(sent, ["secret-${TWO}", "secret-1"]);
}

fn a_cancel_ends_its_calls_and_closes_their_connections(adapter: Adapter) {
    let (server, cancel) = (Server::start(echo), Cancel::new());
    let client = adapter.client(&server).with(Options::new().cancel_by(&cancel).timeout(NEVER));
    let calls = [client.clone(), client.clone()].map(|client| thread::spawn(move || client.call("hang", "")));
    server.wait_for_calls(2);
    cancel.cancel();
    server.wait_until_all_closed();
    let [first, second] = calls.map(|call| call.join().unwrap());
    for (end, outcome) in
        [(first, Outcome::Unknown), (second, Outcome::Unknown), (client.echo(), Outcome::NotRun)]
    {
        let error = end.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Cancelled) && error.outcome() == outcome, "{error}");
    }
    assert_eq!(server.calls().len(), 2);
}

#[test]
fn dropping_a_future_closes_its_connection() {
    let server = Server::start(echo);
    let Client::Tokio(client) = Adapter::Tokio.client(&server) else { unreachable!() };
    let caller = client.with(Options::new().timeout(NEVER));
    let task = runtime().spawn(async move { caller.call_tool("hang", ()).await });
    server.wait_for_calls(1);
    task.abort();
    server.wait_until_all_closed();
    assert_eq!(Client::Tokio(client).echo().unwrap(), "hi");
}
