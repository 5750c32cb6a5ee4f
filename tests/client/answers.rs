//! What a call's own POST may bring.

use crate::rig::*;

#[test]
fn every_plain_answer_is_taken() {
    fn answer(to: &Sent) -> Value {
        to.result(json!({ "n": 1 }))
    }
    let treatments: [Treatment; 9] = [
        |rig, to| rig.reply(to, 200, JSON, answer(to)),
        |rig, to| rig.reply(to, 200, &[], format!("\u{feff} {}", answer(to))),
        |rig, to| rig.reply(to, 200, EVENTS, answer(to)),
        |rig, to| rig.reply(to, 200, JSON, json!([to.progress(), 5, answer(to)])),
        |rig, to| rig.reply(to, 200, &[], format!("data: {}\n\n", answer(to))),
        |rig, to| {
            let id = to.message["id"].to_string();
            rig.reply(to, 200, JSON, json!({ "jsonrpc": "2.0", "id": id, "result": { "n": 1 } }));
        },
        |rig, to| {
            rig.head(to, 103, &[]);
            rig.reply(to, 200, JSON, answer(to));
        },
        |rig, to| {
            rig.head(to, 200, &[("content-type", "Text/Event-Stream; charset=UTF-8")]);
            rig.body(to, "event: beat\ndata: {}\n\ndata: scrap\n\n");
            rig.event(to, json!({ "jsonrpc": "2.0", "id": 999, "result": {} }));
            rig.event(to, answer(to));
        },
        |rig, to| {
            rig.head(to, 200, EVENTS);
            format!("\u{feff}data: {}\r\n\r", answer(to)).chars().for_each(|c| rig.body(to, c));
        },
    ];
    for generation in [Modern, Legacy, HttpSse] {
        let mut rig = Rig::ready(generation);
        for (row, treat) in treatments.iter().enumerate() {
            let (call, sent) = rig.post();
            treat(&mut rig, &sent);
            assert_eq!(rig.result(call), json!({ "n": 1 }), "row {row}");
        }
    }
}

#[test]
fn anything_else_fails_that_one_call_at_once() {
    use Outcome::*;
    let cases: [(Treatment, Outcome, &str); 14] = [
        (
            |rig, to| rig.reply(to, 200, &[("content-type", "text/html")], "<p>Sign in"),
            Unknown,
            "text/html: <p>",
        ),
        (|rig, to| rig.reply(to, 200, JSON, json!({ "status": "fine" })), Unknown, "not a JSON-RPC"),
        (|rig, to| rig.reply(to, 200, JSON, r#"{"jsonrpc":"2.0","id":999,"result":{}}"#), Unknown, "another"),
        (|rig, to| rig.status(to, 202), Unknown, "no answer"),
        (|rig, to| rig.reply(to, 200, EVENTS, ":\n\n"), Unknown, "ended without a result"),
        (
            |rig, to| rig.reply(to, 200, &[("content-encoding", "br")], "\x1b"),
            Unknown,
            "Content-Encoding: br",
        ),
        (|rig, to| rig.reply(to, 502, &[], "up\x1b\nstream"), Unknown, r"502 Bad Gateway: up\u{1b} stream"),
        (|rig, to| rig.cut(to), Unknown, "may have run"),
        (|rig, to| rig.unreachable(to), NotRun, "cannot connect"),
        (|rig, to| rig.status(to, 413), NotRun, "413"),
        (
            |rig, to| rig.reply(to, 429, &[("retry-after", "Thu, 01 Jan 1970 00:00:09 GMT")], ""),
            NotRun,
            "After 9 s",
        ),
        (|rig, to| rig.reply(to, 200, JSON, anonymous_error("disk full")), Answered, "disk full"),
        (|rig, to| rig.reply(to, 500, JSON, to.error(-32603, "oops")), Answered, "oops"),
        (
            |rig, to| {
                rig.head(to, 200, EVENTS);
                rig.event(to, to.result(json!(5)));
            },
            Unknown,
            "the result is no object",
        ),
    ];
    for generation in [Modern, Legacy] {
        let mut rig = Rig::ready(generation);
        let (bystander, waiting) = rig.post();
        for (treat, outcome, naming) in cases {
            let (call, sent) = rig.post();
            treat(&mut rig, &sent);
            rig.assert_failed(call, outcome, naming);
            rig.assert_quiet();
        }
        rig.reply(&waiting, 200, JSON, waiting.result(json!({})));
        assert_eq!(rig.result(bystander), json!({}));
    }
}

#[test]
fn an_answer_on_another_calls_stream_ends_neither() {
    let mut rig = Rig::ready(Modern);
    let [(first, to_first), (second, to_second)] = [rig.post(), rig.post()];
    rig.head(&to_first, 200, EVENTS);
    rig.event(&to_first, to_second.result(json!({})));
    rig.assert_running(first);
    rig.assert_running(second);
}

#[test]
fn a_refusal_whose_body_never_ends_is_reported_after_a_moment() {
    let mut rig = Rig::ready(Modern);
    let (call, sent) = rig.post();
    rig.head(&sent, 503, &[]);
    rig.body(&sent, "busy");
    rig.wait(SECOND);
    rig.assert_failed(call, Outcome::Unknown, "busy");
    assert_eq!(rig.aborted, [sent.exchange]);
}

#[test]
fn numbers_pass_through_exactly() {
    const RESULT: &str = r#"{"n":[18446744073709551617,0.10000000000000000001,1e999]}"#;
    let mut rig = Rig::ready(Modern);
    let (call, sent) = rig.post();
    rig.reply(
        &sent,
        200,
        JSON,
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{RESULT}}}"#, sent.message["id"]),
    );
    assert_eq!(rig.done[&call].as_ref().unwrap().as_json().as_str(), RESULT);
}

#[test]
fn a_message_may_fill_its_limit_but_not_pass_it() {
    let mut config = Config::new(URL);
    config.limits.max_message = 200;
    let mut rig = Rig::ready_with(config, Modern);
    for (size, is_stream) in [(200, false), (201, false), (200, true), (201, true)] {
        let (call, sent) = rig.post();
        let message = format!("{:size$}", sent.result(json!({})).to_string());
        rig.reply(&sent, 200, &[], if is_stream { format!("data: {message}\n\n") } else { message });
        let is_refused =
            rig.done[&call].as_ref().is_err_and(|it| matches!(it.kind(), ErrorKind::TooLarge(200)));
        assert_eq!((is_refused, rig.aborted.contains(&sent.exchange)), (size > 200, size > 200));
    }
}

#[test]
fn scraps_in_an_array_do_not_spoil_a_stream() {
    let mut rig = Rig::ready(Legacy);
    let (call, sent) = rig.post();
    rig.head(&sent, 200, EVENTS);
    rig.event(&sent, format!("[{}{}]", "0,".repeat(1000), sent.result(json!({}))));
    assert_eq!(rig.result(call), json!({}));
}

#[test]
fn a_servers_request_is_always_answered_even_under_the_calls_id() {
    let mut rig = Rig::ready(Legacy);
    let (call, sent) = rig.post();
    let id = &sent.message["id"];
    rig.head(&sent, 200, EVENTS);
    let cases =
        [("ping", json!({}), None), ("x/y", json!({}), Some(-32601)), ("x/y", json!([1]), Some(-32600))];
    for (method, params, code) in cases {
        rig.event(&sent, json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        let response = rig.dismiss("response", 202);
        assert_eq!((&response.message["id"], response.message["error"]["code"].as_i64()), (id, code));
        assert_eq!(response.header("mcp-session-id"), Some("s1"));
    }
    rig.assert_running(call);
}

#[test]
fn a_flood_of_requests_is_answered_a_few_at_a_time() {
    let mut rig = Rig::ready(HttpSse);
    let stream = rig.stream.clone().unwrap();
    (0..100).for_each(|id| rig.event(&stream, json!({ "jsonrpc": "2.0", "id": id, "method": "ping" })));
    assert_eq!(rig.sent.len(), 32);
    (0..100).for_each(|id| assert_eq!(rig.dismiss("response", 202).message["id"], id));
}

#[test]
fn calls_past_the_limit_are_refused_until_one_ends() {
    let mut config = Config::new(URL);
    config.limits.max_calls = 2;
    let mut rig = Rig::ready_with(config, Modern);
    let [.., third] = [rig.call(), rig.call(), rig.call()];
    rig.assert_failed(third, Outcome::NotRun, "max_calls");
    rig.serve("tools/call", json!({}));
    rig.call();
    assert_eq!(rig.sent.len(), 2);
}
