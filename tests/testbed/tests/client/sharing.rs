//! One client, used from many places at once.

use std::sync::{Barrier, mpsc};
use std::thread;

use mcp_sansio_blocking::{ErrorKind, Options, json};
use tokio::runtime::Builder;

use crate::support::{Adapter, Client, NEVER, Server, config, echo, network, runtime};

on_both_adapters!(threads_wait_for_nobody_and_get_their_own_answers);

const CALLERS: usize = 16;

/// It answers only when every caller has a call under way.
fn lockstep_server() -> Server {
    let all = Barrier::new(CALLERS);
    Server::start(move |request, peer| {
        all.wait();
        echo(request, peer);
    })
}

fn texts(caller: usize) -> impl Iterator<Item = String> {
    (0..20).map(move |round| format!("{caller}/{round}"))
}

fn threads_wait_for_nobody_and_get_their_own_answers(adapter: Adapter) {
    let server = lockstep_server();
    let client = &adapter.client(&server);
    thread::scope(|scope| {
        for caller in 0..CALLERS {
            scope.spawn(move || {
                texts(caller).for_each(|it| assert_eq!(client.call("echo", &it).unwrap(), it))
            });
        }
    });
    assert_eq!(server.requests().len() - server.calls().len(), 1, "they share one negotiation");
    assert_eq!(server.connections().into_iter().max(), Some(CALLERS - 1));
}

#[test]
fn tasks_wait_for_nobody_and_get_their_own_answers() {
    let Client::Tokio(client) = Adapter::Tokio.client(&lockstep_server()) else { unreachable!() };
    let start = |caller| {
        let client = client.clone();
        runtime().spawn(async move {
            for text in texts(caller) {
                let result = client.call_tool("echo", json!({ "text": text })).await.unwrap();
                assert_eq!(result.text(), Some(&*text));
            }
        })
    };
    for task in Vec::from_iter((0..CALLERS).map(start)) {
        runtime().block_on(task).unwrap();
    }
}

#[test]
fn a_runtime_without_io_or_timers_can_call_and_connect() {
    let server = Server::start(|call, peer| peer.respond("200 OK\r\nconnection: close", &call.echo()));
    let Client::Tokio(client) = Adapter::Tokio.client(&server) else { unreachable!() };
    for _ in 0..2 {
        let bare = Builder::new_current_thread().build().unwrap();
        bare.block_on(client.call_tool("echo", json!({ "text": "hi" }))).unwrap();
    }
    assert_eq!(server.connections(), [0, 1]);
}

#[test]
fn a_call_ends_when_the_runtime_of_its_client_does() {
    let server = Server::start(echo);
    let own = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let config = config(&server.url).timeout(NEVER);
    let client = Client::Tokio(own.block_on(async { mcp_sansio_tokio::client(config, network()) }).unwrap());
    let call = thread::spawn(move || client.call("hang", ""));
    server.wait_for_calls(1);
    drop(own);
    server.wait_until_all_closed();
    let error = call.join().unwrap().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Closed), "{error}");
}

#[test]
fn a_blocking_callback_can_make_calls() {
    let (inner_ends, inner_end) = mpsc::channel();
    let inner_end = std::sync::Mutex::new(inner_end);
    let server = Server::start(move |request, peer| match request.tool() {
        "outer" => {
            peer.begin_stream();
            peer.progress(request, 1);
            assert_eq!(inner_end.lock().unwrap().recv().unwrap(), "hi");
            peer.event(&request.echo());
        }
        _ => echo(request, peer),
    });
    let client = Adapter::Blocking.client(&server);
    let inner = client.clone();
    let options = Options::new().on_progress(move |_| inner_ends.send(inner.echo().unwrap()).unwrap());
    assert_eq!(client.with(options).call("outer", "out").unwrap(), "out");
}
