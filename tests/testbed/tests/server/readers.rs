//! Clients that read slowly, or not at all.

use mcp_sansio_blocking::{ServerConfig, json};

use crate::support::{Adapter, FLOOD, Post, SOON, Wire, probe};

on!(all:
    a_slow_reader_slows_its_call_and_loses_nothing,
    so_does_a_slow_reader_of_http_sse,
    a_stalled_call_can_be_cancelled,
);
on!(our_sockets: a_reader_that_takes_nothing_is_cut_off);

fn assert_whole_flood(mut wire: Wire) {
    for step in 1..=FLOOD {
        assert_eq!(wire.message()["params"]["progress"], f64::from(step));
    }
    assert_eq!(wire.message()["result"]["content"][0]["text"], "flooded");
}

fn a_slow_reader_slows_its_call_and_loses_nothing(adapter: Adapter) {
    for tool in ["flood", "flood_blocking"] {
        let router = probe();
        let server = adapter.serve(router.clone());
        let wire = server.send(server.call(tool, json!({})));
        assert!(router.state().wait_for_stall() < FLOOD);
        assert_eq!(server.send(server.call("echo", json!({}))).status(), 200);
        assert_whole_flood(wire.stream());
    }
}

fn so_does_a_slow_reader_of_http_sse(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let mut channel = server.send(server.get("/sse", "")).stream();
    let target = format!("{}/sse{}", server.prefix, channel.data().unwrap());
    let post = |post| server.send(Post { target: target.clone(), ..post }).status();
    assert_eq!(post(server.initialize()), 202);
    assert_eq!(channel.message()["id"], 1);
    assert_eq!(
        post(server.legacy("tools/call", json!({ "name": "flood", "_meta": { "progressToken": 1 } }))),
        202
    );
    assert!(router.state().wait_for_stall() < FLOOD);
    assert_whole_flood(channel);
}

fn a_stalled_call_can_be_cancelled(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let session = server.session();
    let _unread =
        server.send(session("tools/call", json!({ "name": "flood", "_meta": { "progressToken": 1 } })));
    assert!(router.state().wait_for_stall() < FLOOD);
    assert_eq!(server.send(session("notifications/cancelled", json!({ "requestId": 1 }))).status(), 202);
    router.state().wait_for_running(0);
}

fn a_reader_that_takes_nothing_is_cut_off(adapter: Adapter) {
    let (router, mut config) = (probe(), ServerConfig::new());
    config.limits.idle_timeout = SOON;
    let server = adapter.serve_with(router.clone(), &config);
    let wire = server.send(server.call("flood", json!({}))).stream();
    router.state().wait_for_running(0);
    assert!(!wire.rest().contains("flooded"));
}
