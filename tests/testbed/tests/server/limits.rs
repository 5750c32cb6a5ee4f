//! Past a limit comes a refusal, and all else goes on working.

use std::time::{Duration, Instant};

use mcp_sansio_blocking::{Change, Roots, Router, ServerConfig, ServerLimits, connect, json};
use serde_json::Value;

use crate::support::{Adapter, GENERATIONS, NEVER, Post, SOON, Server, assert_says, probe, wait_until};

on!(all:
    a_body_its_nesting_and_a_batch_may_fill_their_limits_but_not_pass_them,
    a_body_that_stalls_gets_408,
    a_call_past_the_limit_gets_503,
    a_stream_past_the_limit_gets_503,
    a_listener_may_lag_but_is_cut_off_alone_when_too_far_behind,
    a_call_may_have_sixteen_rounds_of_input,
    a_round_of_input_that_takes_too_long_fails_its_call,
);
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

#[test]
fn the_defaults_are_those_in_the_manual() {
    let it = ServerConfig::new().limits;
    assert_eq!((it.max_body, it.max_head, it.max_depth, it.max_batch), (4 << 20, 64 << 10, 128, 100));
    assert_eq!((it.max_connections, it.max_calls, it.max_sessions), (16_384, 16_384, 100_000));
    assert_eq!((it.max_session_log, it.max_total_log), (4 << 20, 256 << 20));
    assert_eq!((it.max_unsent_broadcasts, it.max_unsent_answers), (1 << 20, 64 << 20));
    assert_eq!((it.max_subscriptions, it.max_capabilities, it.max_input_rounds), (1_000, 8 << 10, 16));
    assert_eq!(
        [it.head_timeout, it.body_timeout, it.idle_timeout, it.session_life, it.log_life, it.input_timeout],
        [10, 60, 120, 3600, 300, 600].map(Duration::from_secs)
    );
}

fn a_body_its_nesting_and_a_batch_may_fill_their_limits_but_not_pass_them(adapter: Adapter) {
    fn ping(id: usize, filling: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": id, "method": "ping", "params": { "x": filling } })
    }
    type Row = (fn(usize) -> Value, usize, u16, &'static str);
    let rows: [Row; 3] = [
        (
            |size| ping(1, json!("x".repeat(size - ping(1, json!("")).to_string().len()))),
            4 << 20,
            413,
            "max_body",
        ),
        (|depth| ping(1, (2..depth).fold(json!(0), |inner, _| json!([inner]))), 128, 400, "nests deeper"),
        (|members| (0..members).map(|id| ping(id, json!(0))).collect(), 100, 400, "max_batch"),
    ];
    let server = serve(adapter, |_| {});
    let mut hello = server.initialize();
    hello.message["params"]["protocolVersion"] = json!("2025-03-26");
    let session = server.session_from(hello);
    for (make, limit, refusal, cause) in rows {
        let send = |size| {
            let mut wire = server.connect();
            // hyper closes a connection whose body has been refused, without reading the rest.
            let sent = wire.try_send(Post { message: make(size), ..session("ping", json!({})) });
            assert!(sent.is_ok() || adapter == Adapter::Tower);
            wire.answer()
        };
        let (status, error) = send(limit + 1);
        assert_eq!(status, refusal, "{cause}");
        assert_says(error, cause);
        let (status, answer) = send(limit);
        assert_eq!((status, &answer.get(0).unwrap_or(&answer)["result"]), (200, &json!({})), "{cause}");
    }
}

fn an_oversized_head_gets_431(adapter: Adapter) {
    let server = serve(adapter, |_| {});
    let head = |filling| server.get("/health", &format!("x: {}\r\n", "x".repeat(filling)));
    let status = |size: usize| server.send(head(size - head(0).len())).status();
    assert_eq!([status((64 << 10) + 1), status(64 << 10)], [431, 200]);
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
    let start = Instant::now();
    let (silent, mut stalled) = (server.connect(), server.send(server.get("/health", "") + "POST /mcp HT"));
    assert_eq!([stalled.answer().0, stalled.answer().0], [200, 408]);
    assert!(start.elapsed() >= SOON * 10, "it was refused early");
    assert_eq!(stalled.rest() + &silent.rest(), "");
}

fn a_body_that_stalls_gets_408(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.body_timeout = SOON);
    let start = Instant::now();
    assert_eq!(server.send(server.call("echo", json!({})).head("content-length: 9") + "{").status(), 408);
    assert!(start.elapsed() >= SOON, "it was refused early");
}

fn an_idle_connection_is_closed_but_a_quiet_call_is_not(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve_with(router.clone(), &config(|limits| limits.idle_timeout = SOON));
    let mut held = server.send(server.call("hold", json!({})));
    router.state().wait_for_running(1);
    let (start, mut idle) = (Instant::now(), server.send(server.get("/health", "")));
    assert_eq!((idle.answer().0, &*idle.rest()), (200, ""));
    assert!(start.elapsed() >= SOON, "it was closed early");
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

/// Under tower, streams are all that `max_connections` counts.
fn a_stream_past_the_limit_gets_503(adapter: Adapter) {
    let server = serve(adapter, |limits| limits.max_connections = 2);
    let (_first, second) = (server.listen(), server.listen());
    let (status, refusal) = server.send(server.get("/sse", "")).answer();
    assert_eq!(status, 503);
    assert_says(refusal, "max_connections");
    drop(second);
    wait_until(|| server.send(server.get("/sse", "")).status() == 200);
}

fn a_listener_may_lag_but_is_cut_off_alone_when_too_far_behind(adapter: Adapter) {
    // Each notification repeats its listener's id. With what surrounds it, 64 of these just fit in 1 MiB.
    let (id, router) = ("x".repeat((16 << 10) - 200), probe());
    let server = adapter.serve_with(router.clone(), &config(|_| {}));
    let [mut lagging, deaf] = [(); 2].map(|()| server.listen_as(json!(id)));
    // Several times what the sockets' buffers hold.
    const BURSTS: usize = 16;
    for _ in 0..BURSTS {
        (0..64).for_each(|_| router.notify(Change::Tools));
        (0..64).for_each(|_| assert!(lagging.data().unwrap().len() > id.len()));
    }
    assert!(deaf.rest().len() < BURSTS * 64 * id.len());
}

/// The tools `1` to `17` ask for the roots so many times, one after another.
fn asking() -> Router {
    (1..=17).fold(Router::new("test", "1"), |router, rounds| {
        router.tool(&rounds.to_string(), "", move |(), cx| async move {
            for round in 0..rounds {
                cx.input(&round.to_string(), Roots)?;
            }
            Ok("done")
        })
    })
}

fn a_call_may_have_sixteen_rounds_of_input(adapter: Adapter) {
    let server = adapter.serve(asking());
    for generation in GENERATIONS {
        let mut config = server.config(generation).on_roots_blocking(|| Ok(Vec::new()));
        config.limits.max_input_rounds = u32::MAX;
        let client = connect(config).unwrap();
        assert_says(client.call_tool("17", ()).unwrap_err(), "more than 16 rounds");
        assert_eq!(client.call_tool("16", ()).unwrap().text(), Some("done"));
    }
}

fn a_round_of_input_that_takes_too_long_fails_its_call(adapter: Adapter) {
    let server = adapter.serve_with(asking(), &config(|limits| limits.input_timeout = SOON));
    let [modern, older @ ..] = GENERATIONS;
    let late = server.config(modern).on_roots_blocking(|| {
        std::thread::sleep(SOON * 2);
        Ok(Vec::new())
    });
    let silent = older.map(|it| (server.config(it).on_roots(std::future::pending), "input_timeout"));
    for (config, cause) in silent.into_iter().chain([(late, "requestState")]) {
        let client = connect(config).unwrap();
        assert_says(client.call_tool("1", ()).unwrap_err(), cause);
        client.ping().unwrap();
    }
}
