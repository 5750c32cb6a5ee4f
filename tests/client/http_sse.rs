//! The transport of 2024-11-05.

use crate::rig::*;

fn opened(endpoint: &str) -> (Rig, CallId, Sent) {
    let mut rig = Rig::new(Config::new("http://mcp.test/gw/sse").generation(HttpSse));
    let (call, stream) = (rig.call(), rig.open_channel(endpoint));
    (rig, call, stream)
}

#[test]
fn the_endpoint_is_resolved_against_the_stream() {
    for (endpoint, path) in
        [("in?s=1", "/gw/in?s=1"), ("?s=1", "/gw/sse?s=1"), ("http://MCP.test:80/in", "/in")]
    {
        assert_eq!(opened(endpoint).0.take("initialize").url, format!("http://mcp.test{path}"));
    }
}

#[test]
fn an_endpoint_on_another_origin_is_never_contacted() {
    for endpoint in
        ["//other.test/in", "https://mcp.test/in", "http://mcp.test:81/", r"\\other.test", "http://["]
    {
        let (rig, call, stream) = opened(endpoint);
        rig.assert_failed(call, Outcome::NotRun, "another origin");
        rig.assert_quiet();
        assert_eq!(rig.aborted, [stream.exchange]);
    }
}

#[test]
fn any_success_leaves_the_answer_due_on_the_stream() {
    for (status, headers, body) in
        [(202, &[][..], "Accepted"), (204, &[], ""), (200, JSON, "{}"), (202, EVENTS, "")]
    {
        let (mut rig, call, stream) = opened("/in");
        for what in ["initialize", "notifications/initialized", "tools/call"] {
            let sent = rig.take(what);
            rig.reply(&sent, status, headers, body);
            rig.event(&stream, sent.result(json!({ "protocolVersion": "2024-11-05" })));
        }
        assert_eq!(rig.result(call)["protocolVersion"], "2024-11-05");
    }
}

#[test]
fn answers_find_their_calls_in_any_order_even_before_the_202() {
    let mut rig = Rig::ready(HttpSse);
    let stream = rig.stream.clone().unwrap();
    let posts = [rig.post(), rig.post()];
    for (n, (call, sent)) in posts.iter().enumerate().rev() {
        rig.event(&stream, sent.result(json!({ "n": n })));
        rig.event(&stream, sent.result(json!({ "n": "again" })));
        rig.status(sent, 202);
        assert_eq!(rig.result(*call)["n"], n);
    }
}

#[test]
fn a_lost_stream_fails_the_calls_in_flight_and_the_next_negotiates() {
    let mut rig = Rig::ready(HttpSse);
    let [(accepted, sent), (posted, _)] = [rig.post(), rig.post()];
    rig.status(&sent, 202);
    rig.end(&rig.stream.clone().unwrap());
    for call in [accepted, posted] {
        rig.assert_failed(call, Outcome::Unknown, "stream of the session was lost");
    }
    rig.assert_quiet();
    rig.call();
    rig.handshake(HttpSse);
    assert_eq!(rig.take("tools/call").url, "http://mcp.test/inbox?s=s2");
}

#[test]
fn a_404_repeats_the_refused_call_but_not_an_accepted_one() {
    let mut rig = Rig::ready(HttpSse);
    let [accepted, refused] = [rig.call(), rig.call()];
    rig.dismiss("tools/call", 202);
    rig.dismiss("tools/call", 404);
    rig.assert_failed(accepted, Outcome::Unknown, "404");
    rig.handshake(HttpSse);
    rig.serve("tools/call", json!({}));
    assert_eq!(rig.result(refused), json!({}));
    rig.assert_quiet();
}
