//! What a server asks of the client: in rounds of a modern call, or by requests of its own.

use mcp_sansio::client::Client;

use crate::rig::*;

const MINUTE: Duration = Duration::from_secs(60);

fn roots() -> Value {
    json!({ "method": "roots/list" })
}

fn needs(requests: Value) -> Value {
    json!({ "resultType": "input_required", "inputRequests": requests })
}

fn ask(rig: &mut Rig, about: &Sent) {
    rig.tell(about, json!({ "jsonrpc": "2.0", "id": "q", "method": "roots/list" }));
}

#[test]
fn a_round_is_sent_once_with_all_its_answers_and_only_its_own_state() {
    const STATE: &str = r#""requestState":"\u00e9\/""#;
    for kind in MODERN_KINDS {
        let mut rig = Rig::of(kind);
        let (call, first) = rig.post();
        let schema = json!({ "type": "object", "properties": { "n": { "type": "integer", "default": 7 } } });
        let form = json!({ "method": "elicitation/create", "params": { "message": "?", "requestedSchema": schema } });
        let mut asked = needs(json!({ "a": form, "b": roots() }));
        asked["requestState"] = "?".into();
        for _ in 0..2 {
            rig.tell(&first, first.result(asked.clone()).to_string().replace(r#""requestState":"?""#, STATE));
        }
        rig.give(Ok(json!({ "action": "accept", "content": { "n": null } })));
        rig.wait(9 * MINUTE);
        rig.assert_quiet();
        rig.give(Ok(json!({ "roots": [] })));

        let second = rig.answer("tools/call", needs(json!({ "c": roots() })));
        assert!(second.text.contains(STATE) && second.message["id"] != first.message["id"], "{second:?}");
        let answers = json!({ "a": { "action": "accept", "content": { "n": 7 } }, "b": { "roots": [] } });
        assert_eq!(second.message["params"]["inputResponses"], answers);
        rig.give(Ok(json!({})));
        let third = &rig.take("tools/call").message["params"];
        assert_eq!((&third["inputResponses"], third.get("requestState")), (&json!({ "c": {} }), None));
        rig.wait(MINUTE - MS);
        rig.assert_running(call);
        rig.wait(MS);
        rig.assert_failed(call, Outcome::Unknown, "timed out");
    }
}

#[test]
fn a_round_that_cannot_be_completed_ends_its_call_and_its_questions() {
    type Ending = fn(&mut Rig, CallId);
    let endings: [(Ending, &str); 4] = [
        (|rig, _| rig.give(Err("the user has left")), "the user has left"),
        (|rig, _| rig.wait(10 * MINUTE), "input_timeout"),
        (Rig::cancel, "cancelled"),
        (|rig, _| rig.input(Client::close), "closed"),
    ];
    for (kind, (end, naming)) in MODERN_KINDS.into_iter().flat_map(|kind| endings.map(|it| (kind, it))) {
        let mut rig = Rig::of(kind);
        let call = rig.call();
        rig.answer("tools/call", needs(json!({ "a": roots(), "b": roots() })));
        end(&mut rig, call);
        assert!(rig.error(call).to_string().contains(naming), "{}", rig.error(call));
        assert_eq!(rig.asked, []);
        rig.assert_quiet();
    }
}

#[test]
fn a_round_with_one_bad_question_shows_the_user_none() {
    let visit = json!({ "method": "elicitation/create", "params": { "mode": "url", "message": "", "url": "file:///" } });
    for (asked, naming) in [
        (json!({ "a": roots(), "b": { "method": "sampling/createMessage" } }), "sampling/createMessage"),
        (json!({ "a": roots(), "b": visit }), "http or https"),
        (json!({ "a": roots(), "b": roots(), "c": roots() }), "max_inputs"),
        (json!({}), "asks for none"),
    ] {
        let mut config = config_for((Modern, false)).on_url_blocking(|_| unreachable!());
        config.limits.max_inputs = 2;
        let mut rig = Rig::ready_with(config, Modern);
        let call = rig.call();
        rig.answer("tools/call", needs(asked));
        rig.assert_failed(call, Outcome::Answered, naming);
        assert!(!rig.log.concat().contains("InputNeeded"), "{naming}");
    }
}

#[test]
fn rounds_with_only_a_state_pause_and_have_a_limit() {
    let mut rig = Rig::ready(Modern);
    let call = rig.call();
    for round in 0..=16 {
        assert_eq!(rig.wait_for_request() >= 100 * MS, round > 0);
        rig.serve("tools/call", json!({ "resultType": "input_required", "requestState": "s" }));
    }
    rig.assert_failed(call, Outcome::Answered, "max_input_rounds");
}

#[test]
fn a_round_outlives_its_process_but_is_never_sent_twice() {
    let mut rig = Rig::of((Modern, true));
    let call = rig.call();
    let first = rig.answer("tools/call", needs(json!({ "a": roots() })));
    rig.cut(&first);
    rig.give(Ok(json!({})));
    rig.handshake(Modern);
    let second = rig.take("tools/call");
    rig.cut(&second);
    rig.assert_failed(call, Outcome::Unknown, "reset");
    rig.assert_quiet();
}

#[test]
fn neither_an_older_server_nor_a_gateway_gets_rounds() {
    let gateway = CallOptions::default().meta("io.modelcontextprotocol/clientCapabilities", json!({}));
    let older = OLDER_KINDS.map(|kind| (kind, CallOptions::default()));
    for (kind, options) in older.into_iter().chain([((Modern, false), gateway)]) {
        let mut rig = Rig::of(kind);
        let call = rig.request("tools/call", json!({ "name": "pay" }), options);
        rig.answer("tools/call", needs(json!({ "a": roots() })));
        assert_eq!(rig.result(call), needs(json!({ "a": roots() })));
    }
}

#[test]
fn the_users_time_does_not_count_against_a_call() {
    for kind in OLDER_KINDS {
        let mut config = config_for(kind);
        config.limits.max_call_time = 2 * MINUTE;
        let mut rig = Rig::ready_with(config, kind.0);
        let (call, sent) = rig.post();
        ask(&mut rig, &sent);
        rig.wait(5 * MINUTE);
        rig.give(Ok(json!({ "roots": [] })));
        assert_eq!(
            rig.take("response").message,
            json!({ "jsonrpc": "2.0", "id": "q", "result": { "roots": [] } })
        );
        rig.wait(MINUTE - MS);
        rig.assert_running(call);
        rig.wait(MS);
        rig.assert_failed(call, Outcome::Unknown, "timed out");
    }
}

#[test]
fn a_call_that_waits_for_a_new_session_gets_its_clock_back_too() {
    let mut rig = Rig::of((Legacy, false));
    let call = rig.request("tools/list", json!({}), CallOptions::default().timeout(10 * SECOND));
    let sent = rig.take("tools/list");
    let (_, other) = rig.post();
    rig.status(&other, 404);
    ask(&mut rig, &sent);
    rig.wait(20 * SECOND);
    rig.cut(&sent);
    rig.give(Ok(json!({})));
    rig.sent.retain(|sent| sent.what != "response");
    rig.handshake(Legacy);
    rig.take("tools/list");
    rig.wait(10 * SECOND);
    rig.assert_failed(call, Outcome::Unknown, "timed out");
}

#[test]
fn a_request_without_an_answer_gets_an_error_unless_it_was_taken_back() {
    for kind in OLDER_KINDS {
        let mut rig = Rig::of(kind);
        let (_, sent) = rig.post();
        ask(&mut rig, &sent);
        rig.give(Err("/home/me/secret"));
        assert_eq!(rig.take("response").message["error"]["message"], "The client could not answer");
        ask(&mut rig, &sent);
        rig.tell(&sent, notification("notifications/cancelled", json!({ "requestId": "q" })));
        rig.assert_quiet();
        assert_eq!(rig.asked, []);
        ask(&mut rig, &sent);
        rig.wait(10 * MINUTE);
        assert!(rig.take("response").text.contains("input_timeout"));
        assert_eq!(rig.asked, []);
    }
}

#[test]
fn a_request_is_answered_even_if_its_call_ends_first() {
    let mut rig = Rig::of((Legacy, false));
    let (_, sent) = rig.post();
    ask(&mut rig, &sent);
    rig.tell(&sent, sent.result(json!({})));
    assert_eq!(rig.take("response").message["error"]["code"], -32603);
    assert_eq!(rig.asked, []);
}

#[test]
fn a_lost_session_takes_its_questions_with_it() {
    for kind in [(Legacy, true), (HttpSse, false)] {
        let mut rig = Rig::of(kind);
        let (call, sent) = rig.post();
        ask(&mut rig, &sent);
        rig.cut(&rig.stream.clone().unwrap());
        rig.assert_failed(call, Outcome::Unknown, "reset");
        assert_eq!(rig.asked, []);
        rig.assert_quiet();
    }
}

#[test]
fn a_client_that_is_closing_asks_its_user_nothing() {
    let mut rig = Rig::of((Legacy, false));
    let (_, lingering) = rig.post();
    rig.tell(&lingering, lingering.result(json!({})));
    rig.input(Client::close);
    ask(&mut rig, &lingering);
    assert_eq!(rig.asked, []);
}

#[test]
fn a_question_on_a_shared_stream_gives_calls_back_only_the_time_that_it_took() {
    let mut rig = Rig::of((Generation::Legacy, true));
    let (call, sent) = rig.post();
    rig.wait(MINUTE / 2);
    ask(&mut rig, &sent);
    rig.wait(2 * MINUTE);
    rig.give(Ok(json!({ "roots": [] })));
    rig.wait(MINUTE / 2 - MS);
    rig.assert_running(call);
    rig.wait(MS);
    rig.assert_failed(call, Outcome::Unknown, "timed out");
}

#[test]
fn an_answer_has_the_headers_of_its_call() {
    let mut rig = Rig::of((Generation::Legacy, false));
    let headers = [(mcp_sansio::http::header::AUTHORIZATION, "Bearer ana".parse().unwrap())];
    let call = rig.request(
        "tools/call",
        json!({ "name": "it" }),
        CallOptions::default().headers(headers.into_iter().collect()),
    );
    let sent = rig.take("tools/call");
    ask(&mut rig, &sent);
    rig.give(Ok(json!({ "roots": [] })));
    let answer = rig.sent.pop_front().unwrap();
    assert_eq!((&answer.message["id"], answer.header("authorization")), (&json!("q"), Some("Bearer ana")));
    ask(&mut rig, &sent);
    rig.cancel(call);
    assert_eq!(
        rig.sent.pop_back().filter(|it| it.message["id"] == "q").unwrap().header("authorization"),
        Some("Bearer ana")
    );
}

#[test]
fn a_round_is_not_sent_to_an_older_server_that_has_taken_over() {
    let mut rig = Rig::of((Generation::Modern, false));
    let call = rig.call();
    rig.answer("tools/call", needs(json!({ "a": roots() })));
    let (_, other) = rig.post();
    rig.reply(&other, 400, &[], anonymous_error("Bad Request"));
    rig.give(Ok(json!({ "roots": [] })));
    rig.handshake(Generation::Legacy);
    rig.assert_failed(call, Outcome::Answered, "replaced by an older one");
    assert!(!rig.pending().contains(&"tools/call"));
}

#[test]
fn a_call_that_is_cancelled_between_rounds_has_run() {
    let mut rig = Rig::of((Generation::Modern, false));
    let call = rig.call();
    rig.answer("tools/call", needs(json!({ "a": roots() })));
    rig.input(|client, now| client.cancel(call, now));
    rig.assert_failed(call, Outcome::Answered, "cancelled");
}
