//! What a shutdown waits for, and what it cuts.

use std::net::TcpListener;
use std::thread;

use mcp_sansio_blocking::store::{Push, StoreOp};
use mcp_sansio_blocking::{Generation, Options, Progress, json};

use crate::support::{Adapter, GENERATIONS, Late, NEVER, SOON, probe};

on!(all:
    running_calls_finish_and_streams_close,
    an_answer_on_its_way_to_an_http_sse_stream_is_sent,
    the_deadline_cuts_what_still_runs,
);
on!(our_sockets: idle_connections_close_and_the_port_is_freed, dropping_the_server_cuts_its_calls);

fn running_calls_finish_and_streams_close(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let mut listener = server.listen();
    let mut channel = server.send(server.get("/sse", "")).stream();
    let calls = GENERATIONS.map(|generation| {
        let client = server.client(generation);
        ["hold", "hold_blocking"].map(|tool| {
            let client = client.clone();
            thread::spawn(move || client.call_tool(tool, ()))
        })
    });
    router.state().wait_for_running(6);
    let shutdown = thread::spawn(|| server.shutdown(NEVER));

    assert_eq!(listener.message()["result"]["resultType"], "complete");
    assert_eq!(listener.data(), None);
    assert!(!shutdown.is_finished());
    router.state().release();
    for call in calls.into_iter().flatten() {
        assert_eq!(call.join().unwrap().unwrap().text(), Some("released"));
    }
    assert!(channel.data().is_some() && channel.data().is_none(), "it has its endpoint and then ends");
    shutdown.join().unwrap();
}

/// The stream's exchange is still waiting for the store when the last call ends.
fn an_answer_on_its_way_to_an_http_sse_stream_is_sent(adapter: Adapter) {
    let (config, _) = Late::config(|op| match op {
        StoreOp::Send { push: Push::Receipt, .. } => SOON * 3,
        _ => SOON / 100,
    });
    let router = probe().tool("report", "", async |(), cx| {
        cx.progress(Progress::new(1).saying("x".repeat(200 << 10))).await;
        cx.sleep(SOON).await?;
        Ok("reported")
    });
    let server = adapter.serve_with(router, &config);
    let (begun, has_begun) = std::sync::mpsc::channel();
    let options = Options::new().on_progress(move |_| begun.send(()).unwrap());
    let client = server.client(Generation::HttpSse).with(options);
    let call = thread::spawn(move || client.call_tool("report", ()));
    has_begun.recv().unwrap();
    server.shutdown(NEVER);
    assert_eq!(call.join().unwrap().unwrap().text(), Some("reported"));
}

fn the_deadline_cuts_what_still_runs(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let held = ["hold", "hold_blocking"].map(|tool| server.send(server.call(tool, json!({}))).stream());
    let _unread = server.send(server.call("flood", json!({})));
    router.state().wait_for_stall();
    server.shutdown(SOON);
    router.state().wait_for_running(0);
    for wire in held {
        let rest = wire.rest();
        assert!(!rest.contains("result") && !rest.ends_with("\r\n0\r\n\r\n"), "{rest}");
    }
}

fn idle_connections_close_and_the_port_is_freed(adapter: Adapter) {
    let server = adapter.serve(probe());
    let (address, mut idle) = (server.address, server.send(server.get("/health", "")));
    assert_eq!(idle.answer().0, 200);
    server.shutdown(NEVER);
    TcpListener::bind(address).unwrap();
    assert_eq!(idle.rest(), "");
}

fn dropping_the_server_cuts_its_calls(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let mut wire = server.send(server.call("hold_blocking", json!({}))).stream();
    assert_eq!(wire.message()["method"], "notifications/progress");
    drop(server);
    assert_eq!(wire.rest(), "");
    router.state().wait_for_running(0);
}
