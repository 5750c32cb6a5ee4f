//! How many sessions there may be, how long they live, and what they can replay.

use std::time::Duration;

use mcp_sansio_blocking::{Principal, Progress, Router, ServerConfig, ServerLimits, json};
use serde_json::Value;

use crate::support::{Adapter, Post, SOON, Server, Wire, probe, wait_until};

on!(all:
    whoever_opens_sessions_without_end_pushes_out_only_their_own,
    when_no_session_is_idle_a_new_one_gets_503,
    a_session_expires_unless_it_has_a_stream,
    a_stream_is_resumed_whole_or_not_at_all,
);

fn ping(server: &Server, session: impl Fn(&str, Value) -> Post) -> u16 {
    server.send(session("ping", json!({}))).answer().0
}

fn get(server: &Server, session: impl Fn(&str, Value) -> Post, headers: &str) -> Wire {
    server.send(server.get("/mcp", &(session("ping", json!({})).headers + headers)))
}

fn whoever_opens_sessions_without_end_pushes_out_only_their_own(adapter: Adapter) {
    let by_principal = ServerConfig::new()
        .bearer_token("modest", Principal::new("modest"))
        .bearer_token("greedy", Principal::new("greedy"));
    let by_address = ServerConfig::new().trust_proxy("127.0.0.1");
    for (mut config, header, modest, greedy) in [
        (by_principal, "authorization", "Bearer modest", "Bearer greedy"),
        (by_address, "x-forwarded-for", "192.0.2.1", "192.0.2.2"),
    ] {
        config.limits.max_sessions = 8;
        let server = adapter.serve_with(probe(), &config);
        let open = |who| server.session_from(server.initialize().header(header, who));
        let (oldest, flood) = ([modest; 3].map(open), [greedy; 25].map(open));
        assert_eq!(oldest.map(|session| ping(&server, session)), [200; 3]);
        assert_eq!(flood.map(|session| ping(&server, session)), *[&[404; 20][..], &[200; 5]].concat());
    }
}

fn when_no_session_is_idle_a_new_one_gets_503(adapter: Adapter) {
    let mut config = ServerConfig::new();
    config.limits.max_sessions = 1;
    let server = adapter.serve_with(probe(), &config);
    let session = server.session();
    let stream = get(&server, &session, "").stream();
    assert_eq!([server.send(server.initialize()).status(), ping(&server, &session)], [503, 200]);
    drop(stream);
    wait_until(|| server.send(server.initialize()).status() == 200);
}

fn a_session_expires_unless_it_has_a_stream(adapter: Adapter) {
    let mut config = ServerConfig::new();
    config.limits.session_life = SOON;
    let server = adapter.serve_with(probe(), &config);
    let mut listening = None;
    // On a slow machine, a session can expire before its stream is opened.
    wait_until(|| {
        let session = server.session();
        let stream = get(&server, &session, "");
        listening.insert((session, stream)).1.status() == 200
    });
    let ((listening, _stream), idle) = (listening.unwrap(), server.session());
    std::thread::sleep(SOON * 2);
    assert_eq!([ping(&server, idle), ping(&server, listening)], [404, 200]);
}

fn a_stream_is_resumed_whole_or_not_at_all(adapter: Adapter) {
    let router = Router::new("test", "1").tool("report", "", async |(), cx| {
        for step in 1..=3 {
            cx.progress(Progress::new(step).saying("x".repeat(10_000))).await;
        }
        Ok(())
    });
    // The reader comes back for the last two reports and the answer.
    type Row = (fn(&mut ServerLimits), Duration, u16);
    let rows: [Row; 6] = [
        (|limits| limits.max_session_log = 22_000, Duration::ZERO, 200),
        (|limits| limits.max_session_log = 20_000, Duration::ZERO, 400),
        (|limits| limits.max_total_log = 1 << 20, Duration::ZERO, 200),
        (|limits| limits.max_total_log = 20_000, Duration::ZERO, 400),
        (|_| {}, SOON * 2, 200),
        (|limits| limits.log_life = SOON, SOON * 2, 400),
    ];
    for (row, (set, absence, expected)) in rows.into_iter().enumerate() {
        let mut config = ServerConfig::new();
        set(&mut config.limits);
        let server = adapter.serve_with(router.clone(), &config);
        let session = server.session();
        let call = session("tools/call", json!({ "name": "report", "_meta": { "progressToken": 1 } }));
        let mut first = server.send(call).stream();
        first.message();
        let cursor = format!("last-event-id: {}\r\n", first.last_id);
        let rest = [(); 3].map(|()| first.message());
        std::thread::sleep(absence);
        let (status, replayed) = get(&server, &session, &cursor).messages();
        assert_eq!((status, replayed == rest), (expected, expected == 200), "row {row}");
        assert_eq!(ping(&server, session), 200);
    }
}
