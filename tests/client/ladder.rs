//! Negotiation, given only a URL.

use crate::rig::*;

fn probing(config: impl Into<Config>) -> (Rig, CallId, Sent) {
    let mut rig = Rig::new(config);
    let (call, probe) = (rig.call(), rig.take("server/discover"));
    (rig, call, probe)
}

#[test]
fn calls_share_one_negotiation_and_go_out_in_order() {
    for generation in [Modern, Legacy, HttpSse] {
        let mut rig = Rig::new(URL);
        rig.call();
        rig.request("ping", json!({}), CallOptions::default());
        rig.handshake(generation);
        assert_eq!(rig.server.as_ref().unwrap().generation, generation);
        assert_eq!(rig.pending(), ["tools/call", "ping"]);
    }
}

#[test]
fn a_probe_without_a_modern_answer_leads_to_initialize() {
    let treatments: [Treatment; 9] = [
        |rig, to| rig.status(to, 202),
        |rig, to| rig.status(to, 403),
        |rig, to| rig.reply(to, 500, &[], "null pointer"),
        |rig, to| rig.reply(to, 200, &[], "<html>"),
        |rig, to| rig.reply(to, 404, JSON, to.error(-32601, "")),
        |rig, to| rig.reply(to, 200, JSON, to.result(json!({}))),
        |rig, to| rig.reply(to, 400, JSON, to.unsupported(&[LEGACY])),
        |rig, to| rig.cut(to),
        |rig, _| rig.wait(5 * SECOND),
    ];
    for (row, treat) in treatments.iter().enumerate() {
        let (mut rig, _, probe) = probing(URL);
        treat(&mut rig, &probe);
        assert_eq!(rig.pending(), ["initialize"], "row {row}");
    }
}

#[test]
fn some_refusals_end_the_ladder_at_either_post() {
    let cases: [(Treatment, &str); 7] = [
        (|rig, to| rig.status(to, 401), "401"),
        (|rig, to| rig.reply(to, 429, &[("retry-after", "7")], ""), "Retry-After 7 s"),
        (
            |rig, to| rig.reply(to, 403, &[("www-authenticate", "Bearer error=insufficient_scope")], ""),
            "scope",
        ),
        (|rig, to| rig.unreachable(to), "cannot connect"),
        (|rig, to| rig.reply(to, 400, JSON, to.error(-32020, "")), "-32020"),
        (|rig, to| rig.reply(to, 400, JSON, to.error(-32021, "")), "-32021"),
        (|rig, to| rig.reply(to, 400, JSON, to.unsupported(&["2031-01-01"])), r#"["2031-01-01"], and"#),
    ];
    for ((treat, naming), step) in cases.iter().flat_map(|case| [(case, 1), (case, 2)]) {
        let (mut rig, call, mut sent) = probing(URL);
        if step == 2 {
            rig.status(&sent, 400);
            sent = rig.take("initialize");
        }
        treat(&mut rig, &sent);
        rig.assert_failed(call, Outcome::NotRun, naming);
        rig.assert_quiet();
    }
}

#[test]
fn only_three_statuses_lead_from_initialize_to_the_get() {
    let cases = [
        (400, -32600, true),
        (404, -32000, true),
        (405, -32601, true),
        (404, -32601, false),
        (500, 1, false),
    ];
    for (status, code, descends) in cases {
        let (mut rig, call, probe) = probing(URL);
        rig.status(&probe, 400);
        let initialize = rig.take("initialize");
        rig.reply(&initialize, status, JSON, initialize.error(code, ""));
        assert_eq!(
            (rig.pending() == ["GET"], rig.done.contains_key(&call)),
            (descends, !descends),
            "{status}"
        );
    }
}

#[test]
fn silence_counts_from_when_the_probe_was_written() {
    let mut rig = Rig::new(URL);
    rig.call();
    rig.wait(20 * SECOND);
    rig.take("server/discover");
    assert_eq!(rig.wait_for_request(), 5 * SECOND);
}

#[test]
fn a_late_probe_wins_until_initialize_is_answered() {
    let cases: [(Treatment, Generation); 3] = [
        (|_, _| {}, Modern),
        (|rig, to| rig.reply(to, 404, JSON, to.error(-32601, "")), Modern),
        (|rig, to| rig.reply(to, 200, JSON, to.result(json!({ "protocolVersion": LEGACY }))), Legacy),
    ];
    for (treat, generation) in cases {
        let (mut rig, _, probe) = probing(URL);
        rig.wait(5 * SECOND);
        let initialize = rig.take("initialize");
        treat(&mut rig, &initialize);
        rig.reply(&probe, 200, JSON, probe.result(json!({ "supportedVersions": [MODERN] })));
        rig.wait(5 * SECOND);
        assert_eq!(rig.server.unwrap().generation, generation);
    }
}

#[test]
fn each_listed_version_is_retried_once_best_first() {
    let (mut rig, call, mut sent) = probing(URL);
    let theirs = ["2025-03-26", MODERN, "2025-06-18"];
    for (what, version) in
        [("server/discover", MODERN), ("initialize", "2025-06-18"), ("initialize", "2025-03-26")]
    {
        rig.reply(&sent, 400, JSON, sent.unsupported(&theirs));
        sent = rig.take(what);
        let offered = sent.message["params"]["protocolVersion"].as_str();
        assert_eq!(offered.or(sent.header("mcp-protocol-version")), Some(version));
    }
    rig.reply(&sent, 400, JSON, sent.unsupported(&theirs));
    assert!(matches!(rig.error(call).kind(), ErrorKind::NoSharedVersion { .. }));
}

#[test]
fn initialize_can_be_sent_back_up() {
    let (mut rig, _, probe) = probing(URL);
    rig.status(&probe, 502);
    let initialize = rig.take("initialize");
    rig.reply(&initialize, 400, JSON, initialize.unsupported(&[MODERN]));
    rig.handshake(Modern);
    assert_eq!(rig.pending(), ["tools/call"]);
}

#[test]
fn a_version_in_a_users_header_is_not_masked_from_the_ladder() {
    let (mut rig, _, probe) = probing(Config::new(URL).header("api-version", LEGACY));
    rig.reply(&probe, 400, JSON, probe.unsupported(&[LEGACY]));
    assert_eq!(rig.pending(), ["initialize"]);
}

#[test]
fn a_failure_tells_every_step_and_the_next_call_tries_again() {
    let (mut rig, call, probe) = probing(URL);
    rig.status(&probe, 500);
    rig.dismiss("initialize", 405);
    rig.dismiss("GET", 404);
    for naming in ["discover: HTTP 500", "initialize: HTTP 405", "HTTP+SSE: HTTP 404"] {
        rig.assert_failed(call, Outcome::NotRun, naming);
    }
    assert_eq!(rig.client.deadline(), None);
    rig.call();
    assert_eq!(rig.pending(), ["server/discover"]);
}

#[test]
fn a_pinned_generation_tries_no_other() {
    for (generation, what) in [(Modern, "server/discover"), (Legacy, "initialize"), (HttpSse, "GET")] {
        let mut rig = Rig::new(Config::new(URL).generation(generation));
        let call = rig.call();
        rig.dismiss(what, 405);
        rig.assert_failed(call, Outcome::NotRun, "405");
        rig.assert_quiet();
    }
}

#[test]
fn a_session_in_an_unknown_version_is_deleted() {
    let mut rig = Rig::new(Config::new(URL).generation(Legacy));
    let (call, sent) = (rig.call(), rig.take("initialize"));
    rig.reply(
        &sent,
        200,
        &[("mcp-session-id", "s")],
        sent.result(json!({ "protocolVersion": "1999-01-01" })),
    );
    rig.assert_failed(call, Outcome::NotRun, "1999-01-01");
    assert_eq!(rig.pending(), ["DELETE"]);
}
