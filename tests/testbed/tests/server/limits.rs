//! Past a limit comes a refusal, and all else goes on working.

use mcp_sansio_blocking::{ServerConfig, ServerLimits, json};

use crate::support::{Adapter, NEVER, SOON, Server, assert_says, probe, wait_until};

on!(all: a_body_that_stalls_gets_408, a_call_past_the_limit_gets_503);
on!(our_sockets:
    an_oversized_head_gets_431,
    an_upload_that_is_refused_still_gets_its_413,
    so_does_one_that_takes_seconds,
    a_head_that_stalls_gets_408_and_silence_a_close,
    an_idle_connection_is_closed_but_a_quiet_call_is_not,
    a_connection_past_the_limit_gets_503,
);

/// No timeout but those that `set` shortens can end a test's wait.
fn config(set: fn(&mut ServerLimits)) -> ServerConfig {
    let mut config = ServerConfig::new();
    (config.limits.head_timeout, config.limits.body_timeout, config.limits.idle_timeout) =
        (NEVER, NEVER, NEVER);
    set(&mut config.limits);
    config
}

fn serve(adapter: Adapter, set: fn(&mut ServerLimits)) -> Server {
    adapter.serve_with(probe(), &config(set))
}

fn an_oversized_head_gets_431(adapter: Adapter) {
    let server = serve(adapter, |_| {});
    let status = |size| server.send(server.get("/health", &format!("x: {}\r\n", "x".repeat(size)))).status();
    assert_eq!([status(65 << 10), status(63 << 10)], [431, 200]);
}

/// Many clients read nothing until they have sent everything.
fn an_upload_that_is_refused_still_gets_its_413(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.max_body = 1000);
    let (call, body) = (server.call("echo", json!({})), " ".repeat(8 << 20));
    let declared = format!("{}{body}", call.head(&format!("content-length: {}", body.len())));
    let chunked =
        format!("{}{:x}\r\n{body}\r\n0\r\n\r\n", call.head("transfer-encoding: chunked"), body.len());
    for request in [declared, chunked] {
        let mut wire = server.send(request);
        assert_eq!((wire.answer().0, &*wire.rest()), (413, ""));
    }
}

fn so_does_one_that_takes_seconds(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.max_body = 1000);
    let mut wire = server.send(server.call("echo", json!({})).head("content-length: 3000"));
    for _ in 0..300 {
        std::thread::sleep(SOON / 20);
        wire.send("0123456789");
    }
    assert_eq!(wire.answer().0, 413);
}

fn a_head_that_stalls_gets_408_and_silence_a_close(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.head_timeout = SOON * 10);
    let (silent, mut stalled) = (server.connect(), server.send(server.get("/health", "") + "POST /mcp HT"));
    assert_eq!([stalled.answer().0, stalled.answer().0], [200, 408]);
    assert_eq!(stalled.rest() + &silent.rest(), "");
}

fn a_body_that_stalls_gets_408(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.body_timeout = SOON);
    assert_eq!(server.send(server.call("echo", json!({})).head("content-length: 9") + "{").status(), 408);
}

fn an_idle_connection_is_closed_but_a_quiet_call_is_not(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve_with(router.clone(), &config(|limits| limits.idle_timeout = SOON));
    let mut held = server.send(server.call("hold", json!({})));
    router.state().wait_for_running(1);
    let mut idle = server.send(server.get("/health", ""));
    assert_eq!((idle.answer().0, &*idle.rest()), (200, ""));
    router.state().release();
    assert_eq!(held.answer().1["result"]["content"][0]["text"], "released");
}

fn a_connection_past_the_limit_gets_503(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.max_connections = 2);
    let (mut first, second) = (server.connect(), server.connect());
    let mut third = server.send(server.get("/health", ""));
    let (status, refusal) = third.answer();
    assert_eq!((status, third.header("retry-after")), (503, Some("1")));
    assert_says(refusal, "max_connections");
    first.send(server.get("/health", ""));
    assert_eq!(first.status(), 200);
    drop(second);
    wait_until(|| server.send(server.get("/health", "")).status() == 200);
}

fn a_call_past_the_limit_gets_503(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.max_calls = 1);
    let echo = || server.send(server.call("echo", json!({}))).status();
    let held = server.send(server.call("hold_blocking", json!({}))).stream();
    assert_eq!(echo(), 503);
    drop(held);
    wait_until(|| echo() == 200);
}
