//! How sessions begin, last and end.

use std::time::Duration;

use mcp_sansio::protocol::Generation::{HttpSse, Legacy};
use mcp_sansio::server::{Principal, ServerConfig};
use serde_json::json;

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::{Rig, Store};

#[test]
fn each_session_has_an_id_of_its_own_that_no_output_shows() {
    let rig = Rig::new();
    let [first, second] = [0; 2].map(|_| rig.send(Request::post(hello(JUNE))));
    let id = first.header(SESSION);
    assert!(id.len() == 32 && id != second.header(SESSION));
    let decimal = u128::from_str_radix(&id, 16).unwrap().to_string();
    assert!(!first.outputs().contains(&id) && !first.outputs().contains(&decimal));
}

#[test]
fn a_modern_request_never_touches_one() {
    let rig = Rig::new();
    let reply = rig.send(Request::modern(who(1)).with(SESSION, "stale"));
    assert_eq!((reply.status(), &*reply.header(SESSION), reply.outputs().lines().count()), (200, "", 1));
}

#[test]
fn a_session_exists_only_for_its_principal_and_its_transport() {
    let config = ServerConfig::new().bearer_token("a", Principal::new("ana"));
    let rig = Rig::with(config.bearer_token("b", Principal::new("ben")));
    let [legacy, sse] = WITH_SESSIONS.map(|generation| rig.client_as(generation, JUNE, |it| it.bearer("a")));
    let running = legacy.post(work(1)).progress(1);
    let sse_id = sse.bodiless("POST").target.split_off("/sse?sessionId=".len());
    let rows = [
        (legacy.request(cancel(1)).bearer("b"), 404),
        (legacy.bodiless("GET").bearer("b"), 404),
        (legacy.bodiless("GET").bearer("b").with("last-event-id", &running.fields("id")[0]), 404),
        (legacy.bodiless("DELETE").bearer("b"), 404),
        (legacy.bodiless("DELETE").with(SESSION, &sse_id), 404),
        (legacy.bodiless("DELETE").without(SESSION), 400),
        (legacy.request(who(2)).without(SESSION), 400),
    ];
    for (request, status) in rows {
        assert_eq!(rig.send(request.clone()).status(), status, "{request:?}");
    }
    assert_eq!(running.finish().story(), ["1", "#1"]);
    assert!(legacy.has_session() && sse.has_session());
}

#[test]
fn a_store_that_is_down_is_503_and_loses_no_session() {
    let rig = Rig::new();
    let [legacy, sse] = WITH_SESSIONS.map(|generation| rig.client(generation));
    rig.set_store(Store::Down);
    for request in [legacy.request(who(0)), sse.request(who(0)), Request::post(hello(JUNE))] {
        let reply = rig.send(request);
        assert_eq!((reply.status(), &reply.json()["id"], &*reply.header(SESSION)), (503, &json!(0), ""));
    }
    for request in [legacy.bodiless("GET"), legacy.bodiless("DELETE"), Request::new("GET", "/sse"), listen()]
    {
        assert_eq!(rig.send(request).status(), 503);
    }
    rig.set_store(Store::Up);
    assert!(legacy.has_session() && sse.has_session());
}

#[test]
fn only_an_idle_session_expires() {
    let rig = Rig::limited(|limits| limits.session_life = Duration::from_secs(10));
    let [idle, used, listening, calling, sse] =
        [Legacy, Legacy, Legacy, Legacy, HttpSse].map(|it| rig.client(it));
    let (stream, running) = (listening.get(), calling.post(work(1)));
    rig.wait(9);
    assert!(used.has_session());
    rig.wait(1);
    assert!(!idle.has_session() && used.has_session());
    rig.wait(20);
    stream.disconnect();
    running.finish();
    rig.wait(9);
    assert!(listening.has_session() && calling.has_session() && sse.has_session());
    rig.wait(10);
    assert!(!listening.has_session() && !calling.has_session());
}

#[test]
fn when_full_whoever_holds_most_loses_their_oldest_idle_one() {
    let rig = Rig::limited(|limits| limits.max_sessions = 5);
    let open = |peer| {
        rig.wait(1);
        rig.client_as(Legacy, JUNE, |request| request.by(peer))
    };
    let modest = open("192.0.2.9");
    let [busy, used, oldest, newest] = ["192.0.2.1"; 4].map(open);
    busy.get();
    rig.wait(1);
    used.post(who(1));
    let newcomer = open("192.0.2.7");
    let alive = [modest, busy, used, oldest, newest, newcomer].map(|client| client.has_session());
    assert_eq!(alive, [true, true, true, false, true, true]);
}

#[test]
fn when_none_is_idle_a_new_one_is_refused() {
    let rig = Rig::limited(|limits| limits.max_sessions = 1);
    let client = rig.client(HttpSse);
    for request in [Request::post(hello(JUNE)), Request::new("GET", "/sse")] {
        assert_eq!(rig.send(request).status(), 503);
    }
    assert!(client.has_session());
}

#[test]
fn with_sessions_off_a_legacy_client_can_still_call() {
    let rig = Rig::with(ServerConfig::new().without_sessions());
    assert_eq!(rig.send(Request::post(hello(NOVEMBER))).header(SESSION), "");
    let reply = rig.send(Request::post(work(1)).with(VERSION, NOVEMBER)).progress(1).finish();
    assert_eq!(reply.story(), ["1", "#1"]);
    assert_eq!((reply.fields("id").len(), rig.store.entries()), (0, 0));
    for verb in ["GET", "DELETE"] {
        let reply = rig.send(Request::new(verb, "/mcp"));
        assert_eq!((reply.status(), &*reply.header("allow")), (405, "POST, OPTIONS"));
    }
    assert!(rig.client(HttpSse).has_session());
}

#[test]
fn its_end_stops_its_calls_and_streams_and_empties_the_store() {
    for generation in WITH_SESSIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let (stream, calls) = (client.listen(), [client.post(work(1)), client.post(work(2)).progress(1)]);
        client.leave();
        assert_eq!((calls.map(|call| call.running()), rig.store.entries()), ([0, 0], 0), "{generation}");
        assert!(!client.has_session());
        if generation == Legacy {
            assert_eq!([calls[0].story(), calls[1].story()].concat(), ["#1 -32603", "1", "#2 -32603"]);
            assert!(stream.has_ended() && calls[1].has_ended());
        }
    }
}

#[test]
fn a_client_that_leaves_while_the_store_is_late_leaves_nothing_behind() {
    for served in 0..3 {
        let rig = Rig::new();
        let client = rig.client(Legacy);
        rig.set_store(Store::Late);
        for reply in [client.get(), rig.send(Request::new("GET", "/sse"))] {
            (0..served).fold(reply, |reply, _| reply.serve_one()).disconnect();
        }
        let delete = rig.send(client.bodiless("DELETE"));
        assert_eq!(delete.status(), 0);
        delete.disconnect();
        rig.set_store(Store::Up);
        assert_eq!(rig.store.entries(), 0, "after {served} operations");
    }
}
