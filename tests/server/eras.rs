//! Which era a request belongs to, and which version its answer names.

use mcp_sansio::protocol::Generation::{HttpSse, Legacy};
use mcp_sansio::protocol::meta;
use mcp_sansio::server::{Rate, ServerConfig};
use serde_json::json;

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::Rig;

const FUTURE: &str = "2031-01-01";

fn naming(version: &str, has_capabilities: bool) -> Request {
    let mut given = json!({ meta::PROTOCOL_VERSION: version });
    if has_capabilities {
        given[meta::CLIENT_CAPABILITIES] = json!({});
    }
    Request::post(call(1, "who", json!({ "_meta": given }))).with(VERSION, version).with("mcp-method", "who")
}

#[test]
fn meta_is_checked_then_headers_then_the_version_and_no_refusal_is_counted() {
    let tool = || Request::modern(call(1, "tools/call", json!({ "name": "a" })));
    let rows = [
        (naming(FUTURE, false).without("mcp-method"), -32602),
        (Request::post(who(1)).with(VERSION, MODERN), -32602),
        (naming(FUTURE, true).without("mcp-method"), -32020),
        (naming(FUTURE, true).with(VERSION, MODERN), -32020),
        (naming(MODERN, true).without(VERSION), -32020),
        (naming(MODERN, true).with("mcp-method", "WHO"), -32020),
        (tool(), -32020),
        (tool().with("mcp-name", "b"), -32020),
        (naming(FUTURE, true), -32022),
        (naming(NOVEMBER, true), -32022),
    ];
    let rig = Rig::with(ServerConfig::new().message_limit(Rate::per_minute(1)));
    for (request, code) in rows {
        let reply = rig.send(request.clone());
        assert_eq!((reply.outcome(), &reply.json()["id"]), ((400, code), &json!(1)), "{request:?}");
    }
    assert_eq!(rig.send(naming(MODERN, true)).status(), 200);
}

#[test]
fn a_notification_is_modern_by_its_meta_or_its_header() {
    let rig = Rig::new();
    let plain = Request::post(cancel(1));
    let rows = [Request::modern(cancel(1)).without(VERSION), plain.clone().with(VERSION, MODERN), plain];
    assert_eq!(rows.map(|request| rig.send(request).status()), [202, 202, 400]);
}

#[test]
fn each_era_lacks_what_belongs_to_the_other() {
    let rig = Rig::new();
    for method in ["initialize", "ping", "logging/setLevel"] {
        assert_eq!(rig.send(Request::modern(call(1, method, json!({})))).outcome(), (404, -32601));
    }
    assert_eq!(rig.send(rig.client(Legacy).bodiless("GET").with(VERSION, MODERN)).status(), 405);
    let old = rig.client(HttpSse);
    let probe = Request::modern(call(1, "server/discover", json!({})));
    let probe = rig.send(Request { target: old.bodiless("POST").target, ..probe });
    assert_eq!(probe.status(), 202);
    assert_eq!(old.heard(probe), ["#1 -32601"]);
    for generation in WITH_SESSIONS {
        let client = rig.client(generation);
        assert_eq!(client.heard(client.post(call(1, "server/discover", json!({})))), ["#1 -32601"]);
    }
}

#[test]
fn initialize_is_offered_our_newest_legacy_version_for_one_that_we_lack() {
    let rig = Rig::new();
    for (asked, offered) in [("2024-11-05", "2024-11-05"), (FUTURE, NOVEMBER), (MODERN, NOVEMBER)] {
        let reply = rig.send(Request::post(hello(asked)).with(VERSION, asked));
        assert_eq!(reply.json()["result"]["protocolVersion"], offered);
    }
}

#[test]
fn every_answer_names_its_version() {
    let rig = Rig::new();
    let [legacy, sse] = WITH_SESSIONS.map(|generation| rig.client_as(generation, JUNE, |request| request));
    let rows = [
        (naming(MODERN, true), MODERN),
        (naming(FUTURE, true), FUTURE),
        (naming(MODERN, true).with(VERSION, JUNE), MODERN),
        (Request::post(hello(MARCH)).with(VERSION, JUNE), MARCH),
        (legacy.request(who(1)).with(VERSION, MARCH), JUNE),
        (legacy.bodiless("GET"), JUNE),
        (sse.request(who(1)).with(VERSION, MARCH), JUNE),
        (Request::post(who(1)).with(VERSION, MARCH), MARCH),
        (Request::post(who(1)).with(VERSION, FUTURE), NOVEMBER),
        (Request::new("GET", "/other"), NOVEMBER),
    ];
    for (request, version) in rows {
        assert_eq!(rig.send(request.clone()).header(VERSION), version, "{request:?}");
    }
}
