//! Rounds of input with a legacy client, and what a client of each revision cannot be asked.

use mcp_sansio::protocol::Generation::Legacy;
use mcp_sansio::protocol::meta;
use mcp_sansio::server::ServerConfig;
use serde_json::{Value, json};

use crate::client::WITH_SESSIONS;
use crate::request::*;
use crate::rig::Rig;

fn one_question() -> Value {
    interview(1, json!([[form("a")]]))
}

#[test]
fn the_call_runs_again_once_a_whole_round_is_answered() {
    for generation in WITH_SESSIONS {
        let rig = Rig::new();
        let client = rig.client(generation);
        let post = client.post(interview(1, json!([[form("a"), form("b")], [form("c")]])));
        let question = |back| client.reader(post).messages().into_iter().nth_back(back).unwrap();
        let (a, b) = (question(1), question(0));
        rig.client(generation).post(answer(&a, "from another session"));
        for said in ["b", "b again"] {
            assert_eq!(client.post(answer(&b, said)).status(), 202);
        }
        assert_eq!(client.heard(post), ["create", "create"]);
        client.post(answer(&a, "a"));
        client.post(answer(&question(0), "c"));
        let answers = ["a", "b", "c"].map(|said| json!({ "said": said }));
        assert_eq!(client.reader(post).last()["result"], json!({ "answers": answers, "runs": 3 }));
    }
}

#[test]
fn a_round_ends_with_a_cancellation_a_refusal_or_its_time() {
    for generation in WITH_SESSIONS {
        let rig = Rig::limited(|limits| limits.max_calls = 1);
        let story_after = |end: &dyn Fn(&Value) -> Option<Value>| {
            let client = rig.client(generation);
            let post = client.post(one_question());
            assert_eq!(client.post(who(2)).status(), 503, "a call that waits is running");
            end(&client.reader(post).last()).map(|message| client.post(message));
            client.heard(post)
        };
        assert_eq!(story_after(&|_| Some(cancel(1))), ["create", "cancelled"]);
        let refusal =
            |asked: &Value| Some(json!({ "jsonrpc": "2.0", "id": asked["id"], "error": { "code": -1 } }));
        assert_eq!(story_after(&refusal), ["create", "#1 -32603"]);
        let silence = |_: &Value| {
            rig.wait(600);
            None
        };
        assert_eq!(story_after(&silence), ["create", "cancelled", "#1 -32603"]);
    }
}

#[test]
fn a_round_ends_with_its_session() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let post = client.post(one_question());
    client.leave();
    assert_eq!((post.story().last().unwrap().as_str(), post.has_ended()), ("#1 -32603", true));
}

#[test]
fn rounds_go_on_over_a_resumed_stream() {
    let rig = Rig::new();
    let client = rig.client(Legacy);
    let broken = client.post(interview(1, json!([[form("a")], [form("b")]]))).disconnect();
    let resumed = client.resume(&broken.fields("id")[0]);
    client.post(answer(&resumed.last(), "a"));
    client.post(answer(&resumed.last(), "b"));
    assert_eq!(resumed.story(), ["create", "create", "#1"]);
    assert!(resumed.has_ended());
}

#[test]
fn the_members_of_a_batch_ask_and_end_apart() {
    let rig = Rig::new();
    let client = rig.client_as(Legacy, MARCH, |request| request);
    let roots = |id| interview(id, json!([[{ "method": "roots/list" }]]));
    let post = client.post(json!([who(3), roots(1), roots(2)]));
    client.post(json!([answer(&post.last(), "second")]));
    client.post(cancel(1));
    assert_eq!(post.story(), ["#3", "list", "list", "#2", "cancelled"]);
    assert!(post.has_ended());
}

#[test]
fn rounds_are_limited() {
    let rig = Rig::limited(|limits| limits.max_input_rounds = 1);
    let client = rig.client(Legacy);
    let post = client.post(interview(1, json!([[form("a")], [form("b")]])));
    client.post(answer(&post.last(), "a"));
    assert_eq!(post.story(), ["create", "#1 -32603"]);
}

#[test]
fn a_legacy_client_is_asked_only_what_its_revision_has() {
    let elicit = |params| json!({ "method": "elicitation/create", "params": params });
    let sample = |params| json!({ "method": "sampling/createMessage", "params": params });
    let several = json!({ "properties": { "a": { "type": "array", "items": {} } } });
    let tool_use =
        json!([{ "role": "assistant", "content": { "type": "tool_use", "id": "1", "name": "a" } }]);
    let rig = Rig::new();
    for (question, lacks_it, has_it) in [
        (form("a"), MARCH, JUNE),
        (elicit(json!({ "mode": "url" })), JUNE, NOVEMBER),
        (elicit(json!({ "requestedSchema": several })), JUNE, NOVEMBER),
        (sample(json!({ "tools": [] })), JUNE, NOVEMBER),
        (sample(json!({ "messages": tool_use, "maxTokens": 1 })), JUNE, NOVEMBER),
    ] {
        let ask = |version| rig.client_as(Legacy, version, |it| it).post(interview(1, json!([[question]])));
        assert_eq!(ask(lacks_it).outcome(), (200, -32600), "{question}");
        assert_eq!(ask(has_it).last()["method"], question["method"]);
    }
}

#[test]
fn a_legacy_client_needs_a_stream_and_a_session_to_be_asked() {
    let rig = Rig::new();
    assert_eq!(
        rig.send(rig.client(Legacy).request(one_question()).with("accept", JSON)).outcome(),
        (200, -32600)
    );
    let rig = Rig::with(ServerConfig::new().without_sessions());
    assert_eq!(rig.send(Request::post(one_question()).with(VERSION, JUNE)).outcome(), (200, -32600));
}

#[test]
fn a_modern_client_is_told_which_capability_it_lacks() {
    let rig = Rig::new();
    let mut message = one_question();
    message["params"]["_meta"][meta::CLIENT_CAPABILITIES] = json!({ "elicitation": { "url": {} } });
    let refused = rig.send(Request::modern(message));
    assert_eq!(refused.outcome(), (400, -32021));
    assert_eq!(
        refused.json()["error"]["data"]["requiredCapabilities"],
        json!({ "elicitation": { "form": {} } })
    );
}

#[test]
fn only_some_methods_can_ask() {
    let message = call(1, "completion/complete", json!({ "ask": [[form("a")]] }));
    assert_eq!(Rig::new().send(Request::modern(message)).outcome(), (200, -32603));
}
