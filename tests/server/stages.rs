//! Each stage of the pipeline, and their order, over both transports.

use mcp_sansio::protocol::Generation::HttpSse;
use mcp_sansio::server::{Principal, Rate, ServerConfig};
use serde_json::json;

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::{Rig, Store};

/// How far a request gets in the name of the session's owner. Each step includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Reach {
    Door,
    RequestCount,
    Body,
    MessageCount,
}
use Reach::*;

const ACCEPTED: u16 = 0;
const INVALID: i64 = -32600;

type Change = fn(Request) -> Request;

/// What is done to a good request, its status and error code, and how far it gets.
#[rustfmt::skip]
const TABLE: &[(&str, Change, u16, i64, Reach)] = &[
    ("nothing", |r| r, ACCEPTED, 0, MessageCount),
    ("1 health, before the host", |_| Request::new("GET", "/health").with("host", "other.test"), 200, 0, Door),
    ("2 foreign host", |r| r.with("host", "other.test"), 403, INVALID, Door),
    ("2 lookalike host", |r| r.with("host", "localhost.other.test"), 403, INVALID, Door),
    ("2 listed host", |r| r.with("host", "A.Listed.test:8443"), ACCEPTED, 0, MessageCount),
    ("2 address as host", |r| r.with("host", "[2001:db8::1]:80"), ACCEPTED, 0, MessageCount),
    ("2 foreign origin", |r| r.with("origin", "https://other.test"), 403, INVALID, Door),
    ("2 null origin", |r| r.with("origin", "null"), 403, INVALID, Door),
    ("2 loopback origin", |r| r.with("origin", "http://localhost:3000"), ACCEPTED, 0, MessageCount),
    ("2 before 3", |r| Request { verb: "OPTIONS", ..r.with("origin", "null") }, 403, INVALID, Door),
    ("3 before 5", |r| Request { verb: "OPTIONS", ..r.bearer("wrong") }, 204, 0, Door),
    ("4 path, before 5", |r| Request { target: "/other".into(), ..r.bearer("wrong") }, 404, INVALID, Door),
    ("4 verb, before 5", |r| Request { verb: "PUT", ..r.bearer("wrong") }, 405, INVALID, Door),
    ("5 no token", |r| r.without("authorization"), 401, INVALID, Door),
    ("5 wrong token", |r| r.bearer("wrong"), 401, INVALID, Door),
    ("5 before 7", |r| r.bearer("wrong").with("content-type", "text/plain"), 401, INVALID, Door),
    ("7 media type", |r| r.with("content-type", "text/plain"), 415, INVALID, RequestCount),
    ("7 no media type", |r| r.without("content-type"), 415, INVALID, RequestCount),
    ("7 declared size", |r| r.with("content-length", "1001"), 413, INVALID, RequestCount),
    ("7 repeated version", |r| r.also(VERSION, JUNE).also(VERSION, JUNE), 400, INVALID, RequestCount),
    ("7 repeated token", |r| r.also("authorization", "Bearer b"), 400, INVALID, RequestCount),
    ("7 repeated API key", |r| r.also("x-key", "1").also("x-key", "2"), 400, INVALID, RequestCount),
    ("7 repeated session", repeat_session, 400, INVALID, RequestCount),
    ("7 real size", |r| r.body(" ".repeat(1001)), 413, INVALID, Body),
    ("7 JSON", |r| r.body("{"), 400, -32700, Body),
    ("7 depth", |r| r.body("[".repeat(200) + &"]".repeat(200)), 400, -32700, Body),
    ("7 shape", |r| r.body("[]"), 400, INVALID, Body),
    ("7 repeated key", |r| r.body(TWO_NAMES), 400, INVALID, Body),
    ("7 before 8", |r| r.body("{").with(VERSION, "2001-02-03"), 400, -32700, Body),
    ("8 unknown version", |r| r.with(VERSION, "2001-02-03"), 400, -32022, Body),
    ("8 before 10", |r| r.with(VERSION, "2001-02-03").bearer("b"), 400, -32022, Door),
    ("9 notifications are free", |r| r.body(cancel(1)), 202, 0, Body),
    ("10 unknown session", forget_session, 404, INVALID, MessageCount),
    ("10 another's session", |r| r.bearer("b"), 404, INVALID, Door),
    ("10 before 11", |r| forget_session(need_scope(r)), 404, INVALID, MessageCount),
    ("11 scope", need_scope, 403, INVALID, MessageCount),
];

const TWO_NAMES: &str = r#"{"jsonrpc":"2.0","id":1,"method":"who","params":{"name":"a","name":"b"}}"#;

fn repeat_session(request: Request) -> Request {
    match request.target.contains('?') {
        true => Request { target: format!("{}&sessionId=1", request.target), ..request },
        false => request.also(SESSION, "1"),
    }
}

fn forget_session(request: Request) -> Request {
    let unknown = "0".repeat(32);
    match request.target.contains('?') {
        true => Request { target: format!("/sse?sessionId={unknown}"), ..request },
        false => request.with(SESSION, &unknown),
    }
}

fn need_scope(request: Request) -> Request {
    request.body(call(1, "who", json!({ "scope": "admin" })))
}

/// Three principals, and one of the two limits at `burst` a second.
fn rig(limit: fn(ServerConfig, Rate) -> ServerConfig, burst: u32) -> Rig {
    let mut config = limit(ServerConfig::new(), Rate::per_second(burst))
        .allow_host("*.listed.test")
        .bearer_token("a", Principal::new("ana"))
        .bearer_token("b", Principal::new("ben"))
        .api_key("x-key", "c", Principal::new("cy"));
    config.limits.max_body = 1000;
    Rig::with(config)
}

#[test]
fn each_stage_treats_both_transports_alike() {
    type Limit = fn(ServerConfig, Rate) -> ServerConfig;
    let limits: [(Limit, _); 2] =
        [(ServerConfig::request_limit, RequestCount), (ServerConfig::message_limit, MessageCount)];
    for generation in WITH_SESSIONS {
        for &(name, change, status, code, reach) in TABLE {
            for (limit, counted_at) in limits {
                let (rig, row) = (rig(limit, 2), format!("{name}, over {generation}"));
                let client = rig.client_as(generation, NOVEMBER, |request| request.bearer("a"));
                rig.wait(1);
                let request = change(client.request(who(1)));
                let is_bens = request.headers.get("authorization").is_some_and(|value| value == "Bearer b");
                let reply = rig.send(request);
                let expected = if status == ACCEPTED { client.accepted() } else { status };
                assert_eq!(reply.outcome(), (expected, code), "{row}");
                assert_eq!(reply.was_read(), reach >= Body || is_bens, "{row}: the body");
                assert_eq!(reply.outputs().contains("Call"), status == ACCEPTED, "{row}: the handler");

                assert_eq!(client.post(who(2)).status(), client.accepted(), "{row}");
                let last = client.post(who(3));
                assert_eq!(last.status() == 429, reach >= counted_at, "{row}: {counted_at:?}");
                if last.status() == 429 {
                    assert_eq!(last.header("retry-after"), "1", "{row}");
                    assert_eq!(last.was_read(), counted_at > Body, "{row}");
                }
            }
        }
    }
}

#[test]
fn a_refusal_says_what_to_change() {
    let rows: [(Change, _, _); 6] = [
        (|r| r.with("host", "other.test"), "", "allow_host"),
        (|r| r.with("origin", "https://other.test"), "", "allow_origin"),
        (|r| Request { verb: "PUT", ..r }, "allow", "GET"),
        (|r| r.bearer("wrong"), "www-authenticate", r#"Bearer error="invalid_token""#),
        (|r| r.with("content-length", "1001"), "", "max_body"),
        (need_scope, "www-authenticate", r#"Bearer error="insufficient_scope", scope="admin""#),
    ];
    for generation in WITH_SESSIONS {
        let rig = rig(ServerConfig::request_limit, 100);
        let client = rig.client_as(generation, NOVEMBER, |request| request.bearer("a"));
        for (change, header, hint) in rows {
            let reply = rig.send(change(client.request(who(1))));
            let said = if header.is_empty() { reply.text() } else { reply.header(header) };
            assert!(said.contains(hint), "{generation}: {said}");
        }
    }
}

#[test]
fn streams_pass_the_same_stages() {
    let rows: [(Change, _); 6] = [
        (|r| r, 200),
        (|r| r.with("origin", "https://other.test"), 403),
        (|r| r.bearer("wrong"), 401),
        (|r| r.with("accept", JSON), 406),
        (|r| r.also(VERSION, JUNE).also(VERSION, JUNE), 400),
        (|r| r.with(VERSION, "2001-02-03"), 400),
    ];
    for generation in WITH_SESSIONS {
        let rig = rig(ServerConfig::request_limit, 100);
        let client = rig.client_as(generation, NOVEMBER, |request| request.bearer("a"));
        let target = if generation == HttpSse { "/sse" } else { "/mcp/?any" };
        for (change, status) in rows {
            let request = change(Request { target: target.into(), ..client.bodiless("GET") });
            assert_eq!(rig.send(request.clone()).status(), status, "{request:?}");
        }
    }
}

#[test]
fn a_body_or_a_store_that_takes_too_long_is_given_up() {
    for generation in WITH_SESSIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        rig.set_store(Store::Late);
        let replies =
            [rig.send(client.bodiless("POST")), client.post(who(1)), rig.send(Request::new("GET", "/sse"))];
        rig.wait(59);
        assert_eq!(replies.map(|reply| reply.status()), [0; 3]);
        rig.wait(1);
        assert_eq!(replies.map(|reply| reply.status()), [408, 503, 503]);
    }
}

#[test]
fn past_the_limit_of_calls_or_streams_comes_503_until_one_ends() {
    let rig = Rig::limited(|limits| (limits.max_calls, limits.max_connections) = (1, 1));
    let stream = rig.send(listen());
    assert_eq!(rig.send(Request::new("GET", "/sse")).status(), 503);
    let running = rig.send(Request::modern(work(1)));
    assert_eq!(rig.send(Request::modern(who(2))).status(), 503);
    running.finish();
    stream.disconnect();
    assert_eq!(rig.send(Request::modern(who(2))).status(), 200);
    assert_eq!(rig.send(Request::new("GET", "/sse")).status(), 200);
}
