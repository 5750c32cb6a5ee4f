//! Legacy sessions, and what follows when a server forgets or changes.

use crate::rig::*;

#[test]
fn only_initialize_sets_the_session_id() {
    let mut rig = Rig::ready(Legacy);
    let (_, sent) = rig.post();
    rig.reply(&sent, 200, &[("mcp-session-id", "other")], sent.result(json!({})));
    let (_, sent) = rig.post();
    assert_eq!(
        [sent.header("mcp-session-id"), sent.header("mcp-protocol-version")],
        [Some("s1"), Some(LEGACY)]
    );
}

#[test]
fn a_lost_session_is_told_from_other_refusals() {
    let cases: [(Treatment, bool); 10] = [
        (|rig, to| rig.status(to, 404), true),
        (|rig, to| rig.reply(to, 404, JSON, to.error(-32001, "")), true),
        (
            |rig, to| rig.reply(to, 400, JSON, anonymous_error("Bad Request: No valid session ID provided")),
            true,
        ),
        (|rig, to| rig.reply(to, 400, &[], "Session s1 not found"), true),
        (|rig, to| rig.reply(to, 400, JSON, json!({ "error": "Invalid Mcp-Session-Id" })), true),
        (|rig, to| rig.reply(to, 400, &[], "Invalid message for this session"), false),
        (|rig, to| rig.reply(to, 500, &[], "Invalid session"), false),
        (|rig, to| rig.reply(to, 400, JSON, to.error(-32602, "Invalid session")), false),
        (|rig, to| rig.reply(to, 400, JSON, to.result(json!({ "text": "Invalid session" }))), false),
        (
            |rig, to| {
                let answer = json!({ "jsonrpc": "2.0", "id": to.message["id"], "error": "Invalid session" });
                rig.reply(to, 400, JSON, answer);
            },
            false,
        ),
    ];
    for (row, (treat, is_lost)) in cases.into_iter().enumerate() {
        let mut rig = Rig::ready(Legacy);
        let (call, sent) = rig.post();
        treat(&mut rig, &sent);
        assert_eq!(
            (rig.pending() == ["server/discover"], rig.done.contains_key(&call)),
            (is_lost, !is_lost),
            "row {row}"
        );
    }
}

#[test]
fn refused_calls_share_one_negotiation_even_into_another_generation() {
    for generation in [Legacy, Modern, HttpSse] {
        let mut rig = Rig::ready(Legacy);
        let calls = [rig.call(), rig.call(), rig.call()];
        let [first, second, late] = calls.map(|_| rig.take("tools/call"));
        rig.status(&first, 404);
        rig.status(&second, 404);
        rig.handshake(generation);
        rig.status(&late, 404);
        for call in calls {
            let again = rig.serve("tools/call", json!({}));
            assert_eq!(again.header("mcp-session-id"), (generation == Legacy).then_some("s2"));
            assert_eq!(rig.result(call), json!({}));
        }
        rig.assert_quiet();
    }
}

#[test]
fn a_call_is_repeated_once_only() {
    let mut rig = Rig::ready(Legacy);
    let call = rig.call();
    rig.dismiss("tools/call", 404);
    rig.handshake(Legacy);
    rig.dismiss("tools/call", 404);
    rig.assert_failed(call, Outcome::NotRun, "404");
    rig.assert_quiet();
}

fn with_wishes(generation: Generation) -> Rig {
    let mut rig = Rig::ready(generation);
    rig.complete("logging/setLevel", json!({ "level": "debug" }), json!({}));
    for (method, uri) in
        [("resources/subscribe", "a:"), ("resources/subscribe", "b:"), ("resources/unsubscribe", "a:")]
    {
        rig.complete(method, json!({ "uri": uri }), json!({}));
    }
    rig
}

#[test]
fn subscriptions_and_the_log_level_are_restored() {
    let mut rig = with_wishes(Legacy);
    rig.call();
    rig.dismiss("tools/call", 404);
    rig.handshake(Legacy);
    assert_eq!(rig.serve("logging/setLevel", json!({})).message["params"], json!({ "level": "debug" }));
    assert_eq!(rig.serve("resources/subscribe", json!({})).message["params"], json!({ "uri": "b:" }));
    assert_eq!(rig.pending(), ["tools/call"]);
}

#[test]
fn they_are_restored_in_a_modern_servers_terms() {
    let mut rig = with_wishes(Legacy);
    rig.call();
    rig.dismiss("tools/call", 404);
    rig.handshake(Modern);
    let [listen, call] = ["subscriptions/listen", "tools/call"].map(|what| rig.take(what).message);
    assert_eq!(listen["params"]["notifications"], json!({ "resourceSubscriptions": ["b:"] }));
    assert_eq!(call["params"]["_meta"]["io.modelcontextprotocol/logLevel"], "debug");
}

#[test]
fn a_wish_is_not_restored_against_the_call_that_overrides_it() {
    for (method, params, restored) in [
        ("logging/setLevel", json!({ "level": "error" }), "resources/subscribe"),
        ("resources/unsubscribe", json!({ "uri": "b:" }), "logging/setLevel"),
    ] {
        let mut rig = with_wishes(Legacy);
        rig.request(method, params, CallOptions::default());
        rig.dismiss(method, 404);
        rig.handshake(Legacy);
        assert_eq!(rig.pending(), [restored, method]);
    }
}

#[test]
fn restoring_starts_no_handshake_of_its_own() {
    for generation in [Legacy, HttpSse] {
        let mut rig = with_wishes(generation);
        rig.call();
        rig.dismiss("tools/call", 404);
        rig.handshake(generation);
        for what in ["logging/setLevel", "resources/subscribe", "tools/call"] {
            rig.dismiss(what, 404);
        }
        rig.assert_quiet();
        rig.call();
        rig.handshake(generation);
        assert_eq!(rig.pending(), ["logging/setLevel", "resources/subscribe", "tools/call"]);
    }
}

#[test]
fn a_sessionless_server_that_has_changed_is_asked_again_by_the_next_call() {
    let cases: [(Treatment, &str); 5] = [
        (|rig, to| rig.reply(to, 400, JSON, to.unsupported(&[LEGACY])), "server/discover"),
        (|rig, to| rig.reply(to, 400, JSON, anonymous_error("Not initialized")), "server/discover"),
        (|rig, to| rig.status(to, 405), "server/discover"),
        (|rig, to| rig.reply(to, 400, JSON, to.error(-32602, "")), "tools/call"),
        (|rig, to| rig.status(to, 404), "tools/call"),
    ];
    for (treat, next) in cases {
        let mut rig = Rig::ready(Modern);
        let (call, sent) = rig.post();
        treat(&mut rig, &sent);
        rig.error(call);
        rig.assert_quiet();
        rig.call();
        assert_eq!(rig.pending(), [next]);
    }
}

#[test]
fn a_session_is_given_up_when_its_server_has_become_modern_only() {
    let mut rig = Rig::ready(Generation::Legacy);
    let (_, refused) = rig.post();
    rig.reply(&refused, 400, &[], refused.unsupported(&["2026-07-28"]));
    rig.call();
    assert_eq!(rig.pending(), ["server/discover"]);
}
